"""Brings each task's answers together, in bounded memory.

A hash of its id puts each task into one of many buckets. The input is written to disk in pieces
called runs, and each run is sorted by bucket. A shard is a range of buckets, so it consists of one
slice of every run. The rows of a task keep their order.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import to_buffers
from crowdsift._engine.runners import Runner
from crowdsift._engine.workspace import publishing, remembered
from crowdsift.aggregation._method import Job
from crowdsift.aggregation._shard import Shard
from crowdsift.aggregation.files._table_shard import Rows
from crowdsift.errors import InputError
from crowdsift.tables import ReadSummary, Scan

# Enough to share out on a small cluster, and to lose little when a run is killed.
_FEWEST_SHARDS = 8
# Larger shards are no faster, and keep a cluster's workers waiting for the last one.
_LARGEST_SHARD = 1_000_000_000


@dataclass(frozen=True)
class MemoryBudget:
    memory: int
    # What a method adds to each answer while it works, such as an embedding.
    bytes_per_answer: int

    def cost(self, size: Any, answers: Any) -> Any:
        """Reading, gathering and working on a table each hold about a copy of it."""
        return 3 * size + answers * self.bytes_per_answer


@dataclass(frozen=True)
class Partition:
    shards: Sequence[Rows]
    roster: pa.Array
    text_bytes: int
    summary: ReadSummary

    def worker_ids(self) -> Any:
        return pd.Index(self.roster.to_pandas(), name="worker")

    def job(self, shards: Sequence[Shard], runner: Runner) -> Job:
        workers = max(len(self.roster), 1)
        return Job(shards, runner, workers, self.worker_ids, self.text_bytes, is_from_files=True)


def sorted_roster(workers: Sequence[pa.Array]) -> pa.Array:
    distinct = pc.unique(pa.chunked_array(workers, pa.large_string())).drop_null()
    return distinct.take(pc.sort_indices(distinct))


def text_size(table: pa.Table) -> int:
    """The bytes in the largest field."""
    fields = (table[name] for name in table.column_names if name.startswith("text"))
    return max(int(pc.sum(pc.binary_length(it)).as_py() or 0) for it in fields)


@dataclass(frozen=True)
class HeldRows:
    _answers: pa.Table
    _gold: pa.Table | None
    _roster: pa.Array

    def answers(self) -> pa.Table:
        return self._answers

    def gold(self) -> pa.Table | None:
        return self._gold

    def roster(self) -> pa.Array:
        return self._roster


def hold(table: pa.Table, gold: pa.Table | None, summary: ReadSummary) -> Partition:
    """The job as one shard in memory."""
    roster = sorted_roster(table["worker"].chunks if "worker" in table.column_names else [])
    return Partition([HeldRows(table, gold, roster)], roster, text_size(table), summary)


def hold_within(scan: Scan, gold: Scan | None, budget: MemoryBudget) -> Partition | None:
    """None if the job is past the budget. A scan's size is an estimate, so reading checks too."""
    batches, size, rows = [], 0 if gold is None else gold.size, 0
    if budget.cost(scan.size + size, 0) > budget.memory:
        return None
    for batch in scan:
        batches.append(batch)
        size, rows = size + batch.nbytes, rows + len(batch)
        if budget.cost(size, rows) > budget.memory:
            return None
    table = pa.Table.from_batches(batches, scan.schema)
    return hold(table, None if gold is None else gold.table(), scan.summary)


def write_table(path: Path, table: pa.Table) -> None:
    with publishing(path) as partial, pa.ipc.new_file(str(partial), table.schema) as writer:
        writer.write_table(table)


def read_mapped(path: Path) -> pa.Table:
    """Maps the file, so only the slices that are used take memory."""
    try:
        with pa.memory_map(str(path)) as file:
            return pa.ipc.open_file(file).read_all()
    except (pa.ArrowInvalid, FileNotFoundError) as error:
        raise InputError(
            f"{path} is damaged or out of reach ({error}): on a cluster, --temp-dir or "
            "--checkpoint must name a folder that every worker shares"
        ) from None


class Slices(NamedTuple):
    """One shard's rows in each run."""

    runs: Sequence[str]
    starts: NDArray[np.uint32]
    stops: NDArray[np.uint32]


def _slices(folder: Path, runs: Sequence[str], cuts: Sequence[int]) -> list[Slices]:
    edges = np.zeros((len(cuts), len(runs)), np.uint32)
    for number, run in enumerate(runs):
        edges[:, number] = read_mapped(folder / f"{run}.buckets")["start"].to_numpy()[cuts]
    return [Slices(runs, *ends) for ends in pairwise(edges)]


@dataclass(frozen=True)
class SpilledRows:
    folder: Path
    schema: pa.Schema
    _answers: Slices
    _gold: Slices

    def _tables(self, slices: Slices) -> Iterator[pa.Table]:
        for run, start, stop in zip(*slices, strict=True):
            yield read_mapped(self.folder / f"{run}.arrow")[start:stop]

    def answers(self) -> pa.Table:
        return pa.concat_tables([self.schema.empty_table(), *self._tables(self._answers)])

    def gold(self) -> pa.Table | None:
        return pa.concat_tables(self._tables(self._gold)) if self._gold.runs else None

    def roster(self) -> pa.Array:
        return read_mapped(self.folder / "roster.arrow")["worker"].combine_chunks()


