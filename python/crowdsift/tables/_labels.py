"""Converts a column to lists of labels, however its cells spell them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.label_lists import LABEL_JOINER
from crowdsift._data.names import label_texts
from crowdsift.tables import _cells
from crowdsift.tables._literals import structure
from crowdsift.tables._printable import listed, quoted
from crowdsift.tables._reader import TEXT, Chunk

_WRAPPERS = ("choices", "rating", "number", "selected", "datetime", "label")


def labels(chunk: Chunk, column: int, separator: str | None) -> Any:
    """Return each cell's trimmed labels. An empty cell gives null, unlike an empty list."""
    cells = chunk.columns[column]
    if _cells.is_list(cells):
        lists = _cells.text_lists(chunk, cells, "--label")
        if _cells.opens_structure(lists.flatten()).true_count:
            lists = _parsed(chunk, pc.binary_join(lists, pa.scalar(LABEL_JOINER, TEXT)), None)
    else:
        cells = _cells.texts(chunk, column, "--label")
        if _cells.opens_structure(cells).true_count:
            lists = _parsed(chunk, cells, separator)
        elif separator is not None:
            lists = pc.split_pattern(cells, separator)
        else:
            lists = pa.FixedSizeListArray.from_arrays(cells, 1)
    none_ticked = pc.equal(pc.list_value_length(cells if _cells.is_list(cells) else lists), 0)
    lists = _cells.text_lists(chunk, lists, "--label", trim=True)
    known = pc.or_(pc.greater(pc.list_value_length(lists), 0), pc.fill_null(none_ticked, False))
    return pa.ListArray.from_arrays(lists.offsets, label_texts(lists.values), mask=pc.invert(known))


def _parsed(chunk: Chunk, cells: Any, separator: str | None) -> Any:
    distinct = cells.dictionary_encode()
    parsed: list[list[bytes]] = []
    try:
        for cell in distinct.dictionary.to_pylist():
            parts = cell.split(LABEL_JOINER)
            parsed.append([it.encode() for part in parts for it in _in_cell(part, separator)])
    except (ValueError, RecursionError) as error:
        raise chunk.error(pc.index(distinct.indices, len(parsed)).as_py(), str(error)) from error
    return pa.array(parsed, pa.list_(TEXT)).take(distinct.indices)


def _in_cell(cell: str, separator: str | None) -> list[str]:
    value = structure(cell)
    if value is None:
        return [cell] if separator is None else cell.split(separator)
    found = wrapped_labels(value)
    if found is None:
        keys = list(value) if isinstance(value, dict) else []
        advice = (
            f"choose one of its keys {listed(keys)} with --label COLUMN.KEY"
            if keys
            else "choose another column with --label"
        )
        raise ValueError(f"the label {quoted(cell)} is JSON, not a list of labels; {advice}")
    return found


def wrapped_labels(value: Any) -> list[str] | None:
    """Read a list of labels, or an object in which a platform wraps them."""
    if isinstance(value, dict):
        if isinstance(paths := value.get("taxonomy"), list):
            return [" > ".join(map(str, it)) if isinstance(it, list) else str(it) for it in paths]
        keys = [key for key in value if key in _WRAPPERS or str(key).endswith("labels")]
        return wrapped_labels(value[keys[0]]) if len(keys) == 1 else None if value else []
    if not isinstance(value, list):
        return [] if value is None else [str(value).lower() if type(value) is bool else str(value)]
    found = [None if isinstance(item, list) else wrapped_labels(item) for item in value]
    return None if None in found else [label for own in found for label in own or ()]


def as_sets(lists: pa.Array) -> pa.Array:
    """Sort each list of labels, and drop its repeats."""
    items = lists.flatten()
    rows = pc.list_parent_indices(lists)
    if (pc.max(pc.list_value_length(lists)).as_py() or 0) > 1:
        pairs = pa.table({"row": rows, "item": items}).group_by(["row", "item"]).aggregate([])
        pairs = pairs.sort_by([("row", "ascending"), ("item", "ascending")])
        rows, items = pairs["row"], pairs["item"].combine_chunks()
    offsets = np.searchsorted(rows.to_numpy(), np.arange(len(lists) + 1))
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), items, mask=lists.is_null())
