"""The base of the classes that aggregate labels: a frame in, and pandas objects out."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift._data.columns import Codes, Floats, Ids, align_by_id
from crowdsift._data.frames import Frame
from crowdsift._data.label_spelling import check_exact
from crowdsift._data.names import AS_TYPED
from crowdsift.aggregation.core._batches import Batch
from crowdsift.aggregation.core._estimator import Estimator, OnUse
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._method import Job, run
from crowdsift.aggregation.core._shard import Answers, MemoryShard, Truths, read_ids
from crowdsift.aggregation.labels._crowd import NONE, Scores, Selection
from crowdsift.aggregation.labels._label_method import Chosen, LabelMethod, LabelState, Model
from crowdsift.aggregation.labels._label_sets import check_unordered, with_sets
from crowdsift.aggregation.labels._spelling import respelled
from crowdsift.aggregation.labels._tally import as_lists, count_agreeing
from crowdsift.errors import InputError


def read_labels(
    data: Any,
    exact: bool | None,
    true_labels: Any = None,
    history: History | None = None,
    n_jobs: int | None = 1,
) -> tuple[Answers, Ids]:
    """The answers in a frame with `task`, `worker` and `label`, and its workers."""
    frame = Frame(data)
    frame.require("task", "worker", "label")
    (tasks, workers), truths = read_ids(frame, n_jobs), Truths()
    if true_labels is not None:
        codes, known = align_by_id(true_labels, tasks.index, "true_labels", expects_match=False)
        if len(true_labels) and tasks.count and not len(codes):
            raise InputError(
                f"no task of true_labels, such as {next(iter(true_labels.keys()))!r}, has both a "
                f"label and answers; the answers' tasks are such as {tasks.index.tolist()[0]!r}"
            )
        truths = Truths(codes, with_sets(known.infer_objects(), "true_labels"))
    labels = with_sets(column := frame["label"], "the column 'label'")
    if labels is not column and not (exact or AS_TYPED.get()):
        check_unordered(tasks.codes, column)
    answers = Answers(tasks, workers.coded, labels, truths, "label")
    return answers if AS_TYPED.get() else respelled(answers, exact, history), workers


def as_met(coded: tuple[Codes, int]) -> Selection:
    """An index that puts values by code into the order of the codes' first rows."""
    order = _core.as_met(coded)
    return slice(None) if order is None else order.astype(np.intp)


class LabelResults:
    """A fit's results as pandas objects, each built when it is first needed."""

    def __init__(
        self, method: "LabelEstimator", job: Job, workers: Ids, state: LabelState, found: Chosen
    ) -> None:
        self.method, self.job, self.workers, self.state = method, job, workers, state
        self.shard, self.answers, self.found = job.shards[0], job.shards[0].answers(), found
        self.model = state.models[0] if state.models else Model(Scores(NONE), NONE)

    @cached_property
    def order(self) -> Selection:
        return as_met(self.answers.tasks.coded) if self.method._tasks_as_met else slice(None)

    def by_task(self, values: Any, name: str) -> pd.Series:
        tasks = self.answers.tasks.index[self.order]
        series: pd.Series = pd.Series(values[self.order], tasks, name=name, copy=False)
        return series

    def by_worker(self, values: Floats, name: str, is_as_met: bool = False) -> "pd.Series[float]":
        order = as_met(self.answers.workers) if is_as_met else slice(None)
        return pd.Series(values[order], self.workers.index[order], name=name)

    @cached_property
    def values(self) -> pd.Series:
        """Each task's result in the form that the answers have, by sorted task."""
        return pd.Series(self.found.values.array.take(self.found.codes))

    def labels(self) -> pd.Series:
        codes, values = self.found.codes, self.found.values
        if not self.state.has_sets:
            # pandas builds a Series fastest from a NumPy array.
            plain = values.to_numpy() if values.dtype == np.dtype(np.int64) else values.array
            return self.by_task(plain.take(codes), "agg_label")
        # Tasks must not share one list, which the caller may change.
        lists = map(list, as_lists(values, self.state.labels).take(codes))
        return self.by_task(np.fromiter(lists, object), "agg_label")

    def probabilities(self) -> pd.DataFrame:
        tasks, labels = self.answers.tasks.index, self.state.labels
        threads = thread_count(self.method.n_jobs)
        rows = self.method.label_probabilities(self.shard, self.state, threads)
        return pd.DataFrame(rows[self.order], tasks[self.order], labels, copy=False)


class LabelEstimator(Estimator, LabelMethod):
    """A method for labels is its own algorithm: a subclass has parameters, `_check` and `learn`."""

    labels_: pd.Series
    probas_: pd.DataFrame
    confidence_: "pd.Series[float]"
    agreeing_: "pd.Series[int]"
    skills_: "pd.Series[float]"
    # crowd-kit lists some methods' tasks in the order of their first rows.
    _tasks_as_met = False

    def _check(self) -> None:
        """Raises if a parameter is wrong."""

    def _method(self) -> Self:
        # A copy, since a fitted estimator would take its results along to a cluster.
        self._check()
        check_exact(self.exact_labels)
        return self._unfitted()

    def _attributes(self, results: LabelResults) -> OnUse:
        """How to build the fitted attributes that only this class has."""
        return {}

    def _fit(
        self, data: Any, true_labels: Any = None, history: History | None = None, **settings: object
    ) -> Self:
        """`settings` are arguments of this one call, which `learn` finds as attributes."""
        method = self._method()
        answers, workers = read_labels(data, self.exact_labels, true_labels, history, self.n_jobs)
        vars(method).update(settings)
        job = self._job(MemoryShard(answers), workers, history=history)
        job = (batch := Batch(method, job)).starting(job)
        state, found = run(method, job)
        results = LabelResults(method, job, workers, state, found)
        on_use: OnUse = {
            "labels_": results.labels,
            "probas_": results.probabilities,
            "confidence_": lambda: results.by_task(found.confidences, "confidence"),
            "agreeing_": lambda: results.by_task(
                count_agreeing(answers, results.values), "agreeing"
            ),
            "skills_": lambda: results.by_worker(results.model.skills, "skill"),
        }
        if method.learns:
            on_use["_history"] = lambda: batch.remembered(state, job)
        self._fitted(on_use | method._attributes(results))
        return self

    def fit(self, data: Any, y: None = None) -> Self:
        """Aggregates `data`, which has the columns `task`, `worker` and `label`."""
        return self._fit(data)

    def fit_predict(self, data: Any, *more: Any, **named: Any) -> pd.Series:
        """Calls `fit` with the same arguments, and returns `labels_`."""
        return self.fit(data, *more, **named).labels_

    def fit_predict_proba(self, data: Any, *more: Any, **named: Any) -> pd.DataFrame:
        """Calls `fit` with the same arguments, and returns `probas_`."""
        return self.fit(data, *more, **named).probas_
