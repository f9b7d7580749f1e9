"""Shows a file in another shape, so that every layout has a row for each answer."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from crowdsift.tables import _cells
from crowdsift.tables._reader import Chunk, Reader
from crowdsift.tables._summary import ReadSummary

# Takes named values out of a row's cells, or raises `ValueError` with the cause.
Parse: TypeAlias = Callable[..., dict[str, Any]]


class View(Reader):
    """A reader on top of another. It keeps that one's columns, and may add more after them."""

    def __init__(self, inner: Reader, added: Sequence[str] = ()) -> None:
        self.inner = inner
        self.source, self.has_header = inner.source, inner.has_header
        self.names = [*inner.names, *added]
        self.aliases, self.kinds = inner.aliases, inner.kinds

    def needs(self, columns: Sequence[int]) -> list[int]:
        """Return the inner reader's columns that are needed to make `columns`."""
        return [number for number in columns if number < len(self.inner.names)]

    def size(self, columns: Sequence[int]) -> int:
        return self.inner.size(self.needs(columns))

    def split(self, columns: Sequence[int], target_bytes: int) -> Sequence[Reader]:
        parts = []
        for inner in self.inner.split(self.needs(columns), target_bytes):
            parts.append(copy.copy(self))
            parts[-1].inner = inner
        return parts

    def holds_float32(self, column: int) -> bool:
        return column < len(self.inner.names) and self.inner.holds_float32(column)


def _parse_rows(chunk: Chunk, inputs: Sequence[int], parse: Parse) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    try:
        for cells in zip(*(chunk.columns[number].to_pylist() for number in inputs), strict=True):
            records.append(parse(*cells))
    except (ValueError, RecursionError) as error:
        raise chunk.error(len(records), f"cannot read the JSON in the answer: {error}") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise chunk.error(len(records), "the JSON in the answer has an unknown shape") from error
    return records


def parsed_records(reader: Reader, inputs: Sequence[int], parse: Parse) -> Iterator[dict[str, Any]]:
    """Parse every row, as is needed to find a field that only the last rows have."""
    for chunk in reader.chunks(sorted(set(inputs)), ReadSummary()):
        yield from _parse_rows(chunk, inputs, parse)


class ParsedView(View):
    """Adds columns that `parse` takes out of others. `added` maps its keys to their names."""

    def __init__(
        self, inner: Reader, inputs: Sequence[int], parse: Parse, added: dict[str, str]
    ) -> None:
        super().__init__(inner, list(added.values()))
        self._inputs, self._parse = inputs, parse
        self.keys = dict(enumerate(added, len(inner.names)))

    def needs(self, columns: Sequence[int]) -> list[int]:
        parses = any(number in self.keys for number in columns)
        return sorted({*super().needs(columns), *(self._inputs if parses else ())})

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        added = [number for number in columns if number in self.keys]
        for chunk in self.inner.chunks(self.needs(columns), summary):
            records = _parse_rows(chunk, self._inputs, self._parse) if added else []
            for number in added:
                values = [record.get(self.keys[number]) for record in records]
                chunk.columns[number] = _cells.from_json(chunk, values)
            yield chunk.select(columns)
