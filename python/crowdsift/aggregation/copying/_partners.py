"""Finds the pairs of workers who nearly always give the same answer.

What is found must not depend on how the job is split into shards. So the pairs are sought in one
sample of the answers, which the tasks' ids choose, and are then counted in the whole job.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats
from crowdsift.aggregation.core._groups import components
from crowdsift.aggregation.core._hashes import Hashes, id_hashes
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.core._shard import Shard

# A row has two workers, their tasks in common, and those in which they gave the same answer.
Pairs: TypeAlias = NDArray[np.int64]

# A pair is close if it disagrees at most this share as often as the usual pair, and if the
# logarithm of the odds against that happening by chance is at least this.
_MOST_DISAGREEMENT = 0.5
_LEAST_SURPRISE = 8.0
_LEAST_TASKS, _LEAST_TASKS_IN_SAMPLE = 5, 3
# The sample has about this many answers, but a few from every worker.
_ANSWERS_SAMPLED, _FEWEST_OF_A_WORKER = 400_000, 8
# Two workers are twins if they give the same answer in this share of the tasks that either has.
_TWINS = 0.8
# A worker lies within another who has the first share of their tasks, if those are under the second
# share of the other's own.
_NEARLY_ALL, _NOT_ALL = 0.9, 0.8


class Partners(NamedTuple):
    close: Pairs
    # Those of them in which neither worker may be the other's source.
    equals: Pairs


def _answer_counts(shard: Shard, *, threads: int) -> NDArray[np.int64]:
    return np.bincount(shard.answers().workers[0], minlength=shard.answers().workers[1])


def _sampled_shares(answers: NDArray[np.int64]) -> Floats | None:
    """The share of each worker's tasks that the sample takes, or None if it takes all."""
    if answers.sum() <= _ANSWERS_SAMPLED:
        return None
    rising = np.sort(answers[answers >= _LEAST_TASKS])
    # If the first few workers are taken whole, each of the others can give this many.
    left = (_ANSWERS_SAMPLED - (rising.cumsum() - rising)) / np.arange(len(rising), 0, -1)
    most = left.max(initial=_FEWEST_OF_A_WORKER)
    return np.where(answers >= _LEAST_TASKS, most / np.maximum(answers, 1), 0)


def _sample(
    shard: Shard, kind: Kind, shares: Floats | None, *, threads: int
) -> tuple[Hashes, Codes, Codes]:
    answers = shard.answers()
    tasks, workers = answers.tasks.codes, answers.workers[0]
    hashes, rows = id_hashes(answers.tasks), np.arange(len(tasks))
    if shares is not None:
        # Shards are chosen by the high bits.
        rows = np.flatnonzero((hashes.astype(np.uint32) / 2**32)[tasks] < shares[workers])
    return hashes[tasks[rows]], workers[rows], kind.fingerprints(answers, threads, rows)[0]


def _closest(
    tasks: tuple[Codes, int],
    workers: tuple[Codes, int],
    values: Codes,
    wanted: Codes | None,
    *,
    threads: int,
) -> tuple[Pairs, NDArray[np.int64]]:
    """Also gives the two counts summed over all pairs."""
    found = _core.closest_partners(tasks, workers, values, _LEAST_TASKS_IN_SAMPLE, wanted, threads)
    return found[0].reshape(-1, 4).astype(np.int64), np.array(found[1])


def _in_shard(
    shard: Shard, kind: Kind, wanted: Codes | None, *, threads: int
) -> tuple[Pairs, NDArray[np.int64]]:
    answers = shard.answers()
    values = kind.fingerprints(answers, threads)[0]
    return _closest(answers.tasks.coded, answers.workers, values, wanted, threads=threads)


def _surprise(pairs: Pairs, totals: NDArray[np.int64]) -> Floats:
    """It is 0 for a pair that disagrees too often."""
    common, same = pairs[:, 2:].T
    # A pair's own tasks are left out of the usual share, which matters in a small crowd.
    shares, usual = same / np.maximum(common, 1), (totals[1] - same + 1) / (totals[0] - common + 2)
    surprise = same * np.log(np.maximum(shares, 1e-9) / usual)
    surprise += (common - same) * np.log(np.maximum(1 - shares, 1e-9) / (1 - usual))
    return np.where((1 - shares <= _MOST_DISAGREEMENT * (1 - usual)) & (shares > 0.5), surprise, 0)


