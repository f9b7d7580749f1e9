"""A shard: some tasks, each with all of its answers. A frame in memory is a single shard."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.columns import Codes, Column, Floats, Frame, Ids, align_by_id, factorize
from crowdsift._data.texts import text_column
from crowdsift.aggregation._embeddings import Embeddings, read_embeddings
from crowdsift.errors import InputError

# For each task its row among the given centres, and those centres, flattened.
Given: TypeAlias = tuple[Codes, Floats]
NO_ROW = np.iinfo(np.uint32).max
NOTHING_GIVEN: Given = (np.zeros(0, np.uint32), np.zeros(0))


@dataclass(frozen=True)
class Truths:
    """The tasks whose true text is known, by code, and those texts."""

    tasks: Codes = field(default_factory=lambda: np.zeros(0, np.uint32))
    texts: Any = field(default_factory=lambda: pa.chunked_array([], pa.large_string()))

    @classmethod
    def read(cls, true_objects: Any, tasks: Ids, *, is_whole_job: bool = True) -> "Truths":
        if true_objects is None:
            return cls()
        codes, texts = align_by_id(
            true_objects, tasks.index, "true_objects", expects_match=is_whole_job
        )
        return cls(codes, text_column(texts, "true_objects"))


@dataclass(frozen=True)
class Answers:
    tasks: Ids
    # Worker codes are those of the whole job, not of the shard.
    workers: tuple[Codes, int]
    outputs: Column
    truths: Truths = field(default_factory=Truths)
    output_name: str = "text"

    @classmethod
    def without_workers(cls, tasks: Ids, outputs: Column) -> "Answers":
        return cls(tasks, (np.zeros(len(tasks.codes), np.uint32), 1), outputs)

    def naming(self, column: str) -> AbstractContextManager[None]:
        return naming(
            lambda row: f"{column}, row {row} (task {self.task_name(self.tasks.codes[row])})",
            lambda task: f"task {self.task_name(task)}",
        )

    def task_name(self, task: int) -> str:
        return repr(self.tasks.index[task : task + 1].tolist()[0])

    def texts(self, *, allow_null: bool = False) -> pa.ChunkedArray:
        return text_column(self.outputs, f"the column {self.output_name!r}", allow_null=allow_null)


class Prepared(NamedTuple):
    """What the iteration needs of a shard: pair distances, and the few vectors that remain."""

    rasa: _core.Rasa
    direct: _core.Vectors


class Shard(Protocol):
    def answers(self) -> Answers: ...

    def embed(self, answers: Answers, threads: int) -> tuple[_core.Vectors, Given]:
        """The answers' embeddings and the true ones."""

    def prepared(self, prepare: Callable[[], Prepared] | None = None) -> Prepared:
        """The result of `prepare`, which is called only if no earlier step has kept one."""


@dataclass
class MemoryShard:
    _answers: Answers
    embeddings: Embeddings | None = None
    given: Given = NOTHING_GIVEN
    _prepared: Prepared | None = None

    def answers(self) -> Answers:
        return self._answers

    def embed(self, answers: Answers, threads: int) -> tuple[_core.Vectors, Given]:
        if self.embeddings is None:
            raise TypeError("this shard has no embeddings")
        return self.embeddings.vectors, self.given

    def prepared(self, prepare: Callable[[], Prepared] | None = None) -> Prepared:
        if self._prepared is None:
            if prepare is None:
                raise TypeError("this shard has not been prepared")
            self._prepared = prepare()
        return self._prepared


def read_ids(frame: Frame) -> tuple[Ids, Ids]:
    return factorize(frame["task"], "task"), factorize(frame["worker"], "worker")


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


def given_centres(tasks: Ids, dimensions: int, **sources: "pd.Series[Any] | None") -> Given:
    """Centres from Series by task. Where several have a task, the last wins."""
    codes, matrices = [], []
    for name, source in sources.items():
        if source is None:
            continue
        known, values = align_by_id(source, tasks.index, name)
        if len(known) == 0:
            continue

        def name_row(row: int, name: str = name, keys: Any = values.index) -> str:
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
