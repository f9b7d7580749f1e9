"""Finds the near copies among rows that do not fit in memory.

Only rows that agree in a band can be near copies. So the bands are sorted first, and then the rows
that agree in one are read again, a part at a time, and compared as they would be in memory.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import to_buffers
from crowdsift._engine.spool import Spool
from crowdsift._engine.workspace import StrPath
from crowdsift.artifacts.counting._parts import in_parts
from crowdsift.artifacts.counting._sample import row_costs
from crowdsift.artifacts.shortcuts._copies import Copies, RowKeys

# What is held of each row: its keys, and the room to sort one band.
BYTES_PER_ROW = 100
# Neighbouring parts share so many rows, in case a cut falls between two near copies.
_OVERLAP = 8


def keys_of_all(batches: Iterator[Copies]) -> RowKeys:
    return RowKeys(*map(np.concatenate, zip(*(it.keys() for it in batches), strict=True)))


def _candidates(
    bands: Spool[NDArray[np.uint32]], band: int, firsts: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Those of the rows `firsts` that agree with another in this band, with alike ones side by
    side."""
    own, later = (np.concatenate(bands.read(it % _core.BANDS))[firsts] for it in (band, band + 1))
    order = np.argsort(own.astype(np.uint64) << np.uint64(32) | later)
    is_repeat = np.diff(own[order]) == 0
    return np.asarray(firsts[order[np.append(is_repeat, False) | np.append(False, is_repeat)]])


def _cut(
    rows: NDArray[np.int64], costs: NDArray[np.float32], memory: int
) -> list[NDArray[np.int64]]:
    ends = np.flatnonzero(np.diff(costs.cumsum(dtype=np.float64) // memory)) + 1
    cuts = pairwise([0, *ends, len(rows)])
    return [np.sort(rows[max(start - _OVERLAP, 0) : stop]) for start, stop in cuts if stop]


def near_groups(
    read: Callable[[], Iterator[Copies]], memory: int, folder: StrPath | None
) -> tuple[RowKeys, NDArray[np.integer]]:
    """The keys of the rows that `read` gives, and a number that is equal for near copies."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    sizes, fields, threads = list[NDArray[np.float32]](), 0, 1

    def noting_bands() -> Iterator[Copies]:
        nonlocal fields, threads
        for it in read():
            fields, threads = len(it.texts), it.threads
            own = _core.near_bands(list(map(to_buffers, it.texts)), threads)
            for band, column in enumerate(own.reshape(-1, _core.BANDS).T):
                bands.add(band, column.copy())
            sizes.append(row_costs(it.rows).astype(np.float32))
            yield it

    with Spool[NDArray[np.uint32]](folder) as bands:
        keys = keys_of_all(noting_bands())
        hashes, firsts = np.unique(keys.texts, return_index=True)
        costs, wanted, links = np.concatenate(sizes), [], [np.zeros((2, 0), np.intp)]
        for band in range(_core.BANDS):
            places = _candidates(bands, band, firsts)
            wanted += _cut(keys.rows[places], costs[places], memory)
            # Most data has so few candidates that one more reading serves all bands.
            if wanted and (band + 1 == _core.BANDS or sum(map(len, wanted)) > len(costs)):
                for rows in in_parts((it.rows for it in read()), wanted, memory, folder):
                    own = Copies(rows, rows.columns[:fields], threads)
                    pairs = np.stack([own.hashes, own.groups])[:, own.hashes != own.groups]
                    links.append(np.searchsorted(hashes, pairs))
                wanted, links = [], [np.unique(np.concatenate(links, axis=1), axis=1)]
    a, b = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(a), bool), (a, b)), shape=(len(hashes), len(hashes)))
    return keys, connected_components(graph, directed=False)[1][np.searchsorted(hashes, keys.texts)]
