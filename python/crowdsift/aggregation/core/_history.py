"""What a method keeps from past batches.

A history is a flat dict of arrays and of values that JSON can hold. Its counts add up over batches,
so a batch can also be taken out again. Beside a method's own counts, it has these entries:

- `kind`, and `field`, which is "" until a column of a file has given it a name.
- `workers`, the ids as text, and `skills`, by which those rank.
- `groups` and `alike`, the lists of workers who copy and of those who nearly always agree.
- `bans`: how often each worker was banned or readmitted. An odd number is a ban, and of two
  histories, the higher number is the later decision.
- `batches`, which says of every batch that was ever added whether it still counts, and `recent`,
  the own counts of the last few.
- `samples`, which `_batches` recognises a batch by.
"""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift._data.ids import KnownIds
from crowdsift._stored.models import Entries, no_records


class History(dict[str, Any]):
    """It never changes once it is made. A method may keep in `prepared` what it builds from it."""

    prepared: object = None

    def changed(self, **entries: object) -> "History":
        return History(self | entries)

    @cached_property
    def workers(self) -> pd.Index:
        names: list[str] = self["workers"]
        return pd.Index(names, dtype=object)

    @cached_property
    def known_workers(self) -> KnownIds:
        return KnownIds(self["workers"])

    @cached_property
    def labels(self) -> pd.Index:
        """The labels as text, if it is the history of a method for labels."""
        return pd.Index(list(map(str, self["labels"])), dtype=object)

    @property
    def banned(self) -> list[str]:
        return sorted(name for name, decisions in self["bans"].items() if decisions % 2)


def records_of(history: History | None) -> Entries:
    """The entries that are no counts."""
    return {name: it if history is None else history[name] for name, it in no_records().items()}


def with_bans(history: History, banned: Iterable[str], readmitted: Iterable[str]) -> History:
    bans, known = dict(history["bans"]), KnownIds(history["bans"])
    for names, is_ban in [(banned, True), (readmitted, False)]:
        for name in map(known.name, names):
            if bans.get(name, 0) % 2 != is_ban:
                bans[name] = bans.get(name, 0) + 1
    return history if bans == history["bans"] else history.changed(bans=bans)


def all_workers(
    history: History | None, workers: Collection[str]
) -> tuple[list[str], NDArray[np.intp]]:
    """The history's workers followed by the new ones, and the places of `workers` among them."""
    known = pd.Index([*(history["workers"] if history else ()), *workers], dtype=object).unique()
    return known.tolist(), known.get_indexer(pd.Index(workers, dtype=object))


def united(groups: Iterable[Iterable[str]]) -> list[list[str]]:
    """Groups with a member in common become one."""
    found: list[set[str]] = []
    for group in map(set, groups):
        joined = group.union(*(it for it in found if it & group))
        found = [*(it for it in found if not it & group), joined]
    return sorted(map(sorted, found))
