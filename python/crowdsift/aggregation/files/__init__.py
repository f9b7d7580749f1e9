"""Aggregation of files, whether they fit in memory, on one disk, or only on a cluster."""
