"""Finds groups of workers who copy each other, so that each group can share one vote.

Workers who nearly always give the same answer either copy, or are all very accurate. The other
workers cannot settle that, because they may be the ones who err together. So a group loses votes
only if it shares mistakes on the gold, or slips of the keyboard in text.
"""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats
from crowdsift._data.texts import to_buffers
from crowdsift.aggregation.copying._group_sample import GroupSample, group_samples
from crowdsift.aggregation.copying._partners import Pairs, Partners, find_partners
from crowdsift.aggregation.core._groups import Groups, components
from crowdsift.aggregation.core._hashes import Hashes, mixed
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.core._shard import Shard

_MOST_GROUPS = 2000
_LEAST_TASKS = 5
# So many of them must differ in their answers, or they may be one control task under several ids.
_LEAST_DISTINCT = 3
# Copiers share this much of their mistakes, and make at least this share of the mistakes that
# outsiders make.
_LEAST_SHARED, _LEAST_SHARED_ON_GOLD = 0.87, 0.8
_LEAST_MISTAKES = 0.6
_LEAST_STANDARD_ERRORS = 3.0
# Outsiders who agree less than this say nothing about who is right.
_LEAST_AGREEMENT = 0.05
# So many gold tasks clear a group that gets nearly all of them right. It takes more to clear one
# that only does better than the others.
_TASKS_TO_CLEAR, _TASKS_TO_COMPARE = 10, 30
# Two spaces between words, a space before a comma or full stop or none after it, or "THe".
_SLIP_OF_THE_HAND = r"\pL  +\pL|\pL +[,.](\s|$)|\p{Ll}[,;]\pL|,,|\b\p{Lu}{2}\p{Ll}{2}"
# In a large job, the same slip recurs about once in this many uses of the right word.
_USES_PER_SLIP = 50
_SLIP_STANDARD_ERRORS = 1.65

_NO_PAIRS: Pairs = np.zeros((0, 4), np.int64)


class _Verdict(Enum):
    UNKNOWN = auto()
    CLEARED = auto()
    ALIKE = auto()
    COPIES = auto()


def _by_gold(sample: GroupSample) -> _Verdict:
    sample = GroupSample(sample.group, sample.rows.filter(sample["truth"] >= 0))
    if not len(sample.rows):
        return _Verdict.UNKNOWN
    is_member, values = sample.is_member, sample["value"]
    errors = is_wrong = values != sample["truth"]
    if "text" in sample.rows.column_names:
        texts = to_buffers(sample.rows["true_text"]), to_buffers(sample.rows["text"])
        edits, words = _core.word_edits(*texts, True, 1)
        errors = np.minimum(edits / np.maximum(words, 1), 1)
    members, sizes = sample.by_task(is_member), np.diff(sample.starts)
    leading = np.maximum.reduceat(values * is_member, sample.starts[:-1])
    is_same = values == np.repeat(leading, sizes)
    has_mistake = (members > 1) & (sample.by_task(is_member & is_wrong) > 0)
    is_shared = has_mistake & (sample.by_task(is_member & is_same) == members)
    own, others = (errors[it].sum() / max(it.sum(), 1) for it in (is_member, ~is_member))
    is_better = own < _LEAST_MISTAKES * others
    contents = np.add.reduceat(mixed(sample["worker"], values), sample.starts[:-1])
    # Where the outsiders make the same mistake, the task is hard or the gold is wrong.
    echoes = is_same[~is_member & np.repeat(is_shared, sizes)]
    if (
        is_shared.sum() >= max(_LEAST_TASKS, _LEAST_SHARED_ON_GOLD * has_mistake.sum())
        and len(np.unique(contents[is_shared])) >= _LEAST_DISTINCT
        and 2 * echoes.sum() < len(echoes)
        and not is_better
    ):
        return _Verdict.COPIES
    is_cleared = (
        (len(members) >= _TASKS_TO_CLEAR and is_wrong[is_member].mean() <= 0.1)
        or (len(members) >= _TASKS_TO_COMPARE and is_better)
        or has_mistake.sum() >= max(_TASKS_TO_CLEAR, 2 * is_shared.sum() + 1)
    )
    return _Verdict.CLEARED if is_cleared else _Verdict.UNKNOWN


def _agrees_beyond_accuracy(sample: GroupSample) -> bool:
    """If the members agree with an outsider as much as `y`, and two outsiders with each other as
    much as `z`, then members who work alone agree as much as `y² / z`. That is Spearman's tetrad
    rule, with agreement measured above chance. It holds unless some workers err together."""
    texts = to_buffers(sample.rows["text"]) if "text" in sample.rows.column_names else None
    values, is_member = sample["value"], sample.is_member
    agreement = _core.group_agreement(sample.starts, sample["side"], values, texts).reshape(-1, 3)
    agreement = agreement[np.isfinite(agreement).all(axis=1)]
    if len(agreement) < _LEAST_TASKS:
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


def _tasks_with_words(shard: Shard, words: Hashes, *, threads: int) -> NDArray[np.int64]:
    texts = to_buffers(shard.answers().texts(allow_null=True))
    return _core.count_tasks_with_words(texts, shard.answers().tasks.coded, words, threads)


