"""Reads numbers as people type them."""

import re
import unicodedata
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells
from crowdsift.tables._literals import structure
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import Chunk
from crowdsift.tables.kinds._base import CellKind
from crowdsift.tables.platforms._layout import Layout

# The squares of larger numbers would overflow.
_LARGEST = 1e150
# By decimal mark: a number, whose thousands may be separated by the other mark or by a space.
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{other} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?",
        re.ASCII | re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}


def _unwrapped(cell: str) -> str:
    """Label Studio writes `[{"rating": 4}]`."""
    value = structure(cell)
    if value == []:
        return ""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(value, dict) and len(value) == 1:
        value = value.get("rating", value.get("number"))
    return str(value) if isinstance(value, str | int | float) else cell


def _readings(cell: str) -> dict[str, float | None]:
    """The number that a cell spells with each decimal mark."""
    text = unicodedata.normalize("NFKC", _unwrapped(cell)).replace("−", "-").replace("–", "-")
    if text.strip().lower() in ("", "nan"):
        return dict.fromkeys(_SPELLINGS)
    text = text.strip().removesuffix("%").rstrip()
    return {
        mark: float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }


def _typed(chunk: Chunk, cells: pa.Array) -> pa.Array:
    """A number such as 1,234 is read with the decimal mark that the other cells use."""
    coded = cells.dictionary_encode()
    texts = coded.dictionary.to_pylist()
    readings = list(map(_readings, texts))
    marks = {mark for it in readings if len(it) == 1 for mark in it}
    numbers = []
    for code, (text, own) in enumerate(zip(texts, readings, strict=True)):
        found = set(own.values())
        if len(found) > 1 and (len(marks) == 1 or "." in text):
            found = {own["," if marks == {","} else "."]}
        if len(found) != 1:
            cause = "may be a decimal or have thousands; write it without a comma"
            cause = cause if found else "is not a number; if it means no answer, pass --na-value"
            row = pc.index(coded.indices, code).as_py()
            raise chunk.error(row, f"the rating {quoted(text)} {cause}")
        numbers.append(found.pop())
    return pa.array(numbers, pa.float64()).take(coded.indices)


class RatingCells(CellKind):
    name = "rating"
    arrow_type = pa.float64()

    def parse(self, chunk: Chunk, layout: Layout, column: int, separator: str | None) -> pa.Array:
        cells, numbers = chunk.columns[column], None
        if pa.types.is_integer(cells.type) or cells.type == pa.float64():
            numbers = cells.cast(pa.float64(), safe=False)
        else:
            cells = _cells.texts(layout.without_blank_mark(chunk, column), column, "--rating")
            with suppress(pa.ArrowInvalid):
                # A cast that fails is slow, and the first cells mostly show that it will.
                cells[:100].cast(pa.float64())
                numbers = cells.cast(pa.float64())
            numbers = _typed(chunk, cells) if numbers is None else numbers
        chunk.raise_for(
            pc.greater(pc.abs(numbers), _LARGEST), "the rating is infinite or too large"
        )
        # NaN is how pandas and NumPy write a missing number.
        is_nan = pc.is_nan(numbers)
        return pc.if_else(is_nan, None, numbers) if is_nan.true_count else numbers
