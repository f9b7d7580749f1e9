"""The newest version of each stored format."""

# 2 renamed Consensus's `traits` and added its history. 3 has the history of a model of version 2.
PICKLED_AGGREGATOR = 3
# 2 knows its batches and bans, and has counts in place of the gold's texts.
MODEL = 2
# 2 splits and joins text files, merges runs, and has checksums. 3 gathers the spellings of a task's
# id in one shard, and has labels as lists.
CHECKPOINT = 3
# 2 adds fields, metadata and a reference. 3 has no held-out texts, and adds choices, scores and
# the fingerprints of folded texts.
COUNTS = 3


def too_new(version: int, newest: int) -> str:
    """The end of the sentence that refuses a file."""
    return (
        f"has format version {version}, and this crowdsift reads up to {newest}: upgrade crowdsift"
    )
