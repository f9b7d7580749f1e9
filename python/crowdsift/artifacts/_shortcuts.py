"""The shortcuts that are not tokens. Each sorts the rows into a few named categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import to_buffers

_RANGES = 10
_OVERLAPS = [*(f"{start}% to {start + 9}%" for start in range(0, 100, 10)), "100%"]


@dataclass(frozen=True)
class Shortcut:
    """Row `i` is in the category `values[codes[i]]`. It is computed from the columns `fields`."""

    name: str
    fields: tuple[str, ...]
    codes: NDArray[np.uint32]
    values: pa.LargeStringArray

    @classmethod
    def of(cls, name: str, fields: tuple[str, ...], codes: Any, values: Any) -> "Shortcut":
        return cls(name, fields, codes.astype(np.uint32), pa.array(values, pa.large_string()))

    def features(self, value: float) -> _core.Features:
        return _core.Features.of_categories((self.codes, len(self.values)), value)


def _ranges(numbers: NDArray[Any], unit: str) -> tuple[NDArray[Any], list[str]]:
    """Cuts whole numbers into at most ten ranges with about equally many rows."""
    ordered = np.sort(numbers)
    ends = np.unique(ordered[(np.arange(1, _RANGES + 1) * len(ordered) - 1) // _RANGES])
    starts = [ordered[0], *(ends[:-1] + 1)]
    spans = [f"{a}" if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=True)]
    return np.searchsorted(ends, numbers), [f"{it} {unit}{'s' * (it != '1')}" for it in spans]


def of_surface(field: str, measures: NDArray[np.uint32]) -> Iterator[Shortcut]:
    """`measures` is the second result of `_core.text_surfaces`."""
    words, casings, marks, last_marks = measures.reshape(-1, 4).T
    yield Shortcut.of("length", (field,), *_ranges(words, "word"))
    yield Shortcut.of("casing", (field,), casings, _core.CASINGS)
    yield Shortcut.of("punctuation", (field,), *_ranges(marks, "mark"))
    endings, codes = np.unique(last_marks, return_inverse=True)
    names = [f"ends with {chr(mark)}" if mark else "no final mark" for mark in endings]
    yield Shortcut.of("ending", (field,), codes, names)


def of_overlaps(fields: Sequence[str], columns: Sequence[Any], threads: int) -> Iterator[Shortcut]:
    """For each pair of fields: how much of the later one is in the earlier, and the reverse."""
    for pair in combinations(zip(fields, columns, strict=True), 2):
        for (source, known), (field, texts) in (pair, pair[::-1]):
            shares = _core.text_overlaps(to_buffers(known), to_buffers(texts), threads)
            codes = np.floor(shares * 10 + 1e-9)
            yield Shortcut.of(f"overlap with {source}", (field, source), codes, _OVERLAPS)


def of_metadata(name: str, column: pa.ChunkedArray) -> Shortcut:
    encoded = column.combine_chunks().dictionary_encode()
    return Shortcut(
        "metadata", (name,), encoded.indices.to_numpy().astype(np.uint32), encoded.dictionary
    )
