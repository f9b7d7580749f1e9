"""Bradley-Terry scores with a weak prior, their standard errors, and the workers' habits."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crowdsift._data.columns import Codes, Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A score is assumed to have a standard deviation of 3, which keeps that of an unbeaten item finite.
_PRIOR = 1 / 9
# A worker's reliability and leaning are assumed to lie within about 0.5 of the crowd's.
_WORKER_PRIOR = 4.0
_MOST_ROUNDS, _SETTLED = 100, 1e-7
# The errors of more items than this come from a series, and not from the inverse of a matrix.
_MOST_INVERTED = 2000
# The votes are taken to be as noisy as the model says, until more than about so many show
# otherwise.
_IMAGINED_VOTES = 20


def _chances(leads: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(leads / 2))


@dataclass(frozen=True)
class Votes:
    """`wins` is the left item's share of each win, so a tie has 0.5."""

    left: Codes
    right: Codes
    wins: Floats
    items: int

    def by_item(self, left: np.ndarray, right: np.ndarray) -> Floats:
        sums = np.bincount(self.left, left, self.items) + np.bincount(self.right, right, self.items)
        return np.asarray(sums, np.float64)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, "csr_array", np.ndarray]:
        """Each vote's pair, a matrix that gives each pair's lead, and each pair's votes."""
        from scipy.sparse import csr_array

        low, high = (it(self.left, self.right).astype(np.int64) for it in (np.minimum, np.maximum))
        codes, keys = pd.factorize(low * self.items + high)
        ends, count = np.column_stack(np.divmod(keys, self.items)).ravel(), len(keys)
        cells = np.tile([1.0, -1.0], count), ends, np.arange(count + 1) * 2
        return codes, csr_array(cells, (count, self.items)), np.bincount(codes)

    @cached_property
    def groups(self) -> np.ndarray:
        """Items are in one group if a chain of comparisons joins them. The largest is 0."""
        from scipy.sparse.csgraph import connected_components

        found = connected_components(self._pairs[1].T @ self._pairs[1])[1]
        return np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]

    def _curvature(self, scores: Floats) -> "csr_array":
        from scipy.sparse import csr_array, identity

        _, leads, counts = self._pairs
        chances = _chances(leads @ scores)
        weighted = leads.multiply((counts * chances * (1 - chances))[:, None])
        return csr_array(leads.T @ weighted + _PRIOR * identity(self.items))

    @cached_property
    def scores(self) -> Floats:
        """In log odds, by Newton's method. The prior gives each group a mean of 0."""
        from scipy.sparse import diags
        from scipy.sparse.linalg import cg

        (_, leads, counts), scores = self._pairs, np.zeros(self.items)
        surplus = self.by_item(self.wins - 0.5, 0.5 - self.wins)

        def loss(it: Floats) -> float:
            halves = leads @ it / 2
            return float(
                counts @ np.logaddexp(halves, -halves) - surplus @ it + _PRIOR / 2 * it @ it
            )

        for _ in range(_MOST_ROUNDS):
            slopes = (
                surplus - leads.T @ (counts * (_chances(leads @ scores) - 0.5)) - _PRIOR * scores
            )
            curvature, before = self._curvature(scores), loss(scores)
            step = cg(curvature, slopes, M=diags(1 / curvature.diagonal()), atol=1e-12)[0]
            while loss(scores + step) > before and np.abs(step).max() > _SETTLED:
                step /= 2
            scores = scores + step
            if np.abs(step).max(initial=0) <= _SETTLED:
                break
        return scores

    def errors(self, tasks: Codes | None) -> Floats:
        """The standard error of each score's distance from its group's mean.

        Ties make votes less noisy than the model says, and votes on one task make them more so.
        """
        curvature, sizes = self._curvature(self.scores), np.bincount(self.groups)[self.groups]
        if self.items <= _MOST_INVERTED:
            variances = np.diag(np.linalg.inv(curvature.toarray())) - 1 / (_PRIOR * sizes)
        else:
            alone = 1 / curvature.diagonal()
            variances = alone**2 * (curvature.multiply(curvature) @ alone)
        chances = _chances(self.scores[self.left] - self.scores[self.right])
        residuals: np.ndarray = np.where(self.left < self.right, 1, -1) * (self.wins - chances)
        if tasks is not None:
            residuals = np.bincount(pd.factorize(self._pairs[0] << 32 | tasks)[0], residuals)
        # The fit itself has used up about one vote for each item.
        expected = float(chances @ (1 - chances)) * max(1 - self.items / len(residuals), 0)
        noise = (residuals @ residuals + _IMAGINED_VOTES / 4) / (expected + _IMAGINED_VOTES / 4)
        return np.asarray(np.sqrt(variances.clip(0) * noise))

    def habits(self, workers: Codes) -> tuple[Floats, Floats]:
        """Each worker's reliability and leaning, which are the slope and the intercept of a
        logistic regression of their votes on the left item's lead."""
        leads = self.scores[self.left] - self.scores[self.right]
        columns, usual = np.stack([leads, np.ones_like(leads)]), np.array([1.0, 0.0])
        habits = np.tile(usual, (int(workers.max()) + 1, 1))
        for _ in range(_MOST_ROUNDS):
            chances = _chances(habits[workers, 0] * leads + habits[workers, 1])
            slopes = np.column_stack(
                [np.bincount(workers, it) for it in columns * (self.wins - chances)]
            )
            weighted = columns * chances * (1 - chances)
            sums = np.column_stack([np.bincount(workers, a * b) for a in columns for b in weighted])
            curvatures = sums.reshape(-1, 2, 2) + _WORKER_PRIOR * np.eye(2)
            step = np.linalg.solve(
                curvatures, (slopes - _WORKER_PRIOR * (habits - usual))[..., None]
            )
            habits += step[..., 0].clip(-0.5, 0.5)
            if np.abs(step).max() < 1e-4:
                break
        return habits[:, 0], habits[:, 1]
