"""The answers of a labelling job, as its methods see them: by pair of worker and label.

A method holds a row of scores for each pair that occurs. In a pass, each shard gets the rows of
its own pairs, Rust works out the probabilities of its tasks' labels, and their sums come back.
"""

import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, factorize
from crowdsift._engine.memory import release_memory, require_memory
from crowdsift._engine.parsing import load_arrays
from crowdsift._engine.runners import LocalRunner
from crowdsift._engine.urls import local_copy
from crowdsift._engine.workspace import publishing
from crowdsift.aggregation.core._method import Job, Result
from crowdsift.aggregation.core._shard import NO_ROW, Answers, MemoryShard, Shard, Storage

# The label of each of a shard's values, and how many labels there are.
LabelsOfValues: TypeAlias = tuple[Codes, int]
# Some rows of an array, or all of them.
Selection: TypeAlias = NDArray[np.intp] | slice
NONE: Floats = np.zeros(0)
# For the memory limit. A method holds several tables of a number for each pair and label at once.
_BYTES_PER_PAIR = 64
_BYTES_PER_POOLED_ANSWER = 12
_BYTES_PER_CELL = 6 * 8


class Scores(NamedTuple):
    """The core's `Scores`: what each pair adds to the scores of a task's labels."""

    prior: Floats
    table: Floats = NONE
    bonus: Floats = NONE
    by_label: bool = False
    is_vote: bool = False
    holds_gold: bool = True

    def of(self, pairs: Selection) -> "Scores":
        """The scores of some pairs."""
        if isinstance(pairs, slice):
            return self
        table = self.table if self.by_label or not self.table.size else self.table.take(pairs, 0)
        bonus = self.bonus[pairs] if self.bonus.size else NONE
        return Scores(self.prior, table, bonus, *self[3:])

    def flat(self, pairs: Selection) -> "Scores":
        """The same with the table flattened, as the core takes it."""
        own = self.of(pairs)
        return Scores(own.prior, own.table.ravel(), *own[2:])


class Sums(NamedTuple):
    """The core's `Sums`, over all shards."""

    counts: Floats
    right: Floats
    states: Floats
    by_answers: Floats
    log_likelihood: float
    entropy: float


@dataclass(frozen=True)
class CodedAnswers:
    """A shard's answers as numbers. A value is an answer as it was given: a label, or a set."""

    judgments: _core.Judgments
    # What the judgments were made from, if they must be saved.
    arrays: tuple[Any, ...] = ()

    @classmethod
    def from_arrays(cls, *arrays: Any) -> "CodedAnswers":
        tasks, task_count, workers, values, value_count, *rest = arrays
        return cls(
            _core.Judgments((tasks, task_count), workers, (values, value_count), *rest), arrays
        )

    @classmethod
    def of(
        cls, answers: Answers, weights: Floats | None, leaders: Codes | None, shares_vote: bool
    ) -> "CodedAnswers":
        """`weights` and `leaders`, the codes under which the workers vote, are by worker."""
        (values, true_values), tasks, workers = answers.values, answers.tasks, answers.workers[0]
        truths = np.full(tasks.count if len(true_values) else 0, NO_ROW, np.uint32)
        truths[answers.truths.tasks] = true_values
        own = answers.weights
        if weights is not None:
            own = weights[workers] if own is None else own * weights[workers]
        own = (NONE if own is None else own).astype(np.float32)
        workers = workers if leaders is None else leaders[workers]
        return cls.from_arrays(*tasks.coded, workers, *values.coded, own, truths, shares_vote)

    def save(self, path: Path) -> None:
        with publishing(path) as partial, partial.open("wb") as file:
            np.savez(file, *self.arrays)

    @classmethod
    def load(cls, path: Path) -> tuple["CodedAnswers", int]:
        stored = (it if it.ndim else it.item() for it in load_arrays(local_copy(path)))
        judgments = cls.from_arrays(*stored).judgments
        return cls(judgments), judgments.bytes


