"""Numbers that stand for tasks and answers, and that are the same in every shard and every run."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Ids
from crowdsift._data.ids import id_keys, keys_of
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.labels._label_sets import joined

Hashes: TypeAlias = NDArray[np.uint64]


def id_hashes(ids: "Ids | pd.Index[Any]") -> Hashes:
    if isinstance(ids, Ids) and ids.as_arrow:
        return _core.hash_texts(to_buffers(id_keys(ids.as_arrow())))
    return _core.hash_texts(to_buffers(keys_of(ids.index if isinstance(ids, Ids) else ids)))


def mixed(first: NDArray[Any], second: NDArray[Any]) -> Hashes:
    """One hash for each pair of numbers. The last steps are those of SplitMix64."""
    both: Hashes = first.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + second.astype(
        np.uint64
    )
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        both = (both ^ (both >> np.uint64(shift))) * np.uint64(factor)
    return both ^ (both >> np.uint64(31))


def answer_values(
    answers: Answers, is_text: bool, threads: int, rows: NDArray[np.intp] | None = None
) -> tuple[Codes, Codes]:
    """A number for each answer and for each truth. It is the same for texts that differ only in
    case, spacing and punctuation, and 0 for an empty text."""
    if is_text:
        texts = answers.texts(allow_null=True)
        own, true = (texts if rows is None else texts.take(rows)), answers.truths.texts
        return _core.text_values(to_buffers(own), threads), _core.text_values(to_buffers(true), 1)
    given, true = answers.values
    names = text_column(list(map(joined, given.index.tolist())), "label")
    numbers = (_core.hash_texts(to_buffers(names)) | np.uint64(1)).astype(np.uint32)
    return numbers[given.codes if rows is None else given.codes[rows]], numbers[true]
