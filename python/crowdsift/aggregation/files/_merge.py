"""Merges the shards' results into one sequence that is sorted by task, in bounded memory."""

import bisect
import tempfile
from collections.abc import Generator, Iterable
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from crowdsift.aggregation.files._partition import read_mapped, write_table


def sorted_by_task(parts: Iterable[pa.Table], folder: Path) -> Generator[pa.Table, None, None]:
    """Each part is sorted. It yields about as many tables, of about the same size."""
    with tempfile.TemporaryDirectory(".crowdsift-partial", dir=folder) as own:
        paths = []
        for number, part in enumerate(parts):
            paths.append(Path(own, f"{number}.arrow"))
            write_table(paths[-1], part.combine_chunks())
        # A hash spreads the tasks evenly over the parts, so any large one shows where to cut.
        tasks = max((read_mapped(path)["task"] for path in paths), key=len)
        places = {len(tasks) * step // len(paths) for step in range(1, len(paths))} - {0}
        limits = [tasks[place].as_py() for place in sorted(places)]
        del tasks
        cuts = [_cuts(read_mapped(path)["task"], limits) for path in paths]
        for ranges in zip(*map(pairwise, cuts), strict=True):
            # Mapping anew lets go of the pages that were read before.
            rows = [read_mapped(path)[a:b] for path, (a, b) in zip(paths, ranges, strict=True)]
            table = pa.concat_tables(rows).sort_by("task")
            del rows
            yield table


def _cuts(tasks: pa.ChunkedArray, limits: list[str]) -> list[int]:
    inner = [bisect.bisect_left(tasks, limit, key=lambda it: it.as_py()) for limit in limits]
    return [0, *inner, len(tasks)]