CODED = Storage(".judgments", CodedAnswers.save, CodedAnswers.load)


class Census(NamedTuple):
    """What the driver must know of a shard. The arrays are by the shard's own pair."""

    values: pd.Index
    workers: Codes
    value_codes: Codes
    weights: Floats
    tasks: int
    gold_tasks: int


def _coded(
    shard: Shard, weights: Floats | None, leaders: Codes | None, shares_vote: bool, *, threads: int
) -> tuple[_core.Judgments, pd.Index, int]:
    """Also gives the shard's values, and its number of gold tasks."""
    answers = shard.answers()
    shard.store(CODED, coded := CodedAnswers.of(answers, weights, leaders, shares_vote))
    return coded.judgments, answers.values[0].index, len(answers.truths.tasks)


def _census(judgments: _core.Judgments, values: pd.Index, gold_tasks: int) -> Census:
    return Census(values, *judgments.pairs(), judgments.pair_weights(), judgments.tasks, gold_tasks)


def _own_census(
    shard: Shard, weights: Floats | None, leaders: Codes | None, shares_vote: bool, *, threads: int
) -> Census:
    return _census(*_coded(shard, weights, leaders, shares_vote, threads=threads))


def take_census(
    job: Job, weights: Floats | None, leaders: Codes | None, shares_vote: bool, may_pool: bool
) -> tuple[Job, list[Census]]:
    """The job to fit, and the census of each of its shards.

    Coded answers are so small that they mostly fit in one shard. A round then needs no table for
    each shard, and the core shares it among all threads.
    """
    settings, runner = (weights, leaders, shares_vote), job.runner
    fits = _BYTES_PER_POOLED_ANSWER * job.answer_count <= job.spare_memory
    if not (may_pool and fits and len(job.shards) > 1 and isinstance(runner, LocalRunner)):
        return job, list(job.map(_own_census, *settings, title="Counting"))
    pooling, gold_tasks = _core.Pooling(), 0
    codes: dict[Hashable, int] = {}
    for judgments, own, gold in job.map(_coded, *settings, title="Counting"):
        known = [codes.setdefault(value, len(codes)) for value in own.tolist()]
        pooling.add(judgments, np.array(known, np.uint32))
        gold_tasks += gold
    values = factorize(pd.Series(list(codes)), "label")
    # The rounds run in other threads, which cannot reuse what the shards' threads have freed.
    release_memory()
    judgments = pooling.finish(values.codes)
    release_memory()
    pool = MemoryShard(Answers.without_workers(values, values.index.to_series()))
    pool.store(CODED, CodedAnswers(judgments))
    return replace(job, shards=[pool]), [_census(judgments, values.index, gold_tasks)]


def pair_keys(workers: Codes, values: Codes, labels: LabelsOfValues) -> NDArray[np.int64]:
    return workers.astype(np.int64) * labels[1] + labels[0].take(values)


