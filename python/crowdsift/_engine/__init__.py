"""Runs the steps of a job within a memory limit, on this machine or on a Dask cluster.

A job is split into shards, which are parts of its data that are small enough to fit in memory.
"""
