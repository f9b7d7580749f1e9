"""Rankings: a task's items in order."""
