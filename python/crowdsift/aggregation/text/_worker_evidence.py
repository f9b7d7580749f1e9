"""Estimates each worker's error rate and habits from the sums that a pass of Consensus gathers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._method import Reliability

# A row for each worker, with the fields of the core's `WorkerProfile`.
Profiles: TypeAlias = NDArray[np.float32]

# Each worker is treated as if they had also given this many average answers. That pulls the
# estimates for a worker with few answers towards the average.
_SHRINKAGE = 3.0
# Workers who share mistakes agree with each other, so even a lot of agreement can mislead. If a
# worker answered gold tasks, all their other answers together count as at most this many.
_MOST_UNCHECKED = 40.0
# An answer to a gold task counts as this many other answers.
_CHECKED_WORTH = 4.0
# The error rate that is assumed at first, until the job's own answers outweigh it.
_USUAL_ERROR_RATE = 0.15
# The share of moved words that is assumed at first, as if it had been seen in this many words.
# It lies between the shares of transcribers and of translators.
_USUAL_REORDERING = 0.015
_REORDERING_WORDS = 200


class Evidence:
    """Each worker's sums from one pass. `src/aggregate/consensus/evidence.rs` defines them."""

    def __init__(self, totals: NDArray[np.int64]) -> None:
        columns = totals.reshape(-1, len(_core.EVIDENCE_NAMES)).T / _core.EVIDENCE_SCALE
        self._sums: dict[str, Floats] = dict(zip(_core.EVIDENCE_NAMES, columns, strict=True))

    @classmethod
    def none(cls, workers: int) -> "Evidence":
        return cls(np.zeros(workers * len(_core.EVIDENCE_NAMES), np.int64))

    def _overall(self, name: str, over: str = "judged", usual: float = 0.0) -> float:
        total, count = self._sums[name].sum(), self._sums[over].sum()
        return float((total + _SHRINKAGE * usual) / (count + _SHRINKAGE))

    def _shrunk(self, name: str, over: str = "judged", strength: float = _SHRINKAGE) -> Floats:
        start = strength * self._overall(name, over)
        return (self._sums[name] + start) / (self._sums[over] + strength)

    def _trusting_truth(
        self, name: str, start: float, more: Reliability | tuple[int, int] = (0, 0)
    ) -> Floats:
        """Each worker's mean of `name`, in which answers to gold tasks count for more. `more` is
        another estimate, and how many answers it is worth."""
        known, known_sum = self._sums["known"], self._sums[f"known_{name}"]
        unchecked = self._sums["judged"] - known
        most = np.where(known > 0, _MOST_UNCHECKED, np.inf)
        worth = np.minimum(1, most / np.maximum(unchecked, 1))
        total = _CHECKED_WORTH * known_sum + worth * (self._sums[name] - known_sum)
        count = _CHECKED_WORTH * known + worth * unchecked
        total = total + _SHRINKAGE * start + more[0] * more[1]
        means: Floats = total / (count + _SHRINKAGE + more[1])
        return means

    def has_gold(self) -> bool:
        return bool(self._sums["known"].any())

    def error_rates(self) -> Floats:
        return self._trusting_truth("error", self._overall("error", usual=_USUAL_ERROR_RATE))

    def gold_errors(self) -> Floats:
        """Each worker's error rate on the gold tasks alone, or zeros if the job has none."""
        known, errors = self._sums["known"], self._sums["known_error"]
        start = _SHRINKAGE * min(self._overall("known_error", "known"), _USUAL_ERROR_RATE)
        return (_CHECKED_WORTH * errors + start) / (_CHECKED_WORTH * known + _SHRINKAGE)

    def reordering(self) -> Floats:
        moved, words = self._sums["moved_words"], self._sums["words"]
        start = _REORDERING_WORDS * _USUAL_REORDERING
        overall = (moved.sum() + start) / (words.sum() + _REORDERING_WORDS)
        result: Floats = (moved + _REORDERING_WORDS * overall) / (words + _REORDERING_WORDS)
        return result

    def uncertainties(self) -> Floats:
        """The standard error of each worker's error rate.

        A few answers say little about a worker's variance, so it is pulled towards the job's.
        """
        judged, error = self._sums["judged"], self._sums["error"]
        mean = self._overall("error", usual=_USUAL_ERROR_RATE)
        overall = self._overall("squared_error", usual=2 * _USUAL_ERROR_RATE**2) - mean**2
        own = np.maximum(self._sums["squared_error"] - error**2 / np.maximum(judged, 1), 0)
        count = judged + _SHRINKAGE
        return np.sqrt((own + _SHRINKAGE * max(overall, 0)) / count / count)

    def profiles(self, priors: Floats, elsewhere: Reliability | None = None) -> Profiles:
        columns = (
            priors,
            self._trusting_truth("log_error", 0.0, elsewhere or (0, 0)),
            self.error_rates(),
            self._shrunk("dropping"),
            self._shrunk("lone_words"),
            self._shrunk("copied", over="wrong"),
            self._shrunk("echoed_words", over="losing_words", strength=10),
            self._sums["judged"],
            self.gold_errors(),
            self.reordering(),
        )
        return np.stack(columns, axis=1, dtype=np.float32, casting="same_kind")
