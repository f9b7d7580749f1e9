"""Reads files as a stream of Arrow record batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import pyarrow as pa

from crowdsift._data.checks import one_of
from crowdsift._engine.workspace import StrPath
from crowdsift.errors import InputError
from crowdsift.tables._fields import Field, KeptColumn
from crowdsift.tables._inputs import open_layouts
from crowdsift.tables._own_rows import own_rows
from crowdsift.tables._reader import BATCH_BYTES, TEXT, Format
from crowdsift.tables._request import Blanks, Column, Columns, Request, require_single
from crowdsift.tables._small_files import groups, read_together
from crowdsift.tables._sources import GOLD_FLAGS, INPUT_FLAGS, distinct_names
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.formats._memory import MemoryReader
from crowdsift.tables.kinds import CELL_KINDS
from crowdsift.tables.kinds._base import LABEL_CELLS, TEXT_CELLS, CellKind
from crowdsift.tables.plans._answers import AnswersPlan, answers_schema, plan_answers
from crowdsift.tables.plans._choices import CHOICES, ChoicesPlan
from crowdsift.tables.plans._gold import Empty, GoldPlan
from crowdsift.tables.plans._own_gold import StoredPlan, own_gold
from crowdsift.tables.plans._plan import ROW, Plan
from crowdsift.tables.plans._repeats import row_hashes, without_repeats
from crowdsift.tables.plans._texts import TextsPlan
from crowdsift.tables.plans._transcripts import is_nist, like_the_answers, with_one_case
from crowdsift.tables.platforms._folders import with_projects_apart
from crowdsift.tables.platforms._items import matched_by_content
from crowdsift.tables.platforms._layout import Layout
from crowdsift.tables.platforms._plain import with_tasks
from crowdsift.tables.platforms._survey import surveyed
from crowdsift.tables.platforms._wide import stacked


class FormatOptions(TypedDict, total=False):
    encoding: str | None
    header: bool | None
    delimiter: str | None
    sheet: str | int | None
    quotes: bool | None
    memory: int | None


class Scan:
    """The rows of some files, in batches of up to about 16 MB. Each iteration reads them again.

    `summary` counts the rows of the latest iteration, and is complete once that has ended.
    `fields` describes the columns that hold answers, and `kept` those that are carried along.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        schema: pa.Schema,
        fields: Sequence[Field],
        kept: Sequence[KeptColumn] = (),
    ) -> None:
        self._plans = list(plans)
        self._groups = list(groups(plans))
        self.schema, self.fields, self.kept = schema, fields, kept
        self.summary = self._described()
        self._find_judgments: Callable[[], Scan | None] | None = None

    def _described(self) -> ReadSummary:
        return sum((plans[0].describe() for plans in self._groups), ReadSummary())

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        summary = self.summary = self._described()
        for plans in self._groups:
            for arrays in self._read(plans, summary):
                yield from _split_if_large(pa.RecordBatch.from_arrays(arrays, schema=self.schema))

    def _read(self, plans: Sequence[Plan], summary: ReadSummary) -> Iterator[list[pa.Array]]:
        if len(plans) > 1 and (arrays := read_together(plans, self.schema, summary)) is not None:
            yield arrays
            return
        for plan in plans:
            for chunk in plan.layout.reader.chunks(plan.columns_to_read(), summary):
                yield plan.convert(chunk, self.schema, summary)

    def numbered(self) -> Iterator[pa.RecordBatch]:
        """For an audit. A last column `row` has each row's place among all rows of the input."""
        schema, first = self.schema.append(pa.field("row", pa.int64())), 0
        for plan in self._plans:
            for chunk in plan.layout.reader.chunks(plan.columns_to_read(), ReadSummary()):
                rows = pa.array(np.arange(first, first := first + len(chunk)))
                chunk = replace(chunk, columns=chunk.columns | {ROW: rows})
                arrays = plan.convert(chunk, self.schema, ReadSummary())
                yield from _split_if_large(pa.RecordBatch.from_arrays(arrays, schema=schema))

    def rows_at(self, rows: np.ndarray, memory: int, folder: StrPath | None) -> Iterator[pa.Table]:
        """The input's own rows at these distinct places, with all their columns."""
        return own_rows([plan.layout.reader for plan in self._plans], rows, memory, folder)

    @property
    def has_choices(self) -> bool:
        return bool(self.schema == CHOICES)

    @cached_property
    def gold(self) -> "Scan | None":
        """The true answers that the export itself holds, if it has any."""
        table = own_gold([plan for plan in self._plans if isinstance(plan, AnswersPlan)])
        if table is None:
            return None
        reader = MemoryReader(table, GOLD_FLAGS)
        reader.names = ["task", *(field.name for field in self.fields)]
        return Scan(
            [StoredPlan(Layout("the export's own gold", reader, [], [], []))],
            table.schema,
            self.fields,
        )

    @cached_property
    def judgments(self) -> "Scan | None":
        """The workers' labels, if a text has several that must be aggregated before an audit."""
        return self._find_judgments() if self._find_judgments else None

    @property
    def files(self) -> list[Path]:
        sources = (plan.layout.reader.source for plan in self._plans)
        return [source.path for source in sources if source.is_file]

    @property
    def keeps_blanks(self) -> bool:
        """Whether an empty answer is a vote for "there is nothing here"."""
        return any(isinstance(it, AnswersPlan) and it.keeps_empty for it in self._plans[:1])

    @property
    def has_unused_columns(self) -> bool:
        return any(len(it.columns()) < len(it.layout.reader.names) for it in self._plans)

    @property
    def size(self) -> int:
        """An estimate of how many bytes the rows take once they are decoded."""
        return sum(plan.layout.reader.size(plan.columns()) for plan in self._plans)

    def pieces(
        self,
        target_bytes: int,
        *,
        split_text: bool = False,
        join_text: bool = False,
        threads: int = 1,
    ) -> list["Scan"]:
        """Split this scan into smaller ones that can be pickled and read separately.

        Each piece is one file, or some rows of a Parquet file or a frame. With `split_text`, it may
        also be some rows of CSV or JSON Lines, and with `join_text` many small CSV files. In order,
        they give the same rows as this scan.
        """
        pieces: list[Sequence[Plan]] = []
        for plans in self._groups if join_text else ([plan] for plan in self._plans):
            plan, reader = plans[0], plans[0].layout.reader
            if len(plans) > 1 or (reader.is_text and not split_text):
                pieces.append(plans)
                continue
            # A checkpoint's pieces must stay the same, and a frame's hold only these columns.
            columns = plan.columns() if reader.source.is_file else plan.columns_to_read()
            for part in reader.split(columns, target_bytes, threads):
                pieces.append([replace(plan, layout=replace(plan.layout, reader=part))])
        return [Scan(plans, self.schema, self.fields, self.kept) for plans in pieces]

    @cached_property
    def id_types(self) -> dict[str, pa.DataType]:
        """The types that `task` and `worker` have in a frame, where those are not text."""
        found = {}
        for role in ("task", "worker"):
            each = ((it.layout.reader, it.roles().get(role, [])) for it in self._plans)
            types = {reader.id_type(own[0]) if len(own) == 1 else None for reader, own in each}
            if len(types) == 1 and None not in types:
                found[role] = types.pop()
        return found

    def with_typed_ids(self, table: pa.Table) -> pa.Table:
        """Give the ids their type back, so that a result joins to the frame that it came from."""
        for role, kind in self.id_types.items():
            if role in table.column_names:
                table = table.set_column(
                    table.column_names.index(role), role, table[role].cast(kind)
                )
        return table

    def table(self) -> pa.Table:
        """All rows as one `pyarrow.Table`."""
        return pa.Table.from_batches(list(self), self.schema)