def _sharing_slips(job: Job, samples: Sequence[GroupSample]) -> list[int]:
    """The groups whose members make the same slips far more often than the outsiders do.

    A slip is a word that the job hardly has, where the other side agrees on a commoner word that is
    a letter or two away. A rare word that is right looks the same, but then the outsiders have
    slips too.
    """
    rivals = [
        _core.rival_words(it.starts, it["side"], to_buffers(it.rows["text"])).reshape(-1, 3)
        for it in samples
    ]
    words = np.unique(np.concatenate(rivals)[:, 1:])
    uses = sum(job.map(_tasks_with_words, words), np.zeros(len(words), np.int64))
    found = []
    for sample, own in zip(samples, rivals, strict=True):
        has_slip = pc.match_substring_regex(sample.rows["text"], _SLIP_OF_THE_HAND).to_numpy()
        sides = sample.is_member, ~sample.is_member
        writers = np.stack([sample.by_task(has_slip & it) for it in sides], axis=1)
        slips = (writers > 1) & (writers[:, ::-1] == 0)
        slips &= sample.by_task(~sample.is_member)[:, None] > 1
        counts = uses[np.searchsorted(words, own[:, 1:])]
        is_rare = (counts <= 1 + counts[:, ::-1] / _USES_PER_SLIP) & (counts[:, ::-1] > counts)
        np.logical_or.at(slips, own[:, 0].astype(np.intp), is_rare)
        ours, theirs = slips.sum(axis=0)
        margin = _SLIP_STANDARD_ERRORS * np.sqrt(ours + theirs)
        if ours >= max(_LEAST_TASKS, 2 * theirs, theirs + margin):
            found.append(sample.group)
    return found


def _verdicts(job: Job, kind: Kind, partners: Partners) -> list[tuple[_Verdict, Pairs]]:
    """The verdict on each group that the pairs of equals form, with those pairs."""
    pairs = partners.equals
    of_pairs = components(pairs, job.worker_count)[pairs[:, 0]]
    sizes = np.bincount(of_pairs, minlength=job.worker_count)
    common, same = (np.bincount(of_pairs, it, job.worker_count) for it in pairs[:, 2:].T)
    # Closer groups rank higher, and among equally close ones, those that meet more often.
    closeness = (same / np.maximum(common, 1)).round(2)
    ranks = 1e3 * closeness + np.log1p(common / np.maximum(sizes, 1)).round() / 10
    candidates = np.flatnonzero(sizes)
    candidates = candidates[np.argsort(-ranks[candidates], kind="stable")[:_MOST_GROUPS]]
    groups, is_kept = np.full(job.worker_count, -1), np.isin(of_pairs, candidates)
    groups[pairs[is_kept, :2]] = of_pairs[is_kept, None]
    verdicts, doubtful = {}, []
    for sample in group_samples(job, kind, groups, ranks, partners.close):
        verdicts[sample.group] = _by_gold(sample)
        if verdicts[sample.group] is _Verdict.UNKNOWN and _agrees_beyond_accuracy(sample):
            verdicts[sample.group] = _Verdict.ALIKE
            doubtful.append(sample)
    if kind.is_free_text and doubtful:
        verdicts |= dict.fromkeys(_sharing_slips(job, doubtful), _Verdict.COPIES)
    found = (it for it in verdicts.items() if it[1] is not _Verdict.UNKNOWN)
    return [(verdict, pairs[of_pairs == group, :2]) for group, verdict in found]


def _remembered(
    job: Job, kind: Kind, weights: Floats, named: list[list[str]]
) -> tuple[list[Pairs], list[list[str]]]:
    """The pairs that connect each remembered group in this batch, and the groups that are
    cleared."""
    groups = np.full(job.worker_count, -1)
    for number, names in enumerate(named):
        codes = job.worker_names.get_indexer(pd.Index(names))
        groups[[it for it in codes if it >= 0 and weights[it]]] = number
    if (groups < 0).all():
        return [], []
    samples = group_samples(job, kind, groups, np.zeros(len(named)), _NO_PAIRS)
    cleared = [it.group for it in samples if _by_gold(it) is _Verdict.CLEARED]
    members = (np.flatnonzero(groups == it) for it in set(groups[groups >= 0]) - set(cleared))
    return [np.stack([it[:-1], it[1:]], axis=1) for it in members], [named[it] for it in cleared]


def _firsts(pairs: list[Pairs], workers: int) -> Codes | None:
    if not sum(map(len, pairs)):
        return None
    return components(np.concatenate(pairs), workers).astype(np.uint32)


def find_groups(job: Job, kind: Kind, weights: Floats) -> Groups:
    """The groups of the job's history stay groups until the gold clears them."""
    found: dict[_Verdict, list[Pairs]] = {verdict: [] for verdict in _Verdict}
    if job.worker_count > 3 and len((partners := find_partners(job, kind, weights > 0)).equals):
        for verdict, pairs in _verdicts(job, kind, partners):
            found[verdict].append(pairs)
    cleared: list[list[str]] = []
    for verdict, key in [(_Verdict.COPIES, "groups"), (_Verdict.ALIKE, "alike")]:
        if job.history and job.history[key]:
            kept, own = _remembered(job, kind, weights, job.history[key])
            found[verdict], cleared = found[verdict] + kept, cleared + own
    leaders, alike = _firsts(found[_Verdict.COPIES], job.worker_count), found[_Verdict.ALIKE]
    if leaders is not None:
        alike = [it[leaders[it[:, 0]] != leaders[it[:, 1]]] for it in alike]
    return Groups(leaders, _firsts(alike, job.worker_count), cleared)
