"""The shortcuts that are not tokens. Each sorts the rows into a few named categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import to_buffers

METADATA = "metadata"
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
    def of(
        cls, name: str, fields: tuple[str, ...], codes: NDArray[np.number], values: Sequence[str]
    ) -> "Shortcut":
        return cls(name, fields, codes.astype(np.uint32), pa.array(values, pa.large_string()))

    def features(self, value: float) -> _core.Features:
        return _core.Features.of_categories((self.codes, len(self.values)), value)


def _range_ends(numbers: NDArray[np.number]) -> NDArray[np.number]:
    """Cuts numbers into at most ten ranges with about equally many rows."""
    places = (np.arange(1, _RANGES + 1) * len(numbers) - 1) // _RANGES
    return np.unique(np.sort(numbers)[places])


def _ranges(numbers: NDArray[np.uint32], unit: str) -> tuple[NDArray[np.intp], list[str]]:
    ends = _range_ends(numbers)
    starts = [numbers.min(), *(ends[:-1] + 1)]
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


def of_overlaps(
    fields: Sequence[str], columns: Sequence[pa.ChunkedArray], threads: int
) -> Iterator[Shortcut]:
    """For each pair of fields: how much of the later one is in the earlier, and the reverse."""
    for pair in combinations(zip(fields, columns, strict=True), 2):
        for (source, known), (field, texts) in (pair, pair[::-1]):
            shares = _core.text_overlaps(to_buffers(known), to_buffers(texts), threads)
            codes = np.floor(shares * 10 + 1e-9)
            yield Shortcut.of(f"overlap with {source}", (field, source), codes, _OVERLAPS)


def of_metadata(name: str, column: pa.ChunkedArray) -> Iterator[Shortcut]:
    """Numbers may be ids or amounts, such as a time, so they count both singly and in ranges."""
    encoded = column.combine_chunks().dictionary_encode()
    codes, values = encoded.indices.to_numpy().astype(np.uint32), encoded.dictionary
    yield Shortcut(METADATA, (name,), codes, values)
    numbers = pd.to_numeric(values.to_pandas(), errors="coerce").to_numpy(np.float64)
    is_number = np.isfinite(numbers)
    if is_number.sum() > _RANGES and is_number.sum() + 1 >= len(values):
        ends = _range_ends(numbers[codes][is_number[codes]])
        ranges = np.where(is_number, np.searchsorted(ends, numbers), len(ends))
        names = [f"over {a:.12g}, up to {b:.12g}" for a, b in pairwise(ends)]
        names = [f"up to {ends[0]:.12g}", *names, "no number"]
        yield Shortcut.of("in ranges", (name,), ranges[codes], names)
