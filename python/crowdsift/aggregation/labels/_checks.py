"""Refuses a column that does not hold labels."""

from typing import Any

import pandas as pd

from crowdsift._data.lookalikes import warn_of_labels
from crowdsift.aggregation.labels._label_sets import members
from crowdsift.errors import InputError

# The crowd's confusions are a table of labels by labels.
MOST_LABELS = 5000
_FEWEST_TEXTS = 10
_FEWEST_WORDS = 3


def check_labels(labels: "pd.Index[Any]", values: "pd.Index[Any]", tasks: int) -> None:
    """`values` are the distinct answers to this batch's `tasks`."""
    advice = "For free text, use Consensus in Python, or --text on the command line"
    if len(labels) > MOST_LABELS:
        raise InputError(
            f"there are {len(labels):,} different labels, and the limit is {MOST_LABELS:,}. "
            f"{advice}"
        )
    have_several = values.dtype.kind == "O" and any(len(members(it)) > 1 for it in values)
    if labels.dtype.kind != "O" and not have_several:
        return
    words = [len(label.split()) for label in labels if isinstance(label, str)]
    if min(len(words), len(values)) > max(tasks, _FEWEST_TEXTS) and sum(
        words
    ) >= _FEWEST_WORDS * len(words):
        raise InputError(
            f"the labels look like free text: {tasks:,} tasks have {len(labels):,} different "
            f"ones, such as {str(labels[len(labels) // 2])[:60]!r}. {advice}"
        )
    warn_of_labels(labels, have_several)
