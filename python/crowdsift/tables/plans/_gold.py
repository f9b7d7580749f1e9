"""The plan for the gold: the known true answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.errors import InputError
from crowdsift.tables import _cells, _names
from crowdsift.tables._fields import Field
from crowdsift.tables._names import choose, matching, named, prefixed, require_distinct
from crowdsift.tables._printable import listed, quoted
from crowdsift.tables._reader import Chunk, Reader
from crowdsift.tables._request import Request, require_single
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.plans._plan import Plan, choose_task, field_cells, field_roles, or_nothing
from crowdsift.tables.platforms import _toloka
from crowdsift.tables.platforms._layout import Layout

# What a cell without a true answer becomes. "as saved" keeps an empty text, and leaves out a null.
# "open" keeps both as "", for the answers to settle. "nothing" does so for a single label too.
Empty: TypeAlias = Literal["as saved", "open", "nothing"]


@dataclass(frozen=True)
class GoldPlan(Plan):
    task: list[int]
    fields: Sequence[Field]
    field_columns: dict[str, int]
    separator: str | None
    # The keys of the fields in which an empty cell means that the answer is unknown.
    sparse: set[str]
    # Whether a null is an empty cell, as it is in a frame that pandas has read from CSV.
    null_is_empty: bool

    @classmethod
    def of(
        cls, layout: Layout, request: Request, fields: Sequence[Field], empty: Empty
    ) -> "GoldPlan":
        reader = layout.reader
        tasks = named(reader, _names.TASK, _names.TASK_LIKE, ["id", "audio"], ["sentence"])
        truths = _truth_columns(reader, fields[0])
        if layout.is_export and not prefixed(reader, "golden:") and not named(reader, _names.TRUTH):
            own = fields[0].kind.possible(layout)
            usable = [n for n in truths if n in layout.answers or n in layout.gold.values()]
            tasks, truths = layout.task or tasks, usable or own or truths
        if not reader.has_header and not (request.task and request.truth):
            samples = reader.sample(range(len(reader.names)))
            used = [number for number, cells in enumerate(samples) if any(cells)]
            tasks, truths = (used[:1], used[1:]) if len(used) == 2 else ([], [])
        inputs = _toloka.input_columns(reader)
        if inputs or not layout.joint_task:
            layout = replace(layout, task=inputs or tasks or layout.task, joint_task=bool(inputs))
        task = choose_task(layout, "--gold-task", request.task)
        if len(fields) > 1:
            columns = _form_columns(reader, request, fields)
        else:
            require_single("--gold-text", request.truth)
            given = next(iter(request.truth), None)
            truths = [number for number in truths if number not in task]
            columns = {fields[0].key: choose(reader, "--gold-text", given, truths)}
        roles = dict.fromkeys(task, "--gold-task")
        require_distinct(reader, roles, "--gold-text", list(columns.values()))
        # Toloka leaves its GOLDEN columns empty for every task that is not a control task.
        sparse = {key for key, column in columns.items() if column in prefixed(reader, "golden:")}
        sparse |= {key for key, column in columns.items() if column in layout.gold.values()}
        if len(fields) == 1 and not fields[0].kind.has_empty_truths and empty != "nothing":
            sparse = {fields[0].key}
        marks = {
            columns[it.key]: [*request.na_values] or ["NA"] * (it.kind.nothing is None)
            for it in fields
            if it.key in columns
        }
        layout = replace(layout, missing_marks=marks)
        return cls(
            layout, task, fields, columns, request.label_separator, sparse, empty != "as saved"
        )

    def roles(self) -> dict[str, list[int]]:
        return {"task": self.task, **field_roles(self.layout, self.fields, self.field_columns)}

    def _truths(self, chunk: Chunk, field: Field) -> pa.Array:
        column = self.field_columns.get(field.key)
        cells = field_cells(chunk, self.layout, field, column, self.separator)
        if column is None or field.key in self.sparse:
            return cells
        unknown = _cells.lacks_id(chunk, self.task)
        if not self.null_is_empty:
            unknown = pc.or_(unknown, chunk.columns[column].is_null(nan_is_null=True))
        if (missing := self.layout.missing(chunk, column)) is not None:
            unknown = pc.or_(unknown, missing)
        return or_nothing(pc.and_not(cells.is_null(), unknown), field, cells)

    def convert(self, chunk: Chunk, schema: pa.Schema, summary: ReadSummary) -> list[pa.Array]:
        # A rejected answer is no truth, but the platform's own gold stands beside it all the same.
        if any(column in self.layout.answers for column in self.field_columns.values()):
            chunk = chunk.where(pc.invert(self.layout.is_dropped(chunk, summary)))
        truths = [self._truths(chunk, field) for field in self.fields]
        unknown = reduce(pc.and_, map(pc.is_null, truths))
        chunk = chunk.without(unknown, "empty answer", summary)
        summary.use(len(chunk))
        tasks = _cells.ids(chunk, self.task, "--gold-task")
        return [tasks, *(cells.filter(pc.invert(unknown)) for cells in truths)]


def _by_field_name(reader: Reader, name: str) -> list[int]:
    """Find a field's column. Where an export has both, its gold comes before its answers."""
    bare = name.casefold().removeprefix("output:").removeprefix("answer.")
    spellings = (f"golden:{bare}", f"{bare}_gold", name, bare)
    found = (matching(reader, it, by_number=False) for it in spellings)
    return next(filter(None, found), [])


def _truth_columns(reader: Reader, field: Field) -> list[int]:
    own = _by_field_name(reader, field.name) if field.name else []
    golden = prefixed(reader, "golden:")
    if golden:
        return [number for number in own if number in golden] or golden
    return field.kind.truths(reader, own) or prefixed(reader, "output:")


def _form_columns(reader: Reader, request: Request, fields: Sequence[Field]) -> dict[str, int]:
    if request.truth:
        raise InputError(
            "--gold-text is for one field; with several, name the gold's columns as the fields are"
        )
    found = {field.key: _by_field_name(reader, field.name) for field in fields}
    if not any(found.values()):
        raise reader.source.error(
            f"the gold has none of the fields {listed([field.name for field in fields])}; "
            f"its columns are {listed(reader.names)}"
        )
    return {key: choose(reader, "--gold-text", None, own) for key, own in found.items() if own}


def one_truth_each(gold: pa.Table, field: Field) -> pa.Table:
    """Reduce a gold table to `task` and `truth`, with one row for each task that has a truth.

    Exports repeat a task's true answer for each worker. If some of a task's rows have an answer and
    others are empty, the answer is kept. Two different answers are an error.
    """
    gold = pa.table({"task": gold["task"], "truth": gold[field.key]}).drop_null()
    if not len(gold):
        return gold
    distinct = gold.set_column(1, "key", field.kind.keys(gold["truth"])).to_pandas()
    distinct = distinct.drop_duplicates()
    distinct = distinct[(distinct["key"] != "") | ~distinct["task"].duplicated(keep=False)]
    for task in distinct["task"][distinct["task"].duplicated()]:
        raise InputError(f"the gold gives the task {quoted(task)} two different texts; keep one")
    return gold.take(distinct.index.to_numpy(dtype="int64"))
