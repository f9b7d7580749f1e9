"""A table with a row for each task, which holds a list of workers and a list of their answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells
from crowdsift.tables._literals import structure
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import Chunk, Reader
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._views import View
from crowdsift.tables.platforms._layout import Layout


class _UnnestedView(View):
    def __init__(self, inner: Reader, worker: int, lists: Sequence[int]) -> None:
        super().__init__(inner)
        self._worker, self._lists = worker, lists

    def needs(self, columns: Sequence[int]) -> list[int]:
        return sorted({*columns, self._worker})

    def _as_lists(self, chunk: Chunk, column: int) -> pa.Array:
        if _cells.is_list(chunk.columns[column]):
            return chunk.columns[column]
        cells = _cells.texts(chunk, column, "--worker").to_pylist()
        values: list[object] = [structure(cell) if cell and cell.strip() else [] for cell in cells]
        not_lists = pa.array([not isinstance(value, list) for value in values], pa.bool_())
        name = quoted(self.names[column])
        chunk.raise_for(not_lists, f"the workers are a list, so {name} must be one too")
        return _cells.from_json(chunk, values)

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for chunk in filter(len, self.inner.chunks(self.needs(columns), summary)):
            nested = [self._worker, *(number for number in columns if number in self._lists)]
            lists = {number: self._as_lists(chunk, number) for number in nested}
            lengths = {n: pc.list_value_length(it).fill_null(0) for n, it in lists.items()}
            for number in nested:
                chunk.raise_for(
                    pc.not_equal(lengths[number], lengths[self._worker]),
                    f"{quoted(self.names[number])} must list one item for each worker",
                )
            counts = lengths[self._worker].to_numpy()
            # A task that nobody answered keeps one empty row, so that it is not lost.
            rows = np.repeat(np.arange(len(chunk)), np.maximum(counts, 1))
            items = pa.array(np.cumsum(counts[rows] > 0) - 1, mask=counts[rows] == 0)
            spread = chunk.select([n for n in columns if n not in lists]).take(pa.array(rows))
            spread.columns |= {number: it.flatten().take(items) for number, it in lists.items()}
            yield spread.select(columns)


def sampled_lists(reader: Reader, column: int) -> list[list[object]]:
    """Return the first cells of a column that are not blank, if all of them are lists."""
    cells = [cell for cell in reader.sample([column])[0] if cell not in (None, "")]
    values = [structure(cell) if isinstance(cell, str) else cell for cell in cells]
    lists = [value for value in values if isinstance(value, list)]
    return lists if len(lists) == len(values) else []


def unnested(layout: Layout, worker: int, lists: Sequence[int]) -> Layout:
    """If the workers are a list, return a layout that sees a row for each of them."""
    if not sampled_lists(layout.reader, worker):
        return layout
    view = _UnnestedView(layout.reader, worker, lists)
    return replace(layout, name="a table with lists of workers", reader=view)
