"""A table with a row for each task and a column for each worker."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from crowdsift.tables import _cells
from crowdsift.tables._fields import fitting, is_pattern
from crowdsift.tables._names import (
    ANSWER,
    DOCUMENT,
    LABEL,
    PEOPLE,
    choose,
    matching,
    named,
    simplified,
    unique,
)
from crowdsift.tables._printable import listed
from crowdsift.tables._reader import TEXT, Chunk, Reader, is_blank
from crowdsift.tables._request import Column, Request
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._views import View, with_row_numbers
from crowdsift.tables.platforms._layout import Layout

_NUMBERED = re.compile(r"(.*?)[\s_.#-]*(\d+|(?<=[\s_.-])[a-z])", re.IGNORECASE)


class Columns(NamedTuple):
    answers: list[int]
    # The columns that name the worker of each answer. Without them, the headers do.
    workers: list[int]
    # What the field is called if the user gives it no name.
    name: str = "answer"


class StackedView(View):
    """Stacks columns of answers. Their `heading` is the column's name, or the cell in a paired
    one."""

    def __init__(
        self, inner: Reader, columns: Columns, keeps_blanks: bool, role: str = "worker"
    ) -> None:
        super().__init__(inner, [role, columns.name])
        self._answers, self._workers, _ = columns
        self._keeps_blanks = keeps_blanks
        # A form may ask the same question about each of its items.
        headings: dict[str, None] = {}
        for number in self._answers:
            headings[unique(self.names[number], headings)] = None
        self._headings = list(headings)
        self.heading, self.answer = len(inner.names), len(inner.names) + 1

    def needs(self, columns: Sequence[int]) -> list[int]:
        return sorted({*super().needs(columns), *self._answers, *self._workers})

    def origins(self, column: int) -> list[int]:
        stacked = {self.heading: self._workers or self._answers, self.answer: self._answers}
        return stacked.get(column, [column])

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for chunk in self.inner.chunks(self.needs(columns), summary):
            texts = [_cells.texts(chunk, number, "--worker") for number in self._answers]
            filled = ~np.column_stack([is_blank(it).to_numpy(False) for it in texts])
            filled |= self._keeps_blanks
            # A task that nobody answered keeps one empty row, so that it is not lost.
            filled[:, 0] |= ~filled.any(axis=1)
            rows, slots = np.nonzero(filled)
            at = slots * len(chunk) + rows
            stacked = chunk.select(super().needs(columns)).take(pa.array(rows))
            cells = [chunk.columns[number] for number in self._answers]
            cells = cells if len({it.type for it in cells}) == 1 else texts
            stacked.columns[self.answer] = pa.concat_arrays(cells).take(at)
            paired = [_cells.texts(chunk, number, "--worker") for number in self._workers]
            stacked.columns[self.heading] = (
                pa.concat_arrays(paired).take(at)
                if paired
                else pa.array(self._headings, TEXT).take(slots)
            )
            yield stacked.select(columns)


def expanded(reader: Reader, flag: str, given: Sequence[Column], taken: set[int]) -> list[int]:
    columns: list[int] = []
    for it in given:
        found = fitting(reader, str(it)) if is_pattern(reader, it) else []
        columns += [n for n in found if n not in taken] or [choose(reader, flag, it)]
    return list(dict.fromkeys(columns))


def numbered_families(reader: Reader) -> dict[str, dict[str, int]]:
    """The columns whose names end in a number or letter, by the rest of the name and by that
    end."""
    families: dict[str, dict[str, int]] = {}
    for number, name in enumerate(reader.names):
        if match := _NUMBERED.fullmatch(name):
            families.setdefault(simplified(match[1]), {})[match[2].lower()] = number
    return families


def _numbered_columns(reader: Reader) -> Columns | None:
    """Recognise `rater1, rater2`, or `worker1, answer1, worker2, answer2`."""
    families = numbered_families(reader)
    people = [stem for stem, own in families.items() if stem in PEOPLE and len(own) > 1]
    if len(people) != 1:
        return None
    workers = families.pop(people[0])
    paired = [stem for stem, own in families.items() if own.keys() == workers.keys()]
    if not paired:
        return Columns(list(workers.values()), [])
    # Beside `time1, time2`, it is not clear whether `rater1` holds a name or an answer.
    if len(paired) > 1 or paired[0] not in (*ANSWER, *LABEL):
        return None
    answers = [families[paired[0]][suffix] for suffix in workers]
    return Columns(answers, list(workers.values()), paired[0])


def _given_columns(
    reader: Reader, request: Request, fields: Sequence[tuple[str, Column | None]], taken: set[int]
) -> Columns:
    for flag, given in (("--task", request.task), ("--keep", request.keep)):
        taken = taken | set(expanded(reader, flag, given, set()))
    workers = expanded(reader, "--worker", request.worker, taken)
    answers = [
        n
        for kind, it in fields
        if it is not None
        for n in expanded(reader, f"--{kind}", [it], taken)
    ]
    answers = list(dict.fromkeys(answers)) or workers
    if len(answers) != len(workers):
        raise reader.source.error(
            f"--worker gives the columns {listed([reader.names[n] for n in workers])}; if they "
            "hold the answers, give --text or --label a new name for these, and otherwise give "
            "a column of answers for each"
        )
    return Columns(answers, [] if answers == workers else workers)


def stacked(layout: Layout, request: Request) -> tuple[Layout, Request]:
    """If each worker has a column, return a layout and request that see a row for each answer."""
    reader = layout.reader
    task, document = layout.task or named(reader, ["id"]), named(reader, ["text"], DOCUMENT)
    if request.is_audit and request.text:
        document = [choose(reader, "--text", request.text[0])]
    fields = request.answer_columns
    # A name that no column has says what to call the stacked answers.
    is_new = len(fields) == 1 and not (is_pattern(reader, fields[0]) or matching(reader, fields[0]))
    has_worker = layout.worker or request.worker or request.worker_from_file or layout.is_export
    has_field = not is_new and (fields or (request.is_audit and layout.label))
    found = None
    if len(request.worker) > 1 or any(is_pattern(reader, it) for it in request.worker):
        found = _given_columns(
            reader, request, () if is_new else request.answers, {*task, *document}
        )
    elif not has_worker and not has_field:
        found = _numbered_columns(reader)
    if found is None:
        return layout, request
    if request.weight or request.embedding:
        raise reader.source.error(
            "each worker has a column, so --weight and --embedding cannot be used; "
            "save the table with a row for each answer"
        )
    found = found._replace(name=str(fields[0])) if is_new else found
    if not (task or document or request.task):
        reader, task = with_row_numbers(reader, request.has_several_files), [len(reader.names)]
    view = StackedView(reader, found, request.blanks == "vote")
    is_label = request.is_audit or found.name in LABEL
    wide = Layout(
        "a table with a column for each worker",
        view,
        task=task or document,
        worker=[view.heading],
        text=[] if is_label else [view.answer],
        label=[view.answer] if is_label else [],
        document=document,
        answers=[view.answer],
        stacked=view.answer,
    )
    answers = [(kind, None) for kind, _ in request.answers[-1:]]
    return wide, replace(request, worker=(), answers=answers)
