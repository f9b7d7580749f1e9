"""Finds groups of workers who copy each other, so that each group can share one vote.

Workers who nearly always give the same answer either copy, or are all very accurate. The other
workers tell the two apart. If the members of a group agree with an outsider as much as `y`, and
two outsiders with each other as much as `z`, then members who work alone agree as much as `y² / z`.
That is Spearman's tetrad rule, with agreement measured above chance. Accurate workers follow it,
and workers who share their mistakes agree far more.
"""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats
from crowdsift._data.texts import text_column, to_buffers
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
_LEAST_SHARED = 0.7
_LEAST_MISTAKES = 0.6
_LEAST_STANDARD_ERRORS = 3.0
# Outsiders who agree less than this say nothing about who is right.
_LEAST_AGREEMENT = 0.05
# These bound the work and the memory, whatever the size of the job.
_MOST_PAIRS = 1_000_000
_MOST_GROUPS = 2000
_MOST_TASKS, _TASKS_IN_ALL = 400, 40_000
_MOST_OF_A_SIDE = 5
_MOST_CHARACTERS = 2000


def _values(answers: Answers, is_text: bool, threads: int) -> Sequence[Codes]:
    """A number for each answer and each truth, the same for equal ones and 0 for an empty one."""
    if is_text:
        columns = answers.texts(allow_null=True), answers.truths.texts
        return [_core.text_values(to_buffers(it), threads) for it in columns]
    given, true = answers.values
    numbers = pd.util.hash_array(np.array(list(map(str, given.index)), object)) | 1
    return [numbers.astype(np.uint32)[it] for it in (given.codes, true)]


def _partners(shard: Shard, is_text: bool, least: int, wanted: Any, *, threads: int) -> Any:
    answers = shard.answers()
    columns = answers.tasks.coded, answers.workers, _values(answers, is_text, threads)[0]
    pairs, totals = _core.closest_partners(*columns, least, wanted, threads)
    return pairs.reshape(-1, 4).astype(np.int64), np.array(totals)


def _added(parts: Iterable[Any]) -> tuple[NDArray[np.int64], Any]:
    """Each pair's workers, tasks in common and equal answers, and those counts for all pairs."""
    pairs, totals = np.zeros((0, 4), np.int64), 0
    for more, more_totals in parts:
        if len(pairs):
            both: Any = pd.DataFrame(np.concatenate([pairs, more])).groupby([0, 1]).sum()
            more = both.nlargest(_MOST_PAIRS, 3).reset_index().to_numpy()
        pairs, totals = more, totals + more_totals
    return pairs, totals


def _close_pairs(job: Job, is_text: bool) -> NDArray[np.int64]:
    from scipy.special import rel_entr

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
    surprise = common * (rel_entr(shares, usual) + rel_entr(1 - shares, 1 - usual))
    is_close = (1 - shares <= _MOST_DISAGREEMENT * (1 - usual)) & (shares > 0.5)
    close: NDArray[np.int64] = pairs[
        is_close & (surprise >= _LEAST_SURPRISE) & (same >= _LEAST_TASKS)
    ]
    return close


def _components(pairs: NDArray[np.int64], workers: int) -> NDArray[np.intp]:
    """For each worker, the first of those that it is connected with."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), (workers, workers))
    numbers = csgraph.connected_components(graph, directed=False)[1]
    firsts: NDArray[np.intp] = np.unique(numbers, return_index=True)[1][numbers]
    return firsts


def _first_tasks(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """A sample of each group's tasks that does not depend on the shards."""
    return rows[rows.groupby("group")["task"].rank(method="dense") <= most]


def _sample(shard: Shard, is_text: bool, groups: Any, most: int, *, threads: int) -> pd.DataFrame:
    """The answers to some tasks that two members of a group have answered, once for each group."""
    answers = shard.answers()
    codes, workers = answers.tasks.codes, answers.workers[0]
    values, true_values = _values(answers, is_text, threads)
    own = np.flatnonzero(groups[workers] >= 0)
    met = pd.DataFrame({"group": groups[workers[own]], "code": codes[own]})
    met = met[met.duplicated()].drop_duplicates()
    ids = answers.tasks.index[met["code"].to_numpy()].map(str).to_numpy(object)
    met = _first_tasks(met.assign(task=pd.util.hash_array(ids) >> 12), most)
    rows = np.flatnonzero(np.isin(codes, met["code"]) & (values != 0))
    given = {"code": codes[rows], "worker": workers[rows], "value": values[rows]}
    found = pd.DataFrame(given | {"row": rows}).sort_values(["worker", "value"])
    found = met.merge(found.drop_duplicates(["code", "worker"]))
    found["is_member"] = groups[found["worker"]] == found["group"]
    found = found.sort_values(["group", "task", "worker"])
    found = found.groupby(["group", "task", "is_member"]).head(_MOST_OF_A_SIDE)
    truths = np.full(answers.tasks.count, np.nan)
    truths[answers.truths.tasks] = true_values
    found["truth"] = truths[found["code"]]
    if is_text:
        texts = answers.texts(allow_null=True).take(found["row"].to_numpy()).to_pandas()
        found["text"] = texts.str[:_MOST_CHARACTERS].to_numpy()
    return found.drop(columns=["code", "row"])


