"""Writes a result table, one part at a time."""

import errno
import gzip
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Self, cast

import pyarrow as pa

from crowdsift._engine.urls import as_path
from crowdsift.errors import InputError
from crowdsift.tables._output_paths import atomic_path, is_special, write_error
from crowdsift.tables._printable import listed, printable
from crowdsift.tables._sources import PathLike, format_suffix, path_error
from crowdsift.tables.formats import open_writer
from crowdsift.tables.formats._format_writer import FormatWriter

_TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _output_format(path: Path) -> str:
    suffix = format_suffix(path)
    if suffix in _TEXT_SUFFIXES or (suffix in (".parquet", ".xlsx") and not _is_gzip(path)):
        return suffix
    if is_special(path):
        return ".tsv"
    raise path_error(
        path, "the name must end in .csv, .tsv or .jsonl (with or without .gz), .parquet or .xlsx"
    )


def check_table_path(path: PathLike | None) -> None:
    """Refuse a path whose extension names no format that can be written."""
    if path is not None:
        _output_format(as_path(path))


class TableWriter:
    """A context manager that writes `pyarrow.Table`s with the same columns to one file.

    The extension sets the format, and `None` writes TSV to standard output. In CSV and TSV, text
    that a spreadsheet would run as a formula gets a leading apostrophe unless `raw` is true.
    """

    def __init__(self, path: PathLike | None, raw: bool = False) -> None:
        self._path = None if path is None else as_path(path)
        self._format = ".tsv" if self._path is None else _output_format(self._path)
        self._name = "standard output" if path is None else printable(str(self._path))
        self._raw = raw
        self._columns: list[str] | None = None
        self._writer: FormatWriter | None = None

    @property
    def guarded(self) -> int:
        """How many cells were given an apostrophe because they looked like formulas."""
        return self._writer.guarded if self._writer else 0

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.push(self._raise_write_error)
            file = self._open(cleanup)
            self._writer = open_writer(file, self._format, self._name, self._raw, cleanup)
            cleanup.push(self._finish)
            self._cleanup = cleanup.pop_all()
        return self

    def _open(self, cleanup: ExitStack) -> IO[bytes]:
        if self._path is None:
            sys.stdout.flush()
            cleanup.callback(sys.stdout.buffer.flush)
            return sys.stdout.buffer
        target = cleanup.enter_context(atomic_path(self._path))
        # /dev/stdout may be a file that the shell opened with `>>`, so it must not be truncated.
        file = cleanup.enter_context(target.open("ab" if is_special(self._path) else "wb"))
        if not _is_gzip(self._path):
            return file
        # The gzip header gets no name or time, so that the same rows give the same bytes.
        packed = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
        return cast(IO[bytes], cleanup.enter_context(packed))

    def write(self, table: pa.Table) -> None:
        if self._writer is None:
            raise RuntimeError("TableWriter must be used in a with statement")
        if self._columns is None:
            self._columns = table.column_names
        if table.column_names != self._columns:
            raise InputError(f"{self._name}: the columns changed to {listed(table.column_names)}")
        self._writer.write(table)

    def _finish(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._writer is not None:
            self._writer.finish()

    def _raise_write_error(self, _: object, error: BaseException | None, __: object) -> None:
        # Other errors pass unchanged: they may be the caller's, or a pipe closed by `| head`.
        if isinstance(error, OSError) and (
            error.errno == errno.ENOSPC or (self._path and error.filename == str(self._path))
        ):
            raise write_error(self._name, error) from error

    def __exit__(self, *exception: Any) -> None:
        self._cleanup.__exit__(*exception)
