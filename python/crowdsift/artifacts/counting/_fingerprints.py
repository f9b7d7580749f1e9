"""Finds texts that appear with different labels, without keeping the texts.

A fingerprint is 16 bytes: a hash of a text, followed by a hash of its labels. A run is a sorted
array of fingerprints, in memory or in a file. Runs are merged one range of hashes at a time, so
the runs in files never have to be in memory all at once.
"""

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._engine.urls import local_folder
from crowdsift._engine.workspace import StrPath

# Each fingerprint is two 64-bit words, with the high word first.
FingerprintArray: TypeAlias = NDArray[np.uint64]
RANGES = 256
_RANGE_STARTS = np.arange(RANGES, dtype=np.uint64) << np.uint64(56)
_MOST_RUNS_IN_MEMORY = 32
_LONG_RUN_WORDS = 1 << 21


def range_bounds(words: FingerprintArray) -> NDArray[np.int64]:
    """Returns where each range of hashes starts in a run, and where the last one ends."""
    return np.append(2 * np.searchsorted(words[::2], _RANGE_STARTS), len(words))


def append_run(file: IO[bytes], words: FingerprintArray) -> NDArray[np.int64]:
    """Returns the run's bounds within the file."""
    bounds = range_bounds(words) + file.tell() // 8
    file.write(words.data)
    file.flush()
    return bounds


def in_long_runs(runs: Iterable[FingerprintArray]) -> Iterator[FingerprintArray]:
    """Merges short runs, because every run in a file costs one read for each range of hashes."""
    waiting, words = [], 0
    for run in runs:
        waiting.append(run)
        if (words := words + len(run)) >= _LONG_RUN_WORDS:
            yield _core.combine_fingerprints(np.concatenate(waiting))
            waiting, words = [], 0
    if words:
        yield _core.combine_fingerprints(np.concatenate(waiting))


@dataclass(frozen=True, eq=False)
class SortedRun:
    source: FingerprintArray | Path | IO[bytes]
    bounds: NDArray[np.int64]

    @classmethod
    def of(cls, words: FingerprintArray) -> "SortedRun":
        return cls(words, range_bounds(words))

    def read(self, first_range: int, end_range: int) -> FingerprintArray:
        start, stop = int(self.bounds[first_range]), int(self.bounds[end_range])
        if isinstance(self.source, np.ndarray):
            return self.source[start:stop]
        if start == stop:
            return np.zeros(0, np.uint64)
        # A memory map has no file position that other threads or forked children could move.
        return np.array(np.memmap(self.source, np.uint64, "r", 8 * start, stop - start))


class Fingerprints:
    def __init__(self, runs: Iterable[SortedRun]) -> None:
        self._runs: Sequence[SortedRun] = list(runs)

    @classmethod
    def of(cls, arrays: Iterable[FingerprintArray], folder: StrPath | None) -> "Fingerprints":
        """All runs but the first lie in an unnamed file, which vanishes with them."""
        long = in_long_runs(arrays)
        runs, file = list(map(SortedRun.of, islice(long, 1))), None
        for words in long:
            file = file or tempfile.TemporaryFile(dir=local_folder(folder))  # noqa: SIM115
            runs.append(SortedRun(file, append_run(file, words)))
        if file:
            weakref.finalize(runs[-1], file.close)
        return cls(runs)

    def __add__(self, other: "Fingerprints") -> "Fingerprints":
        runs = [*self._runs, *other._runs]
        in_memory = [run for run in runs if isinstance(run.source, np.ndarray)]
        if len(in_memory) <= _MOST_RUNS_IN_MEMORY:
            return Fingerprints(runs)
        stored = [run for run in runs if not isinstance(run.source, np.ndarray)]
        return Fingerprints([*stored, *Fingerprints(in_memory).in_memory()._runs])

    @property
    def nbytes(self) -> int:
        return sum(8 * int(run.bounds[-1] - run.bounds[0]) for run in self._runs)

    def ranges(self) -> Iterator[FingerprintArray]:
        """Yields one sorted array for each range of hashes, with each distinct text in it once."""
        for index in range(RANGES):
            parts = [run.read(index, index + 1) for run in self._runs]
            words = np.concatenate([np.zeros(0, np.uint64), *parts])
            yield _core.combine_fingerprints(words) if len(parts) > 1 else words

    @cached_property
    def _totals(self) -> tuple[int, int]:
        is_one_array = len(self._runs) == 1 and isinstance(self._runs[0].source, np.ndarray)
        whole = [self._runs[0].read(0, RANGES)] if is_one_array else self.ranges()
        counts = [(len(words) // 2, _core.count_conflicts(words)) for words in whole]
        return sum(texts for texts, _ in counts), sum(conflicts for _, conflicts in counts)

    @property
    def distinct(self) -> int:
        return self._totals[0]

    @property
    def conflicts(self) -> int:
        return self._totals[1]

    def in_memory(self, threads: int = 1) -> "Fingerprints":
        words = np.concatenate([np.zeros(0, np.uint64), *(it.read(0, RANGES) for it in self._runs)])
        return Fingerprints([SortedRun.of(_core.combine_fingerprints(words, threads))])

    def in_file(self, folder: StrPath | None) -> "Fingerprints":
        """Moves the runs to an unnamed file, which vanishes with the result or the process."""
        file = tempfile.TemporaryFile(dir=local_folder(folder))  # noqa: SIM115
        run = SortedRun(file, np.zeros(RANGES + 1, np.int64))
        weakref.finalize(run, file.close)
        for index, words in enumerate(self.ranges()):
            file.write(words.tobytes())
            run.bounds[index + 1] = run.bounds[index] + len(words)
        file.flush()
        return Fingerprints([run])
