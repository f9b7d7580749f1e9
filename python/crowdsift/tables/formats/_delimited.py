"""Reads and writes CSV and TSV.

Text is read in blocks. The Rust core parses those that are well formed. Any other block is read
record by record, which repairs it or finds the line to blame.
"""

import copy
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, chain, islice
from typing import IO, Self

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import Codes
from crowdsift._data.texts import from_buffers
from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables._names import RequestedColumns, simplified
from crowdsift.tables._printable import printable
from crowdsift.tables._reader import TEXT, Chunk, Format, Reader
from crowdsift.tables._sources import Source, count_lines, format_suffix
from crowdsift.tables._splitting import RowRules, split_text
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.formats import _header, _r_files
from crowdsift.tables.formats._dialect import Dialect, Record
from crowdsift.tables.formats._format_writer import FormatWriter, to_json

BLOCK_BYTES = 4 << 20
_SAMPLE_CHARACTERS = 256 << 10
_SAMPLE_ROWS = 200
_SMALL_FILE_BYTES = 128 << 10
_DELIMITERS = "\t,;|"
# Mechanical Turk's header ends with these columns, but its rows have no cells for them.
_OPTIONAL_LAST_COLUMNS = ("", "approve", "reject")
_FORMULA = r"^[\t\r]|^[\s\x00\pZ]*[=+\-@＝＋－＠]"
_SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"
# Spreadsheets in many locales split rows at semicolons. They then see no quoted cells in a CSV
# file, so a line end in a cell starts a new one too.
_CELL_BREAKS = {",": r"[;\r\n]", "\t": ";"}
_FORMULA_AHEAD = r"""(?=(?:[^\S\r\n]|[\0"])*+(?![+-]\d+(?:\.\d+)?(?:;|\Z))[=+\-@＝＋－＠])"""


def _sample(text: str, dialect: Dialect) -> list[Record]:
    return list(islice(dialect.records(text, final=True), _SAMPLE_ROWS))


def _find_delimiter(
    source: Source, text: str, quotes: bool | None, requested: RequestedColumns
) -> str:
    """Choose the delimiter that reveals most column names, and then the most regular rows."""
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', text):
        return declared[1]
    scores = {}
    for mark in _DELIMITERS:
        records = [r for r in _sample(text, Dialect(mark, quotes)) if _header.filled(r.cells)]
        rows = [record.cells for record in records]
        width = _header.usual_width(rows)
        names = max(map(requested.count_names, rows[: _header.HEADER_SEARCH_ROWS]), default=0)
        if names > 1 or width > 1:
            fitting = [r for r in records if len(r.cells) == width]
            fitting = [r for r in fitting if mark == "\t" or not r.stray_quote]
            scores[mark] = (names if names > 1 else 0, len(fitting) / len(rows))
    best = [mark for mark, score in scores.items() if score == max(scores.values())]
    if not best:
        return "," if format_suffix(source.path) == ".csv" else "\t"
    # Prose is full of commas, but tabs are seldom there by chance.
    if len(best) > 1 and best[0] != "\t":
        raise source.error(
            f"cells could be separated by {' or '.join(map(repr, best))}; choose with --delimiter"
        )
    return best[0]


def _is_padded(records: list[Record]) -> bool:
    """Whether a space follows the first delimiter of every row, the header included."""
    seconds = [r.cells[1] for r in records if len(r.cells) > 1 and r.cells[1].strip()]
    return len(seconds) > 1 and all(cell.startswith(" ") for cell in seconds)


