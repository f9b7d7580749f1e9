"""Reads JSON Lines as a stream and JSON as a whole, and writes JSON Lines."""

import copy
import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa

from crowdsift import _core
from crowdsift._engine.memory import require_memory, working_memory
from crowdsift.tables._cells import from_json
from crowdsift.tables._literals import JsonNumber, decode_json
from crowdsift.tables._names import RequestedColumns
from crowdsift.tables._reader import Chunk, Format, Reader, as_texts, counting_from
from crowdsift.tables._sources import Source, count_lines
from crowdsift.tables._splitting import split_text
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.formats import _label_studio_json
from crowdsift.tables.formats._format_writer import FormatWriter, to_json

BLOCK_BYTES = 4 << 20
_SAMPLE_RECORDS = 1000
_CHUNK_RECORDS = 10_000
# Python's objects take several times the room of their JSON.
_BYTES_PER_CHARACTER = 6

Located = tuple[str, dict[str, object]]


def _arrow_type(value: object) -> pa.DataType | None:
    """Return the Arrow type that reads such a value unchanged, or `None` if there is none."""
    if isinstance(value, JsonNumber | int):
        return pa.int64() if type(value) is int else None
    if isinstance(value, list) and value:
        items = set(map(_arrow_type, value))
        if None in items and all(type(item) in (JsonNumber, int) for item in value):
            return pa.list_(pa.float64())
        item = items.pop()
        return None if item is None or items else pa.list_(item)
    return pa.string() if isinstance(value, str) else None


def _wrapped_list(document: object) -> list[object] | None:
    """Return the records of a document such as `{"rows": [...]}`, or `None` for any other."""
    if not isinstance(document, dict) or _label_studio_json.is_task(document):
        return None
    lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 else None


def _with_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_floats(it) for key, it in value.items()}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    return float(value) if isinstance(value, JsonNumber) else value


