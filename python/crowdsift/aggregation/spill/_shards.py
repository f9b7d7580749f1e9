"""A job's rows in shards, and what both ways to gather them need."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift._data.columns import Codes
from crowdsift._data.texts import text_bytes
from crowdsift._engine.runners import Runner
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.spill._table_shard import CacheBudget, Embed, ShardRows, TableShard
from crowdsift.tables import Field, ReadSummary, Scan


@dataclass(frozen=True)
class Partition:
    """All rows of a job in shards, which are in memory, or else in `folder`."""

    shards: Sequence[ShardRows]
    roster: pa.Array
    text_bytes: int
    summary: ReadSummary
    # The bytes that are left beside one shard and the figures on the workers.
    spare_memory: float = math.inf
    folder: Path | None = None
    # What the files that each shard keeps are called.
    names: Sequence[str] = ("shard-0",)
    # How many shards fit in memory together.
    at_once: int = 1

    def worker_ids(self) -> pd.Index:
        ids: pd.Index = pd.Index(self.roster.to_pandas(), name="worker")
        return ids

    def job(self, field: Field, runner: Runner, embed: Embed, cache: CacheBudget) -> Job:
        stems = (f"{it}-{field.number}" if field.number else it for it in self.names)
        are_many = bool(self.folder or self.shards[1:])
        shards = [
            TableShard(rows, field, embed, self.folder and self.folder / stem, cache, are_many)
            for rows, stem in zip(self.shards, stems, strict=True)
        ]
        about = (max(len(self.roster), 1), self.worker_ids, self.text_bytes)
        return Job(
            shards,
            runner.at_once(self.at_once),
            *about,
            is_from_files=True,
            spare_memory=self.spare_memory,
            answer_count=self.summary.used,
        )


def sorted_roster(workers: Sequence[pa.Array]) -> pa.Array:
    distinct = pc.unique(pa.chunked_array(workers, pa.large_string()))
    distinct = distinct.filter(pc.not_equal(distinct, ""))
    return distinct.take(pc.sort_indices(distinct))


def _lengths(column: pa.ChunkedArray) -> NDArray[np.int64]:
    """Only text takes many times its size while it is compared."""
    if column.type != pa.large_string():
        return np.zeros(len(column), np.int64)
    return np.asarray(pc.binary_length(column).fill_null(0))


def text_size(table: pa.Table, fields: Sequence[Field]) -> int:
    """The bytes in the largest field of text."""
    texts = (table[it.key] for it in fields if table[it.key].type == pa.large_string())
    return max((sum(map(text_bytes, it.chunks)) for it in texts), default=0)


def task_sizes(table: pa.Table, tasks: Codes, fields: Sequence[Field]) -> NDArray[np.int64]:
    """The bytes in each task's largest field of text."""
    sizes = [np.bincount(tasks, _lengths(table[it.key])) for it in fields]
    return np.asarray(np.max(sizes, axis=0), np.int64)


def in_runs(piece: Scan, run_bytes: int) -> Iterator[pa.Table]:
    batches, size = [], 0
    for batch in piece:
        batches.append(batch)
        size += batch.nbytes
        if size >= run_bytes:
            yield pa.Table.from_batches(batches)
            batches, size = [], 0
    if batches:
        yield pa.Table.from_batches(batches)
