"""Counts of how the answers compare with the results and each other. Those of shards add up."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Column, Floats, Ids, Integers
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


def _added(a: pd.Series, b: pd.Series) -> pd.Series:
    if a.empty or b.empty:
        return b if a.empty else a
    levels = list(range(a.index.nlevels))
    both: pd.Series = pd.concat([a, b]).groupby(level=levels, sort=False).sum()
    return both


@dataclass(frozen=True)
class Coincidences:
    """By two labels: how often two answers to one task have them, weighted as Krippendorff does."""

    counts: "pd.Series[float]"

    @classmethod
    def of(cls, tasks: Codes, values: Codes, names: pd.Index) -> Self:
        from scipy import sparse

        sizes = np.bincount(tasks)
        weights = np.where(sizes > 1, 1 / np.maximum(sizes - 1, 1), 0)[tasks]
        plain, weighted = (
            sparse.csr_array((it, (tasks, values)), (len(sizes), len(names)))
            for it in (np.ones(len(tasks)), weights)
        )
        cells: Any = (weighted.T @ plain).tocoo()
        # An answer is not paired with itself.
        alone = np.bincount(values, weights, len(names))[cells.row] * (cells.row == cells.col)
        levels: list[Any] = [names, names]
        index = pd.MultiIndex(levels, [cells.row, cells.col], verify_integrity=False)
        return cls(pd.Series(cells.data - alone, index))

    def alpha(self, distance: Callable[[Any, Any], float] | None = None) -> float:
        """NaN if no task has two answers."""
        index: Any = self.counts.index
        first, second = (index.get_level_values(level) for level in (0, 1))
        codes, labels = first.factorize()
        totals, counts = np.bincount(codes, self.counts), self.counts.to_numpy()
        if (total := totals.sum()) < 1.5:
            return float("nan")
        if distance is None:
            observed, expected = counts[first != second].sum(), total**2 - (totals**2).sum()
        else:
            names = labels.tolist()
            table = np.array([[distance(a, b) for b in names] for a in names], np.float64)
            observed = (counts * table[codes, labels.get_indexer(second)]).sum()
            expected = totals @ table @ totals
        return float(1 - (total - 1) * observed / expected) if expected > 1e-9 else 1.0


@dataclass(frozen=True)
class LabelTally(Tally):
    """`confusions` counts the wrong answers by worker code, result and answer."""

    confusions: "pd.Series[int]"
    coincidences: Coincidences
    # By result: how many answers its tasks have.
    answers: "pd.Series[int]"
    # The right answers, by worker code and result.
    hits: "pd.Series[int]"

    @classmethod
    def of(cls, answers: Answers, results: Column) -> Self:
        """`results` is a column with each task's result, of the same type as the answers."""
        values, (found, agrees) = answers.values[0], _compared(answers, results)
        given, results, wrong = _readable(values.index), _readable(found.index), ~agrees
        of_rows = found.codes[answers.tasks.codes]
        rows = {"worker": answers.workers[0], "result": of_rows, "given": values.codes}
        counts = pd.DataFrame({name: it[wrong] for name, it in rows.items()}).value_counts()
        workers, *both = (counts.index.get_level_values(it).to_numpy() for it in rows)
        labels = results[both[0]], given[both[1]]
        index = pd.MultiIndex.from_arrays([workers, *labels], names=list(rows))
        coincidences = Coincidences.of(answers.tasks.codes, values.codes, given)
        by_result = pd.Series(np.bincount(of_rows, minlength=len(results)), results)
        keys = rows["worker"][agrees].astype(np.int64) * len(results) + of_rows[agrees]
        codes, keys = _core.factorize_integers(keys)
        workers, right = np.divmod(keys, max(len(results), 1))
        pairs = pd.MultiIndex.from_arrays([workers, results[right]], names=["worker", "result"])
        hits = pd.Series(np.bincount(codes, minlength=len(keys)), pairs)
        return cls(counts.set_axis(index), coincidences, by_result[by_result > 0], hits)

    def __add__(self, other: "LabelTally") -> "LabelTally":
        return LabelTally(
            _added(self.confusions, other.confusions),
            Coincidences(_added(self.coincidences.counts, other.coincidences.counts)),
            _added(self.answers, other.answers),
            _added(self.hits, other.hits),
        )

    def facts(self) -> list[tuple[str, str]]:
        alpha = self.coincidences.alpha()
        return [] if np.isnan(alpha) else [("Krippendorff's alpha", f"{alpha:.2f}")]

    def most_confused(self) -> list[tuple[str, str, int, float]]:
        counts = self.confusions.groupby(["result", "given"]).sum().nlargest(_MOST_CONFUSIONS)
        return [
            (str(result), str(given), count, count / self.answers[result])
            for (result, given), count in zip(counts.index.tolist(), counts.tolist(), strict=True)
        ]

    def _kappas(self, workers: int) -> Floats:
        """Cohen's kappa between each worker's answers and the results of the same tasks. It is NaN
        for a worker whose answers and results are all one label."""
        wrong, right = (it.rename("count").reset_index() for it in (self.confusions, self.hits))
        right = right.assign(given=right["result"])
        rows = pd.concat([wrong, right]) if len(wrong) else right
        results, given = (
            rows.groupby(["worker", it], sort=False)["count"].sum().rename_axis(["worker", "label"])
            for it in ("result", "given")
        )
        both = results * given.reindex(results.index, fill_value=0)
        total, hits, lucky = (
            np.bincount(it.index.get_level_values(0).to_numpy(np.intp), it.to_numpy(float), workers)
            for it in (results, self.hits, both)
        )
        room = total**2 - lucky
        kappas: Floats = (total * hits - lucky) / np.where(room > 0, room, np.nan)
        return kappas

    def worker_columns(self, answers: Integers) -> dict[str, np.ndarray]:
        rows = self.confusions.rename("count").reset_index()
        wrong = np.bincount(rows["worker"].to_numpy(np.intp), rows["count"], len(answers))
        # The names break ties, so that the order of the shards plays no part.
        rows = rows.assign(order=rows["result"].astype(str) + rows["given"].astype(str))
        rows = rows.sort_values(["count", "order"], ascending=[False, True])
        most = rows.drop_duplicates("worker").astype({"result": object, "given": object})
        most = most.set_index("worker").reindex(range(len(answers)))
        return {
            "error_rate": wrong / np.maximum(answers, 1),
            "confused_label": most["result"].to_numpy(),
            "confused_with": most["given"].to_numpy(),
            "confusions": most["count"].fillna(0).to_numpy(np.int64),
            "kappa": self._kappas(len(answers)),
        }
