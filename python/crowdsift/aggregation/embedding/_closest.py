"""Closest to average: picks the answer that is nearest to the mean of its task's embeddings."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import one_of, thread_count
from crowdsift._data.columns import Codes, Floats
from crowdsift._data.frames import Frame
from crowdsift._engine.workspace import load_array, save_array
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._method import Method, Picked
from crowdsift.aggregation.core._shard import (
    Answers,
    MemoryShard,
    Shard,
    Storage,
    answer_embeddings,
    given_centres,
    read_id_column,
)
from crowdsift.aggregation.core._vectors import Embeddings, Matrix
from crowdsift.aggregation.embedding._result_frames import result_frames
from crowdsift.aggregation.embedding._zeros import warn_of_zeros
from crowdsift.aggregation.text._kind import TEXT
from crowdsift.aggregation.text._series import detached
from crowdsift.errors import InputError

_NATIVE = ("cosine", "euclidean", "sqeuclidean")


_WINNERS = Storage[Codes](".winners", save_array, load_array)


@dataclass(frozen=True)
class _ClosestMethod(Method[None, Picked]):
    kind = TEXT
    needs_embeddings = True
    distance: str | Callable[..., float]

    def decide(self, shard: Shard, state: None, *, threads: int) -> Picked:
        return Picked(shard.cached(_WINNERS, lambda: self.scored(shard, threads)[0]))

    def scored(self, shard: Shard, threads: int) -> tuple[Codes, Matrix, Floats]:
        """The winners, the centres, and each answer's distance."""
        answers, (embeddings, given) = shard.answers(), shard.embeddings(threads)
        tasks, name = answers.tasks, self.distance if isinstance(self.distance, str) else "cosine"
        with answers.naming("the column 'embedding'"):
            centres, scores, has_zeros = _core.closest_scores(
                embeddings.vectors, tasks.coded, given, name, threads
            )
        if has_zeros:
            warn_of_zeros(answers, embeddings.vectors)
        if callable(self.distance):
            scores = _call_distance(self.distance, embeddings, centres, tasks.codes)
        return _core.winners(tasks.coded, scores), centres, scores


def _native_name(distance: object) -> str | None:
    """Returns the name of the Rust version of `distance`, or None if it has none."""
    if not callable(distance):
        return one_of("distance", distance, _NATIVE)
    # Whoever passes one of SciPy's functions has already imported it.
    scipy = sys.modules.get("scipy.spatial.distance")
    return next((name for name in _NATIVE if distance is getattr(scipy, name, None)), None)


def _call_distance(
    distance: Callable[..., float], embeddings: Embeddings, centres: Matrix, tasks: Codes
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

    >>> answers = pd.DataFrame(
    ...     {"task": 1, "output": ["a", "b", "c"], "embedding": [[1, 0], [1, 1], [0, 1]]}
    ... )
    >>> crowdsift.ClosestToAverage().fit_predict(answers)["output"][1]
    'b'

    An embedding is a list of numbers that stands for an answer, so that similar answers lie near
    each other. The mean of a task's embeddings is called its centre.

    Args:
        distance: `"cosine"`, `"euclidean"`, `"sqeuclidean"`, or any function of an embedding and
            a centre. SciPy's functions of those three names also run in Rust.
        n_jobs: Threads to use. `None` is all cores.

    Attributes:
        embeddings_and_outputs_: The winning `output` and its `embedding`, by task.
        scores_: Every answer's `output`, `score` (its distance) and `embedding`.
        aggregated_embeddings_: The centres, by task.
        agreeing_: By task, how many outputs equal the winner, apart from case and spacing.
    """

    embeddings_and_outputs_: pd.DataFrame
    scores_: pd.DataFrame
    agreeing_: "pd.Series[int]"
    aggregated_embeddings_: pd.Series

    def __init__(
        self, distance: str | Callable[..., float] = "cosine", *, n_jobs: int | None = None
    ) -> None:
        self.distance = distance
        self.n_jobs = n_jobs

    def _method(self) -> _ClosestMethod:
        return _ClosestMethod(_native_name(self.distance) or self.distance)

    def fit(
        self,
        data: Any,
        aggregated_embeddings: pd.Series | None = None,
        true_embeddings: pd.Series | None = None,
        *,
        embeddings: Any = None,
    ) -> Self:
        """Scores the answers in `data`, which has `task`, `output` and `embedding`.

        A task's centre is taken from `true_embeddings` if it is there, and otherwise from
        `aggregated_embeddings`. Both are Series by task. Any other task uses the mean.

        Instead of the column `embedding`, you can pass `embeddings`, with a row for each answer.
        """
        method, frame = self._method(), Frame(data)
        tasks = read_id_column(frame, "task", self.n_jobs)
        answers = Answers.without_workers(tasks, detached(frame["output"]))
        embedded = answer_embeddings(frame, embeddings)
        given = given_centres(
            tasks,
            embedded.vectors.dimensions,
            aggregated_embeddings=aggregated_embeddings,
            true_embeddings=true_embeddings,
        )
        shard = MemoryShard(answers, embedded, given)
        winners, centres, scores = method.scored(shard, thread_count(self.n_jobs))
        self._fitted(result_frames(answers, embedded, lambda: centres, scores, winners))
        return self

    def fit_predict(
        self, data: Any, aggregated_embeddings: pd.Series | None = None, *, embeddings: Any = None
    ) -> pd.DataFrame:
        """Fits, and returns `embeddings_and_outputs_`."""
        return self.fit(data, aggregated_embeddings, embeddings=embeddings).embeddings_and_outputs_

    def fit_predict_scores(
        self, data: Any, aggregated_embeddings: pd.Series | None = None, *, embeddings: Any = None
    ) -> pd.DataFrame:
        """Fits, and returns `scores_`."""
        return self.fit(data, aggregated_embeddings, embeddings=embeddings).scores_
