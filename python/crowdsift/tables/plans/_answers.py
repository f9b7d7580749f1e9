"""The plan for workers' answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells, _sample, _vectors
from crowdsift.tables._fields import Field, KeptColumn, find_fields
from crowdsift.tables._names import choose, require_distinct
from crowdsift.tables._printable import quoted
from crowdsift.tables._questions import Questions
from crowdsift.tables._reader import TEXT, Chunk
from crowdsift.tables._request import Request
from crowdsift.tables._sources import distinct_names, warn
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.kinds._base import CellKind, without_blanks
from crowdsift.tables.plans._missing import missing_marks
from crowdsift.tables.plans._plan import Plan, choose_task, field_cells, field_roles, or_nothing
from crowdsift.tables.platforms._layout import Layout
from crowdsift.tables.platforms._parallel_lists import sampled_lists, unnested


@dataclass(frozen=True)
class AnswersPlan(Plan):
    task: list[int]
    # The columns for "worker", "weight" and "embedding", where there are any.
    others: dict[str, int]
    fields: list[Field]
    kept: list[KeptColumn]
    # The column of each field and kept column that this file has, by its key.
    field_columns: dict[str, int]
    separator: str | None
    # The worker of every row, if the file's name says who that is.
    file_worker: str | None
    # Whether an answer that is left out leaves a row with only its task, so the task is not lost.
    marks_empty: bool
    # Whether an empty answer is kept as an ordinary one, which says "nothing".
    keeps_empty: bool
    # Why each other column was not used, and those of them that hold answers.
    unused: dict[str, str]
    unread: list[int]

    def columns_to_read(self) -> list[int]:
        return sorted({*self.columns(), *self.unread})

    def describe(self) -> ReadSummary:
        return replace(super().describe(), unused=self.unused)

    def roles(self) -> dict[str, list[int]]:
        others = {role: [column] for role, column in self.others.items()}
        kept = [self.field_columns[it.key] for it in self.kept if it.key in self.field_columns]
        fields = field_roles(self.layout, self.fields, self.field_columns)
        return {"task": self.task, **others, **fields, "keep": kept}

    def _cells(self, chunk: Chunk, field: Field) -> pa.Array:
        column = self.field_columns.get(field.key)
        return field_cells(chunk, self.layout, field, column, self.separator)

    def answers(self, chunk: Chunk) -> tuple[dict[str, pa.Array], pa.Array]:
        """Return the cells of each field, and mark the rows that are null in all of them."""
        answers = {it.key: self._cells(chunk, it) for it in self.fields}
        empty = reduce(pc.and_, map(pc.is_null, answers.values()))
        present = {
            it: self.field_columns[it.key] for it in self.fields if it.key in self.field_columns
        }
        voting = [
            it for it, n in present.items() if self.keeps_empty or n in self.layout.empty_is_nothing
        ]
        if not voting:
            return answers, empty
        # An empty row without a task or worker is nobody's vote.
        unowned = _cells.lacks_id(chunk, self.task)
        if "worker" in self.others:
            unowned = pc.or_(unowned, _cells.lacks_id(chunk, [self.others["worker"]], "--worker"))
        for field in voting:
            key = field.key
            votes = pc.and_not(answers[key].is_null(), pc.and_(empty, unowned))
            if self.field_columns[key] in self.layout.optional:
                votes = pc.and_(votes, chunk.columns[self.field_columns[key]].is_valid())
            if (missing := self.layout.missing(chunk, self.field_columns[key])) is not None:
                votes = pc.and_not(votes, missing)
            answers[key] = or_nothing(votes, field, answers[key])
        return answers, reduce(pc.and_, map(pc.is_null, answers.values()))

    def answered(self, chunk: Chunk) -> Chunk:
        chunk = chunk.where(pc.invert(self.layout.is_dropped(chunk, ReadSummary())))
        return chunk.where(pc.invert(self.answers(chunk)[1]))

    def convert(self, chunk: Chunk, schema: pa.Schema, summary: ReadSummary) -> list[pa.Array]:
        dropped = self.layout.is_dropped(chunk, summary)
        live = chunk.where(pc.invert(dropped))
        answers, empty = self.answers(live)
        if empty.true_count:
            self._count_unanswered(live.where(empty), summary)
        summary.use(empty.false_count)
        if empty.true_count:
            answers = {key: cells.filter(pc.invert(empty)) for key, cells in answers.items()}
        used = live.where(pc.invert(empty))
        parts = [answers | self._of_task(used) | self._of_answer(used, schema)]
        for rows, left_out in ((live, empty), (chunk, dropped)):
            if self.marks_empty and left_out.true_count:
                marked = pc.and_not(left_out, _cells.lacks_id(rows, self.task))
                parts.append(self._of_task(rows.where(marked)))
                if left_out is dropped:
                    # No real id is empty, so this tells a rejected answer from a blank one.
                    parts[-1]["worker"] = pa.repeat(pa.scalar("", TEXT), marked.true_count)
        arrays = [
            [part.get(it.name) or pa.nulls(len(part["task"]), it.type) for part in parts]
            for it in schema
        ]
        return [pa.concat_arrays(own) if len(own) > 1 else own[0] for own in arrays]

    def _count_unanswered(self, rows: Chunk, summary: ReadSummary) -> None:
        for column in (
            self.field_columns[it.key] for it in self.fields if it.key in self.field_columns
        ):
            if reason := self.layout.reader.null_reason:
                rows = rows.without(rows.columns[column].is_null(), reason, summary)
            if (missing := self.layout.missing(rows, column)) is not None:
                rows = rows.without(missing, "missing value", summary)
        for column in self.unread:
            is_filled = pa.array(
                map(
                    _sample.is_filled,
                    self.layout.without_blank_mark(rows, column).columns[column].to_pylist(),
                ),
                pa.bool_(),
            )
            rows = rows.without(is_filled, "answer only in an unused column", summary)
        summary.leave_out("empty answer", len(rows))

    def _of_task(self, chunk: Chunk) -> dict[str, pa.Array]:
        kept = {
            it.key: without_blanks(_cells.texts(chunk, self.field_columns[it.key], "--keep"))
            for it in self.kept
            if it.key in self.field_columns
        }
        return {"task": _cells.ids(chunk, self.task, "--task"), **kept}

    def _of_answer(self, chunk: Chunk, schema: pa.Schema) -> dict[str, pa.Array]:
        arrays = {}
        if self.file_worker is not None:
            arrays["worker"] = pa.repeat(pa.scalar(self.file_worker, TEXT), len(chunk))
        if "worker" in self.others:
            arrays["worker"] = _cells.ids(chunk, [self.others["worker"]], "--worker")
            is_list = pa.repeat(_cells.is_list(chunk.columns[self.others["worker"]]), len(chunk))
            starts = (pc.starts_with(arrays["worker"], it) for it in ('["', "['"))
            cause = "the worker is a list here but not in the first rows; give all rows one shape"
            chunk.raise_for(reduce(pc.or_, starts, is_list), cause)
        if "weight" in self.others:
            arrays["weight"] = _vectors.weights(chunk, self.others["weight"])
        if "embedding" in self.others and len(chunk):
            kind, column = schema.field("embedding").type, self.others["embedding"]
            arrays["embedding"] = _vectors.vectors(chunk, column, kind.value_type, kind.list_size)
        return arrays


def _other_columns(layout: Layout, request: Request, need_worker: bool) -> dict[str, int]:
    others = {}
    wanted = need_worker or request.worker or len(layout.worker) == 1
    if wanted and not request.worker_from_file:
        given = next(iter(request.worker), None)
        others["worker"] = choose(layout.reader, "--worker", given, layout.worker)
    for role in ("weight", "embedding"):
        for given in getattr(request, role):
            others[role] = choose(layout.reader, f"--{role}", given)
    return others


def _sample_of(
    layouts: Sequence[Layout],
    tasks: Sequence[list[int]],
    others: Sequence[dict[str, int]],
    roles: Sequence[dict[int, str]],
) -> _sample.Sample:
    """A row that lists several workers is not yet one answer, and so shows nothing."""
    first, worker = layouts[0], others[0].get("worker")
    if worker is not None and not first.is_export and sampled_lists(first.reader, worker):
        layouts = []
    columns = [[n for n in it.own_columns() if n not in roles[at]] for at, it in enumerate(layouts)]
    return _sample.Sample(layouts, tasks, columns)


def plan_answers(
    layouts: Sequence[Layout],
    request: Request,
    kinds: Sequence[CellKind],
    need_worker: bool,
    marks_empty: bool,
) -> list[AnswersPlan]:
    tasks = [choose_task(layout, "--task", request.task) for layout in layouts]
    others = [_other_columns(layout, request, need_worker) for layout in layouts]
    roles = [dict.fromkeys(task, "--task") for task in tasks]
    for layout, own, flags in zip(layouts, others, roles, strict=True):
        for role, column in own.items():
            require_distinct(layout.reader, flags, f"--{role}", [column])
    if not all("worker" in own for own in others):
        others = [{role: n for role, n in own.items() if role != "worker"} for own in others]
    questions = Questions(layouts, roles, kinds, _sample_of(layouts, tasks, others, roles))
    fields, kept, columns = find_fields(layouts, roles, request, kinds, questions)
    keeps_empty = len(fields) > 1 if request.blanks is None else request.blanks == "vote"
    workers: Sequence[str | None] = [None] * len(layouts)
    if request.worker_from_file:
        workers = distinct_names([layout.reader.source for layout in layouts])
    plans, accounts = [], {}
    for file, (layout, found) in enumerate(zip(layouts, columns, strict=True)):
        present = {it: found[it.key] for it in fields if it.key in found}
        if (key := (layout.name, *layout.reader.names)) not in accounts or layout.is_form:
            context = (n for it in present for n in it.kind.context(layout))
            account = questions.unused(layout, {*roles[file], *found.values(), *context})
            accounts[key] = account, missing_marks(layout, file, present, request, questions.sample)
        account, marks = accounts[key]
        place = replace(layout, missing_marks=marks), tasks[file], others[file], fields, kept, found
        settings = request.label_separator, workers[file], marks_empty, keeps_empty
        plans.append(AnswersPlan(*place, *settings, *account))
    first = _with_lists_spread(plans[0])
    # To look into each of many files would be slow, so the first one speaks for all.
    has_lists = first.layout is not plans[0].layout
    return [first, *(map(_with_lists_spread, plans[1:]) if has_lists else plans[1:])]


def _with_lists_spread(plan: AnswersPlan) -> AnswersPlan:
    layout, columns = plan.layout, plan.field_columns
    kinds = {columns[it.key]: it.kind for it in plan.fields if it.key in columns}
    if layout.is_export or plan.file_worker is not None:
        return plan
    if "worker" in plan.others:
        lists = [*plan.others.values(), *kinds]
        return replace(plan, layout=unnested(layout, plan.others["worker"], lists))
    for column, kind in kinds.items():
        if not all(map(kind.is_one_answer, sampled_lists(layout.reader, column))):
            cause = f"each list in {quoted(layout.reader.names[column])} is read as one answer"
            advice = "if it holds several workers' answers, name the list of workers with --worker"
            warn(layout.reader.source.error(f"{cause}; {advice}"))
    return plan


def answers_schema(plans: Sequence[AnswersPlan]) -> pa.Schema:
    first = plans[0]
    columns = {"task": TEXT}
    if "worker" in first.others or first.file_worker is not None:
        columns["worker"] = TEXT
    columns |= {it.key: it.kind.arrow_type for it in first.fields}
    columns |= {it.key: TEXT for it in first.kept}
    if "weight" in first.others:
        columns["weight"] = pa.float64()
    if "embedding" in first.others:
        columns["embedding"] = _embedding_type(plans)
    return pa.schema(columns)


def _embedding_type(plans: Sequence[AnswersPlan]) -> pa.DataType:
    """Choose one Arrow type for the embeddings of all files.

    Its length is that of the first vector. It holds float32 only if every file does.
    """
    single = all(plan.layout.reader.holds_float32(plan.others["embedding"]) for plan in plans)
    item_type = pa.float32() if single else pa.float64()
    for plan in plans:
        for chunk in plan.layout.reader.chunks(plan.columns(), ReadSummary()):
            if len(answers := plan.answered(chunk)):
                return _vectors.vectors(answers, plan.others["embedding"], item_type, None).type
    return pa.list_(item_type, 1)
