"""Corrects LabelConsensus's confidence by how often it was right on the gold.

This is Platt's scaling (1999): a straight line from the model's log odds to the true ones.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from crowdsift._data.columns import Floats

Confidence = TypeVar("Confidence", float, Floats)
_MOST_LOG_ODDS = 28
# Gold tasks are counted by their confidence, so the counts of batches add up. The rows are the
# tasks, the sum of their log odds, and how many of them were right.
NO_TRIALS: Floats = np.zeros((3, 4 * _MOST_LOG_ODDS + 1))
# How firmly the slope is held at 1 and the offset at 0, so that a few gold tasks change little.
_PRIOR = np.array([8.0, 1.0])
# However little the confidence says, it keeps the tasks' order.
_LEAST_SLOPE = 0.02
_ROUNDS = 200


def _log_odds(confidences: Floats | float) -> Floats:
    odds = np.maximum(confidences, 1e-300) / np.maximum(1 - confidences, 1e-300)
    return np.clip(np.log(odds), -_MOST_LOG_ODDS, _MOST_LOG_ODDS)


def counted_trials(confidences: Floats, is_right: Floats, may_raise: bool) -> Floats:
    """Without `may_raise`, the tasks count as right no more often than was expected."""
    log_odds = _log_odds(confidences)
    bins, size = np.rint(2 * (log_odds + _MOST_LOG_ODDS)).astype(np.intp), NO_TRIALS.shape[1]
    is_right = is_right if may_raise or is_right.sum() <= confidences.sum() else confidences
    return np.stack([np.bincount(bins, it, size) for it in (None, log_odds, is_right)])


class Calibration(NamedTuple):
    slope: float = 1.0
    offset: float = 0.0
    # The likeliest of some labels cannot have less than an equal share.
    least: float = 0.0

    @classmethod
    def of(cls, trials: Floats, least: float) -> "Calibration":
        """Each round maximises the bound of Jaakkola and Jordan (2000), so it cannot overshoot."""
        tasks, sums, right = trials[:, trials[0] > 0.5]
        if len(tasks) == 0 or least == 1:
            return cls()
        inputs, line = np.stack([sums / tasks, np.ones(len(tasks))]), np.array([1.0, 0.0])
        target = inputs @ (right - tasks / 2) + _PRIOR * line
        for _ in range(_ROUNDS):
            scores = np.maximum(np.abs(line @ inputs), 1e-6)
            matrix = (inputs * tasks * np.tanh(scores / 2) / (2 * scores)) @ inputs.T
            matrix += np.diag(_PRIOR)
            slope = max(np.linalg.solve(matrix, target)[0], _LEAST_SLOPE)
            line = np.array([slope, (target[1] - matrix[1, 0] * slope) / matrix[1, 1]])
        return cls(float(line[0]), float(line[1]), least)

    def __call__(self, confidences: Confidence) -> Confidence:
        """A certain result, such as the gold, stays certain."""
        if self == Calibration():
            return confidences
        shares = 1 / (1 + np.exp(-self.slope * _log_odds(confidences) - self.offset))
        found: Confidence = np.maximum(shares, self.least + 1e-6 * (confidences - self.least))
        return found

    def rows(self, probabilities: Floats, is_gold: NDArray[np.bool_]) -> Floats:
        """Moves each row towards equal shares or towards certainty, until its best label has the
        corrected confidence."""
        if self == Calibration():
            return probabilities
        best, winners = probabilities.max(axis=1), probabilities.argmax(axis=1)
        wanted = np.where(is_gold, best, self(best))
        kept = np.minimum(
            (wanted - self.least) / np.maximum(best - self.least, 1e-300),
            np.where(best < 1, (1 - wanted) / np.maximum(1 - best, 1e-300), np.inf),
        )
        shared = np.where(wanted < best, (1 - kept) * self.least, 0)
        found: Floats = kept[:, None] * probabilities + shared[:, None]
        found[np.arange(len(found)), winners] = wanted
        return found
