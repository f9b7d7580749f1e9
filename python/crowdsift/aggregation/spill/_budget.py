"""Estimates the memory that a job needs, and refuses one whose parts cannot fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import pyarrow as pa

from crowdsift._data.columns import Integers
from crowdsift._engine.memory import require_memory
from crowdsift.aggregation.core._method import SomeMethod

Size = TypeVar("Size", int, Integers)


@dataclass(frozen=True)
class MemoryBudget:
    memory: int
    # What a method adds to each answer while it works, such as an embedding.
    bytes_per_answer: int
    # The sums and estimates about each worker, which are in memory beside every shard.
    bytes_per_worker: int = 0
    # The words of one task are indexed to compare them, which takes this many times their size.
    task_growth: int = 0
    # A user's function or model may not be safe to call from several threads.
    runs_alone: bool = False
    threads: int = 1

    @classmethod
    def of(cls, memory: int, methods: Sequence[SomeMethod], dimensions: int) -> Self:
        """For a method for each field, and embeddings of `dimensions` that the job computes."""
        per_answer = sum(it.bytes_per_answer + 4 * dimensions for it in methods)
        per_worker = sum(it.bytes_per_worker for it in methods)
        return cls(memory, per_answer, per_worker, max(it.task_growth() for it in methods))

    def cost(self, size: Size, answers: Size) -> Size:
        """Reading, gathering and working on a table each hold about a copy of it."""
        return 3 * size + answers * self.bytes_per_answer

    def at_once(self, cost: int) -> int:
        """How many steps of this cost may run side by side, in half of the memory."""
        return 1 if self.runs_alone else max(self.memory // 2 // max(cost, 1), 1)

    def cost_of_workers(self, roster: pa.Array) -> int:
        return int(len(roster) * self.bytes_per_worker + 3 * roster.nbytes)

    def beside_workers(self, roster: pa.Array, *, is_complete: bool = True) -> Self:
        """What is left for the shards, which is at least a quarter."""
        needed = self.cost_of_workers(roster)
        what = f"the figures on {len(roster):,}{'' if is_complete else ' or more'} workers"
        require_memory(needed, self.memory * 3 / 4, what, "check --worker")
        return replace(self, memory=self.memory - needed)
