"""Answers that are lists of labels, as Arrow holds them: sorted, and without repeats.

Arrow cannot compare, hash or group lists. So each list has a *key*, which is its labels joined into
one text.
"""

from collections.abc import Hashable

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.columns import Column, Ids, factorize

LABEL_LISTS = pa.list_(pa.large_string())
LABEL_JOINER = "\x1f"


class LabelSet(frozenset[Hashable]):
    """Tells our sets from a user's own frozenset, which in `compat` is one label."""


def keys_of_lists(lists: pa.ChunkedArray) -> pa.ChunkedArray:
    lengths = pc.min_max(pc.list_value_length(lists)).as_py()
    if lengths == {"min": 1, "max": 1} and not lists.null_count:
        return pc.list_flatten(lists)
    return pc.binary_join(lists, pa.scalar(LABEL_JOINER, pa.large_string()))


def lists_of_keys(keys: pa.ChunkedArray) -> pa.ChunkedArray:
    lists = pc.split_pattern(keys, LABEL_JOINER).cast(LABEL_LISTS)
    return pc.if_else(pc.equal(keys, ""), pa.scalar([], LABEL_LISTS), lists)


def value_of_key(key: str) -> Hashable:
    """One label stands for itself, and "" for none."""
    return LabelSet(key.split(LABEL_JOINER)) if LABEL_JOINER in key else key


def label_ids(column: Column) -> Ids:
    """Gives codes to labels of any type, or to lists of labels."""
    if not (isinstance(column, pa.ChunkedArray) and column.type == LABEL_LISTS):
        return factorize(column, "label")
    ids = factorize(keys_of_lists(column), "label")
    if not any(LABEL_JOINER in key for key in ids.index):
        return ids
    values = pd.Index(list(map(value_of_key, ids.index)), dtype=object, name="label")
    return Ids(ids.codes, ids.count, lambda: values)
