"""Chart geometry. Positions run from 0 to 1, so a plot can stretch while its text does not."""

import math
from dataclasses import dataclass

import numpy as np

from crowdsift._report._numbers import compact, percent, round_ticks

Ticks = list[tuple[float, str]]

_DENSITY_COLUMNS, _DENSITY_ROWS = 60, 30


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Ticks
    logarithmic: bool = False

    def place(self, value: float) -> float:
        """Where a value lies, from 0 to 1."""
        return float(self.place_all(np.asarray(value, dtype=float)))

    def place_all(self, values: np.ndarray) -> np.ndarray:
        scaled = np.log10(values) if self.logarithmic else values
        return np.asarray(np.clip((scaled - self.low) / (self.high - self.low), 0, 1))


def linear_axis(low: float, high: float, *, shares: bool = False, least_step: float = 0) -> Axis:
    values = round_ticks(low, high, least_step)
    first, last = values[0], values[-1]
    label = percent if shares else compact
    return Axis(first, last, [((value - first) / (last - first), label(value)) for value in values])


def log_axis(most: float) -> Axis:
    """An axis for counts from 1 to `most`, with a margin that keeps marks off its ends."""
    span = math.log10(max(most, 5))
    low, high = -0.03 * span, 1.04 * span
    factors = (1, 2, 5) if span < 2.7 else (1,)
    values = [factor * 10**power for power in range(int(high) + 1) for factor in factors]
    ticks = [((math.log10(value) - low) / (high - low), compact(value)) for value in values]
    return Axis(low, high, [tick for tick in ticks if tick[0] <= 1], logarithmic=True)


@dataclass(frozen=True)
class Patch:
    """A rectangle of a density plot, placed by its lower left corner."""

    x: float
    y: float
    width: float
    height: float
    count: int
    opacity: float


def density(x: np.ndarray, y: np.ndarray) -> list[Patch]:
    """Counts points in a fixed grid, and shades each cell by the logarithm of its count."""
    columns = np.minimum((x * _DENSITY_COLUMNS).astype(int), _DENSITY_COLUMNS - 1)
    rows = np.minimum((y * _DENSITY_ROWS).astype(int), _DENSITY_ROWS - 1)
    counts = np.bincount(rows * _DENSITY_COLUMNS + columns)
    darkest = math.log(max(int(counts.max()), 2))
    return [
        Patch(
            x=index % _DENSITY_COLUMNS / _DENSITY_COLUMNS,
            y=index // _DENSITY_COLUMNS / _DENSITY_ROWS,
            width=1 / _DENSITY_COLUMNS,
            height=1 / _DENSITY_ROWS,
            count=count,
            opacity=round(0.18 + 0.82 * math.log(count) / darkest, 2),
        )
        for index, count in enumerate(counts.tolist())
        if count
    ]
