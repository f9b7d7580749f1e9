"""RankingConsensus, and the Borda count that is its baseline."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._method import Composed, Job
from crowdsift.aggregation.core._shard import Answers, Shard
from crowdsift.aggregation.core._weighing import (
    ARRAYS,
    ListRows,
    WeighingMethod,
    core_lists,
    error_rates,
    with_gold,
)
from crowdsift.aggregation.rankings._kind import RANKINGS, Items
from crowdsift.tables.kinds._rankings import as_lists, assembled, has_ties

_MOST_ROUNDS = 10
# The fit ends once a round changes the answers' weights by less than this share, on average.
_SETTLED = 0.01
_USUAL_ERROR = 0.2
# Somebody who guesses keeps this weight, so that an item which only they listed has a place.
_LEAST_SKILL = 0.02
_LEAST_OMISSION = 0.001


class RankingState(NamedTuple):
    # By worker: the log odds that they put a pair in the right order.
    skills: Floats
    has_ties: bool
    # How much it counts against an item that a worker left it out. In lists of the best few that
    # says much, and where each worker saw only some items it says nothing.
    omission: float = 1.0


def _arrays(answers: Answers) -> tuple[tuple[Any, ...], Items]:
    items = Items.of(rankings := with_gold(answers))
    return (*ListRows.of(answers, rankings), items.codes, items.ranks), items


def _prepare(shard: Shard, *, threads: int) -> bool:
    shard.store(ARRAYS, _arrays(shard.answers())[0])
    return has_ties(with_gold(shard.answers()))


def _judge(shard: Shard, skills: Floats, *, threads: int) -> Floats:
    try:
        return _core.judge_rankings(core_lists(shard.cached(ARRAYS)), skills, threads)
    except _core.TaskError:
        with shard.answers().naming("ranking"):
            raise


def _log_odds(errors: Floats) -> Floats:
    return np.log((1 - errors) / errors)


class RankingConsensus(WeighingMethod[RankingState, Composed]):
    """Finds each task's order of its items.

    >>> lists = [["tea", "milk", "juice"], ["milk", "tea", "juice"], ["tea", "juice", "milk"]]
    >>> answers = pd.DataFrame({"task": "drinks", "worker": ["a", "b", "c"], "ranking": lists})
    >>> crowdsift.RankingConsensus().fit_predict(answers)["drinks"]
    ['tea', 'milk', 'juice']

    A ranking that over half of a task's workers gave is its result. Otherwise the workers vote on
    each pair of items, and count more the more often they agree with the others. `fit` takes a
    frame with the columns `task`, `worker` and `ranking`. An answer may leave items out, and may
    tie them, as in `["tea", ["milk", "juice"]]`.

    Args:
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        rankings_: Each task's items, the best first. If any answer has a tie, each place in each
            result is a list of items.
        confidence_: The share of a result's pairs that are expected to be in the right order.
        agreeing_: For each task, how many answers equal its result.
        workers_: By worker: `answers`, the `skill` by which those are weighted, and the
            `error_rate`, which is the share of their pairs that the results put in another order.
        agreement_: Krippendorff's interval alpha of the places that the workers gave the items.
    """

    kind = RANKINGS
    has_confidence = True
    _results_name = "rankings_"
    _is_plain = False
    rankings_: pd.Series

    def fit_job(self, job: Job) -> RankingState:
        ties = list(job.map(_prepare, title="Counting"))
        state = RankingState(np.ones(job.worker_count), any(ties))
        for _ in range(0 if self._is_plain else _MOST_ROUNDS):
            sums = np.sum(list(job.map(_judge, state.skills)), axis=0).reshape(-1, 2)
            answers, errors = sums[:-1].T
            rates = error_rates(answers, errors, _USUAL_ERROR)
            skills, before = np.maximum(_log_odds(rates), _LEAST_SKILL), state.skills
            both = np.array([sums[:-1].sum(axis=0), sums[-1]])
            listed, omitted = _log_odds(
                (both[:, 1] + 10 * _USUAL_ERROR) / (both[:, 0] + 10)
            ).tolist()
            # Its square keeps the chance result of a few answers from counting.
            omission = np.clip(omitted / max(listed, _LEAST_SKILL), _LEAST_OMISSION**0.5, 1) ** 2
            state = RankingState(skills, state.has_ties, float(omission))
            if answers @ np.abs(skills - before) <= _SETTLED * (answers @ skills):
                break
        return state

    def decide(self, shard: Shard, state: RankingState, *, threads: int) -> Composed:
        arrays, items = _arrays(answers := shard.answers())
        with answers.naming("ranking"):
            (lengths, codes, ranks), confidences = _core.order_rankings(
                core_lists(arrays), state.skills, state.omission, self._is_plain, threads
            )
        rankings = assembled(lengths, items.names.take(codes).combine_chunks(), ranks)
        return Composed(rankings, confidences=confidences if self.has_confidence else None)

    def finished(self, state: RankingState, results: pa.ChunkedArray) -> pa.ChunkedArray:
        return pa.chunked_array([as_lists(results, state.has_ties)])

    def skills(self, state: RankingState) -> Floats:
        return state.skills


class Borda(RankingConsensus):
    """Orders the items by how many others they are ahead of, summed over the answers."""

    has_confidence = False
    _is_plain = True
