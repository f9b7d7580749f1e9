"""Refuses a column that does not hold labels, and gold that has other labels than the answers."""

from collections.abc import Collection, Hashable, Mapping

import pandas as pd

from crowdsift._data.label_spelling import label_key
from crowdsift.errors import InputError

# The crowd's confusions are a table of labels by labels.
MOST_LABELS = 5000
_FEWEST_TEXTS = 10
_FEWEST_WORDS = 3
# A rare label may be true for a few tasks, and never occur to a worker.
_MOST_UNUSED_TASKS = 4


def check_labels(labels: pd.Index, values: pd.Index, tasks: int) -> None:
    """`values` are the distinct answers to this batch's `tasks`."""
    advice = "For free text, use Consensus or --text, and for numbers, RatingConsensus or --rating"
    if len(labels) > MOST_LABELS:
        raise InputError(
            f"there are {len(labels):,} different labels, and the limit is {MOST_LABELS:,}. "
            f"{advice}"
        )
    if labels.dtype.kind != "O":
        return
    words = [len(label.split()) for label in labels if isinstance(label, str)]
    are_many = min(len(words), len(values)) > max(tasks, _FEWEST_TEXTS)
    if are_many and sum(words) >= _FEWEST_WORDS * len(words):
        raise InputError(
            f"the labels look like free text: {tasks:,} tasks have {len(labels):,} different "
            f"ones, such as {str(labels[len(labels) // 2])[:60]!r}. {advice}"
        )


def _is_code(label: Hashable) -> bool:
    return str(label).lstrip("-").replace(".", "", 1).isdigit() or isinstance(label, bool)


def _some(labels: Collection[Hashable]) -> str:
    return ", ".join(f"{it!r:.40}" for it in list(labels)[:4]) + ", …" * (len(labels) > 4)


def check_gold(
    given: Mapping[Hashable, int], true: Mapping[Hashable, int], known: Collection[Hashable]
) -> None:
    """`given` and `true` count the labels of the answers and of the gold. The workers have also
    used the `known` labels, in earlier batches."""
    used = {label_key(it) for it in (*given, *known)}
    unused = {it: n for it, n in true.items() if it not in given and label_key(it) not in used}
    if not (unused and given):
        return
    tasks, answers = sum(true.values()), sum(given.values())
    # The workers' own names for those labels are the ones that the gold lacks.
    lacking = [it for it in sorted(given, key=given.__getitem__)[::-1] if it not in true]
    expected = tasks * sum(given[it] for it in lacking) / answers
    is_other_kind = {_is_code(it) for it in true}.isdisjoint(map(_is_code, given))
    if (
        (len(unused) == len(true) and (is_other_kind or tasks > 2))
        or (max(unused.values()) > _MOST_UNUSED_TASKS and expected >= 3)
        or (sum(unused.values()) > max(tasks / 2, _MOST_UNUSED_TASKS) and lacking)
    ):
        raise InputError(
            f"the gold has labels that no worker gave, such as {_some(unused)}, and the workers "
            f"gave {_some(lacking or given)}. Name the gold's labels as the answers do"
        )


def are_unrelated(labels: Collection[Hashable], others: Collection[Hashable]) -> bool:
    """Whether no label is one of the others, by its value or by its spelling."""
    return {*labels, *map(label_key, labels)}.isdisjoint([*others, *map(label_key, others)])


def check_known(given: Mapping[Hashable, int], known: Collection[Hashable]) -> None:
    """Raises if a model's labels are plainly those of another question."""
    is_clear = len(given) > 1 < len(known) and sum(given.values()) >= 10 * len(known)
    if is_clear and are_unrelated(given, known):
        raise InputError(
            f"the model has learned the labels {_some(known)}, and these answers have only others, "
            f"such as {_some(given)}. Keep a model for each question"
        )