def _counted_in_all(job: Job, kind: Kind, pairs: Pairs) -> tuple[Pairs, NDArray[np.int64]]:
    keys = np.sort(pairs[:, 0] * job.worker_count + pairs[:, 1])
    both = np.stack(np.divmod(keys, job.worker_count), axis=1)
    counts, totals = np.zeros_like(both), np.zeros(2, np.int64)
    for own, more in job.map(_in_shard, kind, both.astype(np.uint32).ravel(), title="Pairing"):
        counts[np.searchsorted(keys, own[:, 0] * job.worker_count + own[:, 1])] += own[:, 2:]
        totals += more
    return np.hstack([both, counts]), totals


def _close_pairs(job: Job, kind: Kind, answers: NDArray[np.int64]) -> Pairs:
    shares = _sampled_shares(answers)
    if shares is None and len(job.shards) == 1:
        ((pairs, totals),) = job.map(_in_shard, kind, None)
    else:
        parts = zip(*job.map(_sample, kind, shares, title="Pairing"), strict=True)
        hashes, workers, values = map(np.concatenate, parts)
        tasks, distinct = _core.factorize_integers(hashes.view(np.int64))
        columns = (tasks, len(distinct)), (workers, job.worker_count), values
        pairs, totals = _closest(*columns, None, threads=1)
    if shares is not None and len(pairs := pairs[_surprise(pairs, totals) > 0]):
        pairs, totals = _counted_in_all(job, kind, pairs)
    return pairs[(_surprise(pairs, totals) >= _LEAST_SURPRISE) & (pairs[:, 3] >= _LEAST_TASKS)]


def _without_sources(pairs: Pairs, answers: NDArray[np.int64]) -> Pairs:
    """A worker who is copied from agrees with the copier as much as the copier does with them. Only
    the shape of the pairs tells the two apart, and wherever it leaves doubt, the pair is
    dropped."""
    # Twins may both copy from several others, each of whom shares only a part of their tasks.
    overlap = pairs[:, 3] / (answers[pairs[:, :2]].sum(axis=1) - pairs[:, 3]).clip(1)
    best = np.zeros(len(answers))
    np.maximum.at(best, pairs[:, :2], overlap[:, None])
    closest = best[pairs[:, :2]].max(axis=1)
    pairs = pairs[(closest < _TWINS) | (overlap >= 0.95 * closest)]
    # A worker who has all of a partner's tasks and many more may be the source.
    covered = pairs[:, 2:3] / answers[pairs[:, :2]]
    is_within = (covered >= _NEARLY_ALL) & (covered[:, ::-1] < _NOT_ALL)
    sources = np.setdiff1d(pairs[:, 1::-1][is_within], pairs[:, :2][is_within])
    pairs = pairs[~np.isin(pairs[:, :2], sources).any(axis=1)]
    # Partners of one worker who are never each other's partners may be that worker's sources.
    links = pd.DataFrame(pairs[:, :2], columns=["a", "b"])
    paths = links.merge(links.set_axis(["b", "c"], axis=1))
    triangles = paths.merge(links.set_axis(["a", "c"], axis=1))
    firsts = components(pairs, len(answers))
    own = firsts[pairs[:, 0]]
    is_lone = np.bincount(own, minlength=len(answers))[own] == 1
    equals: Pairs = pairs[is_lone | np.isin(own, firsts[triangles["a"].to_numpy()])]
    return equals


def find_partners(job: Job, kind: Kind, is_counted: NDArray[np.bool_]) -> Partners:
    answers = sum(job.map(_answer_counts), np.zeros(job.worker_count, np.int64))
    close = _close_pairs(job, kind, answers)
    close = close[is_counted[close[:, :2]].all(axis=1)]
    return Partners(close, _without_sources(close, answers) if len(close) else close)