def _take(column: pa.ChunkedArray, order: NDArray[np.uint32]) -> Any:
    """Arrow would join the chunks first, which for embeddings doubles the time and the memory."""
    if not pa.types.is_fixed_size_list(column.type) or column.null_count:
        return column.take(order)
    places, width = np.argsort(order), column.type.list_size
    values = np.empty((len(order), width), column.type.value_type.to_pandas_dtype())
    for chunk in column.chunks:
        rows, places = np.split(places, [len(chunk)])
        values[rows] = chunk.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), type=column.type)


def _write_run(stem: Path, table: pa.Table, buckets: int) -> None:
    order, starts = _core.order_by_bucket(to_buffers(table["task"]), buckets)
    table = pa.table([_take(column, order) for column in table.columns], schema=table.schema)
    write_table(stem.with_suffix(".arrow"), table)
    sizes = np.zeros(len(table) + 1, np.int64)
    for column in table.columns:
        if column.type == pa.large_string():
            sizes[1:] += pc.binary_length(column).fill_null(0).to_numpy() + 8
        else:
            sizes[1:] += column.nbytes // len(table)
    write_table(
        stem.with_suffix(".buckets"), pa.table({"start": starts, "size": sizes.cumsum()[starts]})
    )


def _runs(piece: Scan, run_bytes: int) -> Iterator[pa.Table]:
    batches, size = [], 0
    for batch in piece:
        batches.append(batch)
        size += batch.nbytes
        if size >= run_bytes:
            yield pa.Table.from_batches(batches)
            batches, size = [], 0
    if batches:
        yield pa.Table.from_batches(batches)


def _spill(piece: Scan, stem: Path, plan: dict[str, int], *, threads: int) -> dict[str, Any]:
    def spill() -> dict[str, Any]:
        runs: list[str] = []
        workers, text_bytes = sorted_roster([]), 0
        # Sorting and writing one run takes about as long as reading the next.
        with ThreadPoolExecutor(1) as writer:
            writing = writer.submit(lambda: None)
            for table in _runs(piece, plan["run_bytes"]):
                writing.result()
                runs.append(f"{stem.name}-{len(runs)}")
                path = stem.with_name(runs[-1])
                writing = writer.submit(_write_run, path, table, plan["buckets"])
                text_bytes += text_size(table)
                if "worker" in table.column_names:
                    workers = pc.unique(pa.chunked_array([workers, *table["worker"].chunks]))
                del table
                if threads == 1:
                    writing.result()
            writing.result()
        write_table(stem.with_suffix(".workers"), pa.table({"worker": workers}))
        return {"runs": runs, "text_bytes": text_bytes, "summary": asdict(piece.summary)}

    if not stem.parent.is_dir():
        raise InputError(f"a worker cannot see {stem.parent}: give --temp-dir a shared folder")
    return remembered(stem.with_suffix(".json"), spill)


def _cuts(folder: Path, runs: Sequence[str], buckets: int, budget: MemoryBudget) -> list[int]:
    """The first bucket of each shard, and the number of buckets."""
    answers: NDArray[np.int64] = np.zeros(buckets, np.int64)
    sizes = answers.copy()
    for run in runs:
        index = read_mapped(folder / f"{run}.buckets")
        answers += np.diff(index["start"].to_numpy())
        sizes += np.diff(index["size"].to_numpy())
    costs = budget.cost(sizes, answers)
    if costs.max() > 2 * budget.memory:
        raise InputError(
            f"one task has up to {answers[costs.argmax()]:,} answers, which must fit in memory "
            "together: raise the memory limit, or check --task"
        )
    target = min(budget.memory // 2, _LARGEST_SHARD, costs.sum() // _FEWEST_SHARDS + 1)
    cuts, held = [0], 0
    for bucket, cost in enumerate(costs.tolist()):
        if held and cost and held + cost > target:
            cuts.append(bucket)
            held = 0
        held += cost
    return [*cuts, buckets]


def partition(
    scan: Scan, gold: Scan | None, folder: Path, budget: MemoryBudget, runner: Runner
) -> Partition:
    """Spills the scans into `folder`, where a resumed run finds what was finished."""
    run_bytes = min(budget.memory // 8, _LARGEST_SHARD // 2)
    # Short answers can grow a hundredfold once encoded, and a bucket must still be small.
    buckets = int(np.clip(scan.size >> 16, 256, 1 << 16))
    plan = remembered(folder / "plan.json", lambda: {"run_bytes": run_bytes, "buckets": buckets})

    def spill(source: Scan, name: str) -> tuple[list[dict[str, Any]], list[str]]:
        pieces = source.pieces(8 * plan["run_bytes"])
        calls = [(piece, folder / f"{name}-{n}", plan) for n, piece in enumerate(pieces)]
        done = list(runner.map(_spill, calls, title="Reading"))
        return done, [run for piece in done for run in piece["runs"]]

    gold_runs = [] if gold is None else spill(gold, "gold")[1]
    pieces, runs = spill(scan, "answers")
    workers = sorted_roster([])
    for number in range(len(pieces)):
        more = read_mapped(folder / f"answers-{number}.workers")["worker"].chunks
        workers = pc.unique(pa.chunked_array([workers, *more]))
    roster = sorted_roster([workers])
    write_table(folder / "roster.arrow", pa.table({"worker": roster}))
    cuts = remembered(folder / "shards.json", lambda: _cuts(folder, runs, plan["buckets"], budget))
    slices = zip(_slices(folder, runs, cuts), _slices(folder, gold_runs, cuts), strict=True)
    return Partition(
        [SpilledRows(folder, scan.schema, *both) for both in slices],
        roster,
        sum(piece["text_bytes"] for piece in pieces),
        sum((ReadSummary(**piece["summary"]) for piece in pieces), ReadSummary()),
    )
