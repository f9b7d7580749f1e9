"""Converts a file's columns to numbers: embeddings and weights."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells
from crowdsift.tables._reader import TEXT, Chunk, is_blank

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_NOT_NUMBERS = "the embedding is not a list of numbers; check --embedding"


def _parse_vectors(chunk: Chunk, cells: pa.Array) -> pa.Array:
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


def vectors(chunk: Chunk, column: int, item_type: pa.DataType, width: int | None) -> pa.Array:
    """Convert a column to vectors of length `width`, or else of the first row's length."""
    lists = chunk.columns[column]
    if not _cells.is_list(lists):
        cells = _cells.texts(chunk, column, "--embedding")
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


def weights(chunk: Chunk, column: int) -> pa.Array:
    cells = chunk.columns[column]
    missing = "the weight is missing; fill it in, or check --weight"
    bad = "the weight must be a finite number that is not negative; check --weight"
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        chunk.raise_for(cells.is_null(nan_is_null=True), missing)
    else:
        cells = pc.utf8_trim_whitespace(_cells.texts(chunk, column, "--weight"))
        chunk.raise_for(is_blank(cells), missing)
        # Many locales write 0,5. Only a cell such as 1,500 could mean either of two numbers.
        unclear = pc.match_substring_regex(cells, r"^[1-9]\d{0,2},\d{3}$")
        chunk.raise_for(unclear, "the weight's comma could mark decimals or thousands; use a point")
        cells = pc.replace_substring(cells, ",", ".")
        chunk.raise_for(pc.invert(pc.match_substring_regex(cells, _NUMBER)), bad)
    numbers = cells.cast(pa.float64(), safe=False)
    chunk.raise_for(pc.or_(pc.less(numbers, 0), pc.is_inf(numbers)), bad)
    return numbers
