"""Studies whole rows: the shortcut model, copies and whole words."""
