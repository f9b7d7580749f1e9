"""Closest to average."""

import math
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import one_of, thread_count
from crowdsift._data.columns import Codes, Floats, Frame, factorize
from crowdsift.aggregation._embeddings import Embeddings, Matrix
from crowdsift.aggregation._estimator import Estimator
from crowdsift.aggregation._results import detached, result_frames
from crowdsift.aggregation._shard import (
    Answers,
    MemoryShard,
    Shard,
    answer_embeddings,
    given_centres,
)
from crowdsift.errors import InputError

_NATIVE = ("cosine", "euclidean", "sqeuclidean")


def closest(shard: Shard, distance: str, *, threads: int) -> tuple[Matrix, Floats, Codes]:
    """The one step: centres, scores and winning rows."""
    answers = shard.answers()
    vectors, given = shard.embed(answers, threads)
    with answers.naming("the column 'embedding'"):
        centres, scores = _core.closest_scores(
            vectors, answers.tasks.coded, given, distance, threads
        )
    return centres, scores, _core.winners(answers.tasks.coded, scores)


def _native_name(distance: object) -> str | None:
    if not callable(distance):
        return one_of("distance", distance, _NATIVE)
    # Whoever passes one of SciPy's functions has already imported it.
    scipy = sys.modules.get("scipy.spatial.distance")
    return next((name for name in _NATIVE if distance is getattr(scipy, name, None)), None)


def _call_distance(
    distance: Callable[..., Any], embeddings: Embeddings, centres: Matrix, tasks: Codes
) -> Floats:
    scores = np.empty(len(tasks))
    for row, vector in enumerate(embeddings.arrays(np.arange(len(tasks), dtype=np.uint32))):
        score = distance(vector, centres[tasks[row]])
        try:
            scores[row] = np.asarray(score, np.float64).item()
        except (TypeError, ValueError):
            scores[row] = math.nan
        if math.isnan(scores[row]):
            raise InputError(f"distance gave {score!r} for row {row}, and must give a number")
    return scores


class ClosestToAverage(Estimator):
    """Picks the answer whose embedding is nearest to the mean of its task's embeddings.

    Args:
        distance: `"cosine"`, `"euclidean"`, `"sqeuclidean"`, or any function of an embedding and
            a centre. SciPy's functions of those three names also run natively.
        n_jobs: Threads to use. `None` is all cores.

    Attributes:
        embeddings_and_outputs_: The winning `output` and its `embedding`, by task.
        scores_: Every answer's `output`, `score` (its distance) and `embedding`.
        aggregated_embeddings_: The centres, by task.
    """

    embeddings_and_outputs_: pd.DataFrame
    scores_: pd.DataFrame
    aggregated_embeddings_: "pd.Series[Any]"

    def __init__(
        self, distance: str | Callable[..., Any] = "cosine", *, n_jobs: int | None = None
    ) -> None:
        self.distance = distance
        self.n_jobs = n_jobs

    def fit(
        self,
        data: Any,
        aggregated_embeddings: "pd.Series[Any] | None" = None,
        true_embeddings: "pd.Series[Any] | None" = None,
        *,
        embeddings: Any = None,
    ) -> Self:
        """Scores the answers in `data`, which has `task`, `output` and `embedding`.

        A task's centre is its true embedding, else its aggregated one, else the mean.
        `embeddings`, with a row for each answer, replaces the column.
        """
        name, threads, frame = _native_name(self.distance), thread_count(self.n_jobs), Frame(data)
        tasks, outputs = factorize(frame["task"], "task"), detached(frame["output"])
        embedded = answer_embeddings(frame, embeddings)
        given = given_centres(
            tasks,
            embedded.vectors.dimensions,
            aggregated_embeddings=aggregated_embeddings,
            true_embeddings=true_embeddings,
        )
        shard = MemoryShard(Answers.without_workers(tasks, outputs), embedded, given)
        centres, scores, winners = closest(shard, name or "cosine", threads=threads)
        if name is None and callable(self.distance):
            scores = _call_distance(self.distance, embedded, centres, tasks.codes)
            winners = _core.winners(tasks.coded, scores)
        self._fitted(result_frames(tasks, outputs, embedded, lambda: centres, scores, winners))
        return self

    def fit_predict(
        self,
        data: Any,
        aggregated_embeddings: "pd.Series[Any] | None" = None,
        *,
        embeddings: Any = None,
    ) -> pd.DataFrame:
        """Fits, and returns `embeddings_and_outputs_`."""
        return self.fit(data, aggregated_embeddings, embeddings=embeddings).embeddings_and_outputs_

    def fit_predict_scores(
        self,
        data: Any,
        aggregated_embeddings: "pd.Series[Any] | None" = None,
        *,
        embeddings: Any = None,
    ) -> pd.DataFrame:
        """Fits, and returns `scores_`."""
        return self.fit(data, aggregated_embeddings, embeddings=embeddings).scores_
