"""What all plans share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells, _labels
from crowdsift.tables._fields import Field
from crowdsift.tables._names import choose, require_distinct
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import TEXT, Chunk, is_blank
from crowdsift.tables._request import Column
from crowdsift.tables._sources import warn
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.platforms._layout import Layout

_JSON = r"""(?s)^(\{\s*["'].*:.*\}|\[\s*["'{\[].*["'}\]l]\s*\]|\[[-\d.\s]+,.*\]|\[\]|\{\})\s*$"""


@dataclass(frozen=True)
class Plan(ABC):
    """How the columns of one file become the columns of a scan."""

    layout: Layout

    @abstractmethod
    def roles(self) -> dict[str, list[int]]:
        """Return the numbers of the file's columns for each role, such as "task"."""

    @abstractmethod
    def convert(self, chunk: Chunk, schema: Any, summary: ReadSummary) -> list[Any]:
        """Return an array for each column of `schema`, and count the rows in `summary`."""

    def columns(self) -> list[int]:
        """Return the numbers of all the columns that must be read."""
        return sorted({*self.layout.dropped, *(n for own in self.roles().values() for n in own)})

    def describe(self) -> ReadSummary:
        reader = self.layout.reader
        used = {
            role: [reader.names[number] for column in own for number in reader.origins(column)]
            for role, own in self.roles().items()
            if own
        }
        return ReadSummary(layout=self.layout.name, columns=used)


def choose_task(layout: Layout, flag: str, given: Sequence[Column]) -> list[int]:
    if not given and layout.joint_task:
        return layout.task
    task = [choose(layout.reader, flag, column) for column in given]
    task = task or [choose(layout.reader, flag, None, layout.task)]
    require_distinct(layout.reader, {}, flag, task)
    # An id must not depend on the order in which a platform's own task columns were named.
    return layout.task if layout.joint_task and set(task) == set(layout.task) else task


def field_roles(fields: Sequence[Field], columns: dict[str, int]) -> dict[str, list[int]]:
    return {
        kind: [columns[it.key] for it in fields if it.kind == kind and it.key in columns]
        for kind in ("text", "label", "keep")
    }


def field_cells(
    chunk: Chunk, layout: Layout, field: Field, column: int | None, separator: str | None
) -> Any:
    """Convert a field to text. A blank cell becomes null, and an empty list of labels is ""."""
    if column is None:
        return pa.nulls(len(chunk), TEXT)
    if field.kind == "label":
        return _label_cells(chunk, layout, column, separator)
    if field.kind == "keep":
        cells = _cells.texts(chunk, column, "--keep")
    else:
        cells = layout.texts(chunk, column)
        warn_of_json(chunk, layout.reader.names[column], cells)
    blank = is_blank(cells)
    return pc.if_else(blank, None, cells) if blank.true_count else cells


def _label_cells(chunk: Chunk, layout: Layout, column: int, separator: str | None) -> Any:
    cells = chunk.columns[column]
    if not (_cells.is_text(cells) or pa.types.is_integer(cells.type)):
        return _labels.joined(layout.labels(chunk, column, separator))
    # Labels repeat, so each distinct cell is converted once.
    encoded = cells.dictionary_encode()
    distinct = Chunk(
        chunk.source,
        {column: encoded.dictionary},
        lambda row: chunk.place(pc.index(encoded.indices, row).as_py()),
    )
    return _labels.joined(layout.labels(distinct, column, separator)).take(encoded.indices)


def warn_of_json(chunk: Chunk, name: str, cells: Any) -> None:
    """JSON can be a true answer, as in a programming task, so this is not an error."""
    opened = pc.or_(pc.starts_with(cells, "["), pc.starts_with(cells, "{"))
    if opened.true_count and pc.match_substring_regex(cells.filter(opened), _JSON).true_count:
        cause = (
            f"some cells of {quoted(name)} are JSON or printed lists, and are read as they are; "
            f"pick a key with --text {quoted(name + '.KEY')}, read a list of labels with --label, "
            "or name the matching list of workers with --worker"
        )
        warn(chunk.source.error(cause))
