"""A shard: some tasks, each with all of its answers. A frame in memory is a single shard."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.checks import naming, thread_count
from crowdsift._data.columns import Codes, Column, Floats, Ids, align_by_id, merged_ids
from crowdsift._data.frames import Frame
from crowdsift._data.label_lists import label_ids
from crowdsift._data.lazy import LazyAttribute
from crowdsift._data.names import with_new_labels
from crowdsift._data.texts import text_column
from crowdsift.aggregation.core._vectors import Embeddings, read_embeddings
from crowdsift.errors import InputError

Value = TypeVar("Value")
# Centres that the user gave: each task's row among them, and all their values in one array.
Given: TypeAlias = tuple[Codes, Floats]
NO_ROW = np.iinfo(np.uint32).max
NOTHING_GIVEN: Given = (np.zeros(0, np.uint32), np.zeros(0))
_NO_TEXTS = pa.chunked_array([], pa.large_string())


@dataclass(frozen=True)
class Truths:
    """The tasks whose true answer is known, by code, and those answers."""

    tasks: Codes = field(default_factory=lambda: np.zeros(0, np.uint32))
    values: Column = field(default_factory=lambda: _NO_TEXTS)

    @classmethod
    def read(cls, true_objects: Any, tasks: Ids) -> "Truths":
        """From the true texts that the user gave for a frame."""
        if true_objects is None:
            return cls()
        codes, texts = align_by_id(true_objects, tasks.index, "true_objects")
        return cls(codes, text_column(texts, "true_objects"))


@dataclass(frozen=True)
class Answers:
    tasks: Ids
    # Worker codes are those of the whole job, not of the shard.
    workers: tuple[Codes, int]
    outputs: Column
    truths: Truths = field(default_factory=Truths)
    output_name: str = "text"
    # A file's empty answers are not among the rows. These are the codes of their tasks, and the
    # tasks that have no other answer, with the columns `task` and `truth`, if there are any.
    abstentions: Codes = field(default_factory=lambda: np.zeros(0, np.uint32))
    unanswered: pa.Table | None = None
    # The user's weight for each answer. Those of a task have the mean 1.
    weights: Floats | None = None

    @LazyAttribute
    def values(self) -> tuple[Ids, Codes]:
        """The answers as ids, and the codes of the true answers. Those that no worker gave come
        last in the index."""
        with suppress(InputError):
            given = label_ids(self.outputs)
            if len(self.truths.tasks) == 0:
                return given, self.truths.tasks
            true = label_ids(self.truths.values)
            index, places = with_new_labels(given.index, true.index)
            codes = places.astype(np.uint32)[true.codes]
            return Ids(given.codes, len(index), lambda: index), codes
        row = int(np.argmax(pd.isna(np.asarray(self.outputs))))
        task = self.task_name(self.tasks.codes[row])
        raise InputError(f"the label is missing in row {row} (task {task}): drop such rows")

    @classmethod
    def without_workers(cls, tasks: Ids, outputs: Column) -> "Answers":
        return cls(tasks, (np.zeros(len(tasks.codes), np.uint32), 1), outputs)

    def with_truths(self, results: pa.ChunkedArray) -> pa.ChunkedArray:
        """The results by task, with the true ones in place of the gold tasks' own."""
        if len(self.truths.tasks) == 0:
            return results
        rows = np.arange(self.tasks.count)
        rows[self.truths.tasks] = len(rows) + np.arange(len(self.truths.tasks))
        return pa.chunked_array([*results.chunks, *self.truths.values.chunks]).take(rows)

    def of_gold(self) -> "Answers":
        """The answers to the gold tasks, in the order of the truths, and without those."""
        places, count = row_of_task(self.truths.tasks, self.tasks.count), len(self.truths.tasks)
        rows = np.flatnonzero(places[self.tasks.codes] != NO_ROW)
        tasks = Ids(
            places[self.tasks.codes[rows]], count, lambda: self.tasks.index[self.truths.tasks]
        )
        abstentions = places[self.abstentions]
        return Answers(
            tasks,
            (self.workers[0][rows], self.workers[1]),
            self.texts(allow_null=True).take(rows),
            abstentions=abstentions[abstentions != NO_ROW],
            weights=None if self.weights is None else self.weights[rows],
        )

    def naming(self, column: str) -> AbstractContextManager[None]:
        return naming(
            lambda row: f"{column}, row {row} (task {self.task_name(self.tasks.codes[row])})",
            lambda task: f"task {self.task_name(task)}",
        )

    def task_name(self, task: int) -> str:
        return repr(self.tasks.index[task : task + 1].tolist()[0])

    def texts(self, *, allow_null: bool = False) -> pa.ChunkedArray:
        return text_column(self.outputs, f"the column {self.output_name!r}", allow_null=allow_null)


