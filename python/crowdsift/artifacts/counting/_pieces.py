"""Counts one piece of the input into a file, and reads such files back."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.label_spelling import Spellings
from crowdsift._engine.memory import release_memory
from crowdsift._engine.parsing import load_arrays
from crowdsift._engine.runners import in_threads
from crowdsift._engine.urls import local_copy
from crowdsift._engine.workspace import publishing
from crowdsift._stored.audits import migrated, unspaced_tokens
from crowdsift.artifacts.counting._choices import of_questions
from crowdsift.artifacts.counting._corpus import Corpus, FieldCounters
from crowdsift.artifacts.counting._fingerprints import SortedRun, append_run, in_long_runs
from crowdsift.artifacts.counting._labels import label_column
from crowdsift.artifacts.counting._scores import split_at
from crowdsift.artifacts.counting._settings import Settings
from crowdsift.artifacts.tokenizers._tokenizers import Tokenizer
from crowdsift.errors import InputError
from crowdsift.tables import ReadSummary, Scan

# Rows between memory checks, by `ngrams`. Phrases fill the memory faster than single tokens.
_ROWS_PER_CHECK = {1: 1 << 19, 2: 1 << 15, 3: 1 << 14}
# Merging holds the counts twice, and storing them takes about as much again.
_COPIES_OF_COUNTS = 3
# If no pair of token and label repeats, the counts outgrow the texts.
_BYTES_PER_TEXT_BYTE = 16
_ARRAYS_PER_FIELD = 11
# Each piece and each batch has a fixed cost, so small ones are joined up to these sizes.
_JOINED_PIECE_BYTES, _JOINED_BATCH_BYTES = 16 << 20, 1 << 20
# A small input keeps this many pieces, so that it can still be resumed and spread.
_LEAST_PIECES = 6


@dataclass(frozen=True)
class FileTexts:
    """The texts of files, read anew on each iteration. Only with `has_gaps` do the rows that were
    left out count in the numbers of the others."""

    scans: Sequence[Scan]
    spellings: Spellings
    median: float | None = None
    has_gaps: bool = False

    def __iter__(self) -> Iterator[Corpus]:
        first = 0
        scans = (it.numbered() if self.has_gaps else it for it in self.scans)
        for table in _joined(chain.from_iterable(scans)):
            rows = np.arange(first, first := first + len(table), dtype=np.int64)
            if self.has_gaps:
                rows, table = table["row"].to_numpy(), table.drop_columns("row")
            if self.scans[0].has_choices:
                yield of_questions(table, rows)
                continue
            texts, labels, *more = table.columns
            corpus = Corpus(
                texts, label_column(labels).respelled(self.spellings), rows, tuple(more)
            )
            yield split_at(corpus, self.median)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        if (size := size + batch.nbytes) >= _JOINED_BATCH_BYTES:
            yield pa.Table.from_batches(waiting).combine_chunks()
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting).combine_chunks()


def plan_pieces(
    scans: Sequence[Scan], folder: Path, stem: str
) -> Iterator[tuple[Sequence[Scan], Path]]:
    """Joins small neighbours into one piece, and names the file for each piece's counts.

    The name says which scans the file covers. Older checkpoints have a file for each scan.
    """
    sizes = [scan.size for scan in scans] if len(scans) > _LEAST_PIECES else [1] * len(scans)
    target, first, size = min(_JOINED_PIECE_BYTES, sum(sizes) / _LEAST_PIECES), 0, 0
    singles = {path.name for path in folder.glob(f"{stem}-*.npz")}
    for last, own in enumerate(sizes):
        ends = last + 1 == len(scans) or {f"{stem}-{n}.npz" for n in (last, last + 1)} & singles
        if (size := size + own) >= target or ends:
            name = f"{stem}-{first}.npz" if first == last else f"{stem}-{first}-to-{last}.npz"
            yield scans[first : last + 1], folder / name
            first, size = last + 1, 0


def at_once(scans: Sequence[Scan], settings: Settings, memory: int) -> int:
    """How many pieces can be counted side by side in half of the memory, at the worst."""
    largest = max([_JOINED_PIECE_BYTES, *(scan.size for scan in scans)])
    return memory // 2 // (_BYTES_PER_TEXT_BYTE * settings.ngrams * largest)


def require_memory(counts_bytes: int, memory: int) -> None:
    if _COPIES_OF_COUNTS * counts_bytes > memory:
        raise InputError(
            "the counts of tokens by label do not fit the memory limit: raise the limit, "
            "count shorter phrases (ngrams), or use a subword tokenizer"
        )


def count_piece(
    scans: Sequence[Scan],
    path: Path,
    settings: Settings,
    tokenizer: Tokenizer,
    memory: int,
    spellings: Spellings,
    *,
    threads: int,
) -> Path:
    """Writes the piece's counts to `path`, and its fingerprints to a file beside it."""
    if path.exists():
        return path
    counters = FieldCounters(settings, tokenizer, threads)

    def batches() -> Iterator[NDArray[np.uint64]]:
        for part in FileTexts(scans, spellings, settings.median):
            for words in counters.count([part], _ROWS_PER_CHECK[settings.ngrams]):
                require_memory(counters.nbytes, memory)
                yield words

    with publishing(path.with_suffix(".fingerprints")) as partial, partial.open("wb") as file:
        bounds = [append_run(file, words) for words in in_long_runs(batches())]
    arrays: list[NDArray[np.integer]] = []
    for counts in counters.finish():
        kinds, tokens, labels, numbers, hashes = counts.records()
        arrays += [kinds, numbers, hashes, *tokens[:2], *tokens[2], *labels[:2], *labels[2]]
    summary = json.dumps(asdict(sum((scan.summary for scan in scans), ReadSummary())))
    with publishing(path) as partial, partial.open("wb") as file:
        np.savez(file, summary, np.array(bounds, np.int64), *arrays)
    return path


