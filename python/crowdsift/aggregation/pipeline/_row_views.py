"""A shard's rows with some of them left out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift.aggregation.spill._table_shard import ShardRows


def task_hashes(tasks: pa.ChunkedArray) -> NDArray[np.uint64]:
    """A random order of the tasks that is the same in every run and in every shard."""
    return pd.util.hash_array(tasks.to_numpy(zero_copy_only=False))


@dataclass(frozen=True)
class View(ShardRows):
    rows: ShardRows

    def answers(self) -> pa.Table:
        return self.rows.answers()

    def gold(self) -> pa.Table | None:
        return self.rows.gold()

    def roster(self) -> pa.Array:
        return self.rows.roster()


@dataclass(frozen=True)
class WithoutWorkers(View):
    """A task that only these workers answered keeps a row without an answer."""

    workers: list[str]
    # The keys of the kept columns.
    kept: list[str]

    def answers(self) -> pa.Table:
        table = self.rows.answers()
        is_excluded = pc.is_in(table["worker"], pa.array(self.workers, pa.large_string()))
        kept, dropped = table.filter(pc.invert(is_excluded)), table.filter(is_excluded)
        lost = dropped.filter(pc.invert(pc.is_in(dropped["task"], kept["task"])))
        columns = [
            column if name in ("task", *self.kept) else pa.nulls(len(lost), column.type)
            for name, column in zip(lost.column_names, lost.columns, strict=True)
        ]
        return pa.concat_tables([kept, pa.table(columns, schema=table.schema)])

    def count(self) -> int:
        """How many rows are left out."""
        workers = self.rows.answers()["worker"]
        return len(workers.filter(pc.is_in(workers, pa.array(self.workers, workers.type))))


@dataclass(frozen=True)
class WithoutGoldFold(View):
    """Hides one of several equal parts of the gold. The `repeated` tasks are in no part."""

    fold: int
    folds: int
    repeated: list[str]

    def gold(self) -> pa.Table | None:
        return self._part(is_hidden=False)

    def hidden(self) -> pa.Table | None:
        return self._part(is_hidden=True)

    def _part(self, is_hidden: bool) -> pa.Table | None:
        if (gold := self.rows.gold()) is None:
            return None
        is_repeated = pc.is_in(gold["task"], pa.array(self.repeated, pa.large_string()))
        gold = gold.filter(pc.invert(is_repeated))
        return gold.filter((task_hashes(gold["task"]) % self.folds == self.fold) == is_hidden)
