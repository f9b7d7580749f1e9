"""Reads and writes Parquet. It is read in batches, so a large row group takes no more memory."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate, chain
from typing import IO, TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from crowdsift._engine.urls import is_remote, local_copy
from crowdsift.errors import InputError
from crowdsift.tables._printable import printable
from crowdsift.tables._reader import BATCH_BYTES, Chunk, Reader, counting_from
from crowdsift.tables._sources import Source
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.formats import _arrow
from crowdsift.tables.formats._format_writer import FormatWriter

if TYPE_CHECKING:
    import polars

_SAMPLE_ROWS = 256
_MOST_BATCH_ROWS = 1 << 17
# A large row group may hold its long texts side by side, so it is read in small steps.
_CAUTIOUS_ROWS = 1024


def _stored_bytes(file: pq.ParquetFile, group: int, leaves: Sequence[int]) -> int:
    about = file.metadata.row_group(group)
    return sum(about.column(leaf).total_uncompressed_size for leaf in leaves)


def _joined(batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.Array]]:
    """Join small batches into larger ones, each a list of plain arrays."""
    held: list[list[pa.Array]] = []
    size = rows = 0
    for batch in chain(batches, [None]):
        if batch is not None:
            # The Parquet reader does not check that strings are UTF-8.
            batch.validate(full=True)
            held.append(list(map(_arrow.plain, batch.columns)))
            size, rows = size + sum(it.nbytes for it in held[-1]), rows + len(batch)
        if held and (batch is None or size >= BATCH_BYTES // 2 or rows >= _MOST_BATCH_ROWS):
            whole = held[0] if len(held) == 1 else map(pa.concat_arrays, zip(*held, strict=True))
            whole, held, size, rows = list(whole), [], 0, 0
            yield whole


class ParquetReader(Reader):
    def __init__(self, source: Source) -> None:
        self.source = source
        with self._open() as file:
            self._schema = file.schema_arrow
            counts = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
        self.names, self.metadata = self._schema.names, self._schema.metadata or {}
        self._starts = list(accumulate(counts, initial=0))
        self._groups = [group for group, rows in enumerate(counts) if rows]
        self._known_sizes: dict[tuple[int, ...], dict[int, int]] = {}

    @contextmanager
    def _open(self, **options: object) -> Iterator[pq.ParquetFile]:
        where: str | pa.NativeFile = str(self.source.path)
        if self.source.content is not None or self.source.gzipped:
            with self.source.binary() as stream:
                where = pa.BufferReader(stream.read())
        elif is_remote(self.source.path):
            where = pa.PythonFile(self.source.path.open("rb"), "r")
        try:
            with pq.ParquetFile(
                where,
                buffer_size=1 << 20,
                pre_buffer=False,
                page_checksum_verification=True,
                **options,
            ) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = printable(str(error).strip())
            raise self.source.error(f"the Parquet file is cut short or damaged: {cause}") from error

    def _batches(
        self, file: pq.ParquetFile, group: int, columns: Sequence[int], rows: int
    ) -> Iterator[pa.RecordBatch]:
        names = [self.names[number] for number in columns]
        if any(self.names.count(name) > 1 for name in names):
            raise self.source.error("two columns have the same name; rename one")
        yield from file.iter_batches(rows, [group], names, use_threads=False)

    def _rows(self, group: int) -> int:
        return int(self._starts[group + 1] - self._starts[group])

    def _leaves(self, file: pq.ParquetFile, columns: Sequence[int]) -> list[int]:
        """The file's own numbers for the columns, which count each part of a nested one."""
        names = {self.names[number] for number in columns}
        paths = [file.schema.column(n).path for n in range(file.metadata.num_columns)]
        return [n for n, path in enumerate(paths) if {path, path.partition(".list.")[0]} & names]

    def _sizes(self, columns: Sequence[int]) -> dict[int, int]:
        """Estimate the decoded bytes of each row group.

        The file's metadata understates dictionary-encoded columns, so a few rows are measured too.
        """
        if not self._groups:
            return {}
        if tuple(columns) not in self._known_sizes:
            with self._open() as file:
                probe = next(self._batches(file, self._groups[0], columns, _SAMPLE_ROWS))
                row_bytes = max(1, probe.nbytes // len(probe))
                leaves = self._leaves(file, columns)
                sizes = {}
                for group in self._groups:
                    stored = _stored_bytes(file, group, leaves)
                    sizes[group] = max(stored, row_bytes * self._rows(group))
            self._known_sizes[tuple(columns)] = sizes
        return self._known_sizes[tuple(columns)]

    def _batch_rows(
        self, file: pq.ParquetFile, group: int, columns: Sequence[int], texts: list[int]
    ) -> int:
        """How many rows to decode at a time. `file` reads the leaves `texts` as dictionaries."""
        rows = min(_MOST_BATCH_ROWS, BATCH_BYTES * self._rows(group) // self._sizes(columns)[group])
        # The first row comes with all the texts that the row group stores only once.
        first = next(self._batches(file, group, columns, 1))
        if _stored_bytes(file, group, texts) > 2 * BATCH_BYTES:
            # Arrow copies a categorical column's dictionary for each batch.
            categorical = [it.name for it in self._schema if pa.types.is_dictionary(it.type)]
            sizes = [len(first[it].dictionary) for it in first.schema.names if it in categorical]
            rows = min(rows, max([_CAUTIOUS_ROWS, *sizes]))
        return max(1, min([rows, *map(_arrow.rows_that_fit, first.columns)]))

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        with self._open() as file, ExitStack() as stack:
            leaves = self._leaves(file, columns)
            texts = [n for n in leaves if file.schema.column(n).physical_type == "BYTE_ARRAY"]
            coded = stack.enter_context(self._open(metadata=file.metadata, read_dictionary=texts))
            names = [self.names[number] for number in columns]
            for group in self._groups:
                before, rows = self._starts[group], self._batch_rows(coded, group, columns, texts)
                batches = (it.select(names) for it in self._batches(file, group, columns, rows))
                for arrays in _joined(batches):
                    cells = dict(zip(columns, arrays, strict=True))
                    yield (chunk := Chunk(self.source, cells, counting_from(before + 1, "row")))
                    before += len(chunk)

    def size(self, columns: Sequence[int]) -> int:
        return sum(self._sizes(columns).values())

    def split(self, columns: Sequence[int], target_bytes: int, threads: int) -> Sequence[Reader]:
        runs: list[dict[int, int]] = [{}]
        held = 0
        for group, size in self._sizes(columns).items():
            if held and held + size > target_bytes:
                runs.append({})
                held = 0
            runs[-1][group] = size
            held += size
        parts = [copy.copy(self) for _ in runs]
        for part, run in zip(parts, runs, strict=True):
            part._groups = list(run)
            part._known_sizes = {tuple(columns): run}
        return parts

    def holds_float32(self, column: int) -> bool:
        return _arrow.holds_float32(self._schema.field(column).type)


class _PolarsReader(Reader):
    """Reads Parquet with 128-bit integers, which Polars writes and Arrow cannot open."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.names = self._scan().collect_schema().names()

    def _scan(self) -> "polars.LazyFrame":
        try:
            import polars
        except ImportError as error:
            cause = "the file has 128-bit integers; install Polars to read it, or save them as text"
            raise self.source.error(cause) from error
        if self.source.content is None and not self.source.gzipped:
            return polars.scan_parquet(local_copy(self.source.path), glob=False)
        with self.source.binary() as stream:
            return polars.scan_parquet(stream.read())

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        frame = self._scan().select([self.names[number] for number in columns])
        before = 0
        while len(table := _arrow.from_polars(frame.slice(before, _MOST_BATCH_ROWS).collect())):
            arrays = (_arrow.plain(cells.combine_chunks()) for cells in table.columns)
            place = counting_from(before + 1, "row")
            yield Chunk(self.source, dict(zip(columns, arrays, strict=True)), place)
            before += len(table)


def open_parquet(source: Source) -> Reader:
    try:
        return ParquetReader(source)
    except InputError as error:
        if "more than 64 bits" not in str(error.__cause__):
            raise
    return _PolarsReader(source)


class ParquetWriter(FormatWriter):
    def __init__(self, file: IO[bytes], cleanup: ExitStack) -> None:
        self._file = file
        self._writer: pq.ParquetWriter | None = None
        cleanup.callback(self._close_quietly)

    def write(self, table: pa.Table) -> None:
        if self._writer is None:
            # Arrow writes on one thread, and dictionaries would double that time.
            self._writer = pq.ParquetWriter(
                self._file, table.schema, use_dictionary=False, write_page_checksum=True
            )
        self._writer.write_table(table.cast(self._writer.schema))

    def finish(self) -> None:
        if self._writer is None:
            self.write(pa.table({}))
        assert self._writer is not None
        self._writer.close()

    def _close_quietly(self) -> None:
        # Left open, the writer would add its footer to a closed file when it is collected.
        if self._writer is not None:
            with suppress(OSError, pa.ArrowException):
                self._writer.close()
            self._writer.is_open = False
