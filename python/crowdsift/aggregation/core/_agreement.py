"""Measures of how far the workers agree with each other. Those of shards add up."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, Ids


class Agreement:
    """Its `value` is 1 if the workers always agree, and NaN if no task has two answers."""

    name: str

    def __add__(self, other: Self) -> Self:
        raise NotImplementedError

    @property
    def value(self) -> float:
        raise NotImplementedError


def alpha(answers: float, observed: float, expected: float) -> float:
    """Krippendorff's alpha, from the summed distances within the tasks and between all answers."""
    if answers < 1.5:
        return float("nan")
    return float(1 - (answers - 1) * observed / expected) if expected > 0 else 1.0


@dataclass(frozen=True)
class NominalAlpha(Agreement):
    """Answers are equal or not."""

    name: ClassVar[str] = "Krippendorff's alpha"  # type: ignore[misc]
    differing: float
    counts: Counter[Hashable]

    @classmethod
    def of(cls, tasks: Ids, values: Ids) -> Self:
        sizes = np.bincount(tasks.codes, minlength=tasks.count)
        same = np.bincount(tasks.codes, _core.count_same(tasks.coded, values.coded), tasks.count)
        paired = values.codes[(sizes > 1)[tasks.codes]] if (sizes == 1).any() else values.codes
        counts = zip(values.index.tolist(), np.bincount(paired).tolist(), strict=False)
        return cls(((sizes**2 - same) / np.maximum(sizes - 1, 1)).sum(), Counter(dict(counts)))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.differing + other.differing, self.counts + other.counts)

    @property
    def value(self) -> float:
        total = self.counts.total()
        return alpha(total, self.differing, total**2 - sum(n * n for n in self.counts.values()))


@dataclass(frozen=True)
class IntervalAlpha(Agreement):
    """Answers are numbers, and their distance is the square of their difference."""

    name: str
    answers: int
    mean: float
    # The squared distances from that mean, and the weighted ones from each task's own.
    between: float
    within: float

    @classmethod
    def of(cls, name: str, tasks: Codes, values: Floats) -> Self:
        sizes = np.bincount(tasks)
        values = values - (origin := values[0] if len(values) else 0.0)
        means = np.bincount(tasks, values) / np.maximum(sizes, 1)
        squares = np.bincount(tasks, np.square(values - means[tasks]))
        sizes = np.where(sizes > 1, sizes, 0)
        mean = (sizes * means).sum() / max(sizes.sum(), 1)
        between = squares.sum() + (sizes * (means - mean) ** 2).sum()
        within = (squares * sizes / (sizes - 1)).sum()
        return cls(name, int(sizes.sum()), origin + mean, between, within)

    def __add__(self, other: Self) -> Self:
        answers, gap = self.answers + other.answers, other.mean - self.mean
        share = other.answers / max(answers, 1)
        between = self.between + other.between + self.answers * share * gap**2
        within = self.within + other.within
        return type(self)(self.name, answers, self.mean + share * gap, between, within)

    @property
    def value(self) -> float:
        return alpha(self.answers, self.within, self.answers * self.between)
