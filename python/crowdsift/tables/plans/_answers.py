"""The plan for workers' answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells, _vectors
from crowdsift.tables._fields import Field, find_fields
from crowdsift.tables._names import choose, require_distinct
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import TEXT, Chunk
from crowdsift.tables._request import Request
from crowdsift.tables._sources import distinct_names, warn
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.plans._plan import Plan, choose_task, field_cells, field_roles
from crowdsift.tables.platforms._layout import Layout
from crowdsift.tables.platforms._parallel_lists import sampled_lists, unnested


@dataclass(frozen=True)
class AnswersPlan(Plan):
    task: list[int]
    # The columns for "worker", "weight" and "embedding", where there are any.
    others: dict[str, int]
    fields: list[Field]
    field_columns: dict[str, int]
    separator: str | None
    # The worker of every row, if the file's name says who that is.
    file_worker: str | None
    # Whether an answer that is left out leaves a row with only its task, so the task is not lost.
    marks_empty: bool
    # Whether an empty answer is kept as an ordinary one, whose text is "".
    keeps_empty: bool

    def roles(self) -> dict[str, list[int]]:
        others = {role: [column] for role, column in self.others.items()}
        return {"task": self.task, **others, **field_roles(self.fields, self.field_columns)}

    def _cells(self, chunk: Chunk, field: Field) -> Any:
        column = self.field_columns.get(field.key)
        return field_cells(chunk, self.layout, field, column, self.separator)

    def answers(self, chunk: Chunk) -> tuple[dict[str, Any], Any]:
        """Return the cells of each field, and mark the rows that are null in all of them."""
        answers = {it.key: self._cells(chunk, it) for it in self.fields if it.kind != "keep"}
        empty = reduce(pc.and_, map(pc.is_null, answers.values()))
        if not self.keeps_empty:
            return answers, empty
        # An empty row without a task or worker is nobody's vote.
        unowned = _cells.lacks_id(chunk, self.task)
        if "worker" in self.others:
            unowned = pc.or_(unowned, _cells.lacks_id(chunk, [self.others["worker"]], "--worker"))
        for key in answers.keys() & self.field_columns:
            votes = pc.and_not(answers[key].is_null(), pc.and_(empty, unowned))
            if self.field_columns[key] in self.layout.optional:
                votes = pc.and_(votes, chunk.columns[self.field_columns[key]].is_valid())
            answers[key] = pc.if_else(votes, "", answers[key])
        return answers, reduce(pc.and_, map(pc.is_null, answers.values()))

    def answered(self, chunk: Chunk) -> Chunk:
        chunk = chunk.where(pc.invert(self.layout.is_dropped(chunk, ReadSummary())))
        return chunk.where(pc.invert(self.answers(chunk)[1]))

    def convert(self, chunk: Chunk, schema: Any, summary: ReadSummary) -> list[Any]:
        dropped = self.layout.is_dropped(chunk, summary)
        live = chunk.where(pc.invert(dropped))
        answers, empty = self.answers(live)
        summary.leave_out("empty answer", empty.true_count)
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

    def _of_task(self, chunk: Chunk) -> dict[str, Any]:
        kept = {it.key: self._cells(chunk, it) for it in self.fields if it.kind == "keep"}
        return {"task": _cells.ids(chunk, self.task, "--task"), **kept}

    def _of_answer(self, chunk: Chunk, schema: Any) -> dict[str, Any]:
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


def plan_answers(
    layouts: Sequence[Layout], request: Request, need_worker: bool, marks_empty: bool
) -> list[AnswersPlan]:
    tasks = [choose_task(layout, "--task", request.task) for layout in layouts]
    others = [_other_columns(layout, request, need_worker) for layout in layouts]
    roles = [dict.fromkeys(task, "--task") for task in tasks]
    for layout, own, flags in zip(layouts, others, roles, strict=True):
        for role, column in own.items():
            require_distinct(layout.reader, flags, f"--{role}", [column])
    if not all("worker" in own for own in others):
        others = [{role: n for role, n in own.items() if role != "worker"} for own in others]
    fields, columns = find_fields(layouts, roles, request)
    is_form = sum(field.kind != "keep" for field in fields) > 1
    keeps_empty = is_form if request.blanks is None else request.blanks == "vote"
    workers: Sequence[str | None] = [None] * len(layouts)
    if request.worker_from_file:
        workers = distinct_names([layout.reader.source for layout in layouts])
    separator = request.label_separator
    plans = [
        AnswersPlan(layout, task, own, fields, found, separator, worker, marks_empty, keeps_empty)
        for layout, task, own, found, worker in zip(
            layouts, tasks, others, columns, workers, strict=True
        )
    ]
    first = _with_lists_spread(plans[0])
    # To look into each of many files would be slow, so the first one speaks for all.
    has_lists = first.layout is not layouts[0]
    return [first, *(map(_with_lists_spread, plans[1:]) if has_lists else plans[1:])]


def _with_lists_spread(plan: AnswersPlan) -> AnswersPlan:
    layout, roles = plan.layout, plan.roles()
    if layout.is_export or plan.file_worker is not None:
        return plan
    if "worker" in plan.others:
        lists = [*plan.others.values(), *roles["text"], *roles["label"]]
        return replace(plan, layout=unnested(layout, plan.others["worker"], lists))
    for column in roles["text"] + roles["label"]:
        sampled = sampled_lists(layout.reader, column)
        # One worker may tick several labels, but never the same one twice.
        distinct = [1 if column in roles["text"] else len(set(map(str, it))) for it in sampled]
        if any(len(items) > most for items, most in zip(sampled, distinct, strict=True)):
            cause = f"each list in {quoted(layout.reader.names[column])} is read as one answer"
            advice = "if it holds several workers' answers, name the list of workers with --worker"
            warn(layout.reader.source.error(f"{cause}; {advice}"))
    return plan


def answers_schema(plans: Sequence[AnswersPlan]) -> Any:
    first = plans[0]
    columns = {"task": TEXT}
    if "worker" in first.others or first.file_worker is not None:
        columns["worker"] = TEXT
    columns |= {field.key: TEXT for field in first.fields}
    if "weight" in first.others:
        columns["weight"] = pa.float64()
    if "embedding" in first.others:
        columns["embedding"] = _embedding_type(plans)
    return pa.schema(columns)


def _embedding_type(plans: Sequence[AnswersPlan]) -> Any:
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
