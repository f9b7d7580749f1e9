"""Counts of terms, which are the hashes of words and of pairs of words."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crowdsift._data.columns import Codes

Table: TypeAlias = NDArray[np.uint64]
# Beyond this many terms, the rarest are forgotten.
_MOST_TERMS = 3_000_000


class Terms(NamedTuple):
    """The terms are sorted."""

    terms: Table = np.zeros(0, np.uint64)
    counts: Codes = np.zeros(0, np.uint32)

    @classmethod
    def of(cls, occurrences: Table) -> "Terms":
        return cls._commonest(*np.unique(occurrences, return_counts=True))

    @classmethod
    def _commonest(cls, terms: Table, counts: NDArray[np.int64]) -> "Terms":
        kept = np.flatnonzero(counts > 0)
        if len(kept) > _MOST_TERMS:
            kept = np.sort(np.argsort(counts, kind="stable")[-_MOST_TERMS:])
        return cls(terms[kept], counts[kept].clip(max=np.iinfo(np.uint32).max).astype(np.uint32))

    def added(self, other: "Terms", sign: int = 1) -> "Terms":
        if len(other.terms) == 0:
            return self
        terms, places = np.unique(np.concatenate([self.terms, other.terms]), return_inverse=True)
        counts = np.concatenate([self.counts, sign * other.counts.astype(np.int64)])
        return self._commonest(terms, np.bincount(places, counts).astype(np.int64))

    def counts_of(self, wanted: Sequence[int]) -> list[int]:
        terms = np.array(wanted, np.uint64)
        first, stop = (np.searchsorted(self.terms, terms, side) for side in ("left", "right"))
        return [int(self.counts[a:b].sum()) for a, b in zip(first, stop, strict=True)]
