"""Counts of how the answers compare with the results. Those of shards add up."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Column, Floats, Ids, Integers
from crowdsift._data.label_lists import label_ids
from crowdsift.aggregation.core._kind import Tally
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.labels._label_sets import is_set, members

_MOST_CONFUSIONS = 40


def as_lists(sets: pd.Index, labels: pd.Index) -> NDArray[np.object_]:
    """Sets of labels as lists in the order of `labels`."""
    place = {label: at for at, label in enumerate(labels.tolist())}
    ordered = (sorted(members(it), key=place.__getitem__) for it in sets)
    return np.fromiter(ordered, object, len(sets))


def _compared(answers: Answers, results: Column) -> tuple[Ids, NDArray[np.bool_]]:
    """The tasks' results as ids, and for each answer whether it equals its task's."""
    given, found = answers.values[0], label_ids(results)
    places = found.index.get_indexer(given.index)
    return found, places[given.codes] == found.codes[answers.tasks.codes]


def count_agreeing(answers: Answers, results: Column) -> NDArray[np.int64]:
    """For each task, how many answers equal its result exactly."""
    tasks = answers.tasks
    return np.bincount(tasks.codes[_compared(answers, results)[1]], minlength=tasks.count)


def _readable(values: pd.Index) -> pd.Index:
    """Sets of labels are spelled as JSON lists."""
    if values.dtype.kind != "O" or not any(map(is_set, values)):
        return values
    return pd.Index([spelled(it) for it in values], dtype=object)


def spelled(value: Hashable) -> Hashable:
    if not is_set(value):
        return value
    return json.dumps(sorted(map(str, members(value))), ensure_ascii=False)


def _summed(keys: Integers, counts: Integers | None) -> tuple[Integers, Integers]:
    """The distinct keys in rising order, with the total count of each."""
    if keys.max(initial=0) < 4 * len(keys):
        totals = np.bincount(keys, counts)
        return (distinct := np.flatnonzero(totals)), totals[distinct].astype(np.int64)
    codes, distinct = _core.factorize_integers(keys)
    return distinct, np.bincount(codes, counts, len(distinct)).astype(np.int64)


class _Cells(NamedTuple):
    """How often each worker gave each answer where each was the result. Both are among `names`."""

    names: pd.Index
    keys: Integers
    counts: Integers

    @classmethod
    def of(cls, names: pd.Index, codes: Sequence[np.ndarray], counts: Integers | None) -> "_Cells":
        workers, results, given = codes
        keys = (workers.astype(np.int64) * len(names) + results) * len(names) + given
        return cls(names, *_summed(keys, counts))

    def codes(self) -> tuple[Integers, Integers, Integers]:
        """The worker, the result and the answer of each cell."""
        rest, given = np.divmod(self.keys, max(len(self.names), 1))
        return *np.divmod(rest, max(len(self.names), 1)), given

    def keys_among(self, names: pd.Index) -> Integers:
        if names.equals(self.names):
            return self.keys
        (workers, results, given), places = self.codes(), names.get_indexer(self.names)
        return np.asarray((workers * len(names) + places[results]) * len(names) + places[given])


def _joined(parts: Sequence[_Cells]) -> _Cells:
    if len(parts) == 1:
        return parts[0]
    names = reduce(pd.Index.append, (it.names for it in parts)).unique()
    keys = np.concatenate([it.keys_among(names) for it in parts])
    return _Cells(names, *_summed(keys, np.concatenate([it.counts for it in parts])))


@dataclass(frozen=True)
class LabelTally(Tally):
    # Those of several shards, which are joined only once they have grown, to keep the time linear.
    parts: Sequence[_Cells]

    @classmethod
    def of(cls, answers: Answers, results: Column) -> Self:
        """`results` is a column with each task's result, of the same type as the answers."""
        values, found, tasks = answers.values[0], label_ids(results), answers.tasks.codes
        places = values.index.get_indexer(found.index)
        others = found.index[places < 0]
        places[places < 0] = values.count + np.arange(len(others))
        names = _readable(values.index.append(others) if len(others) else values.index)
        cells = _Cells.of(
            names, (answers.workers[0], places[found.codes][tasks], values.codes), None
        )
        return cls([cells])

    def __add__(self, other: "LabelTally") -> "LabelTally":
        parts = [*self.parts, *other.parts]
        if sum(len(it.keys) for it in parts[1:]) > 2 * len(parts[0].keys):
            parts = [_joined(parts)]
        return LabelTally(parts)

    @cached_property
    def _cells(self) -> _Cells:
        return _joined(self.parts)

    def most_confused(self) -> list[tuple[str, str, int, float]]:
        (_, results, given), (names, _, counts) = self._cells.codes(), self._cells
        answers = dict(zip(names, np.bincount(results, counts, len(names)), strict=True))
        rows = pd.DataFrame({"result": names[results], "given": names[given], "count": counts})
        sums = rows[results != given].groupby(["result", "given"])["count"].sum()
        sums = sums.nlargest(_MOST_CONFUSIONS)
        return [
            (str(result), str(given), count, count / answers[result])
            for (result, given), count in zip(sums.index.tolist(), sums.tolist(), strict=True)
        ]

    def _kappas(self, answers: Integers, hits: Floats) -> Floats:
        """Cohen's kappa between each worker's answers and the results of the same tasks. It is NaN
        for a worker whose answers and results are all one label."""
        (workers, *labels), (names, _, counts) = self._cells.codes(), self._cells
        results, given = (_summed(workers * len(names) + it, counts) for it in labels)
        keys, own, other = np.intersect1d(results[0], given[0], True, return_indices=True)
        both = results[1][own].astype(np.float64) * given[1][other]
        lucky = np.bincount(keys // max(len(names), 1), both, len(answers))
        room = answers.astype(np.float64) ** 2 - lucky
        kappas: Floats = (answers * hits - lucky) / np.where(room > 0, room, np.nan)
        return kappas

    def worker_columns(self, answers: Integers) -> dict[str, np.ndarray]:
        (workers, results, given), (names, _, counts) = self._cells.codes(), self._cells
        wrong = np.flatnonzero(results != given)
        errors = np.bincount(workers[wrong], counts[wrong], len(answers)).astype(np.float64)
        most = np.zeros(len(answers), np.int64)
        np.maximum.at(most, workers[wrong], counts[wrong])
        tied = wrong[counts[wrong] == most[workers[wrong]]]
        # The names break ties, so that the order of the shards plays no part.
        ranks = np.argsort(np.argsort(np.array(list(map(str, names)), object)))
        tied = tied[np.lexsort((ranks[given[tied]], ranks[results[tied]]))[::-1]]
        confused = np.full((2, len(answers)), np.nan, object)
        confused[:, workers[tied]] = names.to_numpy(object)[np.stack([results[tied], given[tied]])]
        return {
            "error_rate": errors / np.maximum(answers, 1),
            "confused_label": confused[0],
            "confused_with": confused[1],
            "confusions": most,
            "kappa": self._kappas(answers, answers - errors),
        }
