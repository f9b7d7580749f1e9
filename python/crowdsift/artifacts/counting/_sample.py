"""Collects the rows that the shortcut model reads: all of them, or as many as fit the memory."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._engine.memory import release_memory
from crowdsift.artifacts.counting._corpus import Corpus, concatenated

# What the model and its features take, beside the texts' own bytes.
_BYTES_PER_ROW, _BYTES_PER_BYTE, _BYTES_PER_BYTE_OF_PHRASES = 500, 10, 20
MOST_LABELS = 1000


def bytes_per_vector(labels: int) -> int:
    """What one row or one feature takes in all folds together. Labels come in blocks of 16."""
    return _core.FOLDS * 4 * (labels + 15 if 4 < labels <= MOST_LABELS else 4)


def row_costs(part: Corpus, ngrams: int = 1, labels: int = 0) -> NDArray[np.int64]:
    sizes = sum(pc.binary_length(column).to_numpy() for column in part.columns)
    per_byte = _BYTES_PER_BYTE + _BYTES_PER_BYTE_OF_PHRASES * (ngrams - 1)
    return np.asarray(sizes * per_byte + _BYTES_PER_ROW + bytes_per_vector(labels))


class RowSample:
    """Keeps the rows whose numbers have the lowest hashes, so batching does not change them."""

    def __init__(self, memory: int, ngrams: int) -> None:
        self._memory, self._parts, self._bytes = memory, list[Corpus](), 0
        self._ngrams = ngrams
        self._limit: np.uint64 | None = None
        self.seen = 0

    def add(self, part: Corpus) -> None:
        self.seen += len(part)
        if self._limit is not None:
            part = part.filter(pd.util.hash_array(part.rows) < self._limit)
        self._parts.append(part)
        self._bytes += int(row_costs(part, self._ngrams).sum())
        if self._bytes > 1.5 * self._memory:
            self.finish(0)
        if self._limit is not None:
            # The few rows that stay would otherwise keep whole batches' pages from being freed.
            release_memory()

    def finish(self, labels: int) -> Corpus:
        """Returns the rows in their order, cut down to what fits with this many labels."""
        whole = concatenated(self._parts)
        if (costs := row_costs(whole, self._ngrams, labels)).sum() > self._memory:
            hashes = pd.util.hash_array(whole.rows)
            order = np.argsort(hashes)
            self._limit = hashes[order[np.argmax(costs[order].cumsum() > self._memory)]]
            whole = whole.filter(hashes < self._limit)
        self._parts, self._bytes = [whole], int(row_costs(whole, self._ngrams).sum())
        return whole
