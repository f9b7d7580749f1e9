"""Where an annotation platform's export keeps its tasks, workers and answers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells, _labels
from crowdsift.tables._reader import Chunk, Reader
from crowdsift.tables._summary import ReadSummary

PLAIN = "a plain table"


@dataclass(frozen=True)
class Layout:
    """The numbers, from 0, of the columns of `reader` that could have each role."""

    name: str
    # The file, or a view of it that has a row for each answer and a column for each field.
    reader: Reader
    task: list[int]
    worker: list[int]
    text: list[int]
    label: list[int] = field(default_factory=list)
    # The text that was labelled, for an audit.
    document: list[int] = field(default_factory=list)
    # All that workers filled in, if the platform tells that apart from its other columns.
    answers: Collection[int] = ()
    # If true, the task columns together make up the id. Otherwise one of them must be chosen.
    joint_task: bool = False
    # If true, all the fields are read unless the user names some.
    is_form: bool = False
    # For each status column, maps a status in lower case to the reason for leaving its row out.
    dropped: dict[int, dict[str, str]] = field(default_factory=dict)
    # Maps a column that holds a whole form as JSON to the columns of the form's fields.
    forms: dict[int, list[int]] = field(default_factory=dict)
    # The fields in which a null means that the worker was not asked.
    optional: Collection[int] = ()
    # Undoes the platform's way of writing an answer in a cell.
    decode: Callable[[Chunk, Any], Any] | None = None
    # What the platform puts between ticked boxes, in the columns of `answers`.
    separator: str | None = None

    def _decoded(self, chunk: Chunk, column: int) -> Chunk:
        cells = chunk.columns[column]
        if self.decode is None or column not in self.answers or not _cells.is_text(cells):
            return chunk
        return Chunk(chunk.source, {column: self.decode(chunk, cells)}, chunk.place)

    def texts(self, chunk: Chunk, column: int) -> Any:
        return _cells.texts(self._decoded(chunk, column), column, "--text")

    def labels(self, chunk: Chunk, column: int, separator: str | None) -> Any:
        separator = separator or (self.separator if column in self.answers else None)
        return _labels.labels(self._decoded(chunk, column), column, separator)

    def is_dropped(self, chunk: Chunk, summary: ReadSummary) -> Any:
        """Mark the rows that their status leaves out, and count them in `summary`."""
        dropped = pa.repeat(False, len(chunk))
        for column, reasons in self.dropped.items():
            cells = _cells.folded(chunk, column)
            for status, reason in reasons.items():
                rows = pc.and_not(pc.fill_null(pc.equal(cells, status), False), dropped)
                summary.leave_out(reason, rows.true_count)
                dropped = pc.or_(dropped, rows)
        return dropped
