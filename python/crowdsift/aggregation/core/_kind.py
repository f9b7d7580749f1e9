"""A kind of answer: how it is compared with the gold and with the results, tallied, and shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, Integers
from crowdsift._data.texts import to_buffers
from crowdsift._report import AnswerView, MarkedTask, Slot, TaskView
from crowdsift.aggregation.core._agreement import Agreement
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._shard import Answers
from crowdsift.tables import CellKind


class Tally:
    """How the workers' answers compare with the results. The tallies of shards add up."""

    def __add__(self, other: Self) -> Self:
        raise NotImplementedError

    def worker_columns(self, answers: Integers) -> dict[str, np.ndarray]:
        """`answers` is each worker's number of answers."""
        raise NotImplementedError

    def most_confused(self) -> list[tuple[str, str, int, float]] | None:
        """The report's table of confusions, if the kind has one."""
        return None


@dataclass(frozen=True, order=True)
class DoubtfulTask:
    """A task for the report. Its `result` is what `Kind.shown` makes of its one `value`."""

    certainty: float
    task: str
    result: str
    workers: Codes = field(compare=False)
    answers: pa.ChunkedArray = field(compare=False)
    value: pa.ChunkedArray = field(compare=False)

    def names(self, workers: pd.DataFrame) -> list[str]:
        """Who gave each answer. A job without workers has an empty table of them."""
        return workers.index[self.workers].tolist() if len(workers) else [""] * len(self.workers)


class SpellingOptions(NamedTuple):
    exact: bool | None = None
    # Whether the user has said what separates the items of a list.
    has_separator: bool = False


class Kind(CellKind):
    """The defaults suit answers that are either equal or wrong. A kind has no state of its own."""

    # Workers type such answers, so a long one does not recur by chance, and its slips show copying.
    is_free_text: ClassVar[bool] = False
    # Whether `respellings` needs to see the answers.
    has_spellings: ClassVar[bool] = False
    # Whether its methods give a `probability_table`.
    has_probabilities: ClassVar[bool] = False
    confidence_note: ClassVar[str] = "The confidence is the probability that a result is right."
    agreement_note: ClassVar[str] = "1 minus the answers' mean error against the result."
    tasks_note: ClassVar[str] = (
        "Open one to see its answers. The number beside a worker is 1 minus their error rate."
    )

    def errors(self, truths: pa.ChunkedArray, found: pa.ChunkedArray, threads: int) -> Floats:
        """How wrong each row is: 0 if it is right, and 1 or more if it is of no use."""
        return np.asarray(pc.not_equal(self.keys(truths), self.keys(found)), np.float64)

    def measures(self, truths: pa.ChunkedArray, results: pa.Table) -> dict[str, float]:
        """The figures of `evaluate`, the main one first. `results` has a row for each truth."""
        found = {"accuracy": 100 - 100 * self.errors(truths, results["result"], 1).mean()}
        if "confidence" in results.column_names:
            found["confidence"] = 100 * results["confidence"].to_numpy().mean()
        return found

    def agreeing(
        self, answers: Answers, results: pa.ChunkedArray, blanks_vote: bool, threads: int
    ) -> Integers:
        """For each task, how many answers equal its result."""
        tasks = answers.tasks
        is_same = pc.equal(self.keys(results).take(tasks.codes), self.keys(answers.outputs))
        return np.bincount(tasks.codes[is_same.to_numpy()], minlength=tasks.count)

    def agreement(self, answers: Answers) -> Agreement | None:
        """How far the workers agree with each other, if the kind has a measure of that."""
        return None

    def tally(self, answers: Answers, results: pa.ChunkedArray) -> Tally | None:
        """Without one, the workers of a method that has no confidence get their mean error."""
        return None

    def fingerprints(
        self, answers: Answers, threads: int, rows: NDArray[np.intp] | None = None
    ) -> tuple[Codes, Codes]:
        """A number for each answer, or for those in `rows`, and for each truth. It is the same in
        every run for answers that mean the same, and 0 for one that is left out of files."""
        own = answers.outputs if rows is None else answers.outputs.take(rows)
        return fingerprints_of(self.keys(own)), fingerprints_of(self.keys(answers.truths.values))

    def respellings(
        self,
        given: Mapping[str, int],
        true: Mapping[str, int],
        history: History | None,
        options: SpellingOptions,
    ) -> Mapping[str, object]:
        """The answers that must change, by key, so that each has one spelling. `given` and `true`
        count the keys of all answers and of the gold."""
        return {}

    def is_same_question(self, one: History, other: History) -> bool:
        """Whether two histories may be added up."""
        return True

    def shown(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        """The answers as text, for the report."""
        return self.keys(answers)

    def view(self, task: DoubtfulTask, workers: pd.DataFrame) -> TaskView | MarkedTask:
        has_errors = len(workers) and "error_rate" in workers
        errors = workers["error_rate"].to_numpy()[task.workers] if has_errors else 0 * task.workers
        given = zip(task.names(workers), errors, self.shown(task.answers).to_pylist(), strict=True)
        views = [
            AnswerView(name, 1 - error, [(0, it, it == task.result)]) for name, error, it in given
        ]
        views.sort(key=lambda it: -it.weight)
        slots = [Slot(task.result, task.certainty)]
        return TaskView(task.task, task.result, task.certainty, slots, views)


def fingerprints_of(keys: pa.ChunkedArray) -> Codes:
    return (_core.hash_texts(to_buffers(keys)) | np.uint64(1)).astype(np.uint32)
