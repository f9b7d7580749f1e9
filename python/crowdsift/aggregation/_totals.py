"""Turns a shard's decisions into rows of the result, and keeps totals over all shards."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.aggregation._method import Decisions, Method
from crowdsift.aggregation._shard import Answers, Shard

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
    """`histogram` counts the tasks by their certainty. The other arrays are by worker."""

    tasks: int = 0
    gold_tasks: int = 0
    empty_gold_tasks: int = 0
    answers: Any = 0
    errors: Any = 0
    evidence: Any = 0
    histogram: Any = 0
    doubtful: list[DoubtfulTask] = field(default_factory=list)

    def add(self, other: "Totals", most_doubtful: int) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)
        self.doubtful = sorted(self.doubtful)[:most_doubtful]

    def workers(self, ids: "pd.Index[Any]", method: Method, state: Any) -> pd.DataFrame:
        columns = {"answers": self.answers} | method.worker_columns(state, self.evidence)
        columns["answers"] = self.answers
        if np.ndim(self.errors):
            columns["error_rate"] = self.errors / np.maximum(self.answers, 1)
        # A job without workers has one placeholder, which gets no row.
        return pd.DataFrame(columns)[: len(ids)].set_axis(ids)

    def keep_doubtful(self, answers: Answers, results: Any, certainty: Floats, most: int) -> None:
        """Records what the report shows: the histogram, and the least certain tasks."""
        self.histogram = np.histogram(certainty, HISTOGRAM_BINS, (0, 1))[0]
        self.histogram[0] += self.tasks - answers.tasks.count
        order = np.argsort(certainty, kind="stable")
        least = order[~np.isin(order, answers.truths.tasks)][:most]
        codes, texts = answers.tasks.codes, answers.texts(allow_null=True).combine_chunks()
        theirs = np.flatnonzero(np.isin(codes, least))
        for task in least.tolist():
            rows = theirs[codes[theirs] == task]
            about = (float(certainty[task]), str(answers.tasks.index[task]), results[task].as_py())
            self.doubtful.append(DoubtfulTask(*about, answers.workers[0][rows], texts.take(rows)))


def _result_texts(answers: Answers, decisions: Decisions) -> pa.ChunkedArray:
    """Each task's text. A gold task's is its true text, whatever the method."""
    tasks, truths, winners = answers.tasks, answers.truths, decisions.winners
    texts = text_column(
        decisions.texts if winners is None else answers.texts().take(winners), "the result"
    )
    if len(truths.tasks) == 0:
        return texts
    rows = np.arange(tasks.count)
    rows[truths.tasks] = tasks.count + np.arange(len(truths.tasks))
    return pa.chunked_array([*texts.chunks, *truths.texts.chunks]).take(rows)


def result_table(shard: Shard, decisions: Decisions, blanks_vote: bool, *, threads: int) -> Any:
    answers = shard.answers()
    tasks, texts = answers.tasks, _result_texts(answers, decisions)
    columns = {"task": text_column(tasks.index, "task"), "text": texts}
    columns["answers"] = np.bincount(tasks.codes, minlength=tasks.count)
    if decisions.confidences is not None:
        columns["confidence"] = decisions.confidences
    table = pa.table(columns | {"agreeing": answers.agreeing(texts, blanks_vote, threads)})
    if len(answers.unanswered) == 0:
        return table
    nothing = {"text": "", "answers": 0, "confidence": 0.0, "agreeing": 0}
    rows = [nothing | {"task": task} for task in answers.unanswered]
    return pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]).sort_by("task")


def summarise(
    shard: Shard,
    decisions: Decisions,
    *,
    blanks_vote: bool,
    with_errors: bool,
    most_doubtful: int,
    threads: int,
) -> tuple[pa.Table, Totals]:
    """The shard's rows of the result, and its part of the totals."""
    answers, table = shard.answers(), result_table(shard, decisions, blanks_vote, threads=threads)
    tasks, truths, (workers, worker_count) = answers.tasks, answers.truths, answers.workers
    empty = int((np.diff(to_buffers(truths.texts)[0]) == 0).sum())
    counts = np.bincount(workers, minlength=worker_count)
    totals = Totals(len(table), len(truths.tasks), empty, counts, evidence=decisions.evidence)
    texts, certainty = _result_texts(answers, decisions), decisions.confidences
    if certainty is None and with_errors:
        results = to_buffers(texts.take(tasks.codes))
        with answers.naming("the column 'text'"):
            edits, words = _core.word_edits(results, to_buffers(answers.texts()), True, threads)
        errors = np.minimum(edits / np.maximum(words, 1), 1)
        totals.errors = np.bincount(workers, errors, worker_count)
        certainty = 1 - np.bincount(tasks.codes, errors) / np.bincount(tasks.codes)
    if certainty is not None and most_doubtful:
        totals.keep_doubtful(answers, texts, certainty, most_doubtful)
    return table, totals
