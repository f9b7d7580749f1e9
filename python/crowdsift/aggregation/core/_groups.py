"""Groups of workers who copy each other, and of those who only nearly always agree."""

import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift._data.columns import Codes
from crowdsift.errors import CrowdsiftWarning


class Groups(NamedTuple):
    """Each array gives, by worker, the first member of their group. It is None without groups."""

    # Those who copy. They vote under their leader's code.
    leaders: Codes | None = None
    # Those who agree more than their accuracy seems to explain, and who keep their votes.
    alike: Codes | None = None
    # The names in each remembered group that the gold has cleared.
    cleared: Sequence[Sequence[str]] = ()

    def columns(self, workers: int) -> dict[str, NDArray[np.int64]]:
        """For the table of workers: their groups' numbers from 1, or 0."""
        return {
            "group": _numbers(self.leaders, workers),
            "nearly_always_agrees": _numbers(self.alike, workers),
        }

    def warn(self, names: pd.Index) -> None:
        if groups := named_groups(self.leaders, names):
            message = "some workers seem to copy, because they share their mistakes, so each such "
            warnings.warn(f"{message}group has one vote: {listed(groups)}", CrowdsiftWarning, 3)


def _numbers(firsts: Codes | None, workers: int) -> NDArray[np.int64]:
    if firsts is None:
        return np.zeros(workers, np.int64)
    is_first = np.bincount(firsts, minlength=workers) > 1
    return np.where(is_first, np.cumsum(is_first), 0)[firsts].astype(np.int64)


def components(pairs: NDArray[np.int64], workers: int) -> NDArray[np.intp]:
    """For each worker, the first of those that it is connected with."""
    firsts = np.arange(workers)
    while (firsts[pairs[:, 0]] != firsts[pairs[:, 1]]).any():
        ends = firsts[pairs[:, :2]]
        np.minimum.at(firsts, ends.max(axis=1), ends.min(axis=1))
        while (firsts != firsts[firsts]).any():
            firsts = firsts[firsts]
    return firsts


def named_groups(firsts: Codes | None, names: pd.Index) -> list[list[Hashable]]:
    if firsts is None:
        return []
    codes = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
    groups: dict[int, list[Hashable]] = {}
    for first, name in zip(firsts[codes].tolist(), names[codes].tolist(), strict=True):
        groups.setdefault(first, []).append(name)
    return list(groups.values())


def listed(groups: Sequence[Sequence[Hashable]]) -> str:
    named = "; ".join(", ".join(map(repr, it[:10])) + ", …" * (len(it) > 10) for it in groups[:5])
    return named + (f"; and {len(groups) - 5:,} more groups" if len(groups) > 5 else "")
