"""What Consensus keeps from past batches: the workers' evidence, the words, and the gold."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes
from crowdsift.aggregation._history import History, all_groups, all_workers, rows_of
from crowdsift.aggregation.text._gold_lessons import Corrections, Lessons
from crowdsift.aggregation.text._worker_evidence import Evidence

Table = NDArray[np.uint64]
NO_TABLE: Table = np.zeros(1, np.uint64)
# Beyond this many words and pairs of words, the rarest are forgotten.
_MOST_TERMS = 3_000_000
_WIDTH = len(_core.EVIDENCE_NAMES)


def counted_terms(*parts: tuple[Table, Codes | None]) -> tuple[Table, Codes]:
    """Adds up lists of terms. Each has its counts, unless all are 1."""
    terms, places = np.unique(np.concatenate([it for it, _ in parts]), return_inverse=True)
    counts = np.concatenate([np.ones(len(it)) if own is None else own for it, own in parts])
    counts = np.minimum(np.bincount(places, counts), np.iinfo(np.uint32).max).astype(np.uint32)
    kept = (
        np.sort(np.argsort(counts, kind="stable")[-_MOST_TERMS:])
        if len(terms) > _MOST_TERMS
        else ...
    )
    return terms[kept], counts[kept]


class Past:
    """A history, ready for use. It may be empty."""

    def __init__(self, history: History | None) -> None:
        self.history = history
        self._corrections: dict[bool, Corrections] = {}

    @classmethod
    def of(cls, history: History | None) -> "Past":
        """What is built from a history stays with it, since it may serve many batches."""
        if history is None:
            return cls(None)
        if history.prepared is None:
            history.prepared = cls(history)
        past: Past = history.prepared
        return past

    def corrections(self, respells: bool) -> Corrections:
        if respells not in self._corrections:
            self._corrections[respells] = self.lessons.corrections(respells)
        return self._corrections[respells]

    @cached_property
    def terms(self) -> tuple[Table, Codes]:
        if not self.history:
            return np.zeros(0, np.uint64), np.zeros(0, np.uint32)
        return self.history["terms"], self.history["term_counts"]

    @cached_property
    def table(self) -> Table:
        return _core.build_corpus(*self.terms)

    @cached_property
    def lessons(self) -> Lessons:
        names = ("gold_results", "gold_truths", "gold_confidences")
        return Lessons(*(self.history[name] for name in names)) if self.history else Lessons()

    def evidence(self, workers: "pd.Index[Any] | None", count: int, leaders: Codes | None) -> Any:
        """A row for each worker, and a last one for all who are not in this batch."""
        rows = np.zeros((count + 1, _WIDTH), np.int64)
        if self.history and workers is not None:
            own = rows_of(self.history, "evidence", workers)
            np.add.at(rows, np.arange(len(own)) if leaders is None else leaders, own)
            rows[-1] = self.history["evidence"].sum(axis=0) - own.sum(axis=0)
        return rows

    def extended(
        self, workers: "pd.Index[Any]", groups: list[list[str]], learned: Mapping[str, Any]
    ) -> History:
        """The history with one more batch. `learned` has its evidence, terms and lessons."""
        known, places = all_workers(self.history, workers)
        evidence = np.zeros((len(known), _WIDTH), np.int64)
        if self.history:
            evidence[: len(self.history["evidence"])] = self.history["evidence"]
        evidence[places] += learned["evidence"][: len(places)]
        terms, counts = counted_terms(self.terms, *((it, None) for it in learned["terms"]))
        lessons = self.lessons + learned["lessons"]
        profiles = Evidence(evidence).profiles(np.ones(len(known))).astype(np.float64)
        return History(
            {
                "kind": "text",
                "workers": known,
                # A standard error worse than the estimate, so that a lucky newcomer does not lead.
                "skills": -profiles[:, 1] - 0.5 / np.sqrt(profiles[:, 7] + 1),
                "groups": all_groups(self.history, groups),
                "evidence": evidence,
                "terms": terms,
                "term_counts": counts,
                "gold_results": lessons.results,
                "gold_truths": lessons.truths,
                "gold_confidences": lessons.confidences,
            }
        )
