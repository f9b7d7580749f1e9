"""The last step on a shard, and the totals that the driver keeps as the shards' results pass."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.aggregation._consensus_passes import worker_columns
from crowdsift.aggregation._shard import Answers
from crowdsift.aggregation._worker_evidence import Evidence
from crowdsift.aggregation.files._methods import Choice, Fitted
from crowdsift.aggregation.files._table_shard import TableShard

HISTOGRAM_BINS = 20


@dataclass(frozen=True, order=True)
class DoubtfulTask:
    certainty: float
    task: str
    text: str
    workers: Codes = field(compare=False)
    answers: pa.Array = field(compare=False)


@dataclass
class Totals:
    """Arrays are by worker, but for the histogram of the tasks' certainty."""

    tasks: int = 0
    known_tasks: int = 0
    answers: Any = 0
    errors: Any = 0
    evidence: Any = 0
    histogram: Any = 0
    doubtful: list[DoubtfulTask] = field(default_factory=list)

    def add(self, other: "Totals", most_doubtful: int) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)
        self.doubtful = sorted(self.doubtful)[:most_doubtful]

    def workers(self, roster: pa.Array, fitted: Fitted, with_errors: bool) -> pd.DataFrame:
        columns = {"answers": self.answers}
        if fitted.state is not None:
            columns |= worker_columns(fitted.state, Evidence(self.evidence))
            columns["answers"] = self.answers
        if fitted.skills is not None:
            columns["skill"] = fitted.skills
        if with_errors and fitted.state is None:
            columns["error_rate"] = self.errors / np.maximum(self.answers, 1)
        # A job without workers has one that stands in for them.
        frame = pd.DataFrame(columns)[: len(roster)]
        return frame.set_axis(pd.Index(roster.to_pandas(), name="worker"))


def conclude(
    shard: TableShard,
    choose: Callable[[TableShard, Answers, int], Choice],
    with_errors: bool,
    most_doubtful: int,
    *,
    threads: int,
) -> tuple[pa.Table, Totals]:
    answers = shard.answers()
    tasks, truths, (workers, worker_count) = answers.tasks, answers.truths, answers.workers
    chosen, certainty, evidence = choose(shard, answers, threads)
    texts = text_column(chosen, "the result")
    if len(truths.tasks):
        rows = np.arange(tasks.count)
        rows[truths.tasks] = tasks.count + np.arange(len(truths.tasks))
        texts = pa.chunked_array([*texts.chunks, *truths.texts.chunks]).take(rows)
    counts = np.bincount(tasks.codes, minlength=tasks.count)
    columns = {"task": text_column(tasks.index, "task"), "text": texts, "answers": counts}
    table = pa.table(columns if certainty is None else columns | {"confidence": certainty})
    table = _with_unanswered(table, shard.unanswered())

    totals = Totals(len(table), len(truths.tasks), np.bincount(workers, minlength=worker_count))
    if evidence is not None:
        totals.evidence = evidence
    elif with_errors:
        errors = _errors(answers, texts, threads)
        totals.errors = np.bincount(workers, errors, worker_count)
        certainty = 1 - np.bincount(tasks.codes, errors, tasks.count) / counts
    if certainty is not None and most_doubtful:
        totals.histogram = np.histogram(certainty, HISTOGRAM_BINS, (0, 1))[0]
        totals.histogram[0] += len(table) - tasks.count
        totals.doubtful = _doubtful(answers, texts, certainty, most_doubtful)
    return table, totals


def _with_unanswered(table: pa.Table, tasks: pa.Array) -> pa.Table:
    if len(tasks) == 0:
        return table
    nothing = {"text": "", "answers": 0, "confidence": 0.0}
    rows = [nothing | {"task": task} for task in tasks.to_pylist()]
    return pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]).sort_by("task")


def _errors(answers: Answers, results: pa.ChunkedArray, threads: int) -> Floats:
    """Each answer's word error rate against its task's result, up to 1."""
    references, texts = to_buffers(results.take(answers.tasks.codes)), to_buffers(answers.texts())
    with answers.naming("the column 'text'"):
        edits, words = _core.word_edits(references, texts, True, threads)
    return np.minimum(edits / np.maximum(words, 1), 1)


def _doubtful(
    answers: Answers, results: pa.ChunkedArray, certainty: Floats, most: int
) -> list[DoubtfulTask]:
    order = np.argsort(certainty, kind="stable")
    least = order[~np.isin(order, answers.truths.tasks)][:most]
    codes, texts = answers.tasks.codes, answers.texts().combine_chunks()
    theirs = np.flatnonzero(np.isin(codes, least))
    found = []
    for task in least.tolist():
        rows = theirs[codes[theirs] == task]
        about = (float(certainty[task]), answers.tasks.index[task], results[task].as_py())
        found.append(DoubtfulTask(*about, answers.workers[0][rows], texts.take(rows)))
    return found