class Storage(NamedTuple, Generic[Value]):
    """How a value is kept in a checkpoint. It is there once the file with `suffix` exists."""

    suffix: str
    save: Callable[[Value, Path], None]
    # Gives the value, and the bytes of memory that it takes.
    load: Callable[[Path], tuple[Value, int]]


class Shard(Protocol):
    def opened(self) -> Self:
        """The shard for the length of one step, in which it reads its answers only once."""
        return self

    def close(self) -> None:
        """Ends the step, and lets go of any files."""
        return

    def answers(self) -> Answers: ...

    def embeddings(self, threads: int) -> tuple[Embeddings, Given]:
        """The embeddings of the answers, and those of the true texts."""

    def cached(self, storage: Storage[Value], build: Callable[[], Value] | None = None) -> Value:
        """The result of `build`, which is called only if no earlier step or run has kept it."""

    def store(self, storage: Storage[Value], value: Value) -> None:
        """Keeps a value for `cached`, in place of any that an earlier run has left."""


@dataclass
class MemoryShard(Shard):
    _answers: Answers
    _embeddings: Embeddings | None = None
    given: Given = NOTHING_GIVEN
    _kept: dict[str, Any] = field(default_factory=dict)

    def answers(self) -> Answers:
        return self._answers

    def embeddings(self, threads: int) -> tuple[Embeddings, Given]:
        assert self._embeddings is not None
        return self._embeddings, self.given

    def cached(self, storage: Storage[Value], build: Callable[[], Value] | None = None) -> Value:
        if build is not None and storage.suffix not in self._kept:
            self.store(storage, build())
        value: Value = self._kept[storage.suffix]
        return value

    def store(self, storage: Storage[Value], value: Value) -> None:
        self._kept[storage.suffix] = value


def read_id_column(frame: Frame, name: str, n_jobs: int | None) -> Ids:
    # Counting the cores takes longer than numbering a few ids.
    return merged_ids(frame[name], name, thread_count(n_jobs) if len(frame) > 100_000 else 1)


def read_ids(frame: Frame, n_jobs: int | None) -> tuple[Ids, Ids]:
    return read_id_column(frame, "task", n_jobs), read_id_column(frame, "worker", n_jobs)


def answer_embeddings(frame: Frame, embeddings: Any) -> Embeddings:
    if embeddings is None:
        return read_embeddings(frame["embedding"], "the column 'embedding'")
    result = read_embeddings(embeddings, "embeddings")
    if len(result.vectors) != len(frame):
        raise InputError(f"embeddings has {len(result.vectors)} rows, and data has {len(frame)}")
    return result


def row_of_task(tasks: Codes, count: int) -> Codes:
    """For each of `count` tasks, its position in `tasks`, or `NO_ROW`."""
    rows = np.full(count if len(tasks) else 0, NO_ROW, np.uint32)
    rows[tasks] = np.arange(len(tasks))
    return rows


def given_centres(tasks: Ids, dimensions: int, **sources: pd.Series | None) -> Given:
    """Centres from Series by task. Where several have a task, the last wins."""
    codes, matrices = [], []
    for name, source in sources.items():
        if source is None:
            continue
        known, values = align_by_id(source, tasks.index, name)
        if len(known) == 0:
            continue

        def name_row(row: int, name: str = name, keys: pd.Index = values.index) -> str:
            return f"{name}, task {keys[row : row + 1].tolist()[0]!r}"

        vectors = read_embeddings(values, name, name_row).vectors
        if vectors.dimensions != dimensions:
            found = vectors.dimensions
            raise InputError(f"{name_row(0)} has {found} values, and the answers have {dimensions}")
        with naming(name_row):
            vectors.check()
        codes.append(known)
        matrices.append(vectors.to_matrix().ravel())
    if not codes:
        return NOTHING_GIVEN
    centres = np.concatenate(matrices, dtype=np.float64)
    return row_of_task(np.concatenate(codes), tasks.count), centres
