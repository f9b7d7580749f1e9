"""Merges the shards' results into one sequence that is sorted by task, in bounded memory."""

import bisect
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.texts import TextBuffers, to_buffers
from crowdsift._engine.runners import in_threads
from crowdsift._engine.urls import local_folder

# One batch of each file is in memory. More files than this are merged in several passes.
_FILES_AT_ONCE = 16
_BATCH_BYTES = 512 << 10
# Each table becomes a row group in Parquet, where small ones are slow to read.
_TABLE_BYTES = 8 << 20


def sorted_by_task(
    parts: Iterable[pa.Table], folder: Path | None, threads: int = 1
) -> Generator[pa.Table, None, None]:
    """Each part is sorted, and there is at least one. Without a folder, all stay in memory."""
    if folder is None:
        yield from _merged_in_memory(list(parts), threads)
        return
    with tempfile.TemporaryDirectory(".crowdsift-partial", dir=local_folder(folder)) as own:
        names = (Path(own, f"{number}.arrows") for number in count())
        paths = [_write(next(names), [part]) for part in parts]
        while len(paths) > _FILES_AT_ONCE:
            groups = [paths[n : n + _FILES_AT_ONCE] for n in range(0, len(paths), _FILES_AT_ONCE)]
            paths = []
            for group in groups:
                with closing(_merged(group, threads)) as tables:
                    paths.append(_write(next(names), tables))
        yield from _merged(paths, threads)


def _tasks(table: pa.Table) -> TextBuffers:
    return to_buffers(table["task"].cast(pa.large_string()))


def _sorted(parts: Sequence[pa.Table]) -> pa.Table:
    table = pa.concat_tables(parts).combine_chunks()
    return table.take(_core.sorted_order(_tasks(table)))


def _merged_in_memory(parts: list[pa.Table], threads: int) -> Iterator[pa.Table]:
    """A hash has spread the tasks over the parts, so one part shows where to divide them all."""
    if len(parts) == 1:
        return iter(parts)
    longest, count = max(parts, key=len), sum(it.nbytes for it in parts) // _TABLE_BYTES + 1
    limits = _tasks(longest.select(["task"]).take(np.arange(1, count) * len(longest) // count))
    cuts = list(
        in_threads(lambda it: [0, *_core.places_among(_tasks(it), limits), len(it)], parts, threads)
    )
    pairs = list(zip(parts, cuts, strict=True))
    groups = ([it[at[n] : at[n + 1]] for it, at in pairs] for n in range(count))
    return in_threads(_sorted, groups, threads)


def _write(path: Path, tables: Iterable[pa.Table]) -> Path:
    with ExitStack() as stack:
        file, writer = stack.enter_context(pa.OSFile(str(path), "wb")), None
        for table in tables:
            writer = writer or stack.enter_context(pa.ipc.new_stream(file, table.schema))
            rows = len(table) * _BATCH_BYTES // max(table.nbytes, 1)
            writer.write_table(table.combine_chunks(), max(rows, 1))
    return path


def _merged(paths: Sequence[Path], threads: int) -> Generator[pa.Table, None, None]:
    """Yields at least one table, and removes the files once they are read."""

    def groups() -> Iterator[list[pa.Table]]:
        held: list[pa.RecordBatch] = []
        size = 0
        for batches in _rising([filter(len, file) for file in files]):
            if size >= _TABLE_BYTES:
                yield [pa.Table.from_batches(held)]
                held, size = [], 0
            held += batches
            size += sum(it.nbytes for it in batches)
        yield [pa.Table.from_batches(held, files[0].schema)]

    with ExitStack() as stack:
        files = [pa.ipc.open_stream(stack.enter_context(pa.OSFile(str(it)))) for it in paths]
        # Two keep up with the one thread that writes, and more would only take memory.
        yield from in_threads(_sorted, groups(), min(threads, 2))
    for path in paths:
        path.unlink()


def _rising(streams: Sequence[Iterator[pa.RecordBatch]]) -> Iterator[list[pa.RecordBatch]]:
    """Yields lists of batches, where every task of one list comes before those of the next."""
    heads = {stream: head for stream in streams if (head := next(stream, None)) is not None}
    while heads:
        limit, taken = min(head["task"][-1].as_py() for head in heads.values()), []
        for stream, head in list(heads.items()):
            cut = bisect.bisect_right(head["task"], limit, key=lambda it: it.as_py())
            taken.append(head[:cut])
            heads[stream] = head[cut:] if cut < len(head) else next(stream, None)
            if heads[stream] is None:
                del heads[stream]
        yield taken