class DelimitedReader(Reader):
    is_text = True

    def __init__(self, source: Source, options: Format, requested: RequestedColumns) -> None:
        self.source = source
        self._encoding = options.encoding
        with source.text(options.encoding) as stream:
            head = stream.read(_SAMPLE_CHARACTERS) + stream.readline()
        if "\0" in head[:4]:
            flag = source.flags.encoding
            raise source.error(f"this is not text, or it needs {flag}, such as utf-16-le")
        text = head.removeprefix("\ufeff")
        delimiter = options.delimiter or _find_delimiter(source, text, options.quotes, requested)
        self._dialect = Dialect(delimiter, options.quotes)
        records = _sample(text, self._dialect)
        if delimiter != "\t" and _is_padded(records):
            self._dialect = replace(self._dialect, padded=True)
            records = _sample(text, self._dialect)
        rows = [record.cells for record in records]
        at = _header.find_header(source, rows, options.header, requested)
        above = [] if at is None else records[: at + 1]
        self._header = None if at is None else rows[at]
        self.has_header = at is not None
        self._start = len(head) - len(text) + (above[-1].end if above else 0)
        self._first_line = 1 + sum(record.lines for record in above)
        self._skipped = [_header.filled(record.cells) > 0 for record in above[:-1]]
        self._set_columns([row for row in rows[len(above) :] if _header.filled(row)])
        is_certain = at == 0 and requested.count_names(rows[0]) > 1 and not self._dialect.padded
        rows_text = text[above[-2].end if above[1:] else 0 : records[-1].end]
        self.quotes_texts = self.has_header and _r_files.quotes_texts(rows_text, delimiter)
        self.null_reason = "missing value" if self.quotes_texts else None
        # A file that starts with this line needs no search for its delimiter and header.
        self._known_start = head[: self._start] if is_certain and not self.quotes_texts else ""

    def twin(self, source: Source) -> Self | None:
        """A reader for a file that has the same header as this one, and a first row to match."""
        start, width = self._known_start, len(self._header or ())
        is_usual = start.endswith("\n") and self._usual_width == width == len(self.names)
        if not is_usual or format_suffix(source.path) != format_suffix(self.source.path):
            return None
        with suppress(InputError), source.text(self._encoding) as stream:
            if stream.read(len(start)) == start:
                first = next(self._dialect.records(stream.readline(), final=False), None)
                if first is not None and len(first.cells) == width:
                    reader = copy.copy(self)
                    reader.source = source
                    return reader
        return None

    @property
    def batch_key(self) -> object:
        source = self.source
        if not self._known_start or source.content is not None or source.span is not None:
            return None
        is_small = source.path.suffix != ".gz" and source.path.stat().st_size <= _SMALL_FILE_BYTES
        return (self._known_start, self._dialect, self._widths) if is_small else None

    def chunk_of_all(
        self, sources: Sequence[Source], columns: Sequence[int], summary: ReadSummary
    ) -> Chunk | None:
        texts = []
        for source in sources:
            with source.text(self._encoding) as stream:
                text = stream.read(self._start + _SMALL_FILE_BYTES + 1)[self._start :]
            if len(text) > _SMALL_FILE_BYTES:
                return None
            texts.append(text.encode() + b"\n" * (text[-1:] not in ("", "\n")))
        # A quote that one file leaves open must not run on into the next.
        if not any(texts) or not all(map(self._is_well_quoted, texts)):
            return None
        if (parsed := self._parse_block(b"".join(texts), self._dialect)) is None:
            return None
        arrays, _ = parsed
        name = f"{self.source.name} or one of the next {len(sources) - 1} files"
        chunk = Chunk(replace(self.source, name=name), dict(enumerate(arrays)), str)
        return _header.data_rows(chunk, self._header, columns, summary)

    def _set_columns(self, rows: list[list[str]]) -> None:
        """Set the column names, and the range of cell counts that a row may have."""
        self._usual_width = _header.usual_width(rows)
        least = most = self._usual_width if self._header is None else len(self._header)
        # An extra delimiter in one row may mean shifted cells. At the end of all, it is harmless.
        if len(rows) > 1 and all(
            len(row) > most and not _header.filled(row[most:]) for row in rows
        ):
            most = self._usual_width
        self.names = _header.column_names(self._header, most)
        while least > 1 and simplified(self.names[least - 1]) in _OPTIONAL_LAST_COLUMNS:
            least -= 1
        self._widths = range(least, most + 1)
        if self._usual_width not in self._widths:
            self._usual_width = most

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for is_title in self._skipped:
            summary.leave_out(_header.ABOVE_HEADER if is_title else _header.BLANK)
        for chunk in self._blocks():
            yield _header.data_rows(chunk, self._header, columns, summary)

    def split(self, columns: Sequence[int], target_bytes: int, threads: int) -> Sequence[Reader]:
        if not self._dialect.delimiter.isascii():
            return [self]
        parts = []
        rows = RowRules(self._whole_rows, closes_quotes=True, head=self._start)
        for source in split_text(self.source, self._encoding, target_bytes, threads, rows):
            parts.append(part := copy.copy(self))
            part.source = source
            if source.span is not None and source.span.start:
                part._start, part._skipped, part._first_line = 0, [], source.span.first_line
        return parts

    def _is_well_quoted(self, block: bytes) -> bool:
        mark = self._dialect.delimiter
        return mark.isascii() and _core.is_well_quoted(block, ord(mark))

    def _whole_rows(self, block: bytes) -> int:
        """The length of the rows that end within `block`, as `_blocks` would find them."""
        dialect = self._dialect
        if dialect.quotes is False or b'"' not in block:
            return len(block)
        # In TSV, the number of cells also decides whether a quote mark is plain text.
        if dialect.delimiter == "\t" or dialect.padded:
            parsed = self._parse_block(block, replace(dialect, quotes=True))
            if parsed is not None and parsed[1] == len(block):
                return len(block)
        elif self._is_well_quoted(block):
            return len(block)
        # In Latin-1, each byte is a character.
        records = dialect.records(block.decode("latin-1"), final=False, widths=self._widths)
        return max((record.end for record in records), default=0)

    def _blocks(self) -> Iterator[Chunk]:
        line, unparsed, dialect = self._first_line, b"", self._dialect
        for fresh in chain(self.source.blocks(self._encoding, BLOCK_BYTES, self._start), [b""]):
            if not (block := unparsed + fresh):
                return
            if self.quotes_texts:
                block = _r_files.marked(block, dialect.delimiter)
            arrays, used = self._parse_block(block, dialect) or ([], 0)
            if not used or (used < len(block) and not fresh):
                text = self.source.decoded(block)
                records = list(dialect.records(text, final=not fresh, widths=self._widths))
                if self._check(records, line, dialect):
                    dialect = replace(dialect, quotes=True)
                arrays = _header.to_arrays([record.cells for record in records], len(self.names))
                used = len(text[: records[-1].end].encode()) if records else 0
            arrays = list(map(_r_files.with_nulls, arrays)) if self.quotes_texts else arrays
            yield Chunk(self.source, dict(enumerate(arrays)), partial(self._place, block, line))
            unparsed = block[used:]
            line += count_lines(block) - count_lines(unparsed)

    def _place(self, block: bytes, first_line: int, row: int) -> str:
        before = islice(self._dialect.records(block.decode(), final=True, widths=self._widths), row)
        return f"line {first_line + sum(record.lines for record in before)}"

    def _parse_block(self, block: bytes, dialect: Dialect) -> tuple[list[pa.Array], int] | None:
        """The columns of the whole rows, and their bytes. `None` leaves the block to `Dialect`."""
        if dialect.padded or not dialect.delimiter.isascii():
            return None
        mark, has_quotes = ord(dialect.delimiter), dialect.quotes is not False
        widths = self._usual_width, self._widths.start
        if (parsed := _core.parse_delimited(block, mark, has_quotes, *widths)) is None:
            return None
        columns, used, broken = parsed
        arrays = list(map(from_buffers, columns))
        if dialect.quotes is None and len(broken) and self._may_join_rows(arrays, broken):
            return None
        absent = range(len(self.names) - len(arrays))
        return arrays + [pa.repeat(pa.scalar("", TEXT), len(arrays[0])) for _ in absent], used

    def _may_join_rows(self, arrays: list[pa.Array], broken: Codes) -> bool:
        """Whether a quoted cell spans lines that would each be a whole row by themselves."""
        last_cells, dialect = cache(lambda: set(arrays[-1].unique().to_pylist())), self._dialect
        for row in zip(*(cells.take(broken).to_pylist() for cells in arrays), strict=True):
            saved = (f'"{cell}"' if count_lines(cell) else cell for cell in row)
            joins_rows = dialect.looks_like_rows(dialect.delimiter.join(saved), self._widths)
            if joins_rows and self._is_ambiguous(row, last_cells()):
                return True
        return False

    def _check(self, records: list[Record], first_line: int, dialect: Dialect) -> bool:
        """Raise for a malformed row. Return whether a warning about joined lines was given."""
        warned = False
        last_cells = {record.cells[-1] for record in records}
        starts = accumulate((record.lines for record in records), initial=first_line)
        for line, record in zip(starts, records, strict=False):
            cells = record.cells
            if record.stray_quote and self._is_bad_quoting(cells):
                raise self.source.error(
                    "a quoted cell is not closed properly; fix it, or pass --no-quotes "
                    "if quote marks in this file are plain text",
                    f"line {line}",
                )
            if len(cells) not in self._widths and _header.filled(cells):
                raise self.source.error(
                    f"expected {len(self.names)} cells separated by {dialect.delimiter!r}, "
                    f"found {len(cells)}; fix the row or its quoting, or pass --delimiter",
                    f"line {line}",
                )
            is_doubtful = dialect.quotes is None and not warned and record.joins_rows
            if is_doubtful and self._is_ambiguous(cells, last_cells):
                doubt = self.source.error(
                    f"a quoted cell runs on to line {line + record.lines - 1}, yet each line looks "
                    "like a whole row; pass --quotes for one row or --no-quotes for several",
                    f"line {line}",
                )
                # Quoting is the rule in CSV, but TSV is written both ways.
                if dialect.delimiter == "\t":
                    raise doubt
                warnings.warn(f"{doubt} (read as one)", CrowdsiftWarning, stacklevel=2)
                warned = True
        return warned

    def _is_ambiguous(self, cells: Sequence[str], last_cells: set[str]) -> bool:
        """For a row whose lines each have a row's number of delimiters."""
        mark = self._dialect.delimiter
        if mark == "\t" or len(cells) > 2:
            return True
        # Prose often has one comma in a line, so the line must also end as some other row does.
        return mark.join(cells).splitlines()[0].rpartition(mark)[2] in last_cells

    def _is_bad_quoting(self, cells: list[str]) -> bool:
        if self._dialect.quotes:
            return True
        unclosed = any(cell[:1] == '"' and cell.count('"') % 2 for cell in cells)
        return unclosed and self._dialect.delimiter != "\t"


