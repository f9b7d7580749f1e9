"""Comparisons between two items. Their results belong to the items, and not to tasks."""