class JsonReader(Reader):
    is_text = True

    def __init__(
        self, source: Source, options: Format, requested: RequestedColumns, *, lines: bool
    ) -> None:
        self.source = source
        self._encoding = options.encoding
        self._lines = self._is_lines(lines)
        if not self._lines:
            needed, what = _BYTES_PER_CHARACTER * source.size(), f"{source.name}: the JSON"
            memory = options.memory or working_memory(None)
            require_memory(needed, memory, what, "save it as JSON Lines, which is read in parts")
        self._nested = False
        self._kinds: dict[str, str] = {}
        self._examples: dict[str, object] = {}
        # A pattern must also find a key that only the last records have.
        samples = self._lines and not any("*" in name for name in requested.names)
        for _, record in islice(self._records(), _SAMPLE_RECORDS if samples else None):
            for name, value in record.items():
                if self._examples.get(name) is None:
                    self._examples[name] = value
        self.names = list(self._examples)
        if self._nested:
            self.names.sort(key=lambda name: name in _label_studio_json.DETAILS)
        self.kinds = dict(self._kinds)
        if not self.names:
            raise source.error("the file holds no records")

    def _is_lines(self, named_so: bool) -> bool:
        """Whether the file is JSON Lines. `named_so` tells whether its extension says so."""
        with self.source.text(self._encoding) as stream:
            # A list may be one huge line.
            if stream.read(200).lstrip("\ufeff \t\r\n").startswith("["):
                return False
            stream.seek(0)
            lines = (line for line in stream if line.strip())
            first = next(lines, "").lstrip("\ufeff \t")
            if not first or first.startswith("["):
                return not first
            try:
                document = decode_json(first)
            except (ValueError, RecursionError):
                return named_so
            return named_so or next(lines, None) is not None or _wrapped_list(document) is None

    def _decode(self, text: str, first_line: int) -> object:
        try:
            return decode_json(text.removeprefix("\ufeff"))
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}"
            raise self.source.error(f"not valid JSON: {error.msg}", place) from error
        except RecursionError as error:
            raise self.source.error("the JSON is nested too deeply") from error

    def _flatten(self, place: str, record: object) -> Iterator[Located]:
        if not isinstance(record, dict):
            raise self.source.error("expected a JSON object with a key for each column", place)
        if not _label_studio_json.is_task(record):
            yield place, record
            return
        self._nested = True
        try:
            for name, kind in _label_studio_json.kinds(record):
                self._kinds[name] = kind if self._kinds.get(name) != "regions" else "regions"
            yield from ((place, flat) for flat in _label_studio_json.flatten(record))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise self.source.error("a Label Studio annotation is malformed", place) from error

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        line = self.source.span.first_line if self.source.span else 1
        for block in self.source.blocks(self._encoding, BLOCK_BYTES):
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield line, block
            line += count_lines(block)

    def _block_records(self, first_line: int, block: bytes) -> Iterator[Located]:
        for number, line in enumerate(self.source.decoded(block).split("\n"), first_line):
            if line.strip():
                yield from self._flatten(f"line {number}", self._decode(line, number))

    def _records(self) -> Iterator[Located]:
        if self._lines:
            for line, text in self._blocks():
                yield from self._block_records(line, text)
            return
        with self.source.text(self._encoding) as stream:
            document = self._decode(stream.read(), 1)
        records = document if isinstance(document, list) else _wrapped_list(document) or [document]
        for number, record in enumerate(records, 1):
            yield from self._flatten(f"record {number}", record)

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        if not self._lines:
            yield from self._to_chunks(self._records(), columns)
            return
        for line, text in self._blocks():
            if (arrays := self._parse_block(text, columns)) is not None:
                yield Chunk(self.source, arrays, counting_from(line, "line"))
            else:
                yield from self._to_chunks(self._block_records(line, text), columns)

    def rows_at(self, rows: np.ndarray) -> Iterator[tuple[pa.Table, int]]:
        """Unlike `chunks`, this keeps numbers and objects, and the keys that few records have."""
        located, first = self._records(), 0
        while chunk := list(islice(located, _CHUNK_RECORDS)):
            own = rows[slice(*np.searchsorted(rows, [first, first + len(chunk)]))] - first
            records, columns = [_with_floats(chunk[it][1]) for it in own], {}
            for name in dict.fromkeys(chain(self.names, *records)):
                values = [it.get(name) for it in records]
                try:
                    columns[name] = pa.array(values)
                except (pa.ArrowException, OverflowError):
                    columns[name] = as_texts(values)
            yield pa.table(columns), len(chunk)
            first += len(chunk)

    def split(self, columns: Sequence[int], target_bytes: int, threads: int) -> Sequence[Reader]:
        if not self._lines:
            return [self]
        parts = []
        for source in split_text(self.source, self._encoding, target_bytes, threads):
            parts.append(copy.copy(self))
            parts[-1].source = source
        return parts

    def _parse_block(self, text: bytes, columns: Sequence[int]) -> dict[int, pa.Array] | None:
        """Parse a block with Arrow. Return `None` unless each line is an object of known types."""
        from pyarrow import json as arrow_json

        names = [self.names[number] for number in columns]
        types = {name: _arrow_type(self._examples[name]) for name in names}
        lines = count_lines(text) + (not text.endswith(b"\n"))
        objects = _core.count_bytes(text, b"}\n{") + text.startswith(b"{")
        if self._nested or objects != lines or any(kind is None for kind in types.values()):
            return None
        data = pa.py_buffer(text)
        try:
            table = arrow_json.read_json(
                pa.BufferReader(data),
                arrow_json.ReadOptions(use_threads=False, block_size=data.size + 1),
                arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except pa.ArrowInvalid:
            return None
        if len(table) != lines:
            return None
        return {number: table[self.names[number]].combine_chunks() for number in columns}

    def _to_chunks(self, records: Iterator[Located], columns: Sequence[int]) -> Iterator[Chunk]:
        while located := list(islice(records, _CHUNK_RECORDS)):
            chunk = Chunk(self.source, {}, [place for place, _ in located].__getitem__)
            for number in columns:
                values = [record.get(self.names[number]) for _, record in located]
                chunk.columns[number] = from_json(chunk, values)
            yield chunk


class JsonLinesWriter(FormatWriter):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, table: pa.Table) -> None:
        for batch in table.to_batches(max_chunksize=1 << 13):
            self._file.write("".join(to_json(row) + "\n" for row in batch.to_pylist()).encode())
