"""Finds the header and drops rows that hold no data, for both delimited text and xlsx sheets."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.errors import InputError
from crowdsift.tables._names import RequestedColumns, folded
from crowdsift.tables._printable import listed
from crowdsift.tables._reader import TEXT, Chunk, is_blank
from crowdsift.tables._sources import Source
from crowdsift.tables._summary import ReadSummary

BLANK = "blank row"
ABOVE_HEADER = "above the header"
HEADER_SEARCH_ROWS = 30


def filled(row: Sequence[str]) -> int:
    """Count the cells of a row that are not blank."""
    return sum(1 for cell in row if cell.strip())


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if filled(row))
    return widths.most_common(1)[0][0] if widths else 0


def find_header(
    source: Source, rows: Sequence[Sequence[str]], header: bool | None, requested: RequestedColumns
) -> int | None:
    """Return the header's index among the first rows, or `None` if they are all data."""
    used = [index for index, row in enumerate(rows) if filled(row)][:HEADER_SEARCH_ROWS]
    if not used:
        raise source.error("the file is empty")
    if header is False:
        return None
    first = next((index for index in used if filled(rows[index]) > 1), used[0])
    best = max(used, key=lambda index: requested.count_names(rows[index]))
    if requested.count_names(rows[best]) > 1:
        # In a file without a header, a later row may happen to read like one.
        data_above = first < best and filled(rows[first]) >= filled(rows[best])
        if header is None and requested.by_number and data_above:
            raise _ambiguous_header(source, rows[best])
        return best
    if header or requested.names:
        return first
    if requested.count_names(rows[first]) or _is_above_numbers(rows[first], rows[first + 1 :]):
        if requested.by_number:
            raise _ambiguous_header(source, rows[first])
        return first
    return None


def _ambiguous_header(source: Source, row: Sequence[str]) -> InputError:
    return source.error(
        f"cannot tell whether the row {listed(row)} is a header; pass {source.flags.header}"
    )


def _is_above_numbers(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a word stands above a column of numbers, which suggests that it is a name."""
    below = [other for other in below if len(other) == len(row) and filled(other)]
    return bool(below) and any(
        cell[:1].isalpha() and all(other[column].isdecimal() for other in below)
        for column, cell in enumerate(row)
    )


def column_names(header: Sequence[str] | None, width: int) -> list[str]:
    if header is None:
        return [str(number + 1) for number in range(width)]
    return [name.strip() for name in header] + [""] * (width - len(header))


def to_arrays(rows: Sequence[Sequence[str]], width: int) -> list[pa.Array]:
    """Turn rows into `width` columns. A short row is filled up with empty cells."""
    return [pa.array([row[n] if n < len(row) else "" for row in rows], TEXT) for n in range(width)]


def data_rows(
    chunk: Chunk, header: Sequence[str] | None, columns: Sequence[int], summary: ReadSummary
) -> Chunk:
    """Pick `columns`, dropping blank rows and the repeated headers that joined files have."""
    blank = is_blank(chunk.columns[0])
    for cells in list(chunk.columns.values())[1:]:
        if blank.true_count:
            blank = pc.and_(blank, is_blank(cells))
    chunk = chunk.without(blank, BLANK, summary)
    if header is not None:
        # Test the last column first, because the first may start with a byte-order mark.
        last = max(number for number, name in enumerate(header) if name.strip())
        if pc.starts_with(chunk.columns[last], header[last]).true_count:
            repeats = pc.is_valid(chunk.columns[last])
            for number, name in enumerate(header):
                cells = pc.utf8_trim(chunk.columns[number], '\ufeff" ')
                same = pc.equal(cells, name.strip('\ufeff" ')) if folded(name) else is_blank(cells)
                repeats = pc.and_(repeats, same)
            chunk = chunk.without(repeats, "repeated header", summary)
    return chunk.select(columns)
