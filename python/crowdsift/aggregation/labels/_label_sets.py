"""Answers that are sets of labels. Methods see them as frozensets, and a lone label as itself."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.columns import Column
from crowdsift._data.names import plain
from crowdsift.errors import InputError

_LISTS = (list, set, frozenset, np.ndarray)


def is_set(value: object) -> bool:
    return isinstance(value, frozenset)


def members(value: Hashable) -> frozenset[Hashable]:
    if isinstance(value, frozenset):
        return value
    return frozenset(() if isinstance(value, str) and not value else [value])


def names_of(value: Hashable) -> list[str]:
    """A label or a set as files have it."""
    return sorted(str(plain(it)) for it in members(value))


def with_sets(column: Column, name: str) -> Column:
    """If any answer is a list, every answer becomes a set, which unlike a list can be an id."""
    if isinstance(column, pa.ChunkedArray) and pa.types.is_nested(column.type):
        column = pd.Series(column.to_pylist(), dtype=object)
    kind = pd.api.types.infer_dtype(column) if isinstance(column, pd.Series) else ""
    if not (kind.startswith("mixed") and any(isinstance(value, _LISTS) for value in column)):
        return column

    def as_set(value: object) -> frozenset[object]:
        labels = frozenset(value if isinstance(value, (*_LISTS, tuple)) else [value])
        if any(label is None or label is pd.NA or label != label for label in labels):
            raise InputError(f"{name} has a missing label in {value!r}")
        return labels

    return column.map(as_set, na_action="ignore")
