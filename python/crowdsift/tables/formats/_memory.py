"""Reads a table that is already in memory: a pandas, Polars or Arrow frame, or a `Dataset`."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from crowdsift._data.frames import Frame
from crowdsift.tables._reader import BATCH_BYTES, TEXT, Chunk, Reader, counting_from
from crowdsift.tables._sources import Flags, Source
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.formats import _arrow


def _from_pandas(column: Any) -> Any:
    try:
        return pa.table({"cells": pa.array(column, from_pandas=True)})["cells"]
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
        # Mixed types, such as numbers among strings. A list is read back from how it is printed.
        texts = column.astype(object).map(str).where(column.notna(), None)
        return pa.chunked_array([pa.array(texts.to_numpy(object), TEXT, from_pandas=True)])


class MemoryReader(Reader):
    def __init__(self, data: object, flags: Flags, first_row: int = 1) -> None:
        self.source = Source(Path(), "the frame", flags, b"", is_file=False)
        self._first = first_row
        self._pandas = None
        self._arrays: dict[int, Any] = {}
        frame = Frame(data)
        own = frame.data
        if frame.is_pandas:
            # Columns are converted on use, so that one that Arrow cannot hold does no harm.
            levels = [it for it in own.index.names if it is not None and it not in own.columns]
            self._pandas = [own.iloc[:, n] for n in range(own.shape[1])]
            self._pandas += [own.index.get_level_values(it).to_series() for it in levels]
            self.names = [str(name) for name in (*frame.names, *levels)]
            return
        table = _arrow.from_polars(own) if frame.is_polars else own
        self.names, self.metadata = table.column_names, table.schema.metadata or {}
        self._arrays = dict(enumerate(table.columns))

    def with_index(self) -> "MemoryReader":
        """A copy with a last column that has pandas's index, or else counts the rows from 0."""
        index: pd.Index
        found, index = copy.copy(self), pd.RangeIndex(len(self._table([0])))
        if self._pandas and self._pandas[0].index.is_unique and self._pandas[0].index.nlevels == 1:
            index = self._pandas[0].index
        found.names = [*self.names, "row number"]
        found._arrays = self._arrays | {len(self.names): _from_pandas(index.to_series())}
        return found

    def head(self, columns: Sequence[int], rows: int) -> Chunk:
        """Converts only the first rows, since some of the columns may never be read."""
        part = copy.copy(self)
        part._arrays = {number: cells[:rows] for number, cells in self._arrays.items()}
        part._pandas = self._pandas and [it.iloc[:rows] for it in self._pandas]
        return Reader.head(part, columns, rows)

    def id_type(self, column: int) -> pa.DataType | None:
        kind = self._table([column]).schema.types[0]
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        checks = (
            pa.types.is_integer,
            pa.types.is_floating,
            pa.types.is_date,
            pa.types.is_timestamp,
        )
        return kind if any(check(kind) for check in checks) else None

    def _table(self, columns: Sequence[int]) -> Any:
        for number in columns:
            if number not in self._arrays and self._pandas:
                self._arrays[number] = _from_pandas(self._pandas[number])
            # Older versions of Arrow can neither measure nor join views.
            if "_view" in str((cells := self._arrays[number]).type) and cells.num_chunks:
                self._arrays[number] = pa.chunked_array(list(map(_arrow.plain, cells.chunks)))
        return pa.table({str(number): self._arrays[number] for number in columns})

    def _slices(self, columns: Sequence[int], target_bytes: int) -> Iterator[tuple[int, Any]]:
        table = self._table(columns)
        rows = max(1, target_bytes * len(table) // max(1, table.nbytes))
        for start in range(0, len(table), rows):
            yield self._first + start, table.slice(start, rows)

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for start, table in self._slices(columns, BATCH_BYTES):
            arrays = {
                number: _arrow.plain(table[str(number)].combine_chunks()) for number in columns
            }
            yield Chunk(self.source, arrays, counting_from(start, "row"))

    def size(self, columns: Sequence[int]) -> int:
        return int(self._table(columns).nbytes)

    def split(self, columns: Sequence[int], target_bytes: int, threads: int) -> Sequence[Reader]:
        parts = []
        for start, table in self._slices(columns, target_bytes):
            parts.append(part := copy.copy(self))
            part._first, part._pandas = start, None
            part._arrays = {number: table[str(number)] for number in columns}
        return parts or [self]

    def __copy__(self) -> "MemoryReader":
        twin = object.__new__(MemoryReader)
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        # A pickled slice would carry the whole buffer that it is cut from.
        arrays = {
            number: pa.chunked_array([pa.concat_arrays([_arrow.plain(it.combine_chunks())])])
            for number, it in self._arrays.items()
        }
        return vars(self) | {"_arrays": arrays}

    def holds_float32(self, column: int) -> bool:
        return _arrow.holds_float32(self._table([column]).schema.types[0])
