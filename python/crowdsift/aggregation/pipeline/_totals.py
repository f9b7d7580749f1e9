"""Turns a shard's decisions into rows of the result, and keeps totals over all shards."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.aggregation.core._method import Decisions, Method
from crowdsift.aggregation.core._shard import Answers, Shard
from crowdsift.aggregation.labels._label_sets import joined
from crowdsift.aggregation.labels._tally import Tally, count_agreeing
from crowdsift.aggregation.pipeline._next_steps import NextSteps

HISTOGRAM_BINS = 20
# This many of a shard's answers are enough to tell whether workers answer tasks repeatedly.
_ANSWERS_SAMPLED = 50_000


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
    answers: Any = 0
    errors: Any = 0
    evidence: Any = 0
    histogram: Any = 0
    doubtful: list[DoubtfulTask] = field(default_factory=list)
    # For labels, a `Tally`.
    tally: Any = 0
    # Of a sample of the answers: how many there are, and how many repeat a task and a worker.
    sampled: int = 0
    repeats: int = 0

    def add(self, other: "Totals", most_doubtful: int) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)
        self.doubtful = sorted(self.doubtful)[:most_doubtful]

    def workers(self, ids: "pd.Index[Any]", method: Method, state: Any) -> pd.DataFrame:
        columns = {"answers": self.answers} | method.worker_columns(state, self.evidence)
        if np.ndim(self.errors):
            columns["error_rate"] = self.errors / np.maximum(self.answers, 1)
        if isinstance(self.tally, Tally):
            columns |= self.tally.worker_columns(self.answers)
        if method.learns:
            columns |= method.groups(state).columns(len(self.answers))
        if isinstance(self.tally, Tally):
            columns["kappa"] = self.tally.kappas(len(self.answers))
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

    def count_repeats(self, answers: Answers) -> None:
        tasks, (workers, count) = answers.tasks, answers.workers
        last = tasks.count * _ANSWERS_SAMPLED // max(len(workers), 1)
        rows = np.flatnonzero(tasks.codes <= last)
        keys = np.sort(tasks.codes[rows].astype(np.int64) * count + workers[rows])
        self.sampled, self.repeats = len(keys), int((keys[1:] == keys[:-1]).sum())


def _with_gold(answers: Answers, decisions: Decisions) -> Decisions:
    """The decisions with each task's text. A gold task's is the true one, whatever the method."""
    texts = decisions.texts
    if decisions.labels is not None:
        codes, values = decisions.labels
        texts = text_column(list(map(joined, values)), "the result").take(codes)
    elif decisions.winners is not None:
        texts = answers.texts().take(decisions.winners)
    confidences = decisions.confidences
    if confidences is not None and len(answers.truths.tasks):
        confidences = confidences.copy()
        confidences[answers.truths.tasks] = 1
    return decisions._replace(texts=answers.with_truths(texts), confidences=confidences)


def _table(answers: Answers, decisions: Decisions, blanks_vote: bool, threads: int) -> pa.Table:
    tasks, texts = answers.tasks, decisions.texts
    columns = {"task": text_column(tasks.index, "task"), "text": texts}
    columns["answers"] = np.bincount(tasks.codes, minlength=tasks.count)
    if decisions.confidences is not None:
        columns["confidence"] = decisions.confidences
    if decisions.labels is None:
        columns["agreeing"] = answers.agreeing(texts, blanks_vote, threads)
    else:
        columns["agreeing"] = count_agreeing(answers, texts)
    table = pa.table(columns | ({} if decisions.marked is None else {"marked": decisions.marked}))
    if len(answers.unanswered) == 0:
        return table
    rows = [
        {"task": task, "text": truth or "", "confidence": float(truth is not None)}
        | {"answers": 0, "agreeing": 0, "marked": truth or ""}
        for task, truth in answers.unanswered.items()
    ]
    return pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]).sort_by("task")


def result_table(shard: Shard, decisions: Decisions, blanks_vote: bool, *, threads: int) -> Any:
    return _table(shard.answers(), _with_gold(shard.answers(), decisions), blanks_vote, threads)


def summarise(
    shard: Shard,
    decisions: Decisions,
    *,
    blanks_vote: bool,
    with_errors: bool,
    most_doubtful: int,
    next_steps: NextSteps,
    threads: int,
) -> tuple[pa.Table, Totals]:
    """The shard's rows of the result, and its part of the totals."""
    answers = shard.answers()
    decisions = _with_gold(answers, decisions)
    table = _table(answers, decisions, blanks_vote, threads)
    tasks, truths, (workers, worker_count) = answers.tasks, answers.truths, answers.workers
    gold = len(truths.tasks) + sum(it is not None for it in answers.unanswered.values())
    counts = np.bincount(workers, minlength=worker_count)
    totals = Totals(len(table), gold, counts, evidence=decisions.evidence)
    totals.count_repeats(answers)
    texts, certainty = decisions.texts, decisions.confidences
    if decisions.labels is not None:
        totals.tally = Tally.of(answers, texts)
    elif certainty is None and with_errors:
        results = to_buffers(texts.take(tasks.codes))
        with answers.naming("the column 'text'"):
            edits, words = _core.word_edits(results, to_buffers(answers.texts()), True, threads)
        errors = np.minimum(edits / np.maximum(words, 1), 1)
        totals.errors = np.bincount(workers, errors, worker_count)
        certainty = 1 - np.bincount(tasks.codes, errors) / np.bincount(tasks.codes)
    if certainty is not None and most_doubtful:
        totals.keep_doubtful(answers, texts, certainty, most_doubtful)
    return next_steps.columns(table, answers), totals
