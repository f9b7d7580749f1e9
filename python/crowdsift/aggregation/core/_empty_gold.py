"""Decides whether an empty gold cell says "there is nothing here", or was just not filled in."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crowdsift._data.checks import one_of

EmptyGold: TypeAlias = Literal["unknown", "nothing"] | None


def check_empty_gold(empty_gold: object) -> None:
    if empty_gold is not None:
        one_of("empty_gold", empty_gold, ("unknown", "nothing"))


def is_contradicted(
    tasks: NDArray[np.integer],
    has_text: NDArray[np.bool_],
    is_blank_vote: NDArray[np.bool_],
    count: int,
) -> NDArray[np.bool_]:
    """Marks the tasks in which most of those who answered typed a text."""
    return np.bincount(tasks, has_text, count) > np.bincount(tasks, is_blank_vote, count)
