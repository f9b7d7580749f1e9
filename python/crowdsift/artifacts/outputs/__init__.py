"""Puts the findings into words: the verdict, warnings, the statement and the report."""
