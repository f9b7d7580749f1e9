"""Reads and writes xlsx workbooks.

A sheet has about a million rows at most, so it is read whole.
"""

import datetime
import io
import math
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import IO
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._engine.memory import require_memory, working_memory
from crowdsift.errors import InputError
from crowdsift.tables._names import RequestedColumns, as_number, folded
from crowdsift.tables._printable import listed, quoted
from crowdsift.tables._reader import Chunk, Format, Reader, counting_from
from crowdsift.tables._sources import Source, warn
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.formats import _header
from crowdsift.tables.formats._format_writer import FormatWriter, to_json

XLSX_ROWS = 1_048_576
_XLSX_COLUMNS = 16_384
_XLSX_CELL_LENGTH = 32_767
# The format spells a control character as `_x0001_`. XlsxWriter protects text that looks like this,
# unless its last underscore also starts another such text, or the spelling of a control character.
_CONTROL = r"[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_OVERLAPPING_ESCAPES = re.compile(rf"_x[0-9a-fA-F]{{4}}(_x[0-9a-fA-F]{{4}}_|{_CONTROL})")

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
_ERROR_CELL = re.compile(rb"""<(?:\w+:)?c\s(?=[^>]*\bt=["']e["'])[^>]*?\br=["']([A-Z]+)(\d+)""")
# Calamine reads a cell with an error, such as #NAME?, as empty. No text can hold this character.
_ERROR = "\uffff"
# Calamine and Python keep a place for every cell up to the farthest one, even if it is empty.
_BYTES_PER_PLACE = 64
_BYTES_PER_ROW = 150
_BYTES_PER_FILLED_CELL = 100

Sheet = list[list[str]]


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)


def _check_sums(source: Source, content: IO[bytes]) -> None:
    """Calamine stops at a sheet's last cell, before the zip format's checksum is tested."""
    if content.read(2) == b"PK":
        errors = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)
        try:
            with zipfile.ZipFile(content) as archive:
                if (part := archive.testzip()) is not None:
                    raise zipfile.BadZipFile(f"wrong checksum for {part}")
        except errors as error:
            cause = f"the workbook is cut short or damaged ({quoted(str(error))})"
            raise source.error(cause) from error
    content.seek(0)


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Each sheet's name, and the name of its file in the archive."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {it.attrib["Id"]: it.attrib["Target"] for it in links}
    return {
        sheet.attrib["name"]: "xl/" + targets[link].removeprefix("/").removeprefix("xl/")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id")
    }


def _column_number(letters: bytes) -> int:
    """From 1."""
    return sum((it - ord("A") + 1) * int(26**n) for n, it in enumerate(reversed(letters)))


def _extent(sheet: IO[bytes], errors: list[tuple[int, int]]) -> tuple[bytes, int, int]:
    """The last column's letters, the last row, and the number of filled cells. Adds the row and
    column of each cell with an error to `errors`."""
    letters, rows, cells, text = b"", 0, 0, b""
    while block := sheet.read(1 << 20):
        text = text[text.rfind(b">") + 1 :][-1000:] + block
        if found := _FILLED_CELL.findall(text):
            columns, numbers = map(set, zip(*found, strict=True))
            letters = max(letters, *columns, key=lambda it: (len(it), it))
            rows, cells = max(rows, *map(int, numbers)), cells + len(found)
        if b't="e"' in text or b"t='e'" in text:
            errors += [
                (int(row) - 1, _column_number(it) - 1) for it, row in _ERROR_CELL.findall(text)
            ]
    return letters, rows, cells


def _survey(
    source: Source, content: bytes, names: Sequence[str], memory: int
) -> dict[str, list[tuple[int, int]]]:
    """Refuse sheets that are too large, which one stray cell can make them, before loading any.
    Return each sheet's cells with an error."""
    needed, errors = 0, {name: list[tuple[int, int]]() for name in names}
    # Calamine judges a workbook that has another structure.
    unknown = suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError)
    with unknown, zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in names:
            with archive.open(_sheet_parts(archive)[name]) as sheet:
                letters, rows, cells = _extent(sheet, errors[name])
            width = _column_number(letters)
            needed += rows * (_BYTES_PER_ROW + width * _BYTES_PER_PLACE)
            needed += cells * _BYTES_PER_FILLED_CELL
            what = (
                f"{source.name}: the sheet {quoted(name)}, whose {cells:,} filled cells reach to "
                f"column {letters.decode()} and row {rows:,},"
            )
            require_memory(needed, memory, what, "delete any stray cells, or save it as CSV")
    return errors


def _load(source: Source, sheet: str | int | None, memory: int) -> dict[str, Sheet]:
    """Load the sheet that was asked for, or else all of them."""
    from python_calamine import CalamineError, CalamineWorkbook

    with source.binary() as file:
        content = io.BytesIO(file.read())
    _check_sums(source, content)
    try:
        book = CalamineWorkbook.from_filelike(content)
        names = book.sheet_names
        if sheet is not None:
            found = [name for name in names if folded(name) == folded(str(sheet))]
            found = found or [name for n, name in enumerate(names, 1) if n == as_number(sheet)]
            if not found:
                advice = f"{source.flags.sheet} takes {listed(names)}"
                raise source.error(f"no sheet {quoted(str(sheet))}; {advice}")
            names = [sheet] if isinstance(sheet, str) and sheet in found else found[:1]
        errors = _survey(source, content.getvalue(), names, memory)
        sheets = {}
        for name in names:
            cells = book.get_sheet_by_name(name)
            rows = cells.to_python(skip_empty_area=False) if cells.height else []
            sheets[name] = [list(map(_cell_text, row)) for row in rows]
            for row, column in errors[name]:
                with suppress(IndexError):
                    sheets[name][row][column] = _ERROR
    except CalamineError as error:
        cause = f"not a readable workbook ({quoted(str(error))}); if it is an archive, unzip it"
        raise source.error(cause) from error
    return sheets


