"""Tables as CSV, TSV, JSON Lines, Parquet and xlsx."""

import io
import json
import math
import tempfile
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.errors import InputError
from crowdsift.tables._reader import TEXT
from crowdsift.tables._terminal import printable, shown

XLSX_ROWS = 1_048_576
_XLSX_COLUMNS = 16_384
_XLSX_CELL_LENGTH = 32_767
_FORMULA = r"^[\t\r]|^[\s\x00\pZ]*[=+\-@＝＋－＠]"
_SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"


def _finite(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return list(map(_finite, value)) if isinstance(value, list) else value


_encode_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def _to_json(value: Any) -> str:
    return _encode_json(_finite(value))


def _is_numeric(cells: Any) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(check(getattr(cells.type, "value_type", cells.type)) for check in checks) and (
        not pa.types.is_nested(cells.type)
    )


def _as_text(cells: Any) -> Any:
    if pa.types.is_nested(cells.type):
        cells = pa.array([None if v is None else _to_json(v) for v in cells.to_pylist()], TEXT)
    elif pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    return pc.fill_null(cells.cast(TEXT), "")


def _join(*parts: Any, between: str = "") -> Any:
    arrays = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*arrays, pa.scalar(between, TEXT))


class Encoder(ABC):
    guarded = 0

    @abstractmethod
    def write(self, table: Any) -> None:
        """Add rows. The first table, even an empty one, sets the columns."""

    def finish(self) -> None:  # noqa: B027 (text formats have no footer)
        """Complete the file."""


class DelimitedEncoder(Encoder):
    def __init__(self, file: IO[bytes], delimiter: str, raw: bool) -> None:
        self._file = file
        self._delimiter = delimiter
        self._raw = raw
        self._on_terminal = file.isatty()
        self._started = False

    def write(self, table: Any) -> None:
        if not self._started:
            self._started = True
            self._write_rows([pa.array([name], TEXT) for name in table.column_names])
        for batch in table.to_batches(max_chunksize=1 << 16):
            self._write_rows(batch.columns)

    def _write_rows(self, columns: list[Any]) -> None:
        if not columns or not len(columns[0]):
            return
        rows = _join(*map(self._cells, columns), between=self._delimiter)
        if len(columns) == 1:
            rows = pc.replace_substring_regex(rows, "^$", '""')
        lines = pa.LargeListArray.from_arrays([0, len(rows)], _join(rows, "\n"))
        self._file.write(pc.binary_join(lines, pa.scalar("", TEXT))[0].as_buffer())

    def _cells(self, column: Any) -> Any:
        cells = _as_text(column)
        if _is_numeric(column):
            return cells
        if self._on_terminal:
            cells = pa.array(map(printable, cells.to_pylist()), TEXT)
        if not self._raw and (risky := pc.match_substring_regex(cells, _FORMULA)).true_count:
            risky = pc.and_not(risky, pc.match_substring_regex(cells, _SIGNED_NUMBER))
            self.guarded += risky.true_count
            cells = pc.if_else(risky, _join("'", cells), cells)
        # Spreadsheets in many locales split CSV at semicolons, which could start a new cell.
        special = r'["\r\n\t]' if self._delimiter == "\t" else r'["\r\n\t,;]'
        if (awkward := pc.match_substring_regex(cells, special)).true_count:
            quoted = _join('"', pc.replace_substring(cells, '"', '""'), '"')
            cells = pc.if_else(awkward, quoted, cells)
        return cells


class JsonLinesEncoder(Encoder):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, table: Any) -> None:
        for batch in table.to_batches(max_chunksize=1 << 13):
            self._file.write("".join(_to_json(row) + "\n" for row in batch.to_pylist()).encode())


class ParquetEncoder(Encoder):
    def __init__(self, file: IO[bytes], cleanup: ExitStack) -> None:
        self._file = file
        self._writer: Any = None
        cleanup.callback(self._abandon)

    def write(self, table: Any) -> None:
        import pyarrow.parquet as pq

        if self._writer is None:
            self._writer = pq.ParquetWriter(self._file, table.schema)
        self._writer.write_table(table.cast(self._writer.schema))

    def finish(self) -> None:
        if self._writer is None:
            self.write(pa.table({}))
        self._writer.close()

    def _abandon(self) -> None:
        # Left open, the writer would add its footer to a closed file when it is collected.
        if self._writer is not None:
            with suppress(OSError, pa.ArrowException):
                self._writer.close()
            self._writer.is_open = False


class WorkbookEncoder(Encoder):
    def __init__(self, file: IO[bytes], name: str, cleanup: ExitStack) -> None:
        import xlsxwriter

        self._name = name
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="crowdsift-"))
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        # Zipped in memory: after a failed write, a ZipFile prints a traceback when collected.
        self._file, self._zipped = file, io.BytesIO()
        self._book = xlsxwriter.Workbook(self._zipped, options)
        self._sheet = self._book.add_worksheet()
        cleanup.enter_context(self._sheet.row_data_fh)
        self._rows = 0

    def _past_limit(self, cause: str) -> InputError:
        return InputError(f"{self._name}: {cause}; write CSV or Parquet instead")

    def write(self, table: Any) -> None:
        names = table.column_names
        if max(self._rows, 1) + len(table) > XLSX_ROWS or len(names) > _XLSX_COLUMNS:
            raise self._past_limit(f"a sheet holds {XLSX_ROWS:,} rows of {_XLSX_COLUMNS:,} cells")
        if not self._rows:
            self._write_row(names, names)
        for batch in table.to_batches(max_chunksize=1 << 13):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                self._write_row(row, names)

    def _write_row(self, row: Any, names: list[str]) -> None:
        for column, value in enumerate(row):
            if value is None or (isinstance(value, float) and math.isnan(value)):
                continue
            if isinstance(value, bool):
                self._sheet.write_boolean(self._rows, column, value)
            elif _fits_number_cell(value):
                self._sheet.write_number(self._rows, column, value)
            else:
                text = _to_json(value) if isinstance(value, list | dict) else str(value)
                self._write_text(column, text, names[column])
        self._rows += 1

    def _write_text(self, column: int, text: str, name: str) -> None:
        if len(text.encode("utf-16-le")) > 2 * _XLSX_CELL_LENGTH:
            status = -1
        elif text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy such a string into the sheet as markup.
            status = self._sheet.write_rich_string(self._rows, column, "<", "r", text[2:])
        else:
            status = self._sheet.write_string(self._rows, column, text)
        if status:
            raise self._past_limit(
                f"{shown(name)} in row {self._rows + 1} is longer than the "
                f"{_XLSX_CELL_LENGTH:,} characters that a cell holds"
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
