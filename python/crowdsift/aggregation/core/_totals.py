"""The totals of one field over all shards, and the table of workers that follows from them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.columns import Floats, Integers
from crowdsift.aggregation.core._agreement import Agreement
from crowdsift.aggregation.core._kind import DoubtfulTask, Kind, Tally
from crowdsift.aggregation.core._method import Evidence, SomeMethod
from crowdsift.aggregation.core._shard import Answers

_HISTOGRAM_BINS = 20
# This many of a shard's answers are enough to tell whether workers answer tasks repeatedly.
_ANSWERS_SAMPLED = 50_000
# These follow all other columns, which programs may know by their places.
LAST_COLUMNS = ("nearly_always_agrees", "kappa")


@dataclass(frozen=True)
class ErrorTally(Tally):
    """The sum of each worker's errors against the results."""

    errors: Floats

    def __add__(self, other: "ErrorTally") -> "ErrorTally":
        return ErrorTally(self.errors + other.errors)

    def worker_columns(self, answers: Integers) -> dict[str, np.ndarray]:
        return {"error_rate": self.errors / np.maximum(answers, 1)}


@dataclass
class Totals:
    tasks: int = 0
    gold_tasks: int = 0
    # By worker. A single zero stands for any number of them.
    answers: Integers = field(default_factory=lambda: np.zeros(1, np.int64))
    evidence: Evidence = 0
    tally: Tally | None = None
    agreement: Agreement | None = None
    # The shards whose results have a confidence.
    with_confidence: int = 0
    # The tasks by their certainty, and the least certain ones.
    histogram: Integers = field(default_factory=lambda: np.zeros(_HISTOGRAM_BINS, np.int64))
    doubtful: list[DoubtfulTask] = field(default_factory=list)
    # Of a sample of the answers: how many there are, and how many repeat a task and a worker.
    sampled: int = 0
    repeats: int = 0

    def add(self, other: "Totals", most_doubtful: int) -> None:
        for name, value in vars(other).items():
            own = getattr(self, name)
            setattr(self, name, value if own is None else own + value)
        self.doubtful = sorted(self.doubtful)[:most_doubtful]

    def workers(self, ids: pd.Index, method: SomeMethod, state: object) -> pd.DataFrame:
        columns = {"answers": self.answers} | method.worker_columns(state, self.evidence)
        if self.tally is not None:
            columns |= self.tally.worker_columns(self.answers)
        if method.learns:
            columns |= method.groups(state).columns(len(self.answers))
        columns |= {name: columns.pop(name) for name in LAST_COLUMNS if name in columns}
        # A job without workers has one placeholder, which gets no row.
        return pd.DataFrame({name: it[: len(ids)] for name, it in columns.items()}, ids)

    def keep_doubtful(
        self, kind: Kind, answers: Answers, results: pa.ChunkedArray, certainty: Floats, most: int
    ) -> None:
        """Records what the report shows."""
        self.histogram = np.histogram(certainty, _HISTOGRAM_BINS, (0, 1))[0]
        self.histogram[0] += self.tasks - answers.tasks.count
        order = np.argsort(certainty, kind="stable")
        least = order[~np.isin(order, answers.truths.tasks)][:most]
        theirs = np.flatnonzero(np.isin(answers.tasks.codes, least))
        tasks, given = answers.tasks.codes[theirs], answers.outputs.take(theirs)
        for task, result in zip(least, kind.shown(results.take(least)).to_pylist(), strict=True):
            rows = np.flatnonzero(tasks == task)
            about = float(certainty[task]), str(answers.tasks.index[task]), result
            workers = answers.workers[0][theirs[rows]]
            self.doubtful.append(
                DoubtfulTask(*about, workers, given.take(rows), results.take([task]))
            )

    def count_repeats(self, answers: Answers) -> None:
        tasks, (workers, count) = answers.tasks, answers.workers
        last = tasks.count * _ANSWERS_SAMPLED // max(len(workers), 1)
        rows = np.flatnonzero(tasks.codes <= last)
        keys = np.sort(tasks.codes[rows].astype(np.int64) * count + workers[rows])
        self.sampled, self.repeats = len(keys), int((keys[1:] == keys[:-1]).sum())
