"""Converts a file's columns, whatever their types, to text and ids."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables._reader import TEXT, Chunk, is_blank, spelled

# A spreadsheet writes numbers of twelve digits or more in this way. R's "1e+05" is exact.
_ROUNDED = r"^\d[.,]\d+[eE]\+(1[1-9]|[2-9]\d)$"


def opens_structure(cells: pa.Array) -> pa.Array:
    """Mark the cells that start as JSON does, or a list or array that Python has printed."""
    return pc.match_substring_regex(cells, r"""^\s*([\[{]|\(['"]|array\()""")


def from_json(chunk: Chunk, values: Sequence[object]) -> pa.Array:
    """Make a column of texts, or of lists of texts. What is nested more deeply stays JSON."""
    cells: Sequence[str | list[str | None] | None]
    if any(isinstance(value, list) for value in values):
        lists = [v if v is None or isinstance(v, list) else [v] for v in values]
        cells, kind = [None if v is None else list(map(spelled, v)) for v in lists], pa.list_(TEXT)
    else:
        cells, kind = list(map(spelled, values)), TEXT
    try:
        return pa.array(cells, kind)
    except UnicodeEncodeError as error:
        row = next(n for n, c in enumerate(cells) if error.object in (c, *(c or ())))
        cause = "a string holds half of a surrogate pair, which is not text"
        raise chunk.error(row, cause) from error


def is_list(cells: pa.Array) -> bool:
    return isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_text(cells: pa.Array) -> bool:
    return cells.type in (TEXT, pa.string())


def _floats_as_text(cells: pa.Array) -> pa.Array:
    """Write whole numbers in full, because pandas turns a column of ids with a gap into floats."""
    numbers = cells.cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
    digits = pc.if_else(whole, numbers, None).cast(pa.int64(), safe=False).cast(TEXT)
    return pc.coalesce(digits, pc.if_else(pc.is_nan(numbers), None, cells.cast(TEXT)))


def _cast_to_text(chunk: Chunk, cells: pa.Array, flag: str) -> pa.Array:
    if pa.types.is_floating(cells.type):
        return _floats_as_text(cells)
    if pa.types.is_nested(cells.type):
        return pa.array(map(spelled, cells.to_pylist()), TEXT)
    try:
        return cells if cells.type == TEXT else cells.cast(TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise chunk.source.error(f"the column for {flag} does not hold text") from error


def text_lists(chunk: Chunk, lists: pa.Array, flag: str, *, trim: bool = False) -> pa.Array:
    """Convert lists to lists of text, dropping blank items. A null list becomes empty."""
    items = _cast_to_text(chunk, lists.flatten(), flag)
    kept = pc.invert(is_blank(items))
    ends = np.cumsum(pc.fill_null(pc.list_value_length(lists), 0).to_numpy())
    kept_before = np.concatenate([[0], np.cumsum(kept.to_numpy(zero_copy_only=False))])
    offsets = np.concatenate([[0], kept_before[ends]]).astype(np.int32)
    items = items.filter(kept)
    return pa.ListArray.from_arrays(offsets, pc.utf8_trim_whitespace(items) if trim else items)


def texts(chunk: Chunk, column: int, flag: str) -> pa.Array:
    """Convert a column to text. The items of a list become the lines of one text."""
    cells = chunk.columns[column]
    if is_list(cells):
        return pc.binary_join(text_lists(chunk, cells, flag), pa.scalar("\n", TEXT))
    return _cast_to_text(chunk, cells, flag)


def folded(chunk: Chunk, column: int) -> pa.Array:
    """Convert a column of statuses or flags to trimmed text in lower case."""
    return pc.ascii_lower(pc.utf8_trim_whitespace(texts(chunk, column, "the status")))


def lacks_id(chunk: Chunk, columns: Sequence[int], flag: str = "--task") -> pa.Array:
    return reduce(pc.and_, (is_blank(texts(chunk, column, flag)) for column in columns))


def _check_exact(chunk: Chunk, cells: pa.Array, flag: str) -> None:
    merged = "so different ones may have merged"
    if pa.types.is_floating(cells.type):
        digits = np.finfo(cells.type.to_pandas_dtype()).nmant + 1
        is_large = pc.greater_equal(pc.abs(cells.cast(pa.float64())), 2.0**digits)
        cause = f"the ids for {flag} are floats too large to be exact, {merged}; save them as text"
        chunk.raise_for(is_large, cause)
    # A spreadsheet rounds every long number, so the first rows show it.
    elif cells.type == TEXT:
        cause = f"the ids for {flag} look like rounded numbers, {merged}; export them again as text"
        chunk.raise_for(pc.match_substring_regex(cells[:100], _ROUNDED), cause)


def ids(chunk: Chunk, columns: Sequence[int], flag: str) -> pa.Array:
    """Build each row's id from one or more columns.

    Several parts are joined with " | ". Bars inside a part are escaped, so that different rows
    cannot end up with the same id.
    """
    parts = [texts(chunk, column, flag) for column in columns]
    for column in columns:
        _check_exact(chunk, chunk.columns[column], flag)
    blank = lacks_id(chunk, columns, flag)
    chunk.raise_for(
        blank, f"the {flag[2:].replace('-', ' ')} is empty; fill it in, or check {flag}"
    )
    if len(parts) == 1:
        return parts[0]
    # Space at the ends of a part would end up inside the id.
    parts = [pc.utf8_trim_whitespace(part) for part in parts]
    for special in "\\|":
        parts = [pc.replace_substring(part, special, "\\" + special) for part in parts]
    return pc.binary_join_element_wise(*parts, pa.scalar(" | ", TEXT), null_handling="replace")


def unpacked(chunk: Chunk, cells: pa.Array, unpack: Callable[[str], str]) -> pa.Array:
    """Take the text out of the cells that hold JSON."""
    packed = pc.fill_null(opens_structure(cells), False)
    values = [unpack(cell) for cell in cells.filter(packed).to_pylist()]
    return pc.replace_with_mask(cells, packed, from_json(chunk.where(packed), values))
