"""Answers that are lists of labels, as Arrow holds them: sorted, and without repeats.

Arrow cannot compare, hash or group lists. So each list has a *key*, which is its labels joined into
one text.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import Codes, Column, Ids, factorize

LABEL_LISTS = pa.list_(pa.large_string())
# Lists as codes for their keys. The keys are bytes, which tells them from a column of texts.
CODED_LISTS = pa.dictionary(pa.uint32(), pa.large_binary())
LABEL_JOINER = "\x1f"


class LabelSet(frozenset[Hashable]):
    """Tells our sets from a user's own frozenset, which in `compat` is one label."""


def is_coded(column: Column) -> bool:
    """Whether the lists are held as codes, with one dictionary for all chunks."""
    return isinstance(column, pa.ChunkedArray) and column.type == CODED_LISTS


def distinct_lists(column: pa.ChunkedArray) -> tuple[Codes, pa.ChunkedArray]:
    """For coded lists without nulls: each row's place among those that occur, and those lists."""
    whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    codes, used = _core.factorize_integers(whole.indices.to_numpy().astype(np.int64))
    keys = pa.chunked_array([whole.dictionary.take(used)]).cast(pa.large_string())
    return codes, lists_of_keys(keys)


def keys_of_lists(lists: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_coded(lists):
        return lists.cast(pa.large_binary()).cast(pa.large_string())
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
    if is_coded(column):
        codes, lists = distinct_lists(column)
        own = label_ids(lists)
        return replace(own, codes=own.codes[codes])
    if not (isinstance(column, pa.ChunkedArray) and column.type == LABEL_LISTS):
        return factorize(column, "label")
    ids = factorize(keys_of_lists(column), "label")
    if not any(LABEL_JOINER in key for key in ids.index):
        return ids
    values = pd.Index(list(map(value_of_key, ids.index)), dtype=object, name="label")
    return Ids(ids.codes, ids.count, lambda: values)
