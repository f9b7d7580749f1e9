"""Divides rows that do not fit in memory into parts that do."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from crowdsift._engine.memory import release_memory
from crowdsift._engine.spool import Spool
from crowdsift._engine.workspace import StrPath
from crowdsift.artifacts.counting._corpus import Corpus, concatenated
from crowdsift.artifacts.counting._sample import row_costs


def in_stretches(batches: Iterable[Corpus], memory: int) -> Iterator[Corpus]:
    """Consecutive batches, joined until working on them takes about `memory`."""
    waiting, cost = [], 0
    for batch in batches:
        waiting.append(batch)
        if (cost := cost + int(row_costs(batch).sum())) >= memory:
            yield concatenated(waiting)
            waiting, cost = [], 0
    if waiting:
        yield concatenated(waiting)


def in_parts(
    batches: Iterable[Corpus],
    wanted: Sequence[NDArray[np.int64]],
    memory: int,
    folder: StrPath | None,
) -> Iterator[Corpus]:
    """For each of the sorted lists of row numbers that are `wanted`, the rows with those numbers.
    It reads the batches only once."""
    with Spool[Corpus](folder) as spool:
        for stretch in in_stretches(batches, memory):
            for number, rows in enumerate(wanted):
                if len(own := stretch.with_rows(rows)):
                    spool.add(number, own)
        for number in range(len(wanted)):
            release_memory()
            yield concatenated(spool.read(number))
