"""Decides whether an empty gold text says "there is nothing here", or was just not filled in."""

import warnings
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crowdsift._data.checks import one_of
from crowdsift.aggregation.core._shard import Answers, Truths
from crowdsift.errors import CrowdsiftWarning
from crowdsift.tables import is_blank

EmptyGold: TypeAlias = Literal["unknown", "nothing"] | None


def check_empty_gold(empty_gold: object) -> None:
    if empty_gold is not None:
        one_of("empty_gold", empty_gold, ("unknown", "nothing"))


def is_contradicted(
    tasks: NDArray[Any], has_text: NDArray[np.bool_], is_blank_vote: NDArray[np.bool_], count: int
) -> NDArray[np.bool_]:
    """Marks the tasks in which most of those who answered typed a text."""
    return np.bincount(tasks, has_text, count) > np.bincount(tasks, is_blank_vote, count)


def with_known_truths(answers: Answers, blanks_vote: bool, empty_gold: EmptyGold) -> Answers:
    """For the answers of a frame."""
    check_empty_gold(empty_gold)
    truths, tasks = answers.truths, answers.tasks
    is_unknown = is_blank(truths.texts).to_numpy()
    if empty_gold == "nothing" or not is_unknown.any():
        return answers
    if empty_gold is None:
        blanks = is_blank(answers.texts(allow_null=True)).to_numpy()
        is_wrong = is_contradicted(tasks.codes, ~blanks, blanks & blanks_vote, tasks.count)
        is_unknown = is_unknown & is_wrong[truths.tasks]
        if is_unknown.any():
            message = (
                f"{is_unknown.sum():,} empty gold texts are taken as unknown, because the workers "
                "typed a text there. If they mean that nothing is there, pass empty_gold='nothing'"
            )
            warnings.warn(message, CrowdsiftWarning, stacklevel=4)
    return replace(
        answers, truths=Truths(truths.tasks[~is_unknown], truths.texts.filter(~is_unknown))
    )
