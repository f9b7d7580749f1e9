"""M-MSR, which finds the workers' skills from how often each two of them agree."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import non_negative, whole_number
from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.labels._estimator import as_met, read_labels
from crowdsift.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_PAIRS = 200_000_000
_SIGN_ROUNDS = 10


def _agreements(answers: Answers, workers: np.ndarray) -> "csr_array":
    """For each two workers who share a task: 1 if they always agree, and 0 if only by chance."""
    from scipy.sparse import csr_array

    tasks, labels, count = answers.tasks.codes, answers.values[0], answers.workers[1]
    if min(count**2, np.square(np.bincount(tasks)).sum()) > _MOST_PAIRS:
        raise InputError(f"MMSR takes at most {_MOST_PAIRS:,} pairs of workers who share a task")
    cells = pd.factorize(tasks.astype(np.int64) * labels.count + labels.codes)[0]
    both, alike = (
        csr_array((np.ones(len(it), np.complex128), (workers, it))) for it in (tasks, cells)
    )
    # With the two counts in one complex number, a pair that never agrees keeps its cell.
    pairs = csr_array(both @ both.T + (alike * 1j) @ alike.T).tocoo()
    is_pair, shares = pairs.row != pairs.col, pairs.data.imag / pairs.data.real
    values = (shares * labels.count - 1) / max(labels.count - 1, 1)
    return csr_array((values[is_pair], (pairs.row[is_pair], pairs.col[is_pair])), (count, count))


def _signs(agreements: "csr_array") -> Floats:
    """-1 for a worker who mostly disagrees with those who have 1. At first all have 1."""
    signs = np.ones(agreements.shape[0])
    for _ in range(_SIGN_ROUNDS):
        # Half a step keeps two workers who disagree from changing places in every round.
        signs = (signs + np.where(agreements @ signs < 0, -1.0, 1.0)) / 2
    return np.where(signs < 0, -1.0, 1.0)


class MMSR(Estimator):
    """A weighted vote that withstands workers who lie on purpose (Ma and Olshevsky 2020).

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.MMSR().fit_predict(answers)["photo-3"]
    'fox'

    It takes a frame that fits in memory, and is no method of the command.

    Args:
        n_iter: The most rounds.
        tol: It stops once a round changes the fitted agreements by less than this.
        random_state: The seed of the first guess.

    Attributes:
        labels_: The label of each task.
        scores_: For each task, each label's share of the weighted vote. A share may be negative.
        skills_: Each worker's weight. It is negative for one who is worse than chance.
        loss_history_: The change in each round.
    """

    labels_: pd.Series
    scores_: pd.DataFrame
    skills_: "pd.Series[float]"
    loss_history_: list[float]

    def __init__(
        self, n_iter: int = 10000, tol: float = 1e-10, random_state: int | None = 0
    ) -> None:
        self.n_iter = n_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, data: Any, y: None = None) -> Self:
        """Finds the skills in `data`, which has the columns `task`, `worker` and `label`."""
        rounds, tolerance = whole_number("n_iter", self.n_iter, 0), non_negative("tol", self.tol)
        answers, workers = read_labels(data, None)
        order, labels = np.arange(workers.count)[as_met(workers.coded)], answers.values[0].count
        weights, moves = np.ones(workers.count), list[float]()
        if labels > 1:
            agreements = _agreements(answers, np.argsort(order)[workers.codes])
            offsets, columns = (
                it.astype(np.uint32) for it in (agreements.indptr, agreements.indices)
            )
            start = np.random.RandomState(self.random_state).rand(workers.count)
            matrix = offsets, columns, np.abs(agreements.data)
            sizes, moves = _core.complete_rank_one(matrix, start, rounds, tolerance)
            # With few tasks, nobody can be shown to be always right or always wrong.
            doubt = min(answers.tasks.count**-0.5, 0.9)
            least = min(doubt - 1 / (labels - 1), 0)
            skills = (sizes * _signs(agreements)).clip(least, 1 - doubt)
            right = (skills * (labels - 1) + 1) / labels
            weights = np.log((labels - 1) * right / (1 - right))
        self._fitted(
            {}, skills_=pd.Series(weights, workers.index[order], name="skill"), loss_history_=moves
        )
        return self

    def predict_score(self, data: Any) -> pd.DataFrame:
        """Sets `labels_` and `scores_` for `data`, whose workers `fit` must have seen."""
        answers, workers = read_labels(data, None)
        tasks, labels, weights = (
            answers.tasks,
            answers.values[0],
            self.skills_.reindex(workers.index),
        )
        for worker in weights.index[weights.isna()][:1].tolist():
            raise InputError(f"the worker {worker!r} has no skill, because fit did not see them")
        cells, size = (
            tasks.codes.astype(np.int64) * labels.count + labels.codes,
            tasks.count * labels.count,
        )
        sums = np.bincount(cells, weights.to_numpy()[workers.codes], size).reshape(
            tasks.count, labels.count
        )
        totals = sums.sum(axis=1, keepdims=True)
        # The sums decide, because dividing by a negative total would put the worst label first.
        best = labels.index.take(sums.argmax(axis=1) if size else [])
        self.labels_ = pd.Series(best, tasks.index, name="agg_label")
        self.scores_ = pd.DataFrame(
            sums / np.where(totals, totals, 1), tasks.index, labels.index.rename("label")
        )
        return self.scores_

    def predict(self, data: Any) -> pd.Series:
        """Like `predict_score`, but returns `labels_`."""
        self.predict_score(data)
        return self.labels_

    def fit_predict(self, data: Any, y: None = None) -> pd.Series:
        """Calls `fit` and `predict`."""
        return self.fit(data).predict(data)

    def fit_predict_score(self, data: Any) -> pd.DataFrame:
        """Calls `fit` and `predict_score`."""
        return self.fit(data).predict_score(data)
