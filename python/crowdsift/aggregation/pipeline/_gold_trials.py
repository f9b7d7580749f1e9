"""Compares a method's results with the gold, for each number of answers a task."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.columns import Floats
from crowdsift._engine.runners import LocalRunner
from crowdsift.aggregation.core._method import Job, Method, run
from crowdsift.aggregation.pipeline._row_views import task_hashes
from crowdsift.aggregation.pipeline._totals import result_table
from crowdsift.aggregation.spill._partition import hold
from crowdsift.aggregation.spill._table_shard import TableShard
from crowdsift.aggregation.text._error_rate import word_error_rate
from crowdsift.tables import ReadSummary, one_text_each

_TASKS_SAMPLED = 1500
_MOST_ANSWERS_COMPARED = 10


def true_answers(gold: pa.Table, key: str) -> "pd.Series[str]":
    own = one_text_each(pa.table({"task": gold["task"], "text": gold[key]}).drop_null())
    truth: pd.Series[str] = own.to_pandas().set_index("task")["text"]
    return truth


def errors_of(kind: str, truth: "pd.Series[str]", results: "pd.Series[str]") -> Floats:
    """By task: 1 for a wrong label, or the word error rate."""
    results = results[truth.index]
    if kind == "label" or truth.empty:
        return np.asarray(results != truth, np.float64)
    return np.asarray(word_error_rate(truth, results, average=None, normalize=True), np.float64)


def first_answers(table: pa.Table, key: str, count: int) -> pa.Table:
    """Keeps the first answers of each task, as if no more had been bought."""
    rows = pd.DataFrame({"task": table["task"].to_pandas(), "given": table[key].is_valid()})
    return table.filter((rows.groupby("task")["given"].cumsum() <= count).to_numpy())


def most_answers(table: pa.Table, key: str) -> int:
    """The number of answers that a fair share of the tasks have, up to a limit."""
    counts = table["task"].filter(table[key].is_valid()).value_counts().field("counts")
    return int(min(np.quantile(counts, 0.75), _MOST_ANSWERS_COMPARED)) if len(counts) else 0


def results_of(
    method: Method,
    table: pa.Table,
    key: str,
    runner: Any,
    encoder: Any = None,
    progress: bool = False,
) -> pd.DataFrame:
    """By task, for the field `key` of a table in memory, without gold."""
    parts = hold(table, None, ReadSummary())
    job = parts.job([TableShard(parts.shards[0], encoder, None, progress, key=key)], runner)
    (results,) = run(method, job, partial(result_table, blanks_vote=method.blanks_vote))[1]
    found: pd.DataFrame = results.to_pandas().set_index("task")
    return found


def _first_tasks(rows: pa.Table, gold_tasks: Any) -> pa.Table:
    """A sample that does not depend on the shards, with the gold tasks first."""
    tasks = rows["task"].unique()
    order = np.lexsort((task_hashes(tasks), pc.invert(pc.is_in(tasks, gold_tasks))))
    return rows.filter(pc.is_in(rows["task"], tasks.take(order[:_TASKS_SAMPLED])))


def _sample(shard: Any, *, threads: int) -> tuple[pa.Table, pa.Table]:
    rows, gold = shard.rows.answers(), shard.rows.gold()
    gold = rows[:0].select(["task", shard.key]) if gold is None else gold
    rows = _first_tasks(rows, gold["task"])
    return rows, gold.filter(pc.is_in(gold["task"], rows["task"]))


def error_by_answers(method: Method, job: Job, has_gold: bool) -> list[float]:
    """The mean error with 1, 2, 3... answers a task, on a sample. Without gold, it is the error
    that the method expects."""
    parts = job.map(_sample)
    rows, gold = next(parts)
    for more, more_gold in parts:
        gold = pa.concat_tables([gold, more_gold])
        rows = _first_tasks(pa.concat_tables([rows, more]), gold["task"])
    shard: Any = job.shards[0]
    rows, errors = rows.sort_by("task"), []
    truth = true_answers(gold.filter(pc.is_in(gold["task"], rows["task"])), shard.key)
    for count in range(1, most_answers(rows, shard.key) + 1):
        found = results_of(method, first_answers(rows, shard.key, count), shard.key, LocalRunner())
        own = errors_of(method.kind, truth, found["text"]) if has_gold else 1 - found["confidence"]
        errors.append(float(np.mean(own)))
    return errors
