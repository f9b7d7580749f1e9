"""Holds a job in memory. A large one is split into shards too, so that all cores can work on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift._data.columns import factorize
from crowdsift._engine.runners import Runner
from crowdsift.aggregation.spill._budget import MemoryBudget
from crowdsift.aggregation.spill._codes import recoded, shared_codes, without_codes
from crowdsift.aggregation.spill._runs import by_bucket
from crowdsift.aggregation.spill._shards import (
    Partition,
    in_runs,
    sorted_roster,
    task_sizes,
    text_size,
)
from crowdsift.aggregation.spill._table_shard import ShardRows
from crowdsift.tables import Field, ReadSummary, Scan

_LARGEST_UNSPLIT = 24 << 20
_PIECE_BYTES = 16 << 20
_BUCKETS = 1024
# A shard of about this cost keeps its ids in the processor's cache. Jobs are split the same way for
# any number of threads, so that their sums are rounded alike.
_USUAL_SHARD_COST = 256_000_000
# What stays in memory for each answer beside its row: its codes, a method's figures, and results.
_KEPT_PER_ANSWER = 100


@dataclass(frozen=True)
class HeldRows(ShardRows):
    _answers: pa.Table
    _gold: pa.Table | None
    _roster: pa.Array

    def answers(self) -> pa.Table:
        return without_codes(self._answers)

    def coded(self, *, with_workers: bool = True) -> pa.Table:
        return self._answers

    def gold(self) -> pa.Table | None:
        return self._gold

    def roster(self) -> pa.Array:
        return self._roster


def hold(
    table: pa.Table, gold: pa.Table | None, fields: Sequence[Field], summary: ReadSummary
) -> Partition:
    """The job as one shard in memory."""
    roster = sorted_roster(table["worker"].chunks if "worker" in table.column_names else [])
    return Partition([HeldRows(table, gold, roster)], roster, text_size(table, fields), summary)


def hold_within(
    scan: Scan, gold: Scan | None, budget: MemoryBudget, runner: Runner
) -> Partition | None:
    """None if the job is past the budget. A scan's size is an estimate, so reading checks too."""
    size = 0 if gold is None else gold.size
    if budget.cost(scan.size + size, 0) > budget.memory:
        return None
    if scan.size > _LARGEST_UNSPLIT and not budget.runs_alone:
        return _in_shards(scan, gold, budget, runner)
    return _in_one_shard(scan, gold, size, budget)


def _in_one_shard(
    scan: Scan, gold: Scan | None, size: int, budget: MemoryBudget
) -> Partition | None:
    batches, rows = [], 0
    for batch in scan:
        batches.append(batch)
        size, rows = size + batch.nbytes, rows + len(batch)
        if budget.cost(size, rows) > budget.memory:
            return None
    table = pa.Table.from_batches(batches, scan.schema)
    held = hold(table, None if gold is None else gold.table(), scan.fields, scan.summary)
    spare = budget.memory - budget.cost(size, rows) - budget.cost_of_workers(held.roster)
    if spare < budget.task_growth * held.text_bytes:
        tasks = factorize(table["task"], "task").codes
        if spare < budget.task_growth * task_sizes(table, tasks, scan.fields).max(initial=0):
            return None
    # Holding the rows must not starve a method that keeps large tables.
    return replace(held, spare_memory=max(spare, budget.memory // 2))


class _SortedRun(NamedTuple):
    rows: pa.Table
    # The answers and the bytes before each bucket.
    before: NDArray[np.int64]


def _held_cost(answers: int, size: int) -> int:
    """Half of the memory is for working on the rows."""
    return 2 * (size + _KEPT_PER_ANSWER * answers)


def _read_piece(
    piece: Scan, memory: int, *, threads: int
) -> tuple[list[_SortedRun], ReadSummary] | None:
    runs, cost = [], 0
    for table in in_runs(piece, 2 * _PIECE_BYTES):
        runs.append(_SortedRun(*by_bucket(table, _BUCKETS)))
        if (cost := cost + _held_cost(*runs[-1].before[:, -1])) > memory:
            return None
    return runs, piece.summary


def _even_cuts(costs: NDArray[np.int64], most: int) -> list[int]:
    """Shards of equal cost, in a number that keeps 2, 4, 8 or 16 cores busy to the end."""
    count = int(costs.sum() // most + 1)
    count = min(1 << (count - 1).bit_length(), -(-count // 16) * 16)
    ends = np.searchsorted(costs.cumsum(), np.arange(1, count) * costs.sum() // count) + 1
    return sorted({0, *ends.tolist(), len(costs)})


def _in_shards(
    scan: Scan, gold: Scan | None, budget: MemoryBudget, runner: Runner
) -> Partition | None:
    runs: list[_SortedRun] = []
    summary, totals = ReadSummary(), np.zeros((2, _BUCKETS + 1), np.int64)
    runner = runner.at_once(budget.at_once(8 * _PIECE_BYTES))
    pieces = scan.pieces(_PIECE_BYTES, split_text=True, join_text=True, threads=budget.threads)
    # Compressed files are not split, and several of them are read at a time.
    calls = [(it, budget.memory // min(len(pieces), 4)) for it in pieces]
    for found in runner.map(_read_piece, calls, title="Reading"):
        if found is None:
            return None
        runs, summary = runs + found[0], summary + found[1]
        totals = sum((it.before for it in found[0]), totals)
        if _held_cost(*totals[:, -1]) > budget.memory:
            return None
    answers, sizes = np.diff(totals)
    costs = budget.cost(sizes, answers)
    if not runs or (costs + budget.task_growth * sizes).max() > budget.memory // 2:
        return None
    cuts = _even_cuts(costs, min(_USUAL_SHARD_COST, budget.memory // 8))
    changes = shared_codes([it.rows for it in runs])
    sorted_rows = list(runner.map(recoded, zip((it.rows for it in runs), changes, strict=True)))
    text_bytes = sum(text_size(it, scan.fields) for it in sorted_rows)
    pairs = [(rows, it.before[0].tolist()) for rows, it in zip(sorted_rows, runs, strict=True)]
    del runs
    tables = [pa.concat_tables(it[at[a] : at[b]] for it, at in pairs) for a, b in pairwise(cuts)]
    roster = changes[0]["worker"][1] if "worker" in changes[0] else sorted_roster([])
    budget = budget.beside_workers(roster := roster.filter(pc.not_equal(roster, "")))
    truths = [None] * len(tables)
    if gold is not None:
        rows, before = by_bucket(gold.table(), _BUCKETS)
        truths = [without_codes(rows[start:stop]) for start, stop in pairwise(before[0, cuts])]
    shards = [HeldRows(*it, roster) for it in zip(tables, truths, strict=True)]
    at_once = budget.at_once(int(np.add.reduceat(costs, cuts[:-1]).max()))
    names = [f"shard-{number}" for number in range(len(shards))]
    return Partition(shards, roster, text_bytes, summary, budget.memory // 2, None, names, at_once)
