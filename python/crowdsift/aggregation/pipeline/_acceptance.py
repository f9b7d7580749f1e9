"""Chooses the confidence from which results are accepted, with a guarantee on their mean error.

This is Learn then Test (Angelopoulos et al. 2021). Ever lower thresholds are tested in a fixed
order, until one fails. Each test is the betting test of Waudby-Smith and Ramdas (2024), which is
valid for any number of tasks and any errors between 0 and 1.
"""

import math

import numpy as np

from crowdsift._data.columns import Floats

# There are two sequences of tests, and each may pass wrongly with this probability.
_RISK = 0.05
# The share of the stake that a single task may lose.
_MOST_LOST = 0.9
_MOST_THRESHOLDS = 200
# One sequence starts with this many times the tasks that would do if all were without error. Its
# first test can fail by chance, which ends it. So the other starts with this share of the tasks.
_EARLY_START = 2.5
_LATE_START = 0.4
# The figures by which the gold is compared with the batch.
SHARES = ("confidence", "share of agreeing answers")
# Random gold is taken to be unlike its batch with this probability, for each figure.
_FALSE_ALARMS = 0.001
# A smaller gap between two distributions changes the error too little to matter.
_LEAST_GAP = 0.02
# Even steps, and finer ones near 1, where many confidences lie.
_EDGES = np.unique(np.concatenate([np.linspace(0, 1, 201), 1 - np.logspace(-2, -12, 200)]))


def _is_below(errors: Floats, target: float) -> bool:
    """Whether betting that errors are below the target multiplies the stake by 1 / risk.

    The order of `errors` must not depend on them, and each bet uses only those before it.
    """
    seen = np.arange(1, len(errors) + 1)
    gains = target - errors
    # Kelly's bet, from the past gains and one imagined task of half the target's error.
    means = (np.cumsum(gains) - gains + target / 2) / seen
    squares = (np.cumsum(gains**2) - gains**2 + target / 4) / seen
    planned = np.sqrt(2 * math.log(1 / _RISK) / (len(errors) * squares))
    bets = np.minimum(np.maximum(means / squares, planned), _MOST_LOST / (1 - target))
    return bool(np.cumsum(np.log1p(bets * gains)).max(initial=0) >= math.log(1 / _RISK))


def _fewest_tasks(target: float) -> float:
    return math.log(1 / _RISK) / math.log1p(_MOST_LOST * target / (1 - target))


def lowest_accepted(confidences: Floats, errors: Floats, target: float) -> float:
    """The threshold, or infinity if the gold supports none. Each gold task has a confidence and an
    error that were found without its truth."""
    falling, lowest = np.sort(confidences)[::-1], math.inf
    for start in (_EARLY_START * _fewest_tasks(target), _LATE_START * len(falling)):
        counts = np.linspace(min(start, len(falling)), len(falling), _MOST_THRESHOLDS)
        for threshold in np.unique(falling[np.ceil(counts[counts > 0]).astype(np.intp) - 1])[::-1]:
            if not _is_below(errors[confidences >= threshold], target):
                break
            lowest = min(lowest, float(threshold))
    return lowest


def advice(confidences: Floats, errors: Floats, target: float) -> str:
    """Why nothing was accepted, and about how many gold tasks would be enough."""
    start = f"{len(errors):,} gold tasks cannot show an error under {target:g}"
    # The guess is for accepting the more confident half.
    best = errors[np.argsort(-confidences, kind="stable")[: (len(errors) + 1) // 2]]
    mean, spread = (best.mean(), best.std()) if len(best) else (0, 0)
    if mean - spread / math.sqrt(max(len(best), 1)) > target:
        return (
            f"{start}. Even their more confident half has an error of {mean:.3f}, so more "
            "gold is unlikely to help: buy more answers, or allow more error"
        )
    margin = max(target - mean, target / 4)
    enough = max(1.5 * _fewest_tasks(target), 2 * math.log(1 / _RISK) * (spread / margin) ** 2)
    needed = max(2 * enough, 1.3 * len(errors))
    return f"{start}. About {float(f'{needed - len(errors):.2g}'):,.0f} more are needed"


def histogram(shares: Floats) -> Floats:
    places = np.searchsorted(_EDGES, shares).clip(max=len(_EDGES) - 1)
    return np.bincount(places, minlength=len(_EDGES)).astype(np.float64)


def unlikeness(gold: Floats, others: Floats) -> str | None:
    """Says how the gold differs from the other tasks, if the Kolmogorov-Smirnov test shows that it
    does. Both have a `histogram` for each of `SHARES`."""
    sizes = np.array([gold[0].sum(), others[0].sum()])
    if sizes.min() < 0.5:
        return None
    most = max(math.sqrt(-math.log(_FALSE_ALARMS / 2) / 2 * (1 / sizes).sum()), _LEAST_GAP)
    for name, *both in zip(SHARES, gold / sizes[0], others / sizes[1], strict=True):
        if np.abs(np.cumsum(both[0] - both[1])).max() > most:
            own, other = (it @ _EDGES for it in both)
            return (
                f"the gold does not look like the batch, so its error says nothing about the other "
                f"tasks. The {name} is spread differently, with a mean of {own:.2f} for the gold "
                f"and {other:.2f} for the others. Use a random sample of the batch as gold"
            )
    return None
