"""Reads Arrow's own files, and turns Arrow's rarer types into plain ones for every reader."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables._printable import printable
from crowdsift.tables._reader import BATCH_BYTES, TEXT, Chunk, Reader, counting_from
from crowdsift.tables._sources import Source
from crowdsift.tables._summary import ReadSummary

if TYPE_CHECKING:
    import polars

FILE_MAGIC = b"ARROW1"
_HEX_PAIRS = np.array([f"{byte:02x}" for byte in range(256)], "S2")
_CHUNK_ROWS = 1 << 16


def _uuids(cells: pa.Array) -> pa.Array:
    octets = np.frombuffer(cells.buffers()[1], np.uint8, 16 * len(cells), 16 * cells.offset)
    digits = _HEX_PAIRS[octets].view("S1").reshape(-1, 32)
    spelled = np.insert(digits, [8, 12, 16, 20], b"-", axis=1).view("S36").ravel()
    return pc.if_else(cells.is_valid(), pa.array(spelled).cast(TEXT), None)


def plain(cells: pa.Array) -> pa.Array:
    """Return the same values in a type that Arrow's functions all support."""
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        return plain(cells.storage)
    if pa.types.is_dictionary(kind):
        return plain(cells.dictionary).take(cells.indices)
    if kind == pa.binary(16) and len(cells):
        return _uuids(cells)
    if kind in (pa.string_view(), pa.binary_view()):
        return cells.cast(TEXT if kind == pa.string_view() else pa.large_binary())
    if pa.types.is_struct(kind) and kind.num_fields:
        children = list(map(plain, cells.flatten()))
        return pa.StructArray.from_arrays(children, [it.name for it in kind], mask=cells.is_null())
    is_view = pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)
    if is_view or isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        if pa.types.is_map(kind):
            return cells
        items = plain(cells.flatten())
        if is_view or items.type != kind.value_type:
            offsets = np.cumsum(np.append(0, pc.list_value_length(cells).fill_null(0)))
            return pa.LargeListArray.from_arrays(pa.array(offsets), items, mask=cells.is_null())
    return cells


def rows_that_fit(cells: pa.Array) -> int:
    """How many rows make a batch of bounded size, should each be a dictionary's longest text."""
    while hasattr(cells, "values"):
        cells = cells.values
    if pa.types.is_dictionary(cells.type):
        with suppress(pa.ArrowNotImplementedError):
            longest = pc.max(pc.binary_length(cells.dictionary)).as_py() or 1
            return max(1, int(2 * BATCH_BYTES // longest))
    return 2 * BATCH_BYTES


def holds_float32(kind: pa.DataType) -> bool:
    item = getattr(getattr(kind, "storage_type", kind), "value_type", None)
    return item in (pa.float16(), pa.float32())


def from_polars(frame: "polars.DataFrame") -> pa.Table:
    """Convert a Polars frame. Arrow has no 128-bit integers, so they become text."""
    wide = [name for name, kind in frame.schema.items() if str(kind).endswith("Int128")]
    return pa.table(frame.cast(dict.fromkeys(wide, str)))


class ArrowReader(Reader):
    """Feather, or the stream format in which Hugging Face saves a data set."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with self._open() as file:
            self._schema = file.schema
        self.names, self.metadata = self._schema.names, self._schema.metadata or {}

    @contextmanager
    def _open(self) -> Iterator[pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader]:
        try:
            with self.source.binary() as stream:
                is_file = stream.read(len(FILE_MAGIC)) == FILE_MAGIC
                stream.seek(0)
                yield (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream)
        except pa.ArrowException as error:
            cause = printable(str(error).strip())
            raise self.source.error(f"the Arrow file is cut short or damaged: {cause}") from error

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        before = 0
        with self._open() as file:
            batches = file
            if isinstance(file, pa.ipc.RecordBatchFileReader):
                batches = map(file.get_batch, range(file.num_record_batches))
            for batch in batches:
                batch.select(columns).validate(full=True)
                rows = min([_CHUNK_ROWS, *(rows_that_fit(batch[n]) for n in columns)])
                for start in range(0, len(batch), rows):
                    arrays = {n: plain(batch[n].slice(start, rows)) for n in columns}
                    yield Chunk(self.source, arrays, counting_from(before + start + 1, "row"))
                before += len(batch)

    def holds_float32(self, column: int) -> bool:
        return holds_float32(self._schema.field(column).type)
