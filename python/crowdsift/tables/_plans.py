"""Decides which columns of a file to read and which rows to keep.

There is one kind of plan for workers' answers, one for labelled texts, and one for the gold (the
true answers).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.errors import InputError
from crowdsift.tables import _cells, _names
from crowdsift.tables._names import Column, choose, named, prefixed
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import Chunk, Reader, is_blank
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.platforms import _toloka, recognise
from crowdsift.tables.platforms._layout import Layout, Unpack
from crowdsift.tables.platforms._mechanical_turk import choose_field

# The column that the user gave for each role, such as "task".
Given: TypeAlias = dict[str, Column | None]
# Converted columns are stored in the chunk under these keys, so that they are filtered with it.
_TEXT, _LABELS = -1, -2


class Plan(ABC):
    """How the columns of one file become the columns of a scan."""

    @abstractmethod
    def columns(self, schema: Any) -> list[int]:
        """Return the numbers of the file's columns that are needed to fill `schema`."""

    @abstractmethod
    def convert(self, chunk: Chunk, schema: Any, summary: ReadSummary) -> list[Any]:
        """Return an array for each field of `schema`, without the rows that are left out."""


def _require_distinct(reader: Reader, roles: dict[str, int | None]) -> None:
    flags: dict[int, str] = {}
    for flag, column in roles.items():
        if column is not None and flags.setdefault(column, flag) != flag:
            raise reader.source.error(
                f"{flags[column]} and {flag} are both the column {quoted(reader.names[column])}"
            )


def _without_cancelled(chunk: Chunk, layout: Layout, summary: ReadSummary) -> Chunk:
    for column in layout.status:
        for status, reason in layout.dropped.items():
            cells = pc.utf8_trim_whitespace(_cells.texts(chunk, column, "the status"))
            chunk = chunk.without(pc.equal(pc.ascii_lower(cells), status), reason, summary)
    return chunk


def _sorted_columns(*columns: int | None) -> list[int]:
    return sorted({column for column in columns if column is not None})


@dataclass(frozen=True)
class AnswersPlan(Plan):
    layout: Layout
    task: list[int]
    worker: int | None
    text: int
    unpack: Unpack | None
    embedding: int | None
    # Whether an empty answer leaves a row with only its task, so that the task is not lost.
    marks_empty: bool
    # Whether an empty answer is kept as an ordinary row, whose text is "".
    keeps_empty: bool

    @classmethod
    def of(
        cls, reader: Reader, given: Given, need_worker: bool, marks_empty: bool, keeps_empty: bool
    ) -> "AnswersPlan":
        layout = recognise(reader)
        if given["task"] is None and layout.joint_task:
            task = layout.task
        else:
            task = [choose(reader, "--task", given["task"], layout.task)]
        worker = embedding = None
        if need_worker or given["worker"] is not None or len(layout.worker) == 1:
            worker = choose(reader, "--worker", given["worker"], layout.worker)
        if given["embedding"] is not None:
            embedding = choose(reader, "--embedding", given["embedding"])
        layout.text[:] = [n for n in layout.text if n not in (*task, worker, embedding)]
        text, unpack = choose_field(reader, "--text", given["text"], layout.text)
        unpack = layout.unpack or unpack
        roles = {"--task": task[0], "--worker": worker, "--text": text, "--embedding": embedding}
        _require_distinct(reader, roles)
        return cls(layout, task, worker, text, unpack, embedding, marks_empty, keeps_empty)

    def columns(self, schema: Any) -> list[int]:
        worker = self.worker if "worker" in schema.names else None
        embedding = self.embedding if "embedding" in schema.names else None
        return _sorted_columns(*self.task, worker, self.text, embedding, *self.layout.status)

    def _not_cancelled(self, chunk: Chunk, summary: ReadSummary) -> Chunk:
        chunk = _without_cancelled(chunk, self.layout, summary)
        text = _cells.texts(chunk, self.text, "--text")
        if self.unpack is not None:
            text = _cells.unpacked(chunk, text, self.unpack)
        chunk.columns[_TEXT] = text
        return chunk

    def answered(self, chunk: Chunk, summary: ReadSummary) -> Chunk:
        chunk = self._not_cancelled(chunk, summary)
        return chunk.without(is_blank(chunk.columns[_TEXT]), "empty answer", summary)

    def convert(self, chunk: Chunk, schema: Any, summary: ReadSummary) -> list[Any]:
        chunk = self._not_cancelled(chunk, summary)
        empty = is_blank(chunk.columns[_TEXT])
        if self.keeps_empty:
            chunk.columns[_TEXT] = pc.if_else(empty, "", chunk.columns[_TEXT])
            empty = pc.and_(empty, _cells.lacks_id(chunk, self.task))
        arrays = self._arrays(chunk.without(empty, "empty answer", summary), schema)
        if not (self.marks_empty and empty.true_count):
            return arrays
        unmarked = pc.or_(pc.invert(empty), _cells.lacks_id(chunk, self.task))
        tasks = _cells.ids(chunk.without(unmarked, "", ReadSummary()), self.task, "--task")
        marks = [tasks, *(pa.nulls(len(tasks), kind) for kind in schema.types[1:])]
        return [pa.concat_arrays(pair) for pair in zip(arrays, marks, strict=True)]

    def _arrays(self, chunk: Chunk, schema: Any) -> list[Any]:
        if not len(chunk):
            return [pa.array([], kind) for kind in schema.types]
        arrays = [_cells.ids(chunk, self.task, "--task")]
        if self.worker is not None and "worker" in schema.names:
            arrays.append(_cells.ids(chunk, [self.worker], "--worker"))
        arrays.append(chunk.columns[_TEXT])
        if self.embedding is not None and "embedding" in schema.names:
            kind = schema.field("embedding").type
            arrays.append(_cells.vectors(chunk, self.embedding, kind.value_type, kind.list_size))
        return arrays


