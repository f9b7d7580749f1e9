"""The columns that say what to do with a result: accept it, or buy another answer."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift._data.texts import text_column
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.core._shard import Answers

_WORKERS_NAMED = 3
# Enough that a few are left who have not answered a task yet.
_WORKERS_RANKED = 50


@dataclass(frozen=True)
class NextSteps:
    accept_from: float | None = None
    ask_below: float | None = None
    # The most reliable workers first, and their codes in this job, or -1.
    best_workers: list[str] = field(default_factory=list)
    best_codes: list[int] = field(default_factory=list)

    def columns(self, table: pa.Table, answers: Answers) -> pa.Table:
        """Adds them to a shard's rows of the result."""
        if self.accept_from is None and self.ask_below is None:
            return table
        confidences = table["confidence"].to_numpy()
        tasks = text_column(answers.tasks.index, "task")
        codes = pc.index_in(table["task"], tasks).fill_null(-1).to_numpy()
        if self.accept_from is not None:
            # A result that nobody answered has the confidence 1 if it is gold, and otherwise 0.
            is_gold = np.isin(codes, answers.truths.tasks) | ((codes < 0) & (confidences > 0))
            is_sure = (confidences >= self.accept_from) & (codes >= 0)
            table = table.append_column("accepted", pa.array(is_gold | is_sure))
        if self.ask_below is not None:
            is_needed = confidences < self.ask_below
            table = table.append_column("needs_answer", pa.array(is_needed))
            table = table.append_column("ask", self._whom_to_ask(codes, is_needed, answers))
        return table

    def _whom_to_ask(
        self, codes: NDArray[np.int32], is_needed: NDArray[np.bool_], answers: Answers
    ) -> pa.Array:
        is_free = np.ones((answers.tasks.count + 1, len(self.best_codes)), bool)
        ranks = np.full(answers.workers[1] + 1, -1)
        ranks[self.best_codes] = np.arange(len(self.best_codes))
        own = ranks[answers.workers[0]]
        is_free[answers.tasks.codes[own >= 0], own[own >= 0]] = False
        is_free = is_free[codes] & is_needed[:, None]
        is_free &= is_free.cumsum(axis=1, dtype=np.uint8) <= _WORKERS_NAMED
        names = pa.array(self.best_workers, pa.large_string()).take(np.nonzero(is_free)[1])
        return pa.ListArray.from_arrays(np.append(0, is_free.sum(axis=1).cumsum()), names)


def best_workers(history: History, job: Job, excluded: list[str]) -> tuple[list[str], list[int]]:
    """Those of all batches, apart from the excluded and those who copy."""
    unwanted = {
        *map(history.known_workers.name, excluded),
        *(worker for group in history["groups"] for worker in group),
    }
    order = np.argsort(-history["skills"], kind="stable")[: _WORKERS_RANKED + len(unwanted)]
    names = [name for name in history.workers[order] if name not in unwanted][:_WORKERS_RANKED]
    return names, job.worker_names.get_indexer(pd.Index(names, dtype=object)).tolist()