def _agreement(rows: pd.DataFrame, groups: Any, ranks: Any, is_text: bool) -> Any:
    """By group and task: the mean agreement of pairs with 0, 1 and 2 members."""
    rows = rows.reset_index(drop=True)
    places = rows[["group", "task"]].reset_index()
    both = places.merge(places, on=["group", "task"]).query("index_x < index_y")
    a, b = (
        rows.take(both[side].to_numpy()).reset_index(drop=True) for side in ("index_x", "index_y")
    )
    agreement: Any = (a["value"] == b["value"]).to_numpy(float)
    if is_text:
        texts = [to_buffers(text_column(side["text"], "text")) for side in (a, b)]
        (edits, first), (_, second) = (
            _core.word_edits(x, y, True, 1) for x, y in (texts, texts[::-1])
        )
        agreement = 1 - edits / np.maximum(np.maximum(first, second), 1)
    members, theirs = a["is_member"].astype(int) + b["is_member"], groups[a["worker"]]
    # Outsiders who are at least as close as the group itself may be the ones who copy.
    is_suspect = (
        (theirs >= 0) & (theirs == groups[b["worker"]]) & (ranks[theirs] >= ranks[a["group"]])
    )
    pairs = a[["group", "task"]].assign(members=members, agreement=agreement)
    means = pairs[(members > 0) | ~is_suspect].groupby(["group", "task", "members"])["agreement"]
    return means.mean().unstack().reindex(columns=[0, 1, 2]).dropna()


def _copies(agreement: Floats, rows: pd.DataFrame) -> bool:
    """`agreement` has a row for each of a group's tasks, and `rows` are their answers."""
    gold = rows[rows["is_member"]].dropna(subset="truth")
    # The crowd may be the one that is wrong, and only gold can show that.
    if gold["task"].nunique() >= _LEAST_TASKS and (gold["value"] == gold["truth"]).mean() >= 0.9:
        return False
    counts = pd.crosstab(rows["value"], rows["is_member"], normalize="columns").to_numpy()
    chance = np.minimum((counts.T @ counts)[[0, 0, 1], [0, 1, 1]], 0.99)
    above = (agreement - chance) / (1 - chance)
    z, y, x = above.mean(axis=0)
    if len(above) < _LEAST_TASKS or z < _LEAST_AGREEMENT:
        return False
    mistakes = 1 - max(y, 0) ** 2 / z
    # Tasks that all go the same way still leave doubt if they are few.
    variance = (above @ np.array([x, -2 * max(y, 0), z])).var() + 0.005
    return bool(
        mistakes >= max(_LEAST_MISTAKES * (1 - z), 0.03)
        and 1 - x <= (1 - _LEAST_SHARED) * mistakes
        and x * z - max(y, 0) ** 2 >= _LEAST_STANDARD_ERRORS * np.sqrt(variance / len(above))
    )


def _copying_pairs(job: Job, is_text: bool, counted: NDArray[np.bool_]) -> NDArray[np.int64]:
    pairs = _close_pairs(job, is_text)
    pairs = pairs[counted[pairs[:, :2]].all(axis=1)]
    if not len(pairs):
        return pairs[:, :2]
    of_pairs = _components(pairs, job.worker_count)[pairs[:, 0]]
    means = pd.DataFrame(pairs[:, 2:]).groupby(of_pairs).mean()
    # Closer groups rank higher, and among equally close ones, those that meet more often.
    order = 1e3 * (means[1] / means[0]).round(2) + np.log1p(means[0]).round() / 10
    order = order.nlargest(_MOST_GROUPS)
    groups, ranks = np.full(job.worker_count, -1), np.zeros(job.worker_count)
    is_kept = np.isin(of_pairs, order.index)
    groups[pairs[is_kept, :2]], ranks[order.index] = of_pairs[is_kept, None], order
    most = min(_MOST_TASKS, _TASKS_IN_ALL // len(order))
    rows = _first_tasks(pd.concat(job.map(_sample, is_text, groups, most), ignore_index=True), most)
    agreement, by_group = _agreement(rows, groups, ranks, is_text), rows.groupby("group")
    found = [
        group
        for group, own in agreement.groupby("group")
        if _copies(own.to_numpy(), by_group.get_group(group))
    ]
    copying: NDArray[np.int64] = pairs[np.isin(of_pairs, np.array(found, np.int64)), :2]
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
    return pd.Series(names[codes]).groupby(leaders[codes]).agg(list).tolist()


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
