"""Consensus."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from crowdsift._data.checks import non_negative, one_of, thread_count
from crowdsift._data.columns import Floats, Frame, Ids, align_by_id
from crowdsift._data.texts import text_bytes, text_column
from crowdsift._engine.runners import LocalRunner
from crowdsift.aggregation._consensus_passes import (
    State,
    decide,
    explain,
    fit_state,
    worker_columns,
)
from crowdsift.aggregation._estimator import Estimator
from crowdsift.aggregation._results import text_series
from crowdsift.aggregation._shard import Answers, MemoryShard, Truths, read_ids
from crowdsift.aggregation._worker_evidence import Evidence
from crowdsift.errors import InputError

# Votes are added in single precision, where a weight further below the largest is lost anyway.
_WEIGHT_RANGE = 1e-12


@dataclass(frozen=True)
class Alignment:
    """One task's answers, word under word.

    Attributes:
        answers: A row for each answer that voted, by worker, and a column for each slot. A cell
            has the word as written, or `""` for a gap.
        candidates: A row for each candidate of each slot: `slot`, `word` (`""` is the gap),
            `probability`, and whether it was `chosen`.
    """

    answers: pd.DataFrame
    candidates: pd.DataFrame


def _priors(worker_weights: Any, workers: Ids) -> Floats:
    priors = np.ones(workers.count)
    if worker_weights is not None:
        codes, weights = align_by_id(worker_weights, workers.index, "worker_weights")
        priors[codes] = [non_negative(f"the weight of {key!r}", it) for key, it in weights.items()]
        if priors.any():
            scaled = np.maximum(priors / priors.max(), _WEIGHT_RANGE)
            priors = np.where(priors > 0, scaled / np.median(scaled[priors > 0]), 0)
    return priors


class Consensus(Estimator):
    """A word-level vote, weighted by each worker's estimated reliability.

    It aligns a task's answers without regard to case, punctuation or Unicode form, scores each
    disputed word from its supporters and from how the other tasks use it, and writes the winners
    in their best-supported spelling. A null or blank answer abstains. Row order plays no part.

    Args:
        mode: `"vote"`, or `"select"` to return one worker's whole answer, which suits
            translations and summaries.
        worker_weights: A Series or dict of prior weights. An absent worker has 1, and 0 leaves a
            worker out.
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        texts_: The result, by task.
        confidence_: By task, from 0 to 1: one less the expected word error rate.
        skills_: The weight of each worker's vote. A typical worker has 1.
        workers_: By worker: `answers`, `skill`, `error_rate` and its standard error, `uncertainty`.
    """

    texts_: "pd.Series[str]"
    confidence_: "pd.Series[float]"
    skills_: "pd.Series[float]"
    workers_: pd.DataFrame
    # Plain arrays only, since they are pickled.
    _rows: dict[str, Any]
    _state: dict[str, Any]

    def __init__(
        self,
        *,
        mode: Literal["vote", "select"] = "vote",
        worker_weights: "pd.Series[float] | dict[Any, float] | None" = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.worker_weights = worker_weights
        self.n_jobs = n_jobs

    def fit(self, data: Any, true_objects: "pd.Series[str] | None" = None) -> Self:
        """Votes on `data`, which has `task`, `worker` and `text`.

        `true_objects`, texts by task, show which workers to trust. They are also the result for
        their own tasks.
        """
        selects = one_of("mode", self.mode, ("vote", "select")) == "select"
        threads, frame = thread_count(self.n_jobs), Frame(data)
        tasks, workers = read_ids(frame)
        texts = text_column(frame["text"], "the column 'text'", allow_null=True).combine_chunks()
        shard = MemoryShard(Answers(tasks, workers.coded, texts, Truths.read(true_objects, tasks)))
        priors = _priors(self.worker_weights, workers)
        state = fit_state([shard], LocalRunner(threads), priors, text_bytes(texts), selects)
        evidence, voted, confidences = decide(shard, state, threads=threads)
        on_use: dict[str, Any] = {
            "confidence_": lambda: pd.Series(confidences, tasks.index, name="confidence"),
            "workers_": lambda: pd.DataFrame(
                worker_columns(state, Evidence(evidence)), workers.index
            ),
            "skills_": lambda: on_use["workers_"]()["skill"].rename(None),
        }
        rows = {"tasks": tasks.codes, "workers": workers.codes, "texts": texts}
        self._fitted(on_use, texts_=text_series(voted, tasks), _rows=rows, _state=vars(state))
        return self

    def fit_predict(
        self, data: Any, true_objects: "pd.Series[str] | None" = None
    ) -> "pd.Series[str]":
        """Fits, and returns `texts_`."""
        return self.fit(data, true_objects).texts_

    def alignment(self, task: Any) -> Alignment:
        """How the workers' answers to `task` line up, with each word's probability."""
        code = self.texts_.index.get_indexer(pd.Index([task], tupleize_cols=False))[0]
        if code < 0:
            raise InputError(f"there is no task {task!r}")
        rows = np.flatnonzero(self._rows["tasks"] == code)
        workers = self._rows["workers"][rows]
        texts = self._rows["texts"].take(rows)
        answers, words, candidates = explain(workers, texts, State(**self._state))
        cells = np.full((len(answers), candidates[-1][0] + 1 if candidates else 0), "", object)
        for answer, slot, spelling, _ in words:
            cells[answer, slot] = spelling
        voters = np.array([row for row, _ in answers], np.intp)
        order = np.argsort(workers[voters], kind="stable")
        index = self.workers_.index.take(workers[voters][order])
        return Alignment(
            pd.DataFrame(cells[order], index, dtype=object).rename_axis(columns="slot"),
            pd.DataFrame(candidates, columns=["slot", "word", "probability", "chosen"]),
        )
