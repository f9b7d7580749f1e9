"""Compares a method's results with the gold, for each number of answers a task."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._engine.runners import LocalRunner, Runner
from crowdsift.aggregation.core._method import Job, SomeMethod
from crowdsift.aggregation.pipeline._result_rows import result_table
from crowdsift.aggregation.pipeline._row_views import task_hashes
from crowdsift.aggregation.spill._holding import hold
from crowdsift.aggregation.spill._table_shard import CacheBudget, Embed, TableShard
from crowdsift.tables import Field, ReadSummary, one_truth_each

_TASKS_SAMPLED = 1500
_MOST_ANSWERS_COMPARED = 10


def truths_among(gold: pa.Table, field: Field, tasks: pa.ChunkedArray) -> pa.Table:
    return one_truth_each(gold.filter(pc.is_in(gold["task"], tasks)), field)


def rows_for(truths: pa.Table, results: pa.Table) -> pa.Table:
    """The row of `results` for each truth."""
    return results.take(pc.index_in(truths["task"], results["task"]))


def first_answers(table: pa.Table, key: str, count: int) -> pa.Table:
    """Keeps the first answers of each task, as if no more had been bought."""
    rows = pd.DataFrame({"task": table["task"].to_pandas(), "given": table[key].is_valid()})
    return table.filter((rows.groupby("task")["given"].cumsum() <= count).to_numpy())


def most_answers(table: pa.Table, key: str) -> int:
    """The number of answers that a fair share of the tasks have, up to a limit."""
    counts = table["task"].filter(table[key].is_valid()).value_counts().field("counts")
    return int(min(np.quantile(counts, 0.75), _MOST_ANSWERS_COMPARED)) if len(counts) else 0


def results_of(
    method: SomeMethod, table: pa.Table, field: Field, runner: Runner, embed: Embed
) -> pa.Table:
    """The `result_table` for one field of a table in memory, without gold."""
    job = hold(table, None, [field], ReadSummary()).job(field, runner, embed, CacheBudget())
    return next(job.map(result_table, method, method.fit_job(job)))


def _first_tasks(rows: pa.Table, gold_tasks: pa.ChunkedArray) -> pa.Table:
    """A sample that does not depend on the shards, with the gold tasks first."""
    tasks = rows["task"].unique()
    order = np.lexsort((task_hashes(tasks), pc.invert(pc.is_in(tasks, gold_tasks))))
    return rows.filter(pc.is_in(rows["task"], tasks.take(order[:_TASKS_SAMPLED])))


def _sample(shard: TableShard, *, threads: int) -> tuple[pa.Table, pa.Table]:
    rows, gold = shard.rows.answers(), shard.rows.gold()
    gold = rows[:0].select(["task", shard.field.key]) if gold is None else gold
    rows = _first_tasks(rows, gold["task"])
    return rows, gold.filter(pc.is_in(gold["task"], rows["task"]))


def error_by_answers(method: SomeMethod, job: Job, has_gold: bool) -> list[float]:
    """The mean error with 1, 2, 3... answers a task, on a sample. Without gold, it is the error
    that the method expects."""
    parts = job.map(_sample)
    rows, gold = next(parts)
    for more, more_gold in parts:
        gold = pa.concat_tables([gold, more_gold])
        rows = _first_tasks(pa.concat_tables([rows, more]), gold["task"])
    shard, rows, errors = job.shards[0], rows.sort_by("task"), []
    assert isinstance(shard, TableShard)
    field, truths = shard.field, truths_among(gold, shard.field, rows["task"])
    for count in range(1, most_answers(rows, field.key) + 1):
        bought = first_answers(rows, field.key, count)
        found = results_of(method, bought, field, LocalRunner(), shard.embed)
        own = 1 - found["confidence"].to_numpy()
        if has_gold:
            own = method.kind.errors(truths["truth"], rows_for(truths, found)["result"], 1)
        errors.append(float(np.mean(own)))
    return errors