class Counted(NamedTuple):
    by_field: list[_core.TokenCounts]
    runs: list[SortedRun]
    summary: ReadSummary


def _added(parts: Sequence[Counted]) -> Counted:
    """Adds up one part or two."""
    if len(parts) == 1:
        return parts[0]
    first, second = parts
    counts = [a.merge(b) for a, b in zip(first.by_field, second.by_field, strict=True)]
    return Counted(counts, first.runs + second.runs, first.summary + second.summary)


def add_pieces(total: Counted, paths: Iterable[Path], width: int, memory: int) -> Counted:
    """Reads `width` pieces at a time, and adds them up in pairs, on as many threads."""
    pieces = in_threads(_read_piece, paths, width)
    while parts := list(islice(pieces, width)):
        parts.insert(0, total)
        del total
        while len(parts) > 1:
            pairs = [parts[at : at + 2] for at in range(0, len(parts), 2)]
            parts = list(in_threads(_added, pairs, width))
            del pairs
        total = parts.pop()
        require_memory(sum(it.nbytes for it in total.by_field), memory)
        release_memory()
    return total


def discard_unspaced(folder: Path) -> None:
    """Makes a resumed run count the pieces with text in a script without spaces again."""
    for path in folder.glob("*.npz"):
        if any(map(unspaced_tokens, _read_piece(path).by_field)):
            path.unlink()


def _read_piece(path: Path) -> Counted:
    prints, counts = path.with_suffix(".fingerprints"), []
    try:
        summary, bounds, *arrays = load_arrays(path)
        for start in range(0, len(arrays), _ARRAYS_PER_FIELD):
            kinds, numbers, hashes, *lists = arrays[start : start + _ARRAYS_PER_FIELD]
            tokens, labels = ((a, b, (c, d)) for a, b, c, d in (lists[:4], lists[4:]))
            counts.append(migrated(_core.TokenCounts(kinds, tokens, labels, numbers, hashes)))
        if (prints := local_copy(prints)).stat().st_size != 8 * bounds.max(initial=0):
            raise ValueError("its file of fingerprints is incomplete")
    except (FileNotFoundError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{path} is damaged or unreadable ({error}): delete it and rerun"
        ) from None
    return Counted(
        counts,
        [SortedRun(prints, run) for run in bounds],
        ReadSummary(**json.loads(str(summary))),
    )
