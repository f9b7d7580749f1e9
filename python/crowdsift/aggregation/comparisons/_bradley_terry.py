"""The two Bradley-Terry estimators, with crowd-kit's arguments."""

from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import non_negative, thread_count, whole_number
from crowdsift._data.columns import Codes, Floats, factorize
from crowdsift._data.frames import Frame
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.errors import InputError

# Unless its tolerance is 0, crowd-kit stops after so many rounds.
_CROWDKIT_ROUNDS = 2


def _read(frame: Frame) -> tuple[tuple[Codes, Codes, Floats, int], pd.Index]:
    frame.require("left", "right", "label")
    columns = [factorize(frame[name], name) for name in ("left", "right", "label")]
    items = columns[0].index.union(columns[1].index)
    left, right, winner = (
        items.get_indexer(it.index).astype(np.uint32)[it.codes] for it in columns
    )
    for row in np.flatnonzero((winner != left) & (winner != right))[:1].tolist():
        raise InputError(
            f"the column 'label', row {row}: {columns[2].index[columns[2].codes[row]]!r} is "
            "neither the left nor the right item; crowdsift.rank also takes sides and ties"
        )
    return (left, right, (winner == left).astype(np.float64), len(items)), items.rename(None)


class _Pairwise(Estimator):
    scores_: "pd.Series[float]"

    def fit(self, data: Any, y: None = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, data: Any, y: None = None) -> "pd.Series[float]":
        """Calls `fit`, and returns `scores_`."""
        return self.fit(data).scores_


class BradleyTerry(_Pairwise):
    """Scores items so that one beats another with the probability `a / (a + b)` of their scores.

    >>> rows = [["tea", "milk", "tea"], ["tea", "milk", "milk"], ["milk", "tea", "tea"]]
    >>> comparisons = pd.DataFrame(rows, columns=["left", "right", "label"])
    >>> crowdsift.BradleyTerry(100).fit_predict(comparisons).round(2).to_dict()
    {'milk': 0.33, 'tea': 0.67}

    An item that never lost takes nearly all of the score. `crowdsift.rank` copes with that, takes
    ties, and gives intervals.

    Args:
        n_iter: The most rounds of the MM algorithm (Hunter 2004).
        tol: It stops once a round moves the scores by less than this in all.

    Attributes:
        scores_: The score of each item. They sum to 1.
        loss_history_: How far each round moved them.
    """

    _as_crowdkit = False
    loss_history_: list[float]

    def __init__(self, n_iter: int = 1000, tol: float = 1e-5) -> None:
        self.n_iter = n_iter
        self.tol = tol

    def fit(self, data: Any, y: None = None) -> Self:
        """`data` has the columns `left` and `right`, and the winning item in `label`."""
        rounds, tolerance = whole_number("n_iter", self.n_iter, 0), non_negative("tol", self.tol)
        if self._as_crowdkit and tolerance:
            rounds, tolerance = min(rounds, _CROWDKIT_ROUNDS), 0
        rows, items = _read(Frame(data))
        scores, moves = _core.bradley_terry(rows, rounds, tolerance)
        found = pd.Series(scores, items if len(items) else None, name="agg_score")
        self._fitted({}, scores_=found, loss_history_=moves)
        return self


class NoisyBradleyTerry(_Pairwise):
    """Bradley-Terry for workers who sometimes pick a side without looking (Bugakova et al. 2019).

    >>> rows = [[it, "tea", "milk", "tea"] for it in "abc"] + [["c", "milk", "tea", "milk"]]
    >>> rows += [[it, "milk", "tea", "tea"] for it in "ab"]
    >>> comparisons = pd.DataFrame(rows, columns=["worker", "left", "right", "label"])
    >>> found = crowdsift.NoisyBradleyTerry().fit(comparisons)
    >>> found.scores_.idxmax(), found.skills_.idxmin()
    ('tea', 'c')

    Args:
        n_iter: The most steps of the optimiser, L-BFGS.
        tol: It stops once a step lowers the loss by less than this share.
        regularization_ratio: The weight of one imagined tie between each item and an average one.
        random_state: The seed of the first guess.

    Attributes:
        scores_: For each item, its chance to beat an average one.
        skills_: For each worker, the chance that they look at the items.
        biases_: For each worker, the chance that they pick the left one if they do not look.
    """

    skills_: "pd.Series[float]"
    biases_: "pd.Series[float]"

    def __init__(
        self,
        n_iter: int = 100,
        tol: float = 1e-5,
        regularization_ratio: float = 1e-5,
        random_state: int = 0,
    ) -> None:
        self.n_iter = n_iter
        self.tol = tol
        self.regularization_ratio = regularization_ratio
        self.random_state = random_state

    def fit(self, data: Any, y: None = None) -> Self:
        """`data` has the columns `worker`, `left` and `right`, and the winning item in `label`."""
        from scipy.optimize import minimize
        from scipy.special import expit

        rounds, tolerance = whole_number("n_iter", self.n_iter, 0), non_negative("tol", self.tol)
        pull, threads = (
            non_negative("regularization_ratio", self.regularization_ratio),
            thread_count(None),
        )
        (rows, items), workers = _read(frame := Frame(data)), factorize(frame["worker"], "worker")

        def loss(logits: Floats) -> tuple[float, Floats]:
            value, slopes = _core.noisy_bradley_terry_loss(rows, workers.codes, logits, threads)
            scores = logits[: len(items)]
            slopes[: len(items)] += pull * np.tanh(scores / 2)
            return value + 2 * pull * np.logaddexp(scores / 2, -scores / 2).sum(), slopes

        logits = np.random.RandomState(self.random_state).rand(len(items) + 2 * workers.count)
        if rounds and len(items):
            logits = minimize(
                loss,
                logits,
                jac=True,
                method="L-BFGS-B",
                tol=tolerance,
                options={"maxiter": rounds},
            ).x
        scores, skills, biases = np.split(expit(logits), [len(items), len(items) + workers.count])
        self._fitted(
            {},
            scores_=pd.Series(scores, items.rename("label"), name="agg_score"),
            skills_=pd.Series(skills, workers.index, name="skill"),
            biases_=pd.Series(biases, workers.index, name="bias"),
        )
        return self
