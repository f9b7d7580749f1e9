"""The steps from a scan of answers to results, for files of any size and for `evaluate`."""
