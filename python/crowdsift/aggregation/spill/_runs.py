"""Keeps rows on disk in runs, which are files that are sorted by the bucket of each row's task."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.ids import id_keys
from crowdsift._data.texts import to_buffers
from crowdsift._engine.runners import Runner
from crowdsift._engine.workspace import read_mapped, remembered, write_table
from crowdsift.aggregation.spill._codes import (
    coded_names,
    decoded,
    recoded,
    shared_codes,
    with_codes,
    with_columns,
    without_codes,
)

# A shard reads a slice of each layer. If there are more layers than this, and the slices are so
# small that opening the files would take most of the time, layers are merged.
_MOST_LAYERS = 32
_LARGEST_COPIED = 8 << 20
_SMALLEST_SLICE = 256 << 10
_OFFSET_BYTES = 8


class Run(NamedTuple):
    """The file `name` has rows of the buckets from `first` up to `stop`."""

    name: str
    first: int
    stop: int


# Runs that have the rows of one stretch of the input, each for another range of buckets.
Layer: TypeAlias = list[Run]


def _take(column: pa.ChunkedArray, order: NDArray[np.uint32]) -> pa.Array:
    """Arrow would join the chunks first, which for embeddings doubles the time and the memory."""
    if not pa.types.is_fixed_size_list(column.type) or column.null_count:
        return column.combine_chunks().take(order)
    places, width = np.argsort(order), column.type.list_size
    values = np.empty((len(order), width), column.type.value_type.to_pandas_dtype())
    for chunk in column.chunks:
        rows, places = np.split(places, [len(chunk)])
        values[rows] = chunk.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), type=column.type)


def by_bucket(table: pa.Table, buckets: int) -> tuple[pa.Table, NDArray[np.int64]]:
    """The rows sorted by bucket and with codes, and two rows with the answers and the bytes before
    each bucket. The bytes are those without codes, because some steps need that much."""
    widths = [it.nbytes // max(len(table), 1) for it in table.columns]
    table = with_codes(table)
    order, starts = _core.order_by_bucket(to_buffers(id_keys(table["task"])), buckets)
    table = pa.table([_take(column, order) for column in table.columns], schema=table.schema)
    sizes = starts.astype(np.int64) * _OFFSET_BYTES * table.num_columns
    for column, width in zip(table.columns, widths, strict=True):
        if column.type == pa.large_string():
            sizes += to_buffers(column)[0][starts]
        else:
            sizes += starts.astype(np.int64) * width
    return table, np.stack([starts, sizes])


def write_run(folder: Path, run: Run, table: pa.Table, buckets: int) -> pa.Array:
    """Returns the distinct workers."""
    table, index = by_bucket(table, buckets)
    write_table(folder / f"{run.name}.arrow", table)
    starts, sizes = index[:, run.first : run.stop + 1]
    write_table(folder / f"{run.name}.buckets", pa.table({"start": starts, "size": sizes}))
    has_workers = "worker" in table.column_names
    return table["worker"].chunk(0).dictionary if has_workers else pa.array([], pa.large_string())


def bucket_sizes(folder: Path, layers: Sequence[Layer], buckets: int) -> NDArray[np.int64]:
    """Two rows, with each bucket's number of answers and its bytes."""
    totals = np.zeros((2, buckets), np.int64)
    for run in (run for layer in layers for run in layer):
        index = read_mapped(folder / f"{run.name}.buckets")
        for total, column in zip(totals, ("start", "size"), strict=True):
            total[run.first : run.stop] += np.diff(index[column].to_numpy())
    return totals


def cut(costs: NDArray[np.int64], target: int) -> list[int]:
    """Groups buckets into ranges that cost up to `target`. Gives each one's start, and the end."""
    cuts, held = [0], 0
    for bucket, cost in enumerate(costs.tolist()):
        if held and cost and held + cost > target:
            cuts.append(bucket)
            held = 0
        held += cost
    return [*cuts, len(costs)]


class Slice(NamedTuple):
    """The rows from `start` up to `stop` in the run `name`."""

    name: str
    start: int
    stop: int