def _split_if_large(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if len(batch) > 1 and batch.nbytes > BATCH_BYTES * 1.25:
        yield from _split_if_large(batch.slice(0, len(batch) // 2))
        yield from _split_if_large(batch.slice(len(batch) // 2))
    elif len(batch):
        yield batch


def _input_layouts(
    sources: Any, request: Request, saved_as: Format
) -> tuple[list[Layout], Request]:
    """Return layouts with a row for each answer, and what is left to ask of them."""
    layouts = open_layouts(sources, request, saved_as, INPUT_FLAGS)
    request = replace(request, has_several_files=len(layouts) > 1)
    if not request.task:
        layouts = with_projects_apart(matched_by_content(with_one_case(layouts)))
    pairs = [surveyed(it, request) or stacked(it, request) for it in layouts]
    for layout, rest in pairs:
        if rest != pairs[0][1]:
            raise layout.reader.source.error(
                "some files have a column for each worker and others do not; give them one shape"
            )
    layouts, request = [layout for layout, _ in pairs], pairs[0][1]
    return layouts if request.is_audit else with_tasks(layouts, request), request


def _answers_scan(plans: Sequence[AnswersPlan]) -> Scan:
    return Scan(plans, answers_schema(plans), plans[0].fields, plans[0].kept)


def open_answers(
    sources: Any,
    request: Request,
    saved_as: Format,
    kinds: Sequence[CellKind],
    *,
    need_worker: bool,
    marks_empty: bool = True,
) -> Scan:
    """Scan `task`, `worker`, the fields, and what else is asked for.

    With `marks_empty`, an answer that is empty or rejected leaves a row that has its task and the
    kept columns and is otherwise null, so that a task without any answer still gets a result.
    Unless the request says otherwise, blanks vote only if there are several fields.
    """
    if request.blanks is not None:
        one_of("blanks", request.blanks, ("abstain", "vote"))
    layouts, request = _input_layouts(sources, request, saved_as)
    plans = plan_answers(layouts, request, kinds, need_worker, marks_empty)
    return _answers_scan(plans if request.worker_from_file else without_repeats(plans))


def scan_answers(
    sources: Any,
    *,
    label_separator: str | None = None,
    worker_from_file: bool = False,
    need_worker: bool = True,
    marks_empty: bool = False,
    blanks: Blanks | None = "abstain",
    **others: Any,
) -> Scan:
    """`open_answers` with the arguments of `read_answers`."""
    saved_as = Format(**{it: others.pop(it) for it in others.keys() & vars(Format())})
    answers = {it.name: others.pop(it.name, None) for it in CELL_KINDS}
    request = replace(
        Request.of(answers, label_separator, worker_from_file, **others), blanks=blanks
    )
    return open_answers(
        sources, request, saved_as, CELL_KINDS, need_worker=need_worker, marks_empty=marks_empty
    )


def _judgments(plans: Sequence[TextsPlan], request: Request) -> Scan | None:
    layouts = [plan.layout for plan in plans]
    asked = bool(request.task or request.worker or request.worker_from_file)
    if not asked and not all(it.is_export and it.task and it.worker for it in layouts):
        return None
    answers = []
    for plan in plans:
        kept = tuple(column + 1 for column in (*plan.texts, *plan.metadata))
        own = replace(request, text=(), answers=[(LABEL_CELLS.name, plan.label + 1)], keep=kept)
        # Without a column of ids, the judgments of one text are known by that text.
        layout = replace(plan.layout, task=plan.layout.task or list(plan.texts))
        answers += plan_answers([layout], own, [LABEL_CELLS], False, False)
    if request.worker_from_file:
        names = distinct_names([it.reader.source for it in layouts])
        answers = [replace(it, file_worker=name) for it, name in zip(answers, names, strict=True)]
    if not all("worker" in plan.others for plan in answers):
        answers = [replace(plan, others={}) for plan in answers]
    if not asked:
        fields = len(plans[0].texts)
        rows, tasks, texts = _count_distinct(_answers_scan(answers), fields)
        if texts == rows:
            return None
        if texts > tasks:
            # The workers wrote the texts too, so one task holds several that must stay apart.
            answers = [replace(it, task=it.task + it.roles()["keep"][:fields]) for it in answers]
    return _answers_scan(answers)


def _count_distinct(judgments: Scan, fields: int) -> tuple[int, int, int]:
    """Count the rows, the tasks, and the pairs of task and text."""
    keys = (["task"], ["task", *(it.key for it in judgments.kept[:fields])])
    hashes = [[row_hashes([batch[it] for it in key]) for key in keys] for batch in judgments]
    tasks, pairs = np.concatenate([np.empty((2, 0), np.uint64), *hashes], axis=1)
    return len(tasks), len(np.unique(tasks)), len(np.unique(pairs))


def _choices_scan(layouts: Sequence[Layout], request: Request, missing: str) -> Scan | None:
    found = [own for it in layouts if (own := ChoicesPlan.of(it, request, missing == "drop"))]
    if 0 < len(found) < len(layouts):
        raise found[0].layout.reader.source.error("this file has choices, but others have none")
    return Scan(found, CHOICES, [Field("text", TEXT_CELLS)]) if found else None


def scan_choices(
    frame: Any,
    choices: Mapping[str, Columns | None],
    missing: str,
    text: Columns | None,
    label: Column | None,
    metadata: Columns | None,
) -> Scan | None:
    """Like `scan_texts`, but None unless the rows are choices."""
    request = Request.of({"label": label}, None, False, None, text=text, keep=metadata, **choices)
    return _choices_scan(*_input_layouts(frame, replace(request, is_audit=True), Format()), missing)


def scan_texts(
    sources: Any,
    *,
    text: Columns | None = None,
    label: Column | None = None,
    metadata: Columns | None = None,
    task: Columns | None = None,
    worker: Column | None = None,
    worker_from_file: bool = False,
    na_values: object = None,
    label_separator: str | None = None,
    missing: Literal["raise", "drop"] = "raise",
    choices: Mapping[str, Columns | None] | None = None,
    needs_labels: bool = True,
    **options: Unpack[FormatOptions],
) -> Scan:
    """Scan `text` and `label`, which is always a list. See `read_texts`.

    Further texts and the `metadata` follow, as the scan's `fields` and `kept` describe them.
    `task` and `worker` are for the scan's `judgments`. Only with `choices`, which has the columns
    `chosen`, `rejected` and `options` or None for each, may the rows be questions instead.
    """
    if missing not in ("raise", "drop"):
        raise InputError(f"--missing must be 'raise' or 'drop', not {missing!r}")
    roles = {"text": text, "keep": metadata, "task": task, "worker": worker, **(choices or {})}
    request = Request.of({"label": label}, label_separator, worker_from_file, na_values, **roles)
    require_single("--label", request.answer_columns)
    request = replace(request, is_audit=True, needs_labels=needs_labels)
    layouts, request = _input_layouts(sources, request, Format(**options))
    if choices is not None and (questions := _choices_scan(layouts, request, missing)):
        return questions
    plans = [TextsPlan.of(it, request, missing == "drop") for it in layouts]
    plans = plans if worker_from_file else without_repeats(plans)
    fields, kept = plans[0].fields(), plans[0].kept()
    schema = {"text": TEXT, "label": pa.list_(TEXT)} | {it.key: TEXT for it in fields}
    scan = Scan(plans, pa.schema(schema | {it.key: TEXT for it in kept}), fields, kept)
    scan._find_judgments = partial(_judgments, plans, request)
    return scan


def open_gold(
    sources: Any,
    request: Request,
    saved_as: Format,
    fields: Sequence[Field],
    empty: Empty,
    answers: Scan | None = None,
) -> Scan:
    """Scan `task` and the true answer to each of `fields`, which are those of the `answers`."""
    # A form's gold must have a header, which the fields' names help to find.
    known = replace(request, keep=tuple(it.name for it in fields)) if len(fields) > 1 else request
    layouts = open_layouts(sources, known, saved_as, GOLD_FLAGS)
    plans = [GoldPlan.of(layout, request, fields, empty) for layout in layouts]
    if any(is_nist(it.layout) for it in (*plans, *(answers._plans if answers else ()))):
        plans = [
            replace(it, layout=like_the_answers(it.layout, it.task, answers or ())) for it in plans
        ]
    schema = {"task": TEXT} | {it.key: it.kind.arrow_type for it in fields}
    return Scan(plans, pa.schema(schema), fields)


def scan_gold(
    sources: Any,
    *,
    task: Columns | None = None,
    text: Column | None = None,
    fields: Sequence[Field] = (Field("", TEXT_CELLS),),
    label_separator: str | None = None,
    **options: Unpack[FormatOptions],
) -> Scan:
    """`open_gold` with the arguments of `read_gold`."""
    request = Request.of({}, label_separator, task=task, truth=text)
    return open_gold(sources, request, Format(**options), fields, "as saved")


def frame_column(frame: Any, name: str, kind: CellKind) -> pa.ChunkedArray:
    """Read one column of a frame as answers of some kind. A blank cell becomes null."""
    reader = MemoryReader(frame, INPUT_FLAGS, first_row=0)
    layout, column = Layout("", reader, [], [], []), reader.names.index(name)
    chunks = reader.chunks(sorted({column, *kind.context(layout)}), ReadSummary())
    return pa.chunked_array(
        [kind.parse(it, layout, column, None) for it in chunks], kind.arrow_type
    )
