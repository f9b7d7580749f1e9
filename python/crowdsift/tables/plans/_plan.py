"""What all plans share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables._fields import Field
from crowdsift.tables._names import choose, require_distinct
from crowdsift.tables._reader import Chunk
from crowdsift.tables._request import Column
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.platforms._layout import Layout

# If a chunk has this column, it numbers the rows, and a plan for an audit passes it on.
ROW = -1


@dataclass(frozen=True)
class Plan(ABC):
    """How the columns of one file become the columns of a scan."""

    layout: Layout

    @abstractmethod
    def roles(self) -> dict[str, list[int]]:
        """Return the numbers of the file's columns for each role, such as "task"."""

    @abstractmethod
    def convert(self, chunk: Chunk, schema: pa.Schema, summary: ReadSummary) -> list[pa.Array]:
        """Return an array for each column of `schema`, and count the rows in `summary`."""

    def columns(self) -> list[int]:
        """Return the numbers of all the columns that must be read."""
        return sorted({*self.layout.dropped, *(n for own in self.roles().values() for n in own)})

    def columns_to_read(self) -> list[int]:
        """Also those that only tell why a row is left out."""
        return self.columns()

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


def field_roles(
    layout: Layout, fields: Sequence[Field], columns: dict[str, int]
) -> dict[str, list[int]]:
    """The file's columns by the name of their kind, and those that the kinds read beside them."""
    roles: dict[str, list[int]] = {}
    for field in (it for it in fields if it.key in columns):
        roles.setdefault(field.kind.name, []).append(columns[field.key])
        if context := field.kind.context(layout):
            roles["marked text"] = context
    return roles


def field_cells(
    chunk: Chunk, layout: Layout, field: Field, column: int | None, separator: str | None
) -> pa.Array:
    if column is None:
        return pa.nulls(len(chunk), field.kind.arrow_type)
    return field.kind.parse(layout.without_missing(chunk, column), layout, column, separator)


def or_nothing(is_nothing: pa.Array, field: Field, cells: pa.Array) -> pa.Array:
    """Puts the kind's answer for "there is nothing here" into the marked rows."""
    if not is_nothing.true_count:
        return cells
    return pc.if_else(is_nothing, pa.scalar(field.kind.nothing, cells.type), cells)
