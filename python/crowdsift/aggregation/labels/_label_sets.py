"""Answers that are sets of labels. A frame has them as lists, and a scan as one joined text."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.columns import Column
from crowdsift._data.names import plain
from crowdsift.errors import InputError
from crowdsift.tables import LABEL_JOINER

_LISTS = (list, set, frozenset, np.ndarray)


def is_set(value: Any) -> bool:
    return isinstance(value, frozenset) or (isinstance(value, str) and LABEL_JOINER in value)


def members(value: Any) -> frozenset[Any]:
    if isinstance(value, str):
        return frozenset(value.split(LABEL_JOINER) if value else ())
    return value if isinstance(value, frozenset) else frozenset([value])


def joined(value: Any) -> str:
    """A label or a set as one text."""
    labels = value if isinstance(value, frozenset) else [value]
    return LABEL_JOINER.join(sorted(str(plain(it)) for it in labels))


def split(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Joined texts as lists."""
    lists = pc.split_pattern(texts, LABEL_JOINER)
    return pc.if_else(pc.equal(texts, ""), pa.scalar([], lists.type), lists)


def with_sets(column: Column, name: str) -> Column:
    """If any answer is a list, every answer becomes a set, which unlike a list can be an id."""
    if isinstance(column, pa.ChunkedArray) and pa.types.is_nested(column.type):
        column = pd.Series(column.to_pylist(), dtype=object)
    is_mixed = isinstance(column, pd.Series) and pd.api.types.infer_dtype(column).startswith(
        "mixed"
    )
    if not (is_mixed and any(isinstance(value, _LISTS) for value in column)):
        return column

    def as_set(value: Any) -> frozenset[Any]:
        labels = frozenset(value if isinstance(value, (*_LISTS, tuple)) else [value])
        if any(label is None or label is pd.NA or label != label for label in labels):
            raise InputError(f"{name} has a missing label in {value!r}")
        return labels

    return column.map(as_set, na_action="ignore")