def _choose_sheet(source: Source, sheets: dict[str, Sheet], requested: RequestedColumns) -> Sheet:
    """Return the one sheet with known column names, or else the one that holds any data."""
    names = [name for name, rows in sheets.items() if any(map(_header.filled, rows))]
    headed = [
        name
        for name in names
        if any(requested.count_names(row) > 1 for row in sheets[name][: _header.HEADER_SEARCH_ROWS])
    ]
    names, others = headed or names, [name for name in names if headed and name not in headed]
    flag = source.flags.sheet
    if len(names) > 1:
        raise source.error(f"several sheets hold data: {listed(names)}; choose one with {flag}")
    if others:
        note = f"read the sheet {quoted(names[0])} and not {listed(others)}; choose with {flag}"
        warn(source.error(note))
    return sheets[names[0]] if names else []


class WorkbookReader(Reader):
    null_reason = "error in the cell"

    def __init__(self, source: Source, options: Format, requested: RequestedColumns) -> None:
        self.source = source
        memory = options.memory or working_memory(None)
        rows = _choose_sheet(source, _load(source, options.sheet, memory), requested)
        at = _header.find_header(source, rows[:200], options.header, requested)
        self.has_header = at is not None
        self._header = None if at is None else rows[at]
        self._above = rows[: at or 0]
        self._start = 0 if at is None else at + 1
        self.names = _header.column_names(self._header, len(rows[0]))
        arrays = _header.to_arrays(rows[self._start :], len(self.names))
        self._arrays = {
            n: pc.if_else(pc.equal(it, _ERROR), None, it) for n, it in enumerate(arrays)
        }

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for row in self._above:
            summary.leave_out(_header.ABOVE_HEADER if _header.filled(row) else _header.BLANK)
        chunk = Chunk(self.source, self._arrays, counting_from(self._start + 1, "row"))
        for cells, name in ((self._arrays[n], quoted(self.names[n])) for n in columns):
            if cells.null_count:
                cause = (
                    f"{cells.null_count:,} of the cells in {name} hold an error such as #NAME?, "
                    "and are left out"
                )
                advice = (
                    "text that starts with - or = turns into such a formula, so type it again "
                    "after an apostrophe"
                )
                warn(chunk.error(pc.index(cells.is_null(), True).as_py(), f"{cause}; {advice}"))
        yield _header.data_rows(chunk, self._header, columns, summary)

    def size(self, columns: Sequence[int]) -> int:
        return sum(self._arrays[number].nbytes for number in columns)


class WorkbookWriter(FormatWriter):
    def __init__(self, file: IO[bytes], name: str, cleanup: ExitStack) -> None:
        import xlsxwriter

        self._name = name
        # Named after the unfinished output, it is removed with that file if the run is killed.
        folder, stem = os.path.split(file.name) if os.path.isfile(file.name) else (None, None)
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix=stem, dir=folder))
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        # Zip in memory, because a ZipFile whose write failed prints a traceback when it is freed.
        self._file, self._zipped = file, io.BytesIO()
        self._book = xlsxwriter.Workbook(self._zipped, options)
        self._sheet = self._book.add_worksheet()
        cleanup.enter_context(self._sheet.row_data_fh)
        self._rows = 0

    def _past_limit(self, cause: str) -> InputError:
        return InputError(f"{self._name}: {cause}; write CSV or Parquet instead")

    def write(self, table: pa.Table) -> None:
        names = table.column_names
        if max(self._rows, 1) + len(table) > XLSX_ROWS or len(names) > _XLSX_COLUMNS:
            raise self._past_limit(f"a sheet holds {XLSX_ROWS:,} rows of {_XLSX_COLUMNS:,} cells")
        if not self._rows:
            self._write_row(names, names)
        for batch in table.to_batches(max_chunksize=1 << 13):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                self._write_row(row, names)

    def _write_row(self, row: Sequence[object], names: list[str]) -> None:
        for column, value in enumerate(row):
            if value is None or (isinstance(value, float) and math.isnan(value)):
                continue
            if isinstance(value, bool):
                self._sheet.write_boolean(self._rows, column, value)
            elif _fits_number_cell(value):
                self._sheet.write_number(self._rows, column, value)
            else:
                text = to_json(value) if isinstance(value, list | dict) else str(value)
                self._write_text(column, text, names[column])
        self._rows += 1

    def _write_text(self, column: int, text: str, name: str) -> None:
        if len(text.encode("utf-16-le")) > 2 * _XLSX_CELL_LENGTH:
            raise self._past_limit(
                f"{quoted(name)} in row {self._rows + 1} is longer than the "
                f"{_XLSX_CELL_LENGTH:,} characters that a cell holds"
            )
        if not (found := _OVERLAPPING_ESCAPES.search(text)):
            self._sheet.write_string(self._rows, column, text)
        elif not re.search(_CONTROL, text):
            # Each run of a rich string is decoded alone, so no escape can form across two.
            self._sheet.write_rich_string(self._rows, column, *re.split("(?<=_)(?=x)", text))
        else:
            # In a rich string, XlsxWriter escapes control characters twice.
            raise self._past_limit(
                f"{quoted(name)} in row {self._rows + 1} has a control character and "
                f"{quoted(found[0][:6])}, which a workbook would not give back unchanged"
            )

    def finish(self) -> None:
        from xlsxwriter.exceptions import FileCreateError

        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        self._file.write(self._zipped.getbuffer())


def _fits_number_cell(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**15  # Spreadsheets keep 15 digits.
    return isinstance(value, float) and math.isfinite(value)
