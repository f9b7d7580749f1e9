"""What Consensus keeps from past batches: the workers' evidence, the words, and the gold."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes
from crowdsift._stored.models import Entries
from crowdsift.aggregation.core._history import History, all_workers
from crowdsift.aggregation.text._gold_lessons import Corrections, Lessons
from crowdsift.aggregation.text._terms import Table, Terms
from crowdsift.aggregation.text._worker_evidence import Evidence

NO_TABLE: Table = np.zeros(1, np.uint64)
_WIDTH = len(_core.EVIDENCE_NAMES)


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
        if not isinstance(history.prepared, Past):
            history.prepared = cls(history)
        return history.prepared

    def corrections(self, respells: bool) -> Corrections:
        if respells not in self._corrections:
            self._corrections[respells] = self.lessons.corrections(respells)
        return self._corrections[respells]

    @cached_property
    def terms(self) -> Terms:
        history = self.history
        return Terms(history["terms"], history["term_counts"]) if history else Terms()

    @cached_property
    def table(self) -> Table:
        return _core.build_corpus(*self.terms)

    @cached_property
    def lessons(self) -> Lessons:
        return Lessons.stored(self.history) if self.history else Lessons()

    def evidence(
        self, workers: pd.Index | None, count: int, leaders: Codes | None
    ) -> NDArray[np.int64]:
        """A row for each worker, and a last one for all who are not in this batch."""
        rows = np.zeros((count + 1, _WIDTH), np.int64)
        if self.history and workers is not None:
            stored, places = self.history["evidence"], self.history.workers.get_indexer(workers)
            own = np.zeros((len(workers), _WIDTH), np.int64)
            own[places >= 0] = stored[places[places >= 0]]
            np.add.at(rows, np.arange(len(own)) if leaders is None else leaders, own)
            rows[-1] = stored.sum(axis=0) - own.sum(axis=0)
        return rows

    def added(self, batch: History, sign: int) -> Entries:
        known, places = all_workers(self.history, batch["workers"])
        evidence = np.zeros((len(known), _WIDTH), np.int64)
        if self.history:
            evidence[: len(self.history["evidence"])] = self.history["evidence"]
        np.add.at(evidence, places, sign * batch["evidence"])
        own, profiles = Past(batch), Evidence(evidence).profiles(np.ones(len(known)))
        terms, lessons = self.terms.added(own.terms, sign), self.lessons.added(own.lessons, sign)
        # A standard error worse than the estimate, so that a lucky newcomer does not lead.
        skills = -profiles[:, 1] - 0.5 / np.sqrt(profiles[:, 7].astype(np.float64) + 1)
        return text_counts(known, evidence, terms, lessons) | {"skills": skills}


def text_counts(
    workers: list[str], evidence: NDArray[np.int64], terms: Terms, lessons: Lessons
) -> Entries:
    own = {"kind": "text", "workers": workers, "evidence": evidence}
    return own | {"terms": terms.terms, "term_counts": terms.counts} | lessons.entries()
