"""Spans as a kind of answer. A span is right only if its start, its end and its label are."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, Integers
from crowdsift._data.lists import offsets_in, rows_of
from crowdsift._data.texts import to_buffers
from crowdsift._report import Mark, MarkedTask
from crowdsift.aggregation.core._agreement import Agreement
from crowdsift.aggregation.core._hashes import Hashes, mixed
from crowdsift.aggregation.core._kind import DoubtfulTask, Kind, Tally
from crowdsift.aggregation.core._shard import Answers
from crowdsift.tables.kinds._spans import TOKEN_MARK, SpanCells, lists_in


def hashes(answers: pa.ChunkedArray, owners: Codes | None = None) -> Hashes:
    """One for each span. It also depends on the answer's owner, which by default is its row."""
    starts, ends, labels, *_ = (
        pc.list_flatten(lists := lists_in(answers)).combine_chunks().flatten()
    )
    rows = rows_of(lists) if owners is None else owners[rows_of(lists)]
    places = mixed(mixed(rows, starts.to_numpy()), ends.to_numpy())
    return mixed(places, _core.hash_texts(to_buffers(labels)))


def _counts(truths: pa.ChunkedArray, found: pa.ChunkedArray, owners: Codes | None = None) -> Floats:
    """For each row of `found`: its right spans, all of its spans, and the true ones. `owners` has
    the row of `truths` for each, unless that is the same."""
    is_right = pc.is_in(hashes(found, owners), pa.array(hashes(truths)))
    right = np.bincount(rows_of(lists_in(found)), np.asarray(is_right), len(found))
    own, true = (np.diff(offsets_in(lists_in(it))) for it in (found, truths))
    return np.stack([right, own, true if owners is None else true[owners]])


def _scores(right: Floats, found: Floats, true: Floats) -> dict[str, Floats]:
    """Where there is nothing to find and nothing is found, all are 1."""
    pairs = {"f1": (2 * right, found + true), "precision": (right, found), "recall": (right, true)}
    return {name: np.where(b > 0, a / np.maximum(b, 1), 1) for name, (a, b) in pairs.items()}


@dataclass(frozen=True)
class SpanTally(Tally):
    # `_counts` against the results, by worker.
    counts: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(self.counts + other.counts)

    def worker_columns(self, answers: Integers) -> dict[str, np.ndarray]:
        scores = _scores(*self.counts)
        return {"error_rate": 1 - scores.pop("f1")} | scores


@dataclass(frozen=True)
class PairF1(Agreement):
    """Over all pairs of answers to a task: the share of one's spans that the other has too."""

    name: ClassVar[str] = "F1 between workers"  # type: ignore[misc]
    shared: int
    spans: int

    def __add__(self, other: Self) -> Self:
        return type(self)(self.shared + other.shared, self.spans + other.spans)

    @property
    def value(self) -> float:
        return self.shared / self.spans if self.spans else float("nan")


def _marks(answer: dict[str, list[dict[str, object]]]) -> list[Mark]:
    return [
        Mark._make(it[key] for key in ("start", "end", "label", "text")) for it in answer["spans"]
    ]


class SpanKind(SpanCells, Kind):
    confidence_note = "The F1 that a result's spans are expected to have against the true ones."
    agreement_note = "The mean F1 of a task's answers against its result."
    tasks_note = (
        "Open one to see what each worker marked. A mark is blue if the result has exactly that "
        "span, and orange if it does not."
    )

    def errors(self, truths: pa.ChunkedArray, found: pa.ChunkedArray, threads: int) -> Floats:
        return 1 - _scores(*_counts(truths, found))["f1"]

    def measures(self, truths: pa.ChunkedArray, results: pa.Table) -> dict[str, float]:
        totals = _counts(truths, results["result"]).sum(axis=1)
        return {name: 100 * float(it) for name, it in _scores(*totals).items()}

    def tally(self, answers: Answers, results: pa.ChunkedArray) -> SpanTally:
        workers, count = answers.workers
        counts = _counts(results, answers.outputs, answers.tasks.codes)
        return SpanTally(np.stack([np.bincount(workers, it, count) for it in counts], dtype=float))

    def agreement(self, answers: Answers) -> PairF1:
        tasks = answers.tasks.codes
        marks = np.unique(hashes(answers.outputs, tasks), return_counts=True)[1]
        others = np.bincount(tasks)[tasks] - 1
        lengths = np.diff(offsets_in(lists_in(answers.outputs)))
        return PairF1(int((marks * (marks - 1)).sum()), int((others * lengths).sum()))

    def shown(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        texts = [it and "; ".join(map(str, _marks(it))) for it in answers.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())

    def view(self, task: DoubtfulTask, workers: pd.DataFrame) -> MarkedTask:
        answers, (result,) = task.answers.to_pylist(), task.value.to_pylist()
        text = result["text"] or ""
        units = [f"{it} " for it in text.split(TOKEN_MARK)[1:]] if text[:1] == TOKEN_MARK else text
        rows = list(zip(task.names(workers), map(_marks, answers), strict=True))
        units = units if text.strip(TOKEN_MARK) else ""
        return MarkedTask(task.task, task.result, task.certainty, units, _marks(result), rows)


SPANS = SpanKind()
