"""Gives the answers and the gold one spelling of each label."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdsift._data.columns import Codes, take
from crowdsift._data.label_lists import LabelSet
from crowdsift._data.label_spelling import label_spellings
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.labels._checks import MOST_LABELS, check_gold, check_known
from crowdsift.aggregation.labels._label_sets import is_set, members
from crowdsift.errors import InputError

# With more labels than this, no merging could bring them under the limit.
_MOST_SPELLINGS = 20 * MOST_LABELS


def _by_label(values: Iterable[tuple[frozenset[Hashable], int]]) -> Counter[Hashable]:
    counts: Counter[Hashable] = Counter()
    for labels, count in values:
        counts.update(dict.fromkeys(labels, count))
    return counts


def respelled_values(
    given: Mapping[Hashable, int],
    true: Mapping[Hashable, int],
    exact: bool | None,
    history: History | None,
    has_separator: bool = False,
) -> dict[Hashable, LabelSet]:
    """The labels of each value that must change. A value is a label or a set of them, and `given`
    and `true` count those of the answers and of the gold. Raises if the two do not fit together."""
    sets = {value: members(value) for value in (*given, *true)}
    counts, gold = (_by_label((sets[it], n) for it, n in own.items()) for own in (given, true))
    if len(counts) > _MOST_SPELLINGS:
        return {}
    known = history["labels"] if history else []
    spellings = label_spellings(
        dict.fromkeys(gold, 0) | counts,
        sum(given.values()),
        exact,
        has_lists=any(len(it) > 1 for it in sets.values()),
        has_separator=has_separator,
        known=known,
        expects_lists=bool(history and history["has_sets"]),
    )
    changed = {
        value: LabelSet(new for it in labels for new in spellings.get(it, (it,)))
        for value, labels in sets.items()
        if not labels.isdisjoint(spellings)
    }
    if changed:
        sets |= changed
        counts, gold = (_by_label((sets[it], n) for it, n in own.items()) for own in (given, true))
    check_gold(counts, gold, known)
    check_known(counts, known)
    return changed


def respelled(answers: Answers, exact: bool | None, history: History | None) -> Answers:
    """For the answers of a frame."""
    (values, true_codes), names = answers.values, answers.values[0].index.tolist()
    if values.index.dtype.kind != "O" and not len(true_codes) and history is None:
        return answers

    def counted(codes: Codes) -> dict[Hashable, int]:
        counts = np.bincount(codes, minlength=len(names)).tolist()
        return {name: count for name, count in zip(names, counts, strict=True) if count}

    given = counted(values.codes)
    if not exact and any(isinstance(it, str) and not it.strip() for it in given):
        raise InputError(
            "some labels are empty texts. Drop those rows if their label is missing, or pass "
            "exact_labels=True if an empty text is a label"
        )
    if not (changed := respelled_values(given, counted(true_codes), exact, history)):
        return answers
    sets = [changed.get(it, members(it)) for it in names]
    is_plain = not any(map(is_set, names)) and all(len(it) == 1 for it in changed.values())
    new = [next(iter(changed.get(it, [it]))) for it in names] if is_plain else sets
    column = pd.Series(new, dtype=object).infer_objects()
    truths = replace(answers.truths, values=take(column, true_codes))
    return replace(answers, outputs=take(column, values.codes), truths=truths)
