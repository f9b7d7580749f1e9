"""Finds groups of workers who copy each other, so that each group can share one vote.

Workers who nearly always give the same answer either copy, or are all very accurate. The other
workers tell the two apart. If the members of a group agree with an outsider as much as `y`, and
two outsiders with each other as much as `z`, then members who work alone agree as much as `y² / z`.
That is Spearman's tetrad rule, with agreement measured above chance. Accurate workers follow it,
and workers who share their mistakes agree far more.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats
from crowdsift._data.texts import to_buffers
from crowdsift.aggregation._method import Job
from crowdsift.aggregation._shard import Answers, Shard
from crowdsift.errors import CrowdsiftWarning

# A pair is looked at if it disagrees at most this share as often as the usual pair, and if the
# logarithm of the odds against that happening by chance is at least this.
_MOST_DISAGREEMENT = 0.5
_LEAST_SURPRISE = 8.0
_LEAST_TASKS = 5
# A group copies if it shares this much of its mistakes, makes at least this share of the mistakes
# that outsiders make, and agrees by so many standard errors more than the rule allows.
_LEAST_SHARED = 0.87
_LEAST_MISTAKES = 0.6
_LEAST_STANDARD_ERRORS = 3.0
# Outsiders who agree less than this say nothing about who is right.
_LEAST_AGREEMENT = 0.05
# These bound the work and the memory, whatever the size of the job.
_MOST_PAIRS = 1_000_000
_MOST_GROUPS = 2000
# Tasks for each group, and for all of them. One text shows as much as several labels.
_MOST_TEXTS, _MOST_LABELS, _TASKS_IN_ALL = 100, 400, 40_000
# The sides of the core's `group_agreement`.
_MEMBER, _OUTSIDER = -1, -2


def _hashes(ids: "pd.Index[Any]") -> NDArray[np.uint64]:
    return pd.util.hash_array(np.array(list(map(str, ids.tolist())), object), categorize=False)


def _values(answers: Answers, is_text: bool, threads: int, rows: Any = None) -> Sequence[Codes]:
    """A number for each answer and each truth, the same for equal ones and 0 for an empty one."""
    if is_text:
        texts = answers.texts(allow_null=True)
        columns = texts if rows is None else texts.take(rows), answers.truths.texts
        return [_core.text_values(to_buffers(it), threads) for it in columns]
    given, true = answers.values
    numbers = (_hashes(given.index) | 1).astype(np.uint32)
    return numbers[given.codes if rows is None else given.codes[rows]], numbers[true]


def _partners(shard: Shard, is_text: bool, least: int, wanted: Any, *, threads: int) -> Any:
    answers = shard.answers()
    columns = answers.tasks.coded, answers.workers, _values(answers, is_text, threads)[0]
    pairs, totals = _core.closest_partners(*columns, least, wanted, threads)
    return pairs.reshape(-1, 4).astype(np.int64), np.array(totals)


def _added(parts: Iterable[Any]) -> tuple[NDArray[np.int64], Any]:
    """Each pair's workers, tasks in common and equal answers, and those counts for all pairs."""
    held, totals = list[NDArray[np.int64]](), 0
    for pairs, more_totals in parts:
        held, totals = [*held, pairs], totals + more_totals
        # Adding up after every shard would go through the same pairs again and again.
        if sum(map(len, held[1:])) > _MOST_PAIRS // 4:
            held = [_summed(held)]
    return held[0] if len(held) == 1 else _summed(held), totals


def _summed(parts: Sequence[NDArray[np.int64]]) -> Any:
    sums: Any = pd.DataFrame(np.concatenate(parts)).groupby([0, 1]).sum()
    return sums.nlargest(_MOST_PAIRS, 3).reset_index().to_numpy()


