"""Brings each task's answers together in shards, within the memory limit."""
