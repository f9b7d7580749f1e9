"""Sets of labels, aggregated one label at a time."""

from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsift._data.columns import sorted_ids
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.labels._estimator import LabelEstimator, read_labels
from crowdsift.aggregation.labels._label_sets import members
from crowdsift.aggregation.labels._vote import MajorityVote
from crowdsift.errors import InputTypeError


class BinaryRelevance(Estimator):
    """For answers that are lists of labels. It asks of each label in turn whether it applies.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3]})
    >>> answers["label"] = [["cat", "dog"], ["cat", "dog"], ["cat", "fox"]]
    >>> crowdsift.BinaryRelevance().fit_predict(answers)[1]
    ['cat', 'dog']

    Args:
        base_aggregator: The method for each label, which sees 1 where an answer has the label and
            0 elsewhere. The default is `MajorityVote()`, for which a tie leaves the label out.

    Attributes:
        labels_: The list of each task's labels, which may be empty.
        aggregators_: A dict with the fitted copy of `base_aggregator` for each label.
    """

    labels_: pd.Series
    aggregators_: dict[Any, LabelEstimator]

    def __init__(self, base_aggregator: LabelEstimator | None = None) -> None:
        self.base_aggregator = base_aggregator

    def _method(self) -> LabelEstimator:
        base = MajorityVote() if self.base_aggregator is None else self.base_aggregator
        if not isinstance(base, LabelEstimator):
            raise InputTypeError(f"base_aggregator must aggregate labels, and {base!r} does not")
        return base._method()

    def fit(self, data: Any, y: None = None) -> Self:
        """Aggregates `data`, which has `task`, `worker`, and a list in each row of `label`."""
        base = self._method()
        answers, workers = read_labels(data, base.exact_labels)
        values, tasks = answers.values[0], answers.tasks.index
        sets = [members(value) for value in values.index]
        ids = {"task": tasks.take(answers.tasks.codes), "worker": workers.index.take(workers.codes)}
        rows = pd.DataFrame(ids)
        fitted = {}
        for label in sorted_ids([label for it in sets for label in it], "label").tolist():
            has_label = np.array([label in it for it in sets], np.int64)
            fitted[label] = base._method().fit(rows.assign(label=has_label[values.codes]))
        tasks = next((it.labels_.index for it in fitted.values()), tasks)
        lists: list[list[object]] = [[] for _ in tasks]
        for label, aggregator in fitted.items():
            for task in np.flatnonzero(aggregator.labels_.to_numpy()):
                lists[task].append(label)
        labels = pd.Series(lists, tasks, object, "agg_label")
        self._fitted({}, labels_=labels, aggregators_=fitted)
        return self

    def fit_predict(self, data: Any, y: None = None) -> pd.Series:
        """Fits, and returns `labels_`."""
        return self.fit(data).labels_
