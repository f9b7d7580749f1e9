"""Answers that are sets of labels. Methods see them as `LabelSet`s, and a lone label as itself."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.columns import Codes, Column, take
from crowdsift._data.label_lists import LabelSet
from crowdsift._data.list_order import list_order
from crowdsift._data.names import AS_TYPED, plain
from crowdsift.errors import InputError

_LISTS = (list, set, frozenset, np.ndarray)
_ROWS_CHECKED = 2000


def is_set(value: object) -> bool:
    return isinstance(value, LabelSet)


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
    if AS_TYPED.get() and all(map(pd.api.types.is_hashable, column)):
        return column

    def as_set(value: object) -> frozenset[object]:
        labels = LabelSet(value if isinstance(value, (*_LISTS, tuple)) else [value])
        if any(label is None or label is pd.NA or label != label for label in labels):
            raise InputError(f"{name} has a missing label in {value!r}")
        return labels

    return column.map(as_set, na_action="ignore")


def check_unordered(tasks: Codes, column: Column) -> None:
    """Raises if the lists are rankings or tags, whose order a set would lose."""
    rows = np.argsort(tasks, kind="stable")[:_ROWS_CHECKED]
    cells = take(column, rows.astype(np.uint32))
    lists = [
        list(map(str, it)) if isinstance(it, list | tuple | np.ndarray) else [""] for it in cells
    ]
    if kind := list_order(tasks[rows].tolist(), lists, True):
        method = {"spans": "SpanConsensus", "ranking": "RankingConsensus"}[kind]
        raise InputError(
            f"the order of the lists matters, as in {lists[0]!r:.60}, and labels have none. Use "
            f"{method}, or if they are sets of labels after all, pass exact_labels=True"
        )
