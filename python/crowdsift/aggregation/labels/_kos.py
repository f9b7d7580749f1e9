"""KOS, which passes messages between tasks and workers."""

from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import whole_number
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.labels._estimator import read_labels
from crowdsift.errors import InputError


class KOS(Estimator):
    """Chooses between two labels by message passing (Karger, Oh and Shah 2014).

    >>> answers = pd.DataFrame({"task": [1, 1, 1, 2, 2, 2], "worker": list("abcabc")})
    >>> answers["label"] = ["yes", "yes", "no", "no", "no", "yes"]
    >>> crowdsift.KOS().fit_predict(answers).tolist()
    ['yes', 'no']

    It takes a frame that fits in memory, and is no method of the command.

    Args:
        n_iter: The number of rounds.
        random_state: The seed of the first messages.

    Attributes:
        labels_: The label of each task. Where no message reaches a task, the majority decides.
    """

    labels_: pd.Series

    def __init__(self, n_iter: int = 100, random_state: int = 0) -> None:
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(self, data: Any, y: None = None) -> Self:
        """Aggregates `data`, which has the columns `task`, `worker` and `label`."""
        rounds, (answers, _) = whole_number("n_iter", self.n_iter, 0), read_labels(data, None)
        tasks, labels = answers.tasks, answers.values[0]
        if labels.count > 2:
            raise InputError(f"KOS takes two different labels, and the data has {labels.count:,}")
        signs = 1.0 - 2.0 * labels.codes
        trust = np.random.default_rng(self.random_state).normal(1, 1, len(signs))
        votes = _core.pass_messages(tasks.coded, answers.workers, signs, trust, rounds)
        majority = np.bincount(tasks.codes, signs, tasks.count)
        # The messages cannot tell a solution from its opposite.
        votes *= 1 if np.sign(votes) @ majority >= 0 else -1
        is_second = (np.where(votes == 0, majority, votes) < 0) & (labels.count > 1)
        index = tasks.index if tasks.count else None
        found = pd.Series(labels.index.take(is_second.astype(int)), index, name="agg_label")
        self._fitted({}, labels_=found)
        return self

    def fit_predict(self, data: Any, y: None = None) -> pd.Series:
        """Calls `fit`, and returns `labels_`."""
        return self.fit(data).labels_
