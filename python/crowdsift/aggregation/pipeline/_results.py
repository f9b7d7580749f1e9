"""Joins the fields' results into the table that users get."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import tables
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.pipeline._fields import FieldJob
from crowdsift.aggregation.pipeline._inputs import NO_GOLD_TASK, Inputs
from crowdsift.aggregation.pipeline._options import Outputs
from crowdsift.aggregation.pipeline._page import Page
from crowdsift.aggregation.pipeline._result_rows import Wanted, summarise
from crowdsift.aggregation.pipeline._tidying import Tidied
from crowdsift.aggregation.spill._table_shard import TableShard, is_answered
from crowdsift.errors import CrowdsiftWarning, InputError


def results(
    inputs: Inputs,
    tidy: Tidied,
    fields: Sequence[FieldJob],
    jobs: Sequence[Job],
    page: Page | None,
    outputs: Outputs,
) -> Generator[pa.Table, None, None]:
    """Each shard's rows of the result. On the way, it adds up each field's totals."""
    kept, most = inputs.answers.kept, page.most_tasks if page else 0
    each = [
        job.map(
            summarise,
            it.method,
            it.state,
            Wanted(bool(page or outputs.workers), most, it.next_steps, outputs.probabilities),
            title="Choosing",
        )
        for it, job in zip(fields, jobs, strict=True)
    ]
    of_tasks: Iterator[tuple[pa.Table, list[str]]] = repeat((None, []))
    if kept or len(fields) > 1:
        of_tasks = jobs[0].map(_task_columns, [it.field.key for it in fields], kept)
    varying: set[str] = set()
    for number, found in enumerate(zip(*each, strict=True), 1):
        own, differing = next(of_tasks)
        varying.update(differing)
        for it, (_, totals) in zip(fields, found, strict=True):
            it.totals.add(totals, most)
        parts = [table for table, _ in found]
        if page is not None:
            page.add(parts)
        # The last rows are held back until these checks have passed.
        if number == len(jobs[0].shards):
            expects_gold = inputs.reading.gold.data is not None and not tidy.unknown_empty.total()
            if (
                expects_gold
                and fields[0].totals.tasks
                and not any(it.totals.gold_tasks for it in fields)
            ):
                raise InputError(NO_GOLD_TASK)
            for doubt in _doubts(fields, len(tidy.parts.roster) > 0, inputs.is_task_named, varying):
                warnings.warn(doubt, CrowdsiftWarning, stacklevel=3)
        yield _result_rows(fields, parts, kept, own)


def _task_columns(
    shard: TableShard, keys: Sequence[str], kept: Sequence[tables.KeptColumn], *, threads: int
) -> tuple[pa.Table, list[str]]:
    """By sorted task: `answers`, which counts the rows with any field, and the `kept` columns.
    Also gives the names of those that differ between the rows of a task."""
    rows = shard.rows.answers()
    answered = np.logical_or.reduce([is_answered(rows, key).to_numpy() for key in keys])
    columns = {"task": rows["task"], "answers": answered.astype(np.int64)}
    for it in kept:
        columns[it.key] = pc.if_else(pc.equal(rows[it.key], ""), None, rows[it.key])
    steps = [(it.key, step) for it in kept for step in ("first", "count_distinct")]
    groups = pa.table(columns).group_by("task", use_threads=False)
    found = groups.aggregate([("answers", "sum"), *steps]).sort_by("task")
    varying = [
        it.name for it in kept if (pc.max(found[f"{it.key}_count_distinct"]).as_py() or 0) > 1
    ]
    own = {it.key: found[f"{it.key}_first"].fill_null("") for it in kept}
    return pa.table({"answers": found["answers_sum"]} | own), varying


def _result_rows(
    fields: Sequence[FieldJob],
    parts: Sequence[pa.Table],
    kept: Sequence[tables.KeptColumn],
    own: pa.Table,
) -> pa.Table:
    """One shard's rows of the result, from each field's part and the result of `_task_columns`."""
    values = [
        it.method.finished(it.state, part["result"]) for it, part in zip(fields, parts, strict=True)
    ]
    if len(fields) == 1:
        table = parts[0].set_column(1, fields[0].field.kind.name, values[0])
        names, columns = table.column_names, table.columns
    else:
        names, columns = ["task", "answers"], [parts[0]["task"], own["answers"]]
        for it, part, column in zip(fields, parts, values, strict=True):
            figures = part.drop_columns(["task", "result", "answers"])
            name = _unused(it.field.name, names)
            names += [name, *(f"{name}.{figure}" for figure in figures.column_names)]
            columns += [column, *figures.columns]
    for extra in kept:
        names.append(_unused(extra.name, names))
        columns.append(own[extra.key])
    return pa.table(columns, names)


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"input.{name}", taken) if name in taken else name


def _doubts(
    fields: Sequence[FieldJob], has_workers: bool, is_task_named: bool, varying: set[str]
) -> Iterator[str]:
    """Signs that the job was not set up as its user meant. Raises if that rests on our own
    guess."""
    totals = max((it.totals for it in fields), key=lambda it: it.sampled)
    if has_workers and totals.repeats > max(totals.sampled / 3, 1):
        doubt = (
            f"{totals.repeats / totals.sampled:.0%} of the answers repeat a worker's earlier "
            "answer to the same task. If several columns name a task, give --task for each"
        )
        if not is_task_named:
            raise InputError(f"{doubt}. If the repeats are meant, name the one column with --task")
        yield doubt
    elif totals.tasks >= 20 and totals.answers.sum() == totals.tasks and len(totals.answers) > 1:
        yield "every task has just one answer, so there was nothing to compare: check --task"
    for name in sorted(varying):
        yield f"the kept column {name!r} differs within a task, which gets its first value"
