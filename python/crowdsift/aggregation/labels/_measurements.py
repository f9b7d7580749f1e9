"""Refuses numbers that are ratings, which as labels would have no order and no distance."""

import numpy as np
import pandas as pd

from crowdsift.aggregation.core._agreement import IntervalAlpha, NominalAlpha
from crowdsift.aggregation.core._shard import Shard
from crowdsift.errors import InputError

# A scale from 0 to 10 is still a few grades.
MOST_GRADES = 11
# Where workers agree this well on the exact number, labels serve, whatever the numbers mean.
_GOOD_AGREEMENT = 0.5


def as_numbers(labels: pd.Index) -> "pd.Series[float]":
    """NaN for a label that is no number."""
    return pd.to_numeric(pd.Series(labels.map(str)).str.replace(",", "."), errors="coerce")


def check_not_ratings(shard: Shard, *, threads: int) -> None:
    """The numbers of classes are whole, and two workers who differ are no nearer than by chance."""
    answers = shard.answers()
    tasks, values = answers.tasks, answers.values[0]
    exact = NominalAlpha.of(tasks, values)
    if not exact.value < _GOOD_AGREEMENT:
        return
    numbers = as_numbers(values.index).fillna(0)
    ranks = np.asarray(numbers.rank(), np.float64)[values.codes]
    lead = IntervalAlpha.of("", tasks.codes, ranks).value - exact.value
    are_near = lead > 0.05 + 1.5 / np.sqrt(exact.counts.total())
    # People who rate from 0 to 100 mostly choose round numbers.
    are_round = (
        numbers.abs().max() <= 100 and (numbers.to_numpy() % 5 == 0)[values.codes].mean() > 0.7
    )
    if are_near or are_round or (numbers % 1).any():
        raise InputError(
            f"the labels are many different numbers, from {numbers.min():g} to {numbers.max():g}, "
            "and look like ratings. Use RatingConsensus in Python, or --rating on the command "
            "line. If they are the numbers of classes, pass --exact-labels (exact_labels=True)"
        )
