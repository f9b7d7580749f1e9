"""The interface that the reader of every file format implements."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from types import NoneType
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables._sources import Source
from crowdsift.tables._summary import ReadSummary

BATCH_BYTES = 16 << 20
TEXT = pa.large_string()


@dataclass(frozen=True)
class Format:
    """How the user says that the files were saved. `None` leaves a setting to the reader."""

    encoding: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    sheet: str | int | None = None
    quotes: bool | None = None
    # The bytes in which a file that is read whole must fit.
    memory: int | None = None

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if not isinstance(value, allowed := get_args(option.type)):
                expected = " or ".join(kind.__name__ for kind in allowed if kind is not NoneType)
                message = f"{option.name} must be {expected}, not {type(value).__name__}"
                raise InputTypeError(message)
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or mark in '"\r\n\0'):
            raise InputError(f"--delimiter must be one character or 'tab', not {mark!r}")


@dataclass
class Chunk:
    """Consecutive rows of a file, as Arrow arrays keyed by column number.

    `place` turns a row's index in the chunk into its place in the file, such as "line 7".
    """

    source: Source
    columns: dict[int, pa.Array]
    place: Callable[[int], str]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def error(self, row: int, cause: str) -> InputError:
        return self.source.error(cause, self.place(row))

    def raise_for(self, rows: pa.BooleanArray, cause: str) -> None:
        """Raise an error for the first row where `rows` is true, if any."""
        if rows.true_count:
            raise self.error(pc.indices_nonzero(rows)[0].as_py(), cause)

    def select(self, columns: Sequence[int]) -> "Chunk":
        return Chunk(self.source, {number: self.columns[number] for number in columns}, self.place)

    def take(self, rows: pa.Array) -> "Chunk":
        columns = {number: column.take(rows) for number, column in self.columns.items()}
        return Chunk(self.source, columns, lambda row: self.place(rows[row].as_py()))

    def where(self, rows: pa.BooleanArray) -> "Chunk":
        """Keep the rows where `rows` is true."""
        return self if rows.true_count == len(rows) else self.take(pc.indices_nonzero(rows))

    def without(self, rows: pa.BooleanArray, reason: str, summary: ReadSummary) -> "Chunk":
        """Drop the rows where `rows` is true, and count them in `summary`."""
        if not rows.true_count:
            return self
        summary.leave_out(reason, rows.true_count)
        return self.where(pc.invert(pc.fill_null(rows, False)))


def counting_from(first: int, unit: str) -> Callable[[int], str]:
    """Make a `Chunk.place` for rows that are numbered one after another, such as "line 7"."""
    return lambda row: f"{unit} {first + row}"


class Reader(ABC):
    """A file seen as named columns. It holds no open file, so it can be pickled."""

    source: Source
    names: list[str]
    has_header = True
    # Text must be read once to find out where it can be split.
    is_text = False
    # What to call the layout if it is no platform's export.
    title = "a plain table"
    # Further names by which the user may ask for a column.
    aliases: Mapping[int, Sequence[str]] = {}
    # Maps each field that workers filled in to the name of its kind, if the file itself says so.
    kinds: Mapping[str, str] = {}
    # The metadata of an Arrow schema.
    metadata: Mapping[bytes, bytes] = {}
    # If a null is a cell that holds no answer, and so unlike a blank never votes: what it was.
    null_reason: str | None = None
    # Whether every text is in quotes, so that a typed "NA" differs from R's mark for a missing one.
    quotes_texts = False

    @abstractmethod
    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        """Read the given columns, counting in `summary` the rows that hold no data."""

    def size(self, columns: Sequence[int]) -> int:
        return self.source.size()

    def split(self, columns: Sequence[int], target_bytes: int, threads: int) -> Sequence["Reader"]:
        """Divide the file into parts that can be read separately, if its format allows that."""
        return [self]

    def twin(self, source: Source) -> "Reader | None":
        """Return a reader for another file, if that is quickly seen to be saved like this one."""
        return None

    @property
    def batch_key(self) -> object:
        """Small files with the same key, unless it is `None`, can be read with `chunk_of_all`."""
        return None

    def chunk_of_all(
        self, sources: Sequence[Source], columns: Sequence[int], summary: ReadSummary
    ) -> Chunk | None:
        """Read several files at once, or return `None`. The chunk cannot tell its rows' places."""
        return None

    def holds_float32(self, column: int) -> bool:
        return False

    def origins(self, column: int) -> list[int]:
        """Return the columns that the summary should name for this one."""
        return [column]

    def sample(self, columns: Sequence[int]) -> list[list[object]]:
        """Return up to 1,000 cells from the start of each column."""
        chunk = self.head(sorted(set(columns)), 1000)
        return [chunk.columns[number].to_pylist() for number in columns]

    def head(self, columns: Sequence[int], rows: int) -> Chunk:
        """Return up to so many rows of the first chunk."""
        for chunk in filter(len, self.chunks(columns, ReadSummary()) if columns else ()):
            return Chunk(
                self.source, {n: it[:rows] for n, it in chunk.columns.items()}, chunk.place
            )
        return Chunk(self.source, dict.fromkeys(columns, pa.array([], TEXT)), str)

    def rows_at(self, rows: np.ndarray) -> Iterator[tuple[pa.Table, int]]:
        """For each chunk: all columns of its rows with these sorted numbers, and its length."""
        numbers, first = range(len(self.names)), 0
        names = [it or str(n + 1) for n, it in enumerate(self.names)]
        names = [f"{it} ({n + 1})" if it in names[:n] else it for n, it in enumerate(names)]
        for chunk in self.chunks(numbers, ReadSummary()):
            own = rows[slice(*np.searchsorted(rows, [first, first + len(chunk)]))] - first
            yield pa.table([chunk.columns[n].take(own) for n in numbers], names), len(chunk)
            first += len(chunk)

    def id_type(self, column: int) -> pa.DataType | None:
        """The type that results give the ids from this column, if not text."""
        return None


def spelled(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def as_texts(values: Sequence[object]) -> pa.Array:
    return pa.array(map(spelled, values), TEXT)


def is_blank(cells: pa.Array) -> pa.BooleanArray:
    """Mark the cells that are null, empty or white space."""
    empty = pc.invert(pc.cast(pc.binary_length(cells), pa.bool_()))
    return pc.or_kleene(pc.is_null(cells), pc.or_(empty, pc.utf8_is_space(cells)))
