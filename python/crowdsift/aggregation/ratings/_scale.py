"""Finds out from all of a job's ratings how far an answer must be from the others to be wild."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from crowdsift import _core
from crowdsift._data.columns import Floats

# The usual distance from a task's median is this quantile of those that are not 0. It is below a
# half, so that one wild answer in every task of three does not set it.
_USUAL = 0.4
# For normal noise, this many usual distances are about four standard deviations.
_REACH = 8.0
# Where nearly all answers equal their median, the few others must not pass for the usual ones. So a
# share of the equal answers counts too, and so do some imagined ones.
_SHARE_OF_EQUAL, _IMAGINED_EQUAL = 0.1, 2.0
# Positive measurements whose large values are so many times the small ones, such as prices, have
# errors that grow with their size.
_LEAST_SPAN = 30.0


def _quantile(histogram: Floats, share: float) -> float:
    """The lower edge of the bin, which is exactly 0 for the first."""
    place = np.searchsorted(np.cumsum(histogram), share * histogram.sum())
    return float(np.uint64(int(place) << _core.HISTOGRAM_SHIFT).view(np.float64))


class Scale(NamedTuple):
    """The core's `Scale`. By default, no answer is wild."""

    reach: float = np.inf
    most_noise: float = np.inf
    is_relative: bool = False
    plausible: Sequence[float] = (-np.inf, np.inf)
    range: float = 1.0

    @classmethod
    def of(cls, surveys: Iterable[tuple[Floats, list[float]]]) -> Self:
        counts, low, high = np.zeros(1), np.inf, -np.inf
        for more, ends in surveys:
            counts, low, high = counts + more, min(low, ends[0]), max(high, ends[1])
        absolute, relative, medians = counts.reshape(3, -1)
        spans_sizes = _quantile(medians, 0.9) > _LEAST_SPAN * _quantile(medians, 0.1)
        is_relative = bool(spans_sizes and not medians[0])
        distances = relative if is_relative else absolute
        distances[0] = _SHARE_OF_EQUAL * distances[0] + _IMAGINED_EQUAL
        reach, width = _REACH * _quantile(distances, _USUAL), max(high - low, 0.0)
        if width and not is_relative:
            # Where workers differ as much as tasks do, a far answer is an opinion, and no slip.
            reach *= 1 + min(reach / width, 1) ** 2
        most_noise = max(reach, 0.25 if is_relative else width / 4) or np.inf
        plausible = (low - width, high + width) if width else cls().plausible
        return cls(reach, most_noise, is_relative, plausible)
