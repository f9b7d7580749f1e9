"""The tables of SpanConsensus, from expected counts. `src/aggregate/spans/model.rs` has their
shape."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crowdsift._data.columns import Codes, Floats
from crowdsift.aggregation.core._weighing import IMAGINED_ANSWERS

# So many labels have probabilities of their own, if the table then has no more cells than this.
_MOST_CLASSES, _MOST_CELLS = 32, 4_000_000
CELLS = 24
# Two labels get chains of their own if this share of the rarer one's spans overlap the other.
_LEAST_OVERLAP = 0.02
# A worker's habits with one label start as this many imagined answers of their habits with all.
_LABEL_PRIOR = 20.0
# What is assumed before any answer is seen, and for the crowd is worth so many spans. The rows are
# for a worker's last tag: outside, of the true label, or of another. The columns are for their tag:
# outside, continuing, beginning the true label, or beginning another.
_CROWD_PRIOR = 20.0
_OUTSIDE = np.array([[0.982, 0, 0, 0.018], [1, 0, 0, 0], [0.8, 0.15, 0, 0.05]])
_BEGINNING = np.array([[0.2, 0, 0.7, 0.1], [0.15, 0.3, 0.5, 0.05], [0.2, 0.2, 0.5, 0.1]])
_CONTINUING = np.array([[0.85, 0, 0.1, 0.05], [0.08, 0.9, 0.01, 0.01], [0.1, 0.85, 0.03, 0.02]])
# The chain's steps to the outside, to a continuing tag and to a beginning.
_FROM_OUTSIDE, _FROM_SPAN = np.array([0.75, 0, 0.25]), np.array([0.75, 0.2, 0.05])


@dataclass(frozen=True)
class Census:
    """How often each label and each pair of overlapping labels occurs."""

    labels: Counter[str]
    overlaps: Counter[tuple[str, str]]

    def __add__(self, other: Self) -> Self:
        return type(self)(self.labels + other.labels, self.overlaps + other.overlaps)

    def layers(self, labels: list[str]) -> Codes:
        """Each label gets the first layer without a label that it overlaps."""
        neighbours: dict[str, set[str]] = {label: set() for label in labels}
        for (a, b), count in self.overlaps.items():
            if count >= _LEAST_OVERLAP * min(self.labels[a], self.labels[b]):
                neighbours[a].add(b)
                neighbours[b].add(a)
        layers: dict[str, int] = {}
        for label in labels:
            taken = set(map(layers.get, neighbours[label]))
            layers[label] = next(it for it in range(len(taken) + 1) if it not in taken)
        return np.array(list(layers.values()), np.uint32)


def _shares(counts: np.ndarray) -> Floats:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


class Model(NamedTuple):
    """The core's `Model`."""

    table: Floats
    class_count: int
    classes: Codes
    shares: Floats
    layers: Codes

    @classmethod
    def at_first(cls, census: Census, labels: list[str], workers: int) -> "Model":
        """`labels` starts with the commonest."""
        count = 1 + max(
            min(len(labels), _MOST_CLASSES, _MOST_CELLS // (CELLS * max(workers, 1))), 1
        )
        classes = np.minimum(np.arange(1, len(labels) + 1), count - 1).astype(np.uint32)
        spans, layers = np.array([census.labels[it] for it in labels], float), census.layers(labels)
        shares = spans / np.bincount(layers, spans)[layers]
        nothing = np.zeros(count * (6 + count + CELLS * workers) + len(labels))
        return cls(nothing, count, classes, shares, layers).fitted(nothing)

    def parts(self, table: Floats) -> tuple[Floats, Floats, Floats]:
        count = self.class_count
        ends = np.cumsum([6 * count, count**2, len(self.classes)])
        steps, wrong, _, tags = np.split(table, ends)
        return (
            steps.reshape(count, 2, 3),
            wrong.reshape(count, count),
            tags.reshape(-1, count, 2, 3, 4),
        )

    def fitted(self, counts: Floats) -> "Model":
        (steps, wrong, tags), labels = self.parts(counts), self.class_count - 1
        steps = steps + _CROWD_PRIOR * np.array([_FROM_OUTSIDE, *[_FROM_SPAN] * labels])[:, None]
        wrong = wrong + np.bincount(self.classes, self.shares, labels + 1) * IMAGINED_ANSWERS + 1e-9
        usual = np.array([[_OUTSIDE] * 2, *[[_BEGINNING, _CONTINUING]] * labels])
        usual[1:] = _shares(tags[:, 1:].sum(axis=(0, 1)) + _CROWD_PRIOR * usual[1])
        crowd = _shares(tags.sum(axis=0) + _CROWD_PRIOR * usual)
        # A worker who often misses one label is likely to miss the others too.
        own, imagined = tags[:, 1:], IMAGINED_ANSWERS * usual[1] + 1e-9
        expected = (own.sum(axis=-1, keepdims=True) * crowd[1:]).sum(axis=1)
        factors = np.ones(tags.shape)
        factors[:, 1:] = ((own.sum(axis=1) + imagined) / (expected + imagined))[:, None]
        tags = _shares(tags + _LABEL_PRIOR * _shares(crowd * factors))
        within = self.shares / np.bincount(self.classes, self.shares)[self.classes]
        table = np.concatenate([_shares(steps), _shares(wrong), within, tags], axis=None)
        return self._replace(table=np.log(np.maximum(table, 1e-12)))

    def recalls(self) -> Floats:
        """By worker: the chance that they begin some span where a true one begins."""
        weights = np.bincount(self.classes, self.shares, self.class_count) + 1e-9
        misses = np.exp(self.parts(self.table)[2][:, 1:, 0, 0, 0])
        return np.asarray(1 - misses @ _shares(weights[1:]))
