"""Brings each task's answers together, in bounded memory.

A hash of its id puts each task into one of many buckets. The input is written to disk in runs, and
each run is sorted by bucket. A shard is a range of buckets, so it consists of slices of the runs.
The rows of a task keep their order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift._data.columns import factorize
from crowdsift._engine.memory import require_memory
from crowdsift._engine.runners import Runner
from crowdsift._engine.workspace import (
    Value,
    damaged,
    read_mapped,
    remembered,
    write_table,
)
from crowdsift._stored.checkpoints import text_pieces, upgrade_answers
from crowdsift.aggregation.spill._budget import MemoryBudget
from crowdsift.aggregation.spill._codes import without_codes
from crowdsift.aggregation.spill._runs import (
    Layer,
    Merger,
    Run,
    Slice,
    bucket_sizes,
    cut,
    read_slices,
    slices,
    write_run,
)
from crowdsift.aggregation.spill._shards import (
    Partition,
    in_runs,
    sorted_roster,
    task_sizes,
    text_size,
)
from crowdsift.aggregation.spill._table_shard import ShardRows
from crowdsift.errors import InputError
from crowdsift.tables import Field, ReadSummary, Scan

# Enough to share out on a small cluster, and to lose little when a run is killed.
_FEWEST_SHARDS = 8
# Larger shards are no faster, and keep a cluster's workers waiting for the last one.
_LARGEST_SHARD = 1_000_000_000
_SMALLEST_PIECE = 32 << 20


@dataclass(frozen=True)
class SpilledRows(ShardRows):
    folder: Path
    schema: pa.Schema
    _answers: list[Slice]
    _gold: list[Slice]

    def answers(self) -> pa.Table:
        return without_codes(self.coded())

    def coded(self, *, with_workers: bool = True) -> pa.Table:
        if not self._answers:
            return self.schema.empty_table()
        return read_slices(self.folder, self._answers, with_workers)

    def gold(self) -> pa.Table | None:
        return without_codes(read_slices(self.folder, self._gold)) if self._gold else None

    def roster(self) -> pa.Array:
        return read_mapped(self.folder / "roster.arrow")["worker"].combine_chunks()


def _distinct_workers(parts: Iterable[pa.Array], budget: MemoryBudget) -> pa.Array:
    """Each part is distinct already. It stops as soon as there are too many."""
    workers, waiting = sorted_roster([]), []
    for part in parts:
        waiting.append(part)
        # Waiting for as many as are known keeps the time linear.
        if sum(map(len, waiting)) >= len(workers):
            workers, waiting = pc.unique(pa.chunked_array([workers, *waiting])), []
            budget.beside_workers(workers, is_complete=False)
    return sorted_roster([workers, *waiting])


class _Spilled(TypedDict):
    """What a checkpoint records of one piece of the input."""

    runs: list[str]
    text_bytes: int
    summary: dict[str, Any]


def _spill(
    piece: Scan, stem: Path, buckets: int, budget: MemoryBudget, *, threads: int
) -> _Spilled:
    runs: list[str] = []
    text_sizes: list[int] = []

    def write_runs(writer: ThreadPoolExecutor) -> Iterator[pa.Array]:
        """Yields the workers of each run."""
        writing = writer.submit(sorted_roster, [])
        for table in in_runs(piece, _run_bytes(budget)):
            yield writing.result()
            runs.append(f"{stem.name}-{len(runs)}")
            run = Run(runs[-1], 0, buckets)
            writing = writer.submit(write_run, stem.parent, run, table, buckets)
            text_sizes.append(text_size(table, piece.fields))
            del table
            if threads == 1:
                writing.result()
        yield writing.result()

    def spill() -> _Spilled:
        # Sorting and writing one run takes about as long as reading the next.
        with ThreadPoolExecutor(1) as writer:
            workers = _distinct_workers(write_runs(writer), budget)
        write_table(stem.with_suffix(".workers"), pa.table({"worker": workers}))
        return {"runs": runs, "text_bytes": sum(text_sizes), "summary": asdict(piece.summary)}

    if not stem.parent.is_dir():
        raise InputError(f"a worker cannot see {stem.parent}: give --temp-dir a shared folder")
    return remembered(stem.with_suffix(".json"), spill)


def _run_bytes(budget: MemoryBudget) -> int:
    return min(budget.memory // 16, _LARGEST_SHARD // 2)


def _plan_shards(
    folder: Path, sizes: NDArray[np.int64], budget: MemoryBudget
) -> tuple[list[int], list[str]]:
    """The first bucket of each shard with the number of buckets, and the shards' names."""
    costs = budget.cost(sizes[1], sizes[0])
    target = min(budget.memory // 4, _LARGEST_SHARD, costs.sum() // _FEWEST_SHARDS + 1)
    cuts, names = [0], []
    planned = _decided(folder / "shards.json", lambda: cut(costs, target), "shard-*")
    for number, (first, stop) in enumerate(pairwise(planned)):
        # A run that is resumed with less memory divides the shards. The default limit varies a
        # little from run to run, which must not discard what a shard has kept.
        if costs[first:stop].sum() <= 0.6 * budget.memory:
            ends = [stop]
        else:
            ends = [first + end for end in cut(costs[first:stop], target)[1:]]
        for end in ends:
            names.append(f"shard-{number}" if len(ends) == 1 else f"shard-{cuts[-1]}to{end}")
            cuts.append(end)
    return cuts, names


def _decided(path: Path, decide: Callable[[], Value], dependent: str) -> Value:
    """Like `remembered`, for a choice without which the files `dependent` would be misread."""
    if not path.exists() and any(path.parent.glob(dependent)):
        raise damaged(path)
    return remembered(path, decide)


def _require_largest_task(rows: SpilledRows, fields: Sequence[Field], budget: MemoryBudget) -> None:
    """`rows` are those of one costly bucket."""
    table = rows.answers()
    tasks = factorize(table["task"], "task")
    counts = np.bincount(tasks.codes)
    text_bytes = task_sizes(table, tasks.codes, fields)
    task = int(np.argmax(budget.cost(text_bytes, counts) + budget.task_growth * text_bytes))
    needed = budget.cost(table.nbytes, len(table)) + budget.task_growth * text_bytes[task]
    what = f"the {counts[task]:,} answers to task {tasks.index[task]!r}"
    require_memory(needed, budget.memory, what, "check --task")


def partition(
    scan: Scan, gold: Scan | None, folder: Path, budget: MemoryBudget, runner: Runner
) -> Partition:
    """Spills the scans into `folder`, where a resumed run finds what was finished."""
    upgrade_answers(folder, scan.schema)
    if "embedding" in scan.schema.names:
        # A shard maps several times the size of its embeddings, and uses all threads by itself.
        budget = replace(budget, runs_alone=True)
    size, run_bytes = scan.size, _run_bytes(budget)
    # Short answers can grow a hundredfold once encoded, and a bucket must still be small.
    wanted = {"run_bytes": run_bytes, "buckets": int(np.clip(size >> 16, 256, 1 << 16))}
    wanted["piece_bytes"] = min(8 * run_bytes, max(size // (2 * _FEWEST_SHARDS), _SMALLEST_PIECE))
    plan = _decided(folder / "plan.json", lambda: wanted, "*.workers")
    buckets, piece_bytes = plan["buckets"], plan.get("piece_bytes", 8 * plan["run_bytes"])

    def spill(source: Scan, name: str) -> tuple[list[_Spilled], list[Layer]]:
        pieces = source.pieces(piece_bytes, **text_pieces(folder), threads=budget.threads)
        calls = [(it, folder / f"{name}-{n}", buckets, budget) for n, it in enumerate(pieces)]
        reading = runner.at_once(budget.at_once(4 * run_bytes))
        done = list(reading.map(_spill, calls, title="Reading"))
        return done, [[Run(run, 0, buckets)] for piece in done for run in piece["runs"]]

    truths, gold_layers = ([], []) if gold is None else spill(gold, "gold")
    pieces, layers = spill(scan, "answers")
    workers = (read_mapped(folder / f"answers-{n}.workers")["worker"] for n in range(len(pieces)))
    roster = _distinct_workers((it.combine_chunks() for it in workers), budget)
    write_table(folder / "roster.arrow", pa.table({"worker": roster}))
    budget = budget.beside_workers(roster)

    summary = sum((ReadSummary(**piece["summary"]) for piece in pieces), ReadSummary())
    shards = max(_FEWEST_SHARDS, 4 * budget.cost(size, summary.used) // budget.memory)
    merger = Merger(folder, buckets, run_bytes, runner)
    layers = merger.merge(layers, "answers", size, shards)
    gold_layers = merger.merge(gold_layers, "gold", sum(it["text_bytes"] for it in truths), shards)

    def rows_between(cuts: Sequence[int]) -> list[SpilledRows]:
        pairs = zip(slices(folder, layers, cuts), slices(folder, gold_layers, cuts), strict=True)
        return [SpilledRows(folder, scan.schema, *both) for both in pairs]

    sizes = bucket_sizes(folder, layers, buckets)
    costs = budget.cost(sizes[1], sizes[0]) + budget.task_growth * sizes[1]
    for bucket in np.flatnonzero(costs > budget.memory).tolist():
        _require_largest_task(
            rows_between([0, bucket, bucket + 1, buckets])[1], scan.fields, budget
        )
    cuts, names = _plan_shards(folder, sizes, budget)
    text_bytes = sum(piece["text_bytes"] for piece in pieces)
    largest = np.add.reduceat(budget.cost(sizes[1], sizes[0]), cuts[:-1]).max()
    shared = roster, text_bytes, summary, budget.memory // 2, folder, names
    return Partition(rows_between(cuts), *shared, budget.at_once(int(largest)))
