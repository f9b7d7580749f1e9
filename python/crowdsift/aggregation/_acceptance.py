"""Chooses the confidence from which results are accepted, with a guarantee on their mean error.

This is Learn then Test (Angelopoulos et al. 2021). Ever lower thresholds are tested in a fixed
order, until one fails. Each test is the betting test of Waudby-Smith and Ramdas (2024), which is
valid for any number of tasks and any errors between 0 and 1.
"""

import math

import numpy as np

from crowdsift._data.columns import Floats

# The probability that the guarantee fails.
_RISK = 0.1
# The share of the stake that a single task may lose.
_MOST_LOST = 0.75
_MOST_THRESHOLDS = 200
# The first test has this many times the tasks that would do if all were without error. With
# fewer it would often fail by chance, and no later test would be made.
_FIRST_TEST = 3.0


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
    first = min(math.ceil(_FIRST_TEST * _fewest_tasks(target)), len(falling))
    if first == 0:
        return lowest
    counts = np.linspace(first, len(falling), _MOST_THRESHOLDS).astype(np.intp)
    for threshold in np.unique(falling[counts - 1])[::-1].tolist():
        if not _is_below(errors[confidences >= threshold], target):
            break
        lowest = threshold
    return lowest


def advice(confidences: Floats, errors: Floats, target: float) -> str:
    """Why nothing was accepted, and about how many gold tasks would be enough."""
    start = f"no task is accepted: {len(errors):,} gold tasks cannot show an error under {target:g}"
    # The guess is for accepting the more confident half.
    best = errors[np.argsort(-confidences, kind="stable")[: (len(errors) + 1) // 2]]
    margin = target - best.mean() if len(best) else target
    if margin <= 0:
        return (
            f"{start}. Even their more confident half has an error of {best.mean():.3f}, so more "
            "gold is unlikely to help: buy more answers, or allow more error"
        )
    spread = 3 * math.log(1 / _RISK) * np.mean((best - target) ** 2) / margin**2 if len(best) else 0
    needed = max(2 * max(1.5 * _fewest_tasks(target), spread), 1.3 * len(errors))
    return f"{start}. About {float(f'{needed - len(errors):.2g}'):,.0f} more are needed"