def _is_numeric(cells: pa.Array) -> bool:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(check(kind) for check in checks)


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_nested(cells.type):
        cells = pa.array([None if v is None else to_json(v) for v in cells.to_pylist()], TEXT)
    elif pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    return pc.fill_null(cells.cast(TEXT), "")


def _join(*parts: pa.Array | str, between: str = "") -> pa.Array:
    arrays = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*arrays, pa.scalar(between, TEXT))


class DelimitedWriter(FormatWriter):
    def __init__(self, file: IO[bytes], delimiter: str, raw: bool) -> None:
        self._file = file
        self._delimiter = delimiter
        self._raw = raw
        self._on_terminal = file.isatty()
        self._started = False

    def write(self, table: pa.Table) -> None:
        if not self._started:
            self._started = True
            self._write_rows([pa.array([name], TEXT) for name in table.column_names])
        for batch in table.to_batches(max_chunksize=1 << 16):
            self._write_rows(batch.columns)

    def _write_rows(self, columns: list[pa.Array]) -> None:
        if not columns or not len(columns[0]):
            return
        rows = _join(*map(self._cells, columns), between=self._delimiter)
        if len(columns) == 1:
            rows = pc.replace_substring_regex(rows, "^$", '""')
        lines = pa.LargeListArray.from_arrays([0, len(rows)], _join(rows, "\n"))
        self._file.write(pc.binary_join(lines, pa.scalar("", TEXT))[0].as_buffer())

    def _guard(self, cells: pa.Array) -> pa.Array:
        """Put an apostrophe wherever a spreadsheet could see the start of a formula."""
        safe, breaks = cells, _CELL_BREAKS[self._delimiter]
        if (risky := pc.match_substring_regex(cells, _FORMULA)).true_count:
            risky = pc.and_not(risky, pc.match_substring_regex(cells, _SIGNED_NUMBER))
            safe = pc.if_else(risky, _join("'", cells), cells)
        # Arrow's patterns cannot look ahead, so they only find the few cells that Python changes.
        inside = rf"{breaks}[^\pL\pN]*[=+\-@＝＋－＠]"
        if (risky := pc.match_substring_regex(cells, inside)).true_count:
            insert = partial(re.compile(breaks + _FORMULA_AHEAD).sub, r"\g<0>'")
            changed = pa.array(map(insert, safe.filter(risky).to_pylist()), TEXT)
            safe = pc.replace_with_mask(safe, risky, changed)
        if safe is not cells:
            self.guarded += pc.not_equal(safe, cells).true_count
        return safe

    def _cells(self, column: pa.Array) -> pa.Array:
        cells = _as_text(column)
        if _is_numeric(column):
            return cells
        if self._on_terminal:
            cells = pa.array(map(printable, cells.to_pylist()), TEXT)
        if not self._raw:
            cells = self._guard(cells)
        special = r'["\r\n\t]' if self._delimiter == "\t" else r'["\r\n\t,;]'
        if (needs_quotes := pc.match_substring_regex(cells, special)).true_count:
            in_quotes = _join('"', pc.replace_substring(cells, '"', '""'), '"')
            cells = pc.if_else(needs_quotes, in_quotes, cells)
        return cells
