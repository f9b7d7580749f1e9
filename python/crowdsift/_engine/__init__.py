"""Runs the steps of a job on its shards, within a memory limit, here or on a Dask cluster."""
