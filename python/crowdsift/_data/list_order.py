"""Tells from some answers that are lists whether their order matters."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Literal

# BIO, and its variants that also mark a span's last token (E, L) and a span of one (S, U).
TAG = re.compile(r"(?:([BIELSU])(?:[-_](.+))?|O)")
_MOST_COMPARED = 8
# A few tasks can have the same labels in all answers by chance.
_FEWEST_ITEMS, _FEWEST_TASKS, _FEWEST_TASKS_OF_TWO = 3, 3, 10

Lists = Sequence[Sequence[str]]


def are_tags(lists: Lists) -> bool:
    tags = {it for own in lists for it in own}
    has_outside = "O" in tags or any(it.startswith("I-") for it in tags)
    return has_outside and all(map(TAG.fullmatch, tags)) and any(it[:1] in "BISU" for it in tags)


def _only_order_differs(by_task: Sequence[Lists], is_set_expected: bool) -> bool:
    """As sets, a task's answers would nearly always be equal, and so would say nothing."""
    lists = [it for own in by_task for it in own]
    shared = [own for own in by_task if len(own) > 1]
    same = [own for own in shared if len(set(map(frozenset, own))) == 1]
    size = sorted(map(len, lists))[len(lists) // 20]
    fewest = _FEWEST_TASKS_OF_TWO if size < _FEWEST_ITEMS else _FEWEST_TASKS * is_set_expected
    if size < 2 or len(by_task) < fewest or all(list(it) == sorted(it) for it in lists):
        return False
    if len(lists) > 1 and len(set(map(frozenset, lists))) == 1:
        return True
    is_reordered = any(len(set(map(tuple, own))) > 1 for own in same)
    return is_reordered and len(same) >= max(0.9 * len(shared), fewest)


def _order_follows_task(by_task: Sequence[Lists]) -> bool:
    """Whether the workers of a task agree on the order of two items more than the order in other
    tasks explains. A form that always lists its boxes in one order does not cause that."""
    totals: Counter[tuple[str, str]] = Counter()
    each = []
    for lists in by_task:
        each.append(Counter(pair for it in lists for pair in combinations(it[:_MOST_COMPARED], 2)))
        totals.update(each[-1])
    agreed = expected = compared = 0.0
    for own in each:
        for a, b in {tuple(sorted(pair)) for pair in own}:
            ahead, behind = own[a, b], own[b, a]
            share = (totals[a, b] - ahead + 0.5) / (
                totals[a, b] + totals[b, a] - ahead - behind + 1
            )
            # n answers hold only n - 1 independent comparisons.
            count = ahead + behind - 1
            agreed += (ahead * (ahead - 1) + behind * (behind - 1)) / (count + 1)
            expected, compared = expected + count * (share**2 + (1 - share) ** 2), compared + count
    reversed_ = sum(min(n, totals[b, a]) for (a, b), n in totals.items())
    return reversed_ > 0.1 * compared and agreed - expected > max(2 * compared**0.5, compared / 10)


def list_order(
    tasks: Sequence[Hashable], lists: Lists, is_set_expected: bool
) -> Literal["spans", "ranking", "doubt"] | None:
    """The kind of answer that the lists are, or None if they may well be sets of labels. If the
    user has said that they are sets, it takes more to show otherwise."""
    if are_tags(lists):
        return "spans"
    by_task: defaultdict[Hashable, list[Sequence[str]]] = defaultdict(list)
    for task, own in zip(tasks, lists, strict=True):
        if len(set(own)) < len(own):
            return None
        if own:
            by_task[task].append(own)
    groups = list(by_task.values())
    if groups and _only_order_differs(groups, is_set_expected):
        return "ranking"
    return "doubt" if not is_set_expected and _order_follows_task(groups) else None