def _close_pairs(job: Job, is_text: bool) -> NDArray[np.int64]:
    is_whole = len(job.shards) == 1
    least = -(-_LEAST_TASKS // len(job.shards))
    pairs, totals = _added(job.map(_partners, is_text, least, None, title="Pairing"))
    pairs = pairs[pairs[:, 3] >= (_LEAST_TASKS if is_whole else 3)]
    if len(pairs) and not is_whole:
        # Each shard has named only its own closest pairs, so their counts are not yet complete.
        wanted = np.unique(pairs[:, :2].astype(np.uint32), axis=0).ravel()
        pairs, _ = _added(job.map(_partners, is_text, 0, wanted, title="Pairing"))
    common, same = pairs[:, 2:].T
    # A pair's own tasks are left out of the usual share, which matters in a small crowd.
    shares, usual = same / np.maximum(common, 1), (totals[1] - same + 1) / (totals[0] - common + 2)
    surprise = same * np.log(np.maximum(shares, 1e-9) / usual)
    surprise += (common - same) * np.log(np.maximum(1 - shares, 1e-9) / (1 - usual))
    is_close = (1 - shares <= _MOST_DISAGREEMENT * (1 - usual)) & (shares > 0.5)
    close: NDArray[np.int64] = pairs[
        is_close & (surprise >= _LEAST_SURPRISE) & (same >= _LEAST_TASKS)
    ]
    return close


def _components(pairs: NDArray[np.int64], workers: int) -> NDArray[np.intp]:
    """For each worker, the first of those that it is connected with."""
    firsts = np.arange(workers)
    while (firsts[pairs[:, 0]] != firsts[pairs[:, 1]]).any():
        ends = firsts[pairs[:, :2]]
        np.minimum.at(firsts, ends.max(axis=1), ends.min(axis=1))
        while (firsts != firsts[firsts]).any():
            firsts = firsts[firsts]
    return firsts


def _is_new(*columns: NDArray[Any]) -> NDArray[np.bool_]:
    """Marks the rows that differ from the row before."""
    changes = np.logical_or.reduce([it[1:] != it[:-1] for it in columns])
    return np.concatenate([[True], changes])[: len(columns[0])]


def _among_first(groups: NDArray[Any], tasks: NDArray[Any], most: int) -> NDArray[np.bool_]:
    """Marks each group's first tasks, in rows that are sorted by group and task."""
    numbers = np.cumsum(_is_new(groups, tasks))
    return np.asarray(numbers - numbers[np.searchsorted(groups, groups)] < most)


def _sample(shard: Shard, is_text: bool, groups: Any, most: int, *, threads: int) -> pa.Table:
    """The answers to some tasks that two members of a group have answered, once for each group.
    The tasks are chosen by a hash of their ids, so that the shards play no part."""
    answers = shard.answers()
    codes, workers, count = answers.tasks.codes, answers.workers[0], answers.tasks.count
    own = np.flatnonzero(groups[workers] >= 0)
    keys, members = np.unique(groups[workers[own]] * count + codes[own], return_counts=True)
    of_groups, met = np.divmod(keys[members > 1], max(count, 1))
    hashes = _hashes(answers.tasks.index[met])
    order = np.lexsort((hashes, of_groups))
    order = order[_among_first(of_groups[order], hashes[order], most)]
    rows = np.flatnonzero(np.isin(codes, met[order]))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    starts, ends = (np.searchsorted(codes[rows], met[order], side) for side in ("left", "right"))
    sizes = ends - starts
    rows = rows[np.arange(sizes.sum()) + np.repeat(ends - sizes.cumsum(), sizes)]
    values, true_values = _values(answers, is_text, threads, rows)
    truths = np.full(count, -1)
    truths[answers.truths.tasks] = true_values
    found = {"group": np.repeat(of_groups[order], sizes), "task": np.repeat(hashes[order], sizes)}
    found |= {"worker": workers[rows], "value": values, "truth": truths[codes[rows]]}
    texts = {"text": answers.texts(allow_null=True).take(rows)} if is_text else {}
    return pa.table(found | texts).filter(values != 0)


def _copies(agreement: Floats, values: Codes, truths: NDArray[Any], is_member: Any) -> bool:
    """`agreement` has a row for each of a group's tasks. The other arrays are by answer."""
    agreement = agreement[np.isfinite(agreement).all(axis=1)]
    # The crowd may be the one that is wrong, and only gold can show that.
    is_right = (values == truths)[is_member & (truths >= 0)]
    if len(agreement) < _LEAST_TASKS or (
        len(is_right) >= 2 * _LEAST_TASKS and is_right.mean() >= 0.9
    ):
        return False
    codes = np.unique(values, return_inverse=True)[1]
    shares = np.array([np.bincount(codes, it) / it.sum() for it in (~is_member, is_member)])
    chance = np.minimum(np.einsum("ik,jk->ij", shares, shares)[[0, 0, 1], [0, 1, 1]], 0.99)
    above = (agreement - chance) / (1 - chance)
    z, y, x = above.mean(axis=0)
    if z < _LEAST_AGREEMENT:
        return False
    mistakes = 1 - max(y, 0) ** 2 / z
    # Tasks that all go the same way still leave doubt if they are few.
    variance = (above * [x, -2 * max(y, 0), z]).sum(axis=1).var() + 0.005
    return bool(
        mistakes >= max(_LEAST_MISTAKES * (1 - z), 0.03)
        and 1 - x <= (1 - _LEAST_SHARED) * mistakes
        and x * z - max(y, 0) ** 2 >= _LEAST_STANDARD_ERRORS * np.sqrt(variance / len(above))
    )


def _copying_groups(sample: pa.Table, groups: Any, ranks: Floats, most: int) -> Iterator[int]:
    names = ("group", "task", "worker", "value", "truth")
    rows = sample.sort_by([(name, "ascending") for name in names[:4]])
    group, task, worker = (rows[name].to_numpy() for name in names[:3])
    rows = rows.filter(_among_first(group, task, most) & _is_new(group, task, worker))
    group, task, worker, value, truth = (rows[name].to_numpy() for name in names)
    # Outsiders who are at least as close as the group itself may be the ones who copy.
    own = groups[worker]
    sides = np.where((own >= 0) & (ranks[own] >= ranks[group]), own, _OUTSIDER)
    sides[own == group] = _MEMBER
    starts = np.append(np.flatnonzero(_is_new(group, task)), len(rows))
    texts = to_buffers(rows["text"]) if "text" in rows.column_names else None
    agreement = _core.group_agreement(starts, sides, value, texts).reshape(-1, 3)
    for first, end in pairwise([*np.flatnonzero(_is_new(group[starts[:-1]])), len(agreement)]):
        span = slice(starts[first], starts[end])
        if _copies(agreement[first:end], value[span], truth[span], sides[span] == _MEMBER):
            yield group[span.start]


def _copying_pairs(job: Job, is_text: bool, counted: NDArray[np.bool_]) -> NDArray[np.int64]:
    pairs = _close_pairs(job, is_text)
    pairs = pairs[counted[pairs[:, :2]].all(axis=1)]
    if not len(pairs):
        return pairs[:, :2]
    of_pairs = _components(pairs, job.worker_count)[pairs[:, 0]]
    sizes, common, same = (
        np.bincount(of_pairs, it, job.worker_count) for it in (None, *pairs[:, 2:].T)
    )
    # Closer groups rank higher, and among equally close ones, those that meet more often.
    ranks = (
        1e3 * (same / np.maximum(common, 1)).round(2)
        + np.log1p(common / np.maximum(sizes, 1)).round() / 10
    )
    candidates = np.flatnonzero(sizes)
    candidates = candidates[np.argsort(-ranks[candidates], kind="stable")[:_MOST_GROUPS]]
    groups, is_kept = np.full(job.worker_count, -1), np.isin(of_pairs, candidates)
    groups[pairs[is_kept, :2]] = of_pairs[is_kept, None]
    most = min(_MOST_TEXTS if is_text else _MOST_LABELS, _TASKS_IN_ALL // len(candidates))
    sample = pa.concat_tables(job.map(_sample, is_text, groups, most))
    found = np.fromiter(_copying_groups(sample, groups, ranks, most), np.int64)
    copying: NDArray[np.int64] = pairs[np.isin(of_pairs, found), :2]
    return copying


def find_leaders(job: Job, is_text: bool, weights: Floats) -> Codes | None:
    """For each worker, the code under which they vote: that of their group's first member. It is
    None if nobody copies. The groups of the job's history stay groups."""
    pairs = [_copying_pairs(job, is_text, weights > 0)] if job.worker_count > 3 else []
    for group in job.history["groups"] if job.history else ():
        codes = np.array(
            [it for it in job.worker_names.get_indexer(group) if it >= 0 and weights[it]], int
        )
        pairs.append(np.stack([codes[:-1], codes[1:]], axis=1))
    if not sum(map(len, pairs)):
        return None
    return _components(np.concatenate(pairs), job.worker_count).astype(np.uint32)


def named_groups(leaders: Codes | None, names: "pd.Index[Any]") -> list[list[Any]]:
    if leaders is None:
        return []
    codes = np.flatnonzero(np.bincount(leaders)[leaders] > 1)
    groups: dict[int, list[Any]] = {}
    for leader, name in zip(leaders[codes].tolist(), names[codes].tolist(), strict=True):
        groups.setdefault(leader, []).append(name)
    return list(groups.values())


def group_numbers(leaders: Codes | None, workers: int) -> NDArray[np.int64]:
    """For each worker, their group's number from 1, or 0."""
    if leaders is None:
        return np.zeros(workers, np.int64)
    is_leader = np.bincount(leaders, minlength=workers) > 1
    return np.where(is_leader, np.cumsum(is_leader), 0)[leaders].astype(np.int64)


def warn_of_groups(groups: Sequence[Sequence[Any]]) -> None:
    if groups:
        named = "; ".join(
            ", ".join(map(repr, it[:10])) + ", …" * (len(it) > 10) for it in groups[:5]
        )
        more = f"; and {len(groups) - 5:,} more groups" if len(groups) > 5 else ""
        message = (
            "some workers seem to copy, because they share their mistakes, so each such group "
        )
        warnings.warn(f"{message}has one vote: {named}{more}", CrowdsiftWarning, stacklevel=3)
