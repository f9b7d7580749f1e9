"""Aggregation of categorical labels."""