def slices(folder: Path, layers: Sequence[Layer], cuts: Sequence[int]) -> list[list[Slice]]:
    """For each range of buckets between `cuts`, where its rows lie."""
    found: list[list[Slice]] = [[] for _ in cuts[1:]]
    for run in (run for layer in layers for run in layer):
        first, stop = bisect_right(cuts, run.first) - 1, bisect_left(cuts, run.stop)
        buckets = np.clip(cuts[first : stop + 1], run.first, run.stop) - run.first
        rows = read_mapped(folder / f"{run.name}.buckets")["start"].take(buckets).to_pylist()
        for own, ends in zip(found[first:stop], pairwise(rows), strict=True):
            own.append(Slice(run.name, *ends))
    return found


def _copied(column: pa.ChunkedArray, name: str) -> pa.Array | pa.ChunkedArray:
    """Only a few labels stay coded, because the slices' dictionaries must be matched."""
    if not pa.types.is_dictionary(column.type):
        return pa.concat_arrays(column.chunks) if column.num_chunks else column.combine_chunks()
    own = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if name == "worker" or len(own.dictionary) > len(own):
        return decoded(column)
    parts = (pa.concat_arrays([it]) for it in (own.indices, own.dictionary))
    return pa.DictionaryArray.from_arrays(*parts, safe=False)


def _compact(mapped: pa.Table) -> pa.Table:
    """Linux maps up to 2 MB around each place that is read, so a small slice takes less memory as
    a copy. Embeddings stay mapped, because most steps never read them."""
    names = mapped.column_names
    if "embedding" in names or mapped.drop_columns(coded_names(mapped)).nbytes > _LARGEST_COPIED:
        names = coded_names(mapped)
    return with_columns(mapped, {it: _copied(mapped[it], it) for it in names})


def read_slices(folder: Path, parts: Sequence[Slice], with_workers: bool = True) -> pa.Table:
    """Labels may come as codes."""
    tables = []
    for name, start, stop in [it for it in parts if it.stop > it.start] or parts[:1]:
        table = read_mapped(folder / f"{name}.arrow")[start:stop]
        wanted = [it for it in table.column_names if with_workers or it != "worker"]
        tables.append(_compact(table.select(wanted)))
    if all(it.schema == tables[0].schema for it in tables):
        return pa.concat_tables(map(recoded, tables, shared_codes(tables)))
    return pa.concat_tables(map(without_codes, tables))


def _merge_range(folder: Path, rows: list[Slice], run: Run, buckets: int, *, threads: int) -> None:
    write_run(folder, run, without_codes(read_slices(folder, rows)), buckets)


class Merger(NamedTuple):
    """Merges neighbouring layers, so that the rows of a task keep their order."""

    folder: Path
    buckets: int
    run_bytes: int
    runner: Runner

    def merge(self, layers: list[Layer], name: str, size: int, shards: int) -> list[Layer]:
        """Gives so few layers that `shards` shards read these `size` bytes in linear time."""
        most, levels = max(_MOST_LAYERS, size // (shards * _SMALLEST_SLICE)), 0
        while len(layers) > most * _MOST_LAYERS**levels:
            levels += 1
        # A resumed run must go on in the same way, because merged runs are removed.
        for level in range(remembered(self.folder / f"{name}-levels.json", lambda: levels)):
            layers = [
                self._merge_group(layers[n : n + _MOST_LAYERS], f"{name}-merged-{level}-{n}")
                for n in range(0, len(layers), _MOST_LAYERS)
            ]
        return layers

    def _merge_group(self, layers: list[Layer], name: str) -> Layer:
        def merge() -> Layer:
            cuts = cut(bucket_sizes(self.folder, layers, self.buckets)[1], self.run_bytes)
            runs = [Run(f"{name}-{first}-{stop}", first, stop) for first, stop in pairwise(cuts)]
            pairs = zip(slices(self.folder, layers, cuts), runs, strict=True)
            calls = [(self.folder, *pair, self.buckets) for pair in pairs]
            list(self.runner.map(_merge_range, calls, title="Sorting"))
            return runs

        merged = [Run(*run) for run in remembered(self.folder / f"{name}.json", merge)]
        for run in (run for layer in layers for run in layer):
            for suffix in ("arrow", "buckets"):
                (self.folder / f"{run.name}.{suffix}").unlink(missing_ok=True)
        return merged
