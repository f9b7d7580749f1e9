"""Gathers the answers to some of the tasks in which the members of a group have met."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift._data.columns import Floats
from crowdsift.aggregation.copying._partners import Pairs
from crowdsift.aggregation.core._hashes import id_hashes
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.core._shard import Shard

# The sides of the core's `group_agreement`.
MEMBER, _OUTSIDER = -1, -2
# The tasks of each group, and of all of them, with gold and again without. These bound the work and
# the memory, whatever the size of the job.
_MOST_TASKS, _TASKS_IN_ALL = 1000, 40_000
_ORDER = ("part", "task", "worker", "value")


@dataclass(frozen=True)
class GroupSample:
    """One group's rows, sorted by task. `truth` is -1 where there is no gold."""

    group: int
    rows: pa.Table

    def __getitem__(self, name: str) -> np.ndarray:
        column: np.ndarray = self.rows[name].to_numpy()
        return column

    @cached_property
    def is_member(self) -> NDArray[np.bool_]:
        return np.asarray(self["side"] == MEMBER)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Each task's first row, and then the end."""
        return np.append(np.flatnonzero(_is_new(self["task"])), len(self.rows))

    def by_task(self, values: NDArray[np.bool_]) -> Floats:
        return np.add.reduceat(values.astype(np.float64), self.starts[:-1])


def _is_new(*columns: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Marks the rows that differ from the row before."""
    changes = np.logical_or.reduce([it[1:] != it[:-1] for it in columns])
    return np.concatenate([[True], changes])[: len(columns[0])]


def _among_first(
    parts: NDArray[np.integer], tasks: NDArray[np.integer], most: int
) -> NDArray[np.bool_]:
    """Marks each part's first tasks, in rows that are sorted by part and task."""
    numbers = np.cumsum(_is_new(parts, tasks))
    return np.asarray(numbers - numbers[np.searchsorted(parts, parts)] < most)


def _sample(
    shard: Shard, kind: Kind, groups: NDArray[np.intp], most: int, *, threads: int
) -> pa.Table:
    """A group's gold tasks are its odd `part`, and its other tasks the even one. The tasks are
    chosen by a hash of their ids, so that the shards play no part."""
    answers = shard.answers()
    codes, workers, count = answers.tasks.codes, answers.workers[0], answers.tasks.count
    truth_rows = np.full(count, -1)
    truth_rows[answers.truths.tasks] = np.arange(len(answers.truths.tasks))
    own = np.flatnonzero(groups[workers] >= 0)
    keys, members = np.unique(groups[workers[own]] * count + codes[own], return_counts=True)
    of_groups, met = np.divmod(keys, max(count, 1))
    is_gold = truth_rows[met] >= 0
    parts, met = (it[is_gold | (members > 1)] for it in (2 * of_groups + is_gold, met))
    hashes = id_hashes(answers.tasks)[met]
    order = np.lexsort((hashes, parts))
    order = order[_among_first(parts[order], hashes[order], most)]
    rows = np.flatnonzero(np.isin(codes, met[order]))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    starts, ends = (np.searchsorted(codes[rows], met[order], side) for side in ("left", "right"))
    sizes = ends - starts
    rows = rows[np.arange(sizes.sum()) + np.repeat(ends - sizes.cumsum(), sizes)]
    values, true_values = kind.fingerprints(answers, threads, rows)
    true = truth_rows[codes[rows]]
    found = {"part": np.repeat(parts[order], sizes), "task": np.repeat(hashes[order], sizes)}
    found |= {"worker": workers[rows], "value": values, "truth": np.append(true_values, -1)[true]}
    texts: dict[str, pa.ChunkedArray] = {}
    if kind.is_free_text:
        texts["text"] = answers.texts(allow_null=True).take(rows)
        texts["true_text"] = answers.truths.values.take(pa.array(true, mask=true < 0))
    return pa.table(found | texts).filter(values != 0)


def _firsts(rows: pa.Table, most: int) -> pa.Table:
    rows = rows.sort_by([(name, "ascending") for name in _ORDER])
    part, task, worker = (rows[name].to_numpy() for name in _ORDER[:3])
    return rows.filter(_among_first(part, task, most) & _is_new(part, task, worker))


def group_samples(
    job: Job, kind: Kind, groups: NDArray[np.intp], ranks: Floats, close: Pairs
) -> Iterator[GroupSample]:
    """`groups` has each worker's group or -1, and closer groups have higher `ranks`."""
    most = min(_MOST_TASKS, _TASKS_IN_ALL // len(np.unique(groups[groups >= 0])))
    parts = job.map(_sample, kind, groups, most)
    rows = _firsts(next(parts), most)
    for more in parts:
        rows = _firsts(pa.concat_tables([rows, more]), most)
    group, worker = rows["part"].to_numpy() // 2, rows["worker"].to_numpy()
    # Outsiders who are at least as close as the group itself may be the ones who copy.
    own = groups[worker]
    sides = np.where((own >= 0) & (ranks[own] >= ranks[group]), own, _OUTSIDER)
    sides[own == group] = MEMBER
    # A member's close partner may be the source, and so is no witness.
    partners = groups[close[:, :2]] * len(groups) + close[:, 1::-1]
    is_kept = (own == group) | ~np.isin(group * len(groups) + worker, partners)
    rows, group = rows.append_column("side", pa.array(sides)).filter(is_kept), group[is_kept]
    for start, end in pairwise([*np.flatnonzero(_is_new(group)), len(rows)]):
        yield GroupSample(int(group[start]), rows[start:end])
