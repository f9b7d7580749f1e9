"""What the methods for ratings, spans and rankings share. Each is its own estimator."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift._data.columns import Codes, Floats, align_by_id
from crowdsift._data.frames import Frame
from crowdsift._data.lists import offsets_in
from crowdsift._engine.parsing import load_arrays
from crowdsift._engine.urls import local_copy
from crowdsift._engine.workspace import publishing
from crowdsift.aggregation.core._estimator import Estimator, OnUse
from crowdsift.aggregation.core._method import Decided, Method, State, run
from crowdsift.aggregation.core._shard import Answers, MemoryShard, Storage, Truths, read_ids
from crowdsift.aggregation.core._totals import Totals
from crowdsift.errors import InputError
from crowdsift.tables import frame_column

# The core's code for the worker of a row that holds a true answer.
_GOLD = np.iinfo(np.uint32).max
# A worker starts with this many imagined answers that are as good as the crowd's.
IMAGINED_ANSWERS = 5.0


def _save(arrays: tuple[Any, ...], path: Path) -> None:
    with publishing(path) as partial, partial.open("wb") as file:
        np.savez(file, *arrays)


def _load(path: Path) -> tuple[tuple[Any, ...], int]:
    return tuple(load_arrays(path := local_copy(path))), path.stat().st_size


# A shard's answers as the core takes them, which each fit stores anew for its rounds.
ARRAYS = Storage[tuple[Any, ...]](".arrays", _save, _load)


def vote_shares(answers: Answers) -> Floats | None:
    """Each answer's weight, unless all have 1. A worker has one vote in a task, however often they
    answered it."""
    if answers.workers[1] == 1:
        return answers.weights
    repeats = _core.count_same(answers.tasks.coded, answers.workers)
    if repeats.max(initial=1) == 1:
        return answers.weights
    return np.asarray((1.0 if answers.weights is None else answers.weights) / repeats)


class ListRows(NamedTuple):
    """Answers that are lists, followed by the true ones."""

    tasks: Codes
    workers: Codes
    weights: Floats
    offsets: Codes

    @classmethod
    def of(cls, answers: Answers, lists: pa.ChunkedArray) -> Self:
        """`lists` has those of `with_gold`."""
        tasks, weights = np.append(answers.tasks.codes, answers.truths.tasks), np.ones(len(lists))
        workers = np.append(answers.workers[0], np.full_like(answers.truths.tasks, _GOLD))
        if (shares := vote_shares(answers)) is not None:
            weights[: len(shares)] = shares
        return cls(tasks, workers, weights, offsets_in(lists))


def with_gold(answers: Answers) -> pa.ChunkedArray:
    truths = answers.truths.values.chunks if len(answers.truths.tasks) else []
    return pa.chunked_array([*answers.outputs.chunks, *truths], answers.outputs.type)


def core_lists(arrays: tuple[Any, ...]) -> Any:
    """From the fields of `ListRows`, followed by some arrays by item."""
    tasks, workers, weights, offsets, *by_item = arrays
    return (tasks, int(tasks.max()) + 1 if len(tasks) else 0), workers, weights, offsets, by_item


def error_rates(answers: Floats, errors: Floats, usual: float) -> Floats:
    """Each worker's mean error, pulled towards the crowd's, which is pulled towards `usual`."""
    crowd = (errors.sum() + IMAGINED_ANSWERS * usual) / (answers.sum() + IMAGINED_ANSWERS)
    return np.asarray((errors + IMAGINED_ANSWERS * crowd) / (answers + IMAGINED_ANSWERS))


class WeighingMethod(Estimator, Method[State, Decided]):
    takes_weights = True
    takes_blanks = True
    checkpoint_name: ClassVar[str | None] = "weighing"
    # The attribute with the results.
    _results_name: ClassVar[str]
    confidence_: "pd.Series[float]"
    agreeing_: "pd.Series[int]"
    workers_: pd.DataFrame
    agreement_: float

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _method(self) -> Self:
        return self._unfitted()

    def _read(self, data: Any, gold: Any) -> tuple[Answers, Any]:
        frame, name = Frame(data), self.kind.name
        name = "label" if name not in frame and "label" in frame else name
        frame.require("task", "worker", name)
        (tasks, workers), values = (
            read_ids(frame, self.n_jobs),
            frame_column(frame.data, name, self.kind),
        )
        if values.null_count:
            row = int(np.argmax(values.is_null().to_numpy()))
            raise InputError(f"the column {name!r} is empty in row {row}: drop such rows")
        truths = Truths(values=values[:0])
        if gold is not None:
            codes, known = align_by_id(gold, tasks.index, "gold", expects_match=False)
            if len(gold) and tasks.count and not len(codes):
                raise InputError("no task of the gold has both a true answer and answers")
            true = frame_column(known.to_frame("gold").reset_index(drop=True), "gold", self.kind)
            truths = Truths(codes[true.is_valid().to_numpy()], true.drop_null())
        return Answers(tasks, workers.coded, values, truths, name), workers

    def fit(self, data: Any, gold: Any = None) -> Self:
        """Aggregates the frame `data`. `gold` is a Series or dict with the true answers to some
        tasks. It shows which workers to trust, and is also the result for its own tasks."""
        method, (answers, workers) = self._method(), self._read(data, gold)
        state, found = run(method, self._job(MemoryShard(answers), workers))
        results, kind, threads = found.with_truths(answers), self.kind, thread_count(self.n_jobs)

        def by_task(name: str, values: Any) -> pd.Series:
            return pd.Series(values, answers.tasks.index, name=name)

        def final() -> pd.Series:
            column = method.finished(state, results)
            is_nested = pa.types.is_nested(column.type)
            return by_task(kind.name, column.to_pylist() if is_nested else column.to_numpy().copy())

        def worker_table() -> pd.DataFrame:
            counts = np.bincount(workers.codes, minlength=workers.count)
            totals = Totals(
                answers=counts, evidence=found.evidence, tally=kind.tally(answers, results)
            )
            return totals.workers(workers.index, method, state)

        on_use: OnUse = {
            self._results_name: final,
            "confidence_": lambda: by_task("confidence", found.confidences_with_gold(answers)),
            "agreeing_": lambda: by_task(
                "agreeing", kind.agreeing(answers, results, False, threads)
            ),
            "workers_": worker_table,
            "agreement_": lambda: getattr(kind.agreement(answers), "value", np.nan),
        }
        further = found.further_columns().items()
        self._fitted(on_use, **{f"{name}_": by_task(name, np.array(it)) for name, it in further})
        return self

    def fit_predict(self, data: Any, gold: Any = None) -> pd.Series:
        """Calls `fit`, and returns the results by task."""
        results: pd.Series = getattr(self.fit(data, gold), self._results_name)
        return results
