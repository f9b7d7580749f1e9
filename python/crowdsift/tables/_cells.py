"""Converts a file's columns, whatever their types, to text, lists of labels and vectors."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables._reader import TEXT, Chunk, is_blank


class JsonNumber(str):
    """A JSON number kept as it was written, because `1.0` and `1.00` may be different ids."""


# NaN is how pandas and Python write a missing value.
decode_json = json.JSONDecoder(
    parse_int=JsonNumber, parse_float=JsonNumber, parse_constant=lambda _: None
).decode


def is_list(cells: Any) -> bool:
    return isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _cast_to_text(chunk: Chunk, cells: Any, flag: str) -> Any:
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        return cells if cells.type == TEXT else cells.cast(TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise chunk.source.error(f"the column for {flag} does not hold text") from error


def _text_lists(chunk: Chunk, lists: Any, flag: str, *, trim: bool = False) -> Any:
    """Convert lists to lists of text, dropping blank items. A null list becomes empty."""
    items = _cast_to_text(chunk, lists.flatten(), flag)
    kept = pc.invert(is_blank(items))
    ends = np.cumsum(pc.fill_null(pc.list_value_length(lists), 0).to_numpy())
    kept_before = np.concatenate([[0], np.cumsum(kept.to_numpy(zero_copy_only=False))])
    offsets = np.concatenate([[0], kept_before[ends]]).astype(np.int32)
    items = items.filter(kept)
    return pa.ListArray.from_arrays(offsets, pc.utf8_trim_whitespace(items) if trim else items)


def texts(chunk: Chunk, column: int, flag: str) -> Any:
    """Convert a column to text. The items of a list become the lines of one text."""
    cells = chunk.columns[column]
    if is_list(cells):
        return pc.binary_join(_text_lists(chunk, cells, flag), pa.scalar("\n", TEXT))
    return _cast_to_text(chunk, cells, flag)


def lacks_id(chunk: Chunk, columns: Sequence[int], flag: str = "--task") -> Any:
    return reduce(pc.and_, (is_blank(texts(chunk, column, flag)) for column in columns))


def ids(chunk: Chunk, columns: Sequence[int], flag: str) -> Any:
    """Build each row's id from one or more columns.

    Several parts are joined with " | ". Bars inside a part are escaped, so that different rows
    cannot end up with the same id.
    """
    parts = [texts(chunk, column, flag) for column in columns]
    blank = lacks_id(chunk, columns, flag)
    chunk.raise_for(
        blank, f"the {flag[2:].replace('-', ' ')} is empty; fill it in, or check {flag}"
    )
    if len(parts) == 1:
        return parts[0]
    for special in "\\|":
        parts = [pc.replace_substring(part, special, "\\" + special) for part in parts]
    return pc.binary_join_element_wise(*parts, pa.scalar(" | ", TEXT), null_handling="replace")


def unpacked(chunk: Chunk, cells: Any, unpack: Callable[[str], str | None]) -> Any:
    """Take the text out of cells that hold JSON. `unpack` raises `ValueError` for a bad cell."""
    values = cells.to_pylist()
    for row, cell in enumerate(values):
        if cell and not cell.isspace():
            try:
                value = unpack(cell)
                values[row] = None if value is None else value.encode()
            except (ValueError, RecursionError) as error:
                raise chunk.error(row, f"cannot read the JSON in the answer: {error}") from error
    return pa.array(values, TEXT)


def labels(chunk: Chunk, column: int, separator: str | None) -> Any:
    cells = chunk.columns[column]
    if is_list(cells):
        return _text_lists(chunk, cells, "--label", trim=True)
    cells = _cast_to_text(chunk, cells, "--label")
    if pc.or_(pc.starts_with(cells, "["), pc.starts_with(cells, "{")).true_count:
        distinct = cells.dictionary_encode()
        parsed = [_listed_labels(cell, separator) for cell in distinct.dictionary.to_pylist()]
        lists = pa.array(parsed, pa.list_(TEXT)).take(distinct.indices)
    elif separator is not None:
        lists = pc.split_pattern(cells, separator)
    else:
        lists = pa.FixedSizeListArray.from_arrays(cells, 1)
    return _text_lists(chunk, lists, "--label", trim=True)


def _listed_labels(cell: str, separator: str | None) -> list[bytes]:
    """Return a cell's labels: a JSON list, Label Studio's `{"choices": [...]}`, or plain text."""
    with suppress(ValueError, RecursionError):
        value = decode_json(cell)
        items = value.get("choices") if isinstance(value, dict) else value
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return [item.encode() for item in items]
    return [label.encode() for label in ([cell] if separator is None else cell.split(separator))]


_NOT_NUMBERS = "the embedding is not a list of numbers; check --embedding"


def _parse_vectors(chunk: Chunk, cells: Any) -> Any:
    """Split cells such as `[0.5, 1]` into their numbers, still as text."""
    cells = pc.utf8_trim_whitespace(cells)
    bracketed = pc.and_(pc.starts_with(cells, "["), pc.ends_with(cells, "]"))
    chunk.raise_for(pc.invert(bracketed), _NOT_NUMBERS)
    inner = pc.binary_slice(cells.view(pa.large_binary()), 1, -1).view(TEXT)
    return pc.split_pattern(inner, ",")


def _is_number(text: str) -> bool:
    try:
        return type(json.loads(text)) in (int, float)
    except (ValueError, RecursionError):
        return False


def vectors(chunk: Chunk, column: int, item_type: Any, width: int | None) -> Any:
    """Convert a column to vectors of length `width`, or else of the first row's length."""
    lists = chunk.columns[column]
    if not is_list(lists):
        cells = texts(chunk, column, "--embedding")
        chunk.raise_for(is_blank(cells), "the embedding is missing")
        lists = _parse_vectors(chunk, cells)
    chunk.raise_for(lists.is_null(), "the embedding is missing")
    lengths = pc.list_value_length(lists).to_numpy()
    width = width or int(lengths[0])
    if not width:
        raise chunk.error(0, "the embedding is empty")
    if (ragged := np.flatnonzero(lengths != width)).size:
        row = int(ragged[0])
        raise chunk.error(
            row, f"the embedding has {lengths[row]} numbers, but the first has {width}"
        )
    items = lists.flatten()
    if items.null_count:
        row = pc.indices_nonzero(items.is_null())[0].as_py() // width
        raise chunk.error(row, "the embedding has a missing number")
    if items.type in (TEXT, pa.string()):
        try:
            items = pc.ascii_trim_whitespace(items).cast(item_type)
        except pa.ArrowInvalid as error:
            bad = next((n for n, item in enumerate(items) if not _is_number(item.as_py())), 0)
            raise chunk.error(bad // width, _NOT_NUMBERS) from error
    elif not (pa.types.is_floating(items.type) or pa.types.is_integer(items.type)):
        raise chunk.error(0, _NOT_NUMBERS)
    return pa.FixedSizeListArray.from_arrays(items.cast(item_type, safe=False), width)
