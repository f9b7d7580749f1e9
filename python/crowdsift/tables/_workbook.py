"""Sheets of an xlsx workbook. A sheet has at most a million rows, and is read whole."""

import datetime
import io
import warnings
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa

from crowdsift.errors import CrowdsiftWarning
from crowdsift.tables import _grid
from crowdsift.tables._names import Wanted, as_number, folded
from crowdsift.tables._reader import TEXT, Chunk, Format, Reader
from crowdsift.tables._sources import Source
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._terminal import listed, shown

Rows = list[list[str]]


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)


def _load(source: Source, sheet: str | int | None) -> dict[str, Rows]:
    """The sheet that was asked for, or else all of them."""
    from python_calamine import CalamineError, CalamineWorkbook

    with source.binary() as file:
        content = io.BytesIO(file.read())
    try:
        book = CalamineWorkbook.from_filelike(content)
        names = book.sheet_names
        if sheet is not None:
            found = [name for name in names if folded(name) == folded(str(sheet))]
            found = found or [name for n, name in enumerate(names, 1) if n == as_number(sheet)]
            if not found:
                raise source.error(f"no sheet {shown(str(sheet))}; --sheet takes {listed(names)}")
            names = [sheet] if isinstance(sheet, str) and sheet in found else found[:1]
        sheets = {}
        for name in names:
            cells = book.get_sheet_by_name(name)
            rows = cells.to_python(skip_empty_area=False) if cells.height else []
            sheets[name] = [list(map(_cell_text, row)) for row in rows]
    except CalamineError as error:
        cause = f"not a readable workbook ({shown(str(error))}); if it is an archive, unzip it"
        raise source.error(cause) from error
    return sheets


def _only_table(source: Source, sheets: dict[str, Rows], wanted: Wanted) -> Rows:
    names = [name for name, rows in sheets.items() if any(map(_grid.filled, rows))]
    headed = [
        name
        for name in names
        if any(wanted.count_names(row) > 1 for row in sheets[name][: _grid.HEADER_SEARCH_ROWS])
    ]
    names, others = headed or names, [name for name in names if headed and name not in headed]
    if len(names) > 1:
        raise source.error(f"several sheets hold data: {listed(names)}; choose one with --sheet")
    if others:
        note = f"read the sheet {shown(names[0])} and not {listed(others)}; --sheet chooses"
        warnings.warn(str(source.error(note)), CrowdsiftWarning, stacklevel=2)
    return sheets[names[0]] if names else []


def _place(first_row: int, row: int) -> str:
    return f"row {first_row + row}"


class WorkbookReader(Reader):
    def __init__(self, source: Source, options: Format, wanted: Wanted) -> None:
        self.source = source
        rows = _only_table(source, _load(source, options.sheet), wanted)
        at = _grid.find_header(source, rows[:200], options.header, wanted)
        self.has_header = at is not None
        self._header = None if at is None else rows[at]
        self._above = rows[: at or 0]
        self._start = 0 if at is None else at + 1
        self.names = _grid.column_names(self._header, len(rows[0]))
        self._arrays = [
            pa.array([row[number] for row in rows[self._start :]], TEXT)
            for number in range(len(self.names))
        ]

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for row in self._above:
            summary.leave_out(_grid.ABOVE_HEADER if _grid.filled(row) else _grid.BLANK)
        chunk = Chunk(self.source, dict(enumerate(self._arrays)), partial(_place, self._start + 1))
        yield _grid.data_rows(chunk, self._header, columns, summary)

    def size(self, columns: Sequence[int]) -> int:
        return sum(self._arrays[number].nbytes for number in columns)
