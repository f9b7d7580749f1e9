"""Leaves out the empty gold texts of a frame that were just not filled in."""

import warnings
from dataclasses import replace

from crowdsift.aggregation.core._empty_gold import EmptyGold, check_empty_gold, is_contradicted
from crowdsift.aggregation.core._shard import Answers, Truths
from crowdsift.errors import CrowdsiftWarning
from crowdsift.tables import is_blank


def with_known_truths(answers: Answers, blanks_vote: bool, empty_gold: EmptyGold) -> Answers:
    check_empty_gold(empty_gold)
    truths, tasks = answers.truths, answers.tasks
    is_unknown = is_blank(truths.values).to_numpy()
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
        answers, truths=Truths(truths.tasks[~is_unknown], truths.values.filter(~is_unknown))
    )
