"""Adds batches to a history, so that an answer which comes again still counts once.

A batch is known by a sample: its answers with the lowest places, where a *place* is a hash of a
task and a worker. A batch that holds all of an earlier one replaces it. That covers a job that is
run again, a batch for which more answers were bought, and an export that grows from day to day.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsift._stored.models import Entries
from crowdsift.aggregation.core._groups import named_groups
from crowdsift.aggregation.core._hashes import Hashes, id_hashes, mixed
from crowdsift.aggregation.core._history import History, records_of, united
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.core._method import Job, SomeMethod
from crowdsift.aggregation.core._shard import Shard
from crowdsift.errors import InputError

# So many batches can be taken out again, because a history keeps their own counts too.
_MOST_RECENT = 10
_SAMPLED, _MOST_IN_ALL_SAMPLES = 1024, 250_000
# Jobs reuse their tasks' ids, and two batches then share some answers by chance. They count as the
# same answers if chance would have made this many differ, and under a tenth of that many do.
_LEAST_EXPECTED = 8
# Control tasks come back in every batch, so a smaller share of old answers is no overlap.
_LEAST_OVERLAP = 0.25


def _lowest(rows: Hashes) -> Hashes:
    if len(rows) > _SAMPLED:
        rows = rows[rows[:, 0] <= np.partition(rows[:, 0], _SAMPLED)[_SAMPLED]]
    return rows[np.lexsort(rows.T[::-1])[:_SAMPLED]]


def _sample(shard: Shard, kind: Kind, workers: Hashes, *, threads: int) -> tuple[int, Hashes]:
    """The sum of a hash of each answer, and the sample, which has a row of place and answer."""
    answers = shard.answers()
    values = kind.fingerprints(answers, threads)[0].astype(np.uint64)
    places = mixed(id_hashes(answers.tasks)[answers.tasks.codes], workers[answers.workers[0]])
    # A file leaves out the empty answers that a frame has.
    rows = np.stack([places, values], axis=1)[values != 0]
    return int(mixed(rows[:, 0], rows[:, 1]).sum()), _lowest(rows)


def _without(method: SomeMethod, history: History, batch: str) -> History:
    recent, samples = dict(history["recent"]), history["samples"]
    counts = method.added(history, History(recent.pop(batch)), -1)
    own = {"recent": recent, "samples": samples[samples[:, 0] != np.uint64(int(batch, 16))]}
    own["batches"] = history["batches"] | {batch: False}
    return History(records_of(history) | counts | own)


class Room(NamedTuple):
    """A history without the batches that a new one replaces, and the share of the new one's
    answers that the history still holds."""

    history: History | None
    overlap: float

    @classmethod
    def for_batch(cls, method: SomeMethod, history: History, batch: str, sample: Hashes) -> "Room":
        samples, overlap = history["samples"], 0.0
        is_met = np.isin(samples[:, 1], sample[:, 0])
        numbers, counts = np.unique(samples[is_met, 0], return_counts=True)
        for number in numbers[(counts >= _LEAST_EXPECTED) | (numbers == np.uint64(int(batch, 16)))]:
            both = samples[samples[:, 0] == number, 1:], sample
            # Up to here, each sample has all answers of its batch.
            ends = (it[-1, 0] for it in both if len(it) == _SAMPLED)
            end = min(ends, default=np.iinfo(np.uint64).max)
            old, new = (it[it[:, 0] <= end] for it in both)
            met = np.isin(old[:, 0], new[:, 0]).sum()
            same = np.isin(mixed(*old.T), mixed(*new.T)).sum()
            shares = np.unique(both[0][:, 1], return_counts=True)[1] / len(both[0])
            expected, earlier = met * (1 - shares @ shares), f"{number:016x}"
            if earlier != batch and not _LEAST_EXPECTED <= expected >= 10 * (met - same):
                continue
            # A later export may lack a few answers that were rejected in the meantime.
            is_whole = met == len(old) or met >= max(0.9 * len(old), len(new))
            if is_whole and earlier in history["recent"]:
                history = _without(method, history, earlier)
            else:
                overlap += np.isin(new[:, 0], old[:, 0]).mean()
        return cls(history, overlap)

    def require_new(self, purpose: str) -> None:
        if self.overlap >= _LEAST_OVERLAP:
            raise InputError(
                f"the model already holds about {min(self.overlap, 1):.0%} of these answers, so "
                f"they cannot {purpose}. Give only the new tasks, or the whole of one of the "
                f"model's last {_MOST_RECENT} batches"
            )

    def is_held(self) -> bool:
        """Whether the history holds all the answers. Raises if it holds only some."""
        if self.overlap < 1:
            self.require_new("be added to it")
        return self.overlap >= 1

    def filled(self, method: SomeMethod, batch: str, own: Entries) -> History:
        """`own` has the batch's counts, its `sample`, and its groups."""
        found = History(records_of(self.history) | method.added(self.history, History(own), 1))
        groups, alike = (
            united([*(it for it in found[key] if it not in own["cleared"]), *own[key]])
            for key in ("groups", "alike")
        )
        sample = np.insert(own["sample"], 0, np.uint64(int(batch, 16)), axis=1)
        return found.changed(
            groups=groups,
            alike=[it for it in alike if not any(set(it) <= set(group) for group in groups)],
            batches=found["batches"] | {batch: True},
            recent=dict([*found["recent"].items(), (batch, own)][-_MOST_RECENT:]),
            samples=np.concatenate([found["samples"], sample])[-_MOST_IN_ALL_SAMPLES:],
        )


class Batch:
    """The answers of a job, beside the batches of the job's history."""

    def __init__(self, method: SomeMethod, job: Job) -> None:
        self._method, self._job, self.room = method, job, Room(None, 0.0)
        if job.history is not None:
            self.room = Room.for_batch(method, job.history, *self._id_and_sample)

    @cached_property
    def _id_and_sample(self) -> tuple[str, Hashes]:
        job, total, sample = self._job, 0, np.zeros((0, 2), np.uint64)
        # A job without workers has one placeholder.
        workers = np.append(id_hashes(job.worker_ids()), np.uint64(0))
        for own, more in job.map(_sample, self._method.kind, workers):
            total, sample = total + own, _lowest(np.vstack([sample, more]))
        return f"{total % 2**64:016x}", sample

    def starting(self, job: Job) -> Job:
        """The job with a history that lacks the batches which this one replaces."""
        return replace(job, history=self.room.history)

    def added(self, state: object, job: Job) -> History:
        """`job` is the one that `state` was fitted on."""
        (batch, sample), groups = self._id_and_sample, self._method.groups(state)
        own = self._method.learned(state, job) | {
            "sample": sample,
            "groups": named_groups(groups.leaders, job.worker_names),
            "alike": named_groups(groups.alike, job.worker_names),
            "cleared": list(groups.cleared),
        }
        return self.room.filled(self._method, batch, own)

    def remembered(self, state: object, job: Job) -> History:
        """The history that has this batch once."""
        held = self._job.history if self.room.is_held() else None
        return held or self.added(state, job)