class Crowd:
    """All answers of a job, where each has one of `label_count` labels.

    The pairs are sorted by worker and then by label. `workers`, `labels` and `answers` give each
    pair's worker, its label, and the total weight of its answers.
    """

    def __init__(self, job: Job, shards: Sequence[Census], labels: Sequence[LabelsOfValues]):
        self.job, self._labels = job, labels
        self.worker_count, self.label_count = job.worker_count, labels[0][1]
        self.task_count = sum(shard.tasks for shard in shards)
        self._listed_pairs = sum(len(shard.workers) for shard in shards)
        self._require_memory(0)
        keys = [
            pair_keys(shard.workers, shard.value_codes, own)
            for shard, own in zip(shards, labels, strict=True)
        ]
        self._pairs: list[Selection] = [slice(None)]
        self.keys = keys[0]
        if len(keys) > 1 or (self.keys[1:] <= self.keys[:-1]).any():
            self.keys = np.unique(np.concatenate(keys))
            self._pairs = [np.searchsorted(self.keys, own) for own in keys]
        self.workers, self.labels = np.divmod(self.keys, self.label_count)
        self.coded_workers = self.workers.astype(np.uint32), self.worker_count
        (self.answers,) = self.by_pair((shard.weights,) for shard in shards)
        self.worker_answers, self.total = self.by_worker(self.answers), float(self.answers.sum())

    def _require_memory(self, cells: int) -> None:
        needed = _BYTES_PER_PAIR * self._listed_pairs + _BYTES_PER_CELL * cells
        if needed <= self.job.spare_memory:
            return
        what = f"the figures on {self.worker_count:,} workers and {self.label_count:,} labels"
        advice = "choose a method without a table of confusions" if cells else "check --worker"
        require_memory(needed, self.job.spare_memory, what, advice)

    def map(
        self, step: Callable[..., Result], rows: Callable[[Selection], object], *more: object
    ) -> Iterator[Result]:
        """Yields `step(shard, labels, rows(pairs), *more)`, where `pairs` are the shard's own."""
        own = zip(self._labels, map(rows, self._pairs), strict=True)
        return self.job.map(step, *more, each=own)

    def by_pair(self, parts: Iterator[Sequence[Floats]]) -> Sequence[Floats]:
        """Adds up the shards' arrays, which have a row for each of their own pairs."""
        totals: Sequence[Floats] = ()
        for pairs, arrays in zip(self._pairs, parts, strict=True):
            if isinstance(pairs, slice):
                return arrays
            totals = totals or [np.zeros((len(self.keys), *it.shape[1:])) for it in arrays]
            for total, array in zip(totals, arrays, strict=True):
                np.add.at(total, pairs, array)
        return totals

    def by_worker(self, of_pairs: Floats) -> Floats:
        """Adds up a number, or a row of numbers, over each worker's pairs."""
        row = of_pairs.shape[1:]
        totals = _core.sum_rows(self.coded_workers, of_pairs.ravel(), math.prod(row))
        return totals.reshape(self.worker_count, *row)

    def vote(self, skills: Floats | None = None, subtypes: int = 1) -> Scores:
        """The scores of a vote, which is weighted if there are `skills` by worker."""
        bonus = np.ones(len(self.keys)) if skills is None else skills[self.workers]
        return Scores(np.zeros(subtypes * self.label_count), bonus=bonus, is_vote=True)

    def sums(self, scores: Scores, with_counts: bool = False) -> Sums:
        """The E step. It gives `counts` if they are asked for, and `right` unless they tell it."""
        others: list[Any] = []
        by_pair, width = with_counts and not scores.by_label, len(scores.prior)
        self._require_memory(with_counts * width * (len(self.keys) if by_pair else width))

        def parts() -> Iterator[Sequence[Floats]]:
            for (counts, right, *lists), *rest in self.map(_sums, scores.flat, with_counts):
                more = [0 if by_pair else counts, *lists, *rest]
                others[:] = map(operator.add, others, more) if others else more
                yield (counts.reshape(-1, width) if by_pair else right,)

        (own,) = self.by_pair(parts())
        if by_pair:
            return Sums(own, NONE, *others[1:])
        return Sums(others[0].reshape(-1, width), own, *others[1:])

    def agreement(self, scores: Scores | None) -> Floats:
        """The share of each worker's answers that equal the likeliest label, or without `scores`
        the gold. It is NaN for a worker with no such task. Repeated answers count once."""
        rows = (lambda _: None) if scores is None else scores.flat
        judged, right = map(self.by_worker, self.by_pair(self.map(_agreement, rows)))
        shares: Floats = right / np.where(judged > 0, judged, np.nan)
        return shares


def _sums(
    shard: Shard, labels: LabelsOfValues, scores: Scores, with_counts: bool, *, threads: int
) -> tuple[list[Floats], float, float]:
    return shard.cached(CODED).judgments.sums(labels, scores, with_counts, threads)


def _agreement(
    shard: Shard, labels: LabelsOfValues, scores: Scores | None, *, threads: int
) -> Sequence[Floats]:
    return shard.cached(CODED).judgments.agreement(labels, scores, threads)
