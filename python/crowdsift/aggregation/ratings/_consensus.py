"""RatingConsensus, and the plain mean that is its baseline."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._method import Composed, Evidence, Job
from crowdsift.aggregation.core._shard import Answers, Shard
from crowdsift.aggregation.core._weighing import ARRAYS, WeighingMethod, error_rates, vote_shares
from crowdsift.aggregation.ratings._kind import RATINGS
from crowdsift.aggregation.ratings._scale import Scale

_MOST_ROUNDS = 20
# The fit ends once a round changes the answers' weights by less than this share, on average.
_SETTLED = 0.01
# A task's own answers say little about its noise, so the crowd's counts as this many more.
_IMAGINED_NOISE = 4.0


class RatingState(NamedTuple):
    scale: Scale
    # By worker, with a mean of about 1.
    precisions: Floats
    # The variance of an answer whose precision is 1.
    noise: float = np.nan


@dataclass(frozen=True)
class Rated(Composed):
    uncertainties: Floats
    spreads: Floats

    def further_columns(self) -> dict[str, pa.Array]:
        columns = {"uncertainty": self.uncertainties, "spread": self.spreads}
        return {name: pa.array(it, from_pandas=True) for name, it in columns.items()}


def _arrays(answers: Answers) -> tuple[Any, ...]:
    values, weights = answers.outputs.to_numpy(), vote_shares(answers)
    starts, order = _core.sort_ratings(answers.tasks.coded, values)
    truths = np.full(answers.tasks.count if len(answers.truths.tasks) else 0, np.nan)
    truths[answers.truths.tasks] = answers.truths.values.to_numpy()
    weights = np.zeros(0) if weights is None else weights.take(order)
    return starts, values.take(order), answers.workers[0].take(order), weights, truths


def _survey(shard: Shard, *, threads: int) -> tuple[Floats, list[float]]:
    shard.store(ARRAYS, arrays := _arrays(shard.answers()))
    return _core.survey_ratings(arrays)


def _weigh(
    shard: Shard, state: RatingState, is_last: bool, *, threads: int
) -> tuple[Floats, Floats, list[float], list[float]]:
    arrays = shard.cached(ARRAYS)
    return _core.weigh_ratings(arrays, state.scale, state.precisions, is_last, threads)


class RatingConsensus(WeighingMethod[RatingState, Rated]):
    """Finds each task's rating: a score, a grade or a measurement.

    >>> answers = crowdsift.read_answers("examples/ratings.csv")
    >>> found = crowdsift.RatingConsensus().fit(answers)
    >>> answers.loc[answers["task"] == "essay-2", "rating"].tolist()
    [85.0, 850.0, 80.0, 40.0]
    >>> round(found.ratings_["essay-2"])
    82

    The result is a mean in which a worker counts more the closer they usually are to the others,
    and in which a wild answer hardly counts. It always lies within the task's answers. `fit` takes
    a frame with the columns `task`, `worker` and `rating`.

    Args:
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        ratings_: The rating of each task.
        uncertainty_: Its standard error, in the ratings' own unit.
        spread_: The standard deviation of the task's answers. It is NaN for a lone answer.
        confidence_: 1 minus the result's expected error, as a share of the range of all ratings.
        agreeing_: How many answers have the value that is nearest to the result.
        workers_: By worker: `answers`, and the `skill` by which those are weighted. `mean_error` is
            their mean distance from the results, `error_rate` is that as a share of the range, and
            `bias` is how much higher than the results they rate.
        agreement_: Krippendorff's interval alpha.
    """

    kind = RATINGS
    has_confidence = True
    _results_name = "ratings_"
    _is_plain = False
    ratings_: "pd.Series[float]"
    uncertainty_: "pd.Series[float]"
    spread_: "pd.Series[float]"

    def fit_job(self, job: Job) -> RatingState:
        scale = Scale.of(job.map(_survey, title="Counting"))
        state = RatingState(Scale() if self._is_plain else scale, np.ones(job.worker_count))
        for round_ in range(1, _MOST_ROUNDS + 1):
            sums, noise, low, high = np.zeros(1), np.zeros(2), np.inf, -np.inf
            for own, _, more, ends in job.map(_weigh, state, False):
                sums, noise = sums + own, noise + more
                low, high = min(low, ends[0]), max(high, ends[1])
            answers, squares = sums.reshape(-1, 2).T
            precisions = 1 / error_rates(answers, squares, 0.01)
            precisions /= np.average(precisions, weights=answers + 1e-9) if len(answers) else 1
            change = answers @ np.abs(np.log(precisions / state.precisions))
            if change <= _SETTLED * answers.sum() or self._is_plain or round_ == _MOST_ROUNDS:
                break
            state = state._replace(precisions=precisions)
        variance = noise[0] / noise[1] if noise[1] else np.nan
        # In a tiny job, the answers that are not wild may all be alike.
        width = np.nanmax([high - low, 0 if scale.is_relative else 2 * np.sqrt(variance), 0]) or 1.0
        return RatingState(state.scale._replace(range=width), state.precisions, variance)

    def decide(self, shard: Shard, state: RatingState, *, threads: int) -> Rated:
        answers, (by_worker, by_task, _, _) = (
            shard.answers(),
            _weigh(shard, state, True, threads=threads),
        )
        results, spreads, squares, weights, units = by_task.reshape(-1, 5).T.copy()
        sizes = np.bincount(answers.tasks.codes, minlength=answers.tasks.count)
        noise = (squares + _IMAGINED_NOISE * state.noise) / (sizes - 1 + _IMAGINED_NOISE)
        uncertainties = units * np.sqrt(noise / weights)
        uncertainties[answers.truths.tasks] = 0
        # This is the mean size of a normal error. Where nothing can be compared, it is unknown.
        errors = np.nan_to_num(math.sqrt(2 / math.pi) * uncertainties / state.scale.range, nan=0.5)
        counts = np.bincount(answers.workers[0], minlength=len(state.precisions))
        found = Rated(pa.array(results), uncertainties, spreads, confidences=1 - errors.clip(max=1))
        return replace(found, evidence=np.vstack([counts, by_worker.reshape(-1, 3).T]))

    def errors(
        self, state: RatingState, truths: pa.ChunkedArray, found: pa.ChunkedArray, threads: int
    ) -> Floats:
        return self.kind.errors(truths, found, threads) / state.scale.range

    def skills(self, state: RatingState) -> Floats:
        return state.precisions

    def worker_columns(self, state: RatingState, evidence: Evidence) -> dict[str, np.ndarray]:
        answers, *sums = np.asarray(evidence)
        means = (it / np.maximum(answers, 1) for it in sums)
        columns = dict(zip(("error_rate", "mean_error", "bias"), means, strict=True))
        return {"skill": state.precisions} | columns


class Mean(RatingConsensus):
    """The plain mean of each task's ratings."""

    _is_plain = True
