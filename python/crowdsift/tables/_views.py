"""Shows a file in another shape, so that every layout has a row for each answer."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Generic, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells
from crowdsift.tables._reader import TEXT, Chunk, Reader
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.formats._memory import MemoryReader

Key = TypeVar("Key")
Value = TypeVar("Value")
# Takes one record, or several, out of a row's cells, or raises `ValueError` with the cause.
Parse: TypeAlias = Callable[..., dict[Key, Value]] | Callable[..., list[dict[Key, Value]]]


class View(Reader):
    """A reader on top of another. It keeps that one's columns, and may add more after them."""

    def __init__(self, inner: Reader, added: Sequence[str] = ()) -> None:
        self.inner = inner
        self.source, self.has_header = inner.source, inner.has_header
        self.is_text = inner.is_text
        self.names = [*inner.names, *added]
        self.title, self.aliases, self.kinds = inner.title, inner.aliases, inner.kinds
        self.null_reason, self.quotes_texts = inner.null_reason, inner.quotes_texts

    def needs(self, columns: Sequence[int]) -> list[int]:
        """Return the inner reader's columns that are needed to make `columns`."""
        return [number for number in columns if number < len(self.inner.names)]

    def size(self, columns: Sequence[int]) -> int:
        return self.inner.size(self.needs(columns))

    def split(self, columns: Sequence[int], target_bytes: int, threads: int) -> Sequence[Reader]:
        parts = []
        for inner in self.inner.split(self.needs(columns), target_bytes, threads):
            parts.append(copy.copy(self))
            parts[-1].inner = inner
        return parts

    def origins(self, column: int) -> list[int]:
        return self.inner.origins(column)

    def id_type(self, column: int) -> pa.DataType | None:
        return self.inner.id_type(column) if column < len(self.inner.names) else None

    def holds_float32(self, column: int) -> bool:
        return column < len(self.inner.names) and self.inner.holds_float32(column)


class _NumberedView(View):
    def __init__(self, inner: Reader, prefix: str) -> None:
        super().__init__(inner, ["row number"])
        self._prefix = prefix

    def needs(self, columns: Sequence[int]) -> list[int]:
        return super().needs(columns) or [0]

    def split(self, columns: Sequence[int], target_bytes: int, threads: int) -> Sequence[Reader]:
        return [self]

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        before = 0
        for chunk in self.inner.chunks(self.needs(columns), summary):
            numbers = pa.array(np.arange(len(chunk)) + before + 1).cast(TEXT)
            before += len(chunk)
            chunk.columns[len(self.inner.names)] = pc.utf8_replace_slice(
                numbers, 0, 0, self._prefix
            )
            yield chunk.select(columns)


def with_row_numbers(reader: Reader, names_file: bool) -> Reader:
    """Add a last column that counts the rows of data from 1, or for a frame has its index."""
    if isinstance(reader, MemoryReader):
        return reader.with_index()
    return _NumberedView(reader, f"{reader.source.name} | " * names_file)


def _parse_rows(
    chunk: Chunk, inputs: Sequence[int], parse: Parse[Key, Value]
) -> list[list[dict[Key, Value]]]:
    rows: list[list[dict[Key, Value]]] = []
    try:
        for cells in zip(*(chunk.columns[number].to_pylist() for number in inputs), strict=True):
            found = parse(*cells)
            rows.append(found if isinstance(found, list) else [found])
    except (ValueError, RecursionError) as error:
        raise chunk.error(len(rows), f"cannot read the JSON in the answer: {error}") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise chunk.error(len(rows), "the JSON in the answer has an unknown shape") from error
    return rows


def parsed_records(
    reader: Reader, inputs: Sequence[int], parse: Parse[Key, Value]
) -> Iterator[dict[Key, Value]]:
    """Parse every row, as is needed to find a field that only the last rows have."""
    for chunk in reader.chunks(sorted(set(inputs)), ReadSummary()):
        yield from chain.from_iterable(_parse_rows(chunk, inputs, parse))


class ParsedView(View, Generic[Key]):
    """Has columns that `parse` takes out of the columns `inputs`.

    `added` maps a key of the parsed records to a new column's name, and `replaced` maps one to an
    old column's number. With `adds_rows`, a row is repeated for each of its records.
    """

    def __init__(
        self,
        inner: Reader,
        inputs: Sequence[int],
        parse: Parse[Key, Value],
        added: Mapping[Key, str],
        *,
        replaced: Mapping[Key, int] | None = None,
        adds_rows: bool = False,
    ) -> None:
        super().__init__(inner, list(added.values()))
        self._inputs, self._parse, self._adds_rows = inputs, parse, adds_rows
        self.keys = dict(enumerate(added, len(inner.names)))
        self.keys |= {number: key for key, number in (replaced or {}).items()}

    def _parses(self, columns: Sequence[int]) -> bool:
        return self._adds_rows or any(number in self.keys for number in columns)

    def needs(self, columns: Sequence[int]) -> list[int]:
        return sorted({*super().needs(columns), *(self._inputs if self._parses(columns) else ())})

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for chunk in self.inner.chunks(self.needs(columns), summary):
            rows = _parse_rows(chunk, self._inputs, self._parse) if self._parses(columns) else []
            chunk = chunk.select([number for number in columns if number not in self.keys])
            if self._adds_rows:
                chunk = chunk.take(pa.array(np.repeat(np.arange(len(rows)), list(map(len, rows)))))
            for number in self.keys.keys() & columns:
                values = [record.get(self.keys[number]) for row in rows for record in row]
                chunk.columns[number] = _cells.from_json(chunk, values)
            yield chunk
