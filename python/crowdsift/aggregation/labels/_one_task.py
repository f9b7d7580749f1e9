"""LabelConsensus for a single task, with all that it needs from the history prepared once."""

import itertools
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from crowdsift._data.columns import Floats
from crowdsift._data.ids import KnownIds
from crowdsift._data.label_spelling import case_may_matter, label_key
from crowdsift._data.names import name_among
from crowdsift._data.texts import is_null
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._method import known_workers
from crowdsift.aggregation.labels._calibration import Calibration
from crowdsift.aggregation.labels._confusion_model import (
    Counts,
    accuracies_of,
    among_given,
    scores_of,
    subtypes_for,
)
from crowdsift.aggregation.labels._crowd import NONE, Scores
from crowdsift.aggregation.labels._label_history import recoded, stored_counts
from crowdsift.errors import InputError


class _FrozenModel:
    """The scores of pairs of worker and label. The last worker is a typical one."""

    def __init__(self, counts: Counts) -> None:
        self._counts, self._labels = counts, len(counts.confusions)
        self._accuracies, self._classes = accuracies_of(counts), 1 + counts.tasks.sum(axis=0)
        self._order = np.argsort(counts.workers[: len(counts.rows)], kind="stable")
        self._sorted_workers = counts.workers[self._order]
        # All workers' tables together can take a gigabyte, so each is made when it is first used.
        self._tables: dict[int, Floats] = {}
        if subtypes_for(self._labels) == 2:
            self._scores = self._own_scores(len(counts.answers) - 1)
        else:
            every = counts._replace(workers=np.arange(len(counts.answers)))
            self._scores = scores_of(every, self._accuracies, NONE, self._classes)

    def _own_scores(self, worker: int) -> Scores:
        """Its table has a row for each label that the worker may give."""
        counts, labels = self._counts, np.arange(self._labels)
        pairs = self._order[slice(*np.searchsorted(self._sorted_workers, [worker, worker + 1]))]
        rows = np.zeros((len(labels), 2 * len(labels)))
        np.add.at(rows, counts.labels[pairs], counts.rows[pairs])
        own = counts._replace(workers=np.zeros_like(labels), labels=labels, rows=rows)
        return scores_of(own, self._accuracies[[worker]], rows.sum(axis=0)[None], self._classes)

    def _row(self, worker: int, label: int) -> Floats:
        if (table := self._tables.get(worker)) is None:
            table = self._tables[worker] = self._own_scores(worker).table
        row: Floats = table[label]
        return row

    def probabilities(self, workers: list[int], labels: list[int], weights: list[float]) -> Floats:
        scores, count = self._scores, self._labels
        if scores.by_label:
            states = np.dot(weights, scores.table.take(labels, axis=0)) + scores.prior
            np.add.at(states, labels, scores.bonus[workers] * weights)
        else:
            states = np.dot(weights, list(map(self._row, workers, labels))) + scores.prior
            states = np.logaddexp(states[:count], states[count:])
        odds: Floats = np.exp((states - states[states.argmax()]) / math.sqrt(max(sum(weights), 1)))
        is_given = np.zeros(count, bool)
        is_given[list(itertools.compress(labels, weights)) or labels] = True
        return among_given(odds, is_given)


class OneTask:
    def __init__(
        self, history: History, weights: Any, has_groups: bool, exact: bool | None
    ) -> None:
        self._codes, weights = known_workers(history, weights, has_groups)
        self._weights, self._labels = weights.tolist(), history["labels"]
        self._places = {str(label): place for place, label in enumerate(self._labels)}
        self._by_key = {} if exact else {label_key(it): n for n, it in enumerate(self._labels)}
        self._known, self._exact = KnownIds(self._codes), exact
        least = 0 if history["has_sets"] else 1 / max(len(self._labels), 1)
        self._calibration = Calibration.of(history["trials"], least)
        codes = np.array([self._codes[name] for name in history["workers"]], np.intp)
        self._has_sets, self._models = history["has_sets"], []
        for name in [f"{label}:" for label in self._labels] if self._has_sets else [":"]:
            if (counts := stored_counts(history, name)) is None:
                raise InputError("the model has seen no answers yet")
            labels = len(counts.confusions)
            counts = recoded(counts, codes, len(weights), np.arange(labels), labels)
            self._models.append(_FrozenModel(counts))

    def _place(self, label: Hashable) -> int:
        if (place := self._places.get(name_among(self._places, label))) is not None:
            return place
        place = None if is_null(label) else self._by_key.get(label_key(label))
        if place is None or (self._exact is None and case_may_matter([label, self._labels[place]])):
            problem = "is missing" if is_null(label) else f"{label!r} is new: use partial_fit"
            raise InputError(f"the label {problem}")
        return place

    def __call__(self, answers: Mapping[Any, Any]) -> tuple[object, float]:
        pairs, new = list(answers.items()), len(self._weights) - 1
        if not pairs:
            raise InputError("a task needs at least one answer")
        workers = [self._codes.get(self._known.name(worker), new) for worker, _ in pairs]
        weights = [self._weights[it] / (1 if it == new else workers.count(it)) for it in workers]
        if not self._has_sets:
            labels = [self._place(label) for _, label in pairs]
            found = self._models[0].probabilities(workers, labels, weights)
            winner = found.argmax()
            return self._labels[winner], float(self._calibration(found.item(winner)))
        given = ([it] if isinstance(it, str | int) else it for _, it in pairs)
        sets = [set(map(self._place, labels)) for labels in given]
        chances = [
            model.probabilities(workers, [int(place in it) for it in sets], weights).item(1)
            for place, model in enumerate(self._models)
        ]
        chosen = [place for place, it in enumerate(chances) if it > 0.5]
        if not chosen and all(sets):
            chosen = [max(sorted(set.union(*sets)), key=chances.__getitem__)]
        confidence = math.prod(it if n in chosen else 1 - it for n, it in enumerate(chances))
        return [self._labels[it] for it in chosen], float(self._calibration(confidence))