@dataclass(frozen=True)
class TextsPlan(Plan):
    layout: Layout
    text: int
    label: int
    unpack: Unpack | None
    separator: str | None
    drop_missing: bool

    @classmethod
    def of(cls, reader: Reader, given: Given, separator: str | None, drop: bool) -> "TextsPlan":
        layout = recognise(reader)
        texts = named(reader, ["text", "data.text", "input:text", "input.text"], _names.DOCUMENT)
        labels = named(reader, _names.LABEL, _names.LABEL_LIKE, ["output:label", "answer.label"])
        text = choose(reader, "--text", given["text"], texts)
        label, unpack = choose_field(reader, "--label", given["label"], labels)
        _require_distinct(reader, {"--text": text, "--label": label})
        return cls(layout, text, label, unpack, separator, drop)

    def columns(self, schema: Any) -> list[int]:
        return _sorted_columns(self.text, self.label, *self.layout.status)

    def convert(self, chunk: Chunk, schema: Any, summary: ReadSummary) -> list[Any]:
        chunk = _without_cancelled(chunk, self.layout, summary)
        chunk.columns[_TEXT] = _cells.texts(chunk, self.text, "--text")
        if self.unpack is not None:
            forms = _cells.texts(chunk, self.label, "--label")
            chunk.columns[self.label] = _cells.unpacked(chunk, forms, self.unpack)
        chunk.columns[_LABELS] = _cells.labels(chunk, self.label, self.separator)
        if not self.drop_missing:
            advice = "is missing; pass --missing drop to leave such rows out"
            chunk.raise_for(is_blank(chunk.columns[_TEXT]), f"the text {advice}")
            chunk.raise_for(_unlabelled(chunk), f"the label {advice}")
        chunk = chunk.without(is_blank(chunk.columns[_TEXT]), "missing text", summary)
        chunk = chunk.without(_unlabelled(chunk), "missing label", summary)
        return [chunk.columns[_TEXT], chunk.columns[_LABELS]]


def _unlabelled(chunk: Chunk) -> Any:
    return pc.equal(pc.list_value_length(chunk.columns[_LABELS]), 0)


@dataclass(frozen=True)
class GoldPlan(Plan):
    task: list[int]
    text: int
    # Toloka leaves its GOLDEN columns empty for every task that is not a control task.
    empty_is_unknown: bool

    @classmethod
    def of(cls, reader: Reader, given: Given) -> "GoldPlan":
        inputs = _toloka.input_columns(reader)
        tasks = named(reader, _names.TASK, _names.TASK_LIKE, ["id", "audio"], ["sentence"])
        texts = prefixed(reader, "golden:") or named(reader, _names.TRUTH, _names.ANSWER)
        if not reader.has_header and None in given.values():
            used = [number for number in range(len(reader.names)) if any(reader.sample(number))]
            tasks, texts = (used[:1], used[1:]) if len(used) == 2 else ([], [])
        if given["task"] is None and inputs:
            task = inputs
        else:
            task = [choose(reader, "--gold-task", given["task"], tasks)]
        text = choose(reader, "--gold-text", given["text"], texts or prefixed(reader, "output:"))
        _require_distinct(reader, {"--gold-task": task[0], "--gold-text": text})
        return cls(task, text, text in prefixed(reader, "golden:"))

    def columns(self, schema: Any) -> list[int]:
        return _sorted_columns(*self.task, self.text)

    def convert(self, chunk: Chunk, schema: Any, summary: ReadSummary) -> list[Any]:
        text = _cells.texts(chunk, self.text, "--gold-text")
        empty = is_blank(text)
        chunk.columns[_TEXT] = pc.if_else(empty, "", text)
        # An empty text is a true answer, "nothing here". A null says that the answer is unknown.
        if not self.empty_is_unknown:
            is_null = chunk.columns[self.text].is_null(nan_is_null=True)
            empty = pc.and_(empty, pc.or_(is_null, _cells.lacks_id(chunk, self.task)))
        chunk = chunk.without(empty, "empty answer", summary)
        return [_cells.ids(chunk, self.task, "--gold-task"), chunk.columns[_TEXT]]


def one_text_each(gold: Any) -> Any:
    """Reduce a gold table to one row for each task.

    Exports repeat a task's true answer for each worker. If some of a task's rows have a text and
    others are empty, the text is kept. Two different texts are an error.
    """
    distinct = gold.to_pandas().drop_duplicates()
    distinct = distinct[(distinct["text"] != "") | ~distinct["task"].duplicated(keep=False)]
    for task in distinct["task"][distinct["task"].duplicated()]:
        raise InputError(f"the gold gives the task {quoted(task)} two different texts; keep one")
    return gold.take(distinct.index.to_numpy(dtype="int64"))
