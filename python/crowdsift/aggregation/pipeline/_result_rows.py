"""Turns a shard's decisions into one field's rows of the result, and its part of the totals."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.aggregation.core._method import Decisions, SomeMethod
from crowdsift.aggregation.core._shard import Answers, Shard
from crowdsift.aggregation.core._totals import ErrorTally, Totals
from crowdsift.aggregation.pipeline._next_steps import NextSteps
from crowdsift.aggregation.spill._table_shard import task_names


class Wanted(NamedTuple):
    """What is needed beside the results."""

    worker_errors: bool
    doubtful_tasks: int
    next_steps: NextSteps
    probabilities: bool


def _answered(method: SomeMethod, answers: Answers, decisions: Decisions, threads: int) -> pa.Table:
    """A row for each task that has answers. A gold task's result is the true one."""
    tasks, results = answers.tasks, decisions.with_truths(answers)
    columns = {"task": task_names(tasks), "result": results}
    columns["answers"] = np.bincount(tasks.codes, minlength=tasks.count)
    if decisions.confidences is not None:
        columns["confidence"] = decisions.confidences_with_gold(answers)
    columns["agreeing"] = method.kind.agreeing(answers, results, method.blanks_vote, threads)
    return pa.table(columns | decisions.further_columns())


def _with_unanswered(method: SomeMethod, answers: Answers, table: pa.Table) -> pa.Table:
    if answers.unanswered is None:
        return table
    tasks, truths = answers.unanswered.columns
    results = pc.coalesce(truths, pa.scalar(method.kind.nothing, truths.type))
    own = dict.fromkeys(["answers", "agreeing"], np.zeros(len(tasks), np.int64))
    own |= {"task": tasks, "confidence": truths.is_valid().cast(pa.float64())}
    numbers = (it.name for it in table.schema if it.type == pa.float64() and it.name != "result")
    own = dict.fromkeys(numbers, pa.nulls(len(tasks), pa.float64())) | own
    rows = pa.table([own.get(name, results) for name in table.column_names], schema=table.schema)
    return pa.concat_tables([table, rows]).sort_by("task")


def result_table(shard: Shard, method: SomeMethod, state: object, *, threads: int) -> pa.Table:
    """By sorted task: `result`, `answers`, `confidence` if the method has one, and `agreeing`."""
    decisions, answers = method.decide(shard, state, threads=threads), shard.answers()
    return _with_unanswered(method, answers, _answered(method, answers, decisions, threads))


def summarise(
    shard: Shard, method: SomeMethod, state: object, wanted: Wanted, *, threads: int
) -> tuple[pa.Table, Totals]:
    """The `result_table` with the next steps, and the shard's part of the totals."""
    decisions, answers = method.decide(shard, state, threads=threads), shard.answers()
    answered = _answered(method, answers, decisions, threads)
    table, results = _with_unanswered(method, answers, answered), answered["result"]
    kind, tasks, (workers, worker_count) = method.kind, answers.tasks, answers.workers
    gold = len(answers.truths.tasks)
    gold += pc.count(answers.unanswered["truth"]).as_py() if answers.unanswered else 0
    counts = np.bincount(workers, minlength=worker_count)
    tally = kind.tally(answers, results)
    totals = Totals(len(table), gold, counts, decisions.evidence, tally, kind.agreement(answers))
    totals.with_confidence = decisions.confidences is not None
    totals.count_repeats(answers)
    certainty = None if decisions.confidences is None else answered["confidence"].to_numpy()
    if certainty is None and wanted.worker_errors:
        errors = np.minimum(kind.errors(results.take(tasks.codes), answers.outputs, threads), 1)
        totals.tally = tally or ErrorTally(np.bincount(workers, errors, worker_count).astype(float))
        certainty = 1 - np.bincount(tasks.codes, errors) / np.bincount(tasks.codes)
    if certainty is not None and wanted.doubtful_tasks:
        totals.keep_doubtful(kind, answers, results, certainty, wanted.doubtful_tasks)
    table = wanted.next_steps.columns(table, answers)
    if (
        wanted.probabilities
        and (found := method.probability_table(shard, state, threads)) is not None
    ):
        rows = pc.index_in(table["task"], answered["task"])
        names = [*table.column_names, *(f"probability.{label}" for label in found)]
        table = pa.table(
            [*table.columns, *(pa.array(it).take(rows) for it in found.to_numpy().T)], names
        )
    return table, totals
