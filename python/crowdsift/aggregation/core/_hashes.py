"""Numbers that stand for tasks and answers, and that are the same in every shard and every run."""

from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Ids
from crowdsift._data.ids import id_keys, keys_of
from crowdsift._data.texts import to_buffers

Hashes: TypeAlias = NDArray[np.uint64]


def id_hashes(ids: "Ids | pd.Index") -> Hashes:
    if isinstance(ids, Ids) and ids.as_arrow:
        return _core.hash_texts(to_buffers(id_keys(ids.as_arrow())))
    return _core.hash_texts(to_buffers(keys_of(ids.index if isinstance(ids, Ids) else ids)))


def mixed(first: NDArray[np.integer], second: NDArray[np.integer]) -> Hashes:
    """One hash for each pair of numbers. The last steps are those of SplitMix64."""
    both: Hashes = first.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    both += second.astype(np.uint64)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        both = (both ^ (both >> np.uint64(shift))) * np.uint64(factor)
    return both ^ (both >> np.uint64(31))
