"""Some rows from the start of the input, in which the answers to a task are side by side."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.errors import InputError
from crowdsift.tables import _cells
from crowdsift.tables._reader import TEXT, Chunk
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.platforms._layout import Layout

_MOST_FILES = 24
# Among so many rows, even a large shuffled file has tasks that occur twice.
_ROWS_SEARCHED = 100_000
_ROWS_KEPT = 4000
_BYTES_KEPT = 2 << 20
# A short list has at most so many options, and this share of the answers repeat one.
_MOST_OPTIONS, _LEAST_REPEATED = 300, 0.75


def is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell not in (None, []) and cell == cell


class Sample:
    """Columns are known by their names. `files` has the number of each row's file."""

    def __init__(
        self, layouts: Sequence[Layout], tasks: Sequence[list[int]], columns: Sequence[list[int]]
    ) -> None:
        self._chunks: list[tuple[Layout, Chunk]] = []
        ids, files, count = [pa.array([], TEXT)], [np.zeros(0, int)], min(len(layouts), _MOST_FILES)
        for file, layout, task, own in zip(range(count), layouts, tasks, columns, strict=False):
            wanted = sorted({*task, *own, *layout.dropped})
            # Whatever is wrong with a column is reported when it is read for good.
            with suppress(InputError), warnings.catch_warnings(action="ignore"):
                chunk = layout.reader.head(wanted, _ROWS_SEARCHED // count)
                chunk = chunk.where(pc.invert(layout.is_dropped(chunk, ReadSummary())))
                chunk = chunk.where(pc.invert(_cells.lacks_id(chunk, task)))
                ids.append(_cells.ids(chunk, task, "--task"))
                files.append(np.full(len(chunk), file))
                self._chunks.append((layout, chunk))
        codes = pa.concat_arrays(ids).dictionary_encode().indices.to_numpy()
        order = np.argsort(codes + len(codes) * (np.bincount(codes)[codes] < 2), kind="stable")
        size = sum(it.nbytes for _, chunk in self._chunks for it in chunk.columns.values())
        most = np.clip(_BYTES_KEPT * len(codes) // max(size, 1), _ROWS_KEPT // 10, _ROWS_KEPT)
        self._rows = np.sort(order[:most])
        self.tasks: list[int] = codes[self._rows].tolist()
        self.files: list[int] = np.concatenate(files)[self._rows].tolist()
        self.is_whole = len(codes) == len(self._rows) and count == len(layouts)
        self._cells: dict[str, list[object]] = {}

    def cells(self, name: str) -> list[object]:
        if name not in self._cells:
            found, start = self._cells.setdefault(name, []), 0
            for layout, chunk in self._chunks:
                rows = self._rows[(self._rows >= start) & (self._rows < start + len(chunk))] - start
                start += len(chunk)
                own = [n for n in chunk.columns if layout.column_name(n) == name][:1]
                cells = [layout.without_blank_mark(chunk, n).columns[n].take(rows) for n in own]
                found += cells[0].to_pylist() if cells else [None] * len(rows)
        return self._cells[name]

    def filled(self, name: str) -> tuple[list[int], list[object]]:
        """The tasks and cells of the rows that are not blank."""
        rows = [it for it in zip(self.tasks, self.cells(name), strict=True) if is_filled(it[1])]
        return [task for task, _ in rows], [cell for _, cell in rows]

    @property
    def shared_tasks(self) -> int:
        """How many tasks have several rows."""
        return sum(count > 1 for count in Counter(self.tasks).values())

    def varies(self, name: str) -> bool:
        """Whether some task's rows differ in this column."""
        texts = (str(it).strip() if is_filled(it) else "" for it in self.cells(name))
        return len(set(zip(self.tasks, texts, strict=True))) > len(set(self.tasks))

    def is_short_list(self, name: str, is_likely: bool) -> bool:
        """Whether the answers repeat a few options. Typed texts repeat too, but only within a task.
        If a list `is_likely`, a few tasks are enough."""
        tasks, cells = self.filled(name)
        counts = Counter(texts := list(map(str, cells)))
        if not texts or len(counts) > _MOST_OPTIONS:
            return False
        by_task: dict[int, set[str]] = {}
        for task, text in zip(tasks, texts, strict=True):
            by_task.setdefault(task, set()).add(text)
        spread = Counter(text for own in by_task.values() for text in own)
        repeated, recurring = (
            sum(own[it] > 1 for it in texts) / len(texts) for own in (counts, spread)
        )
        if is_likely:
            return repeated >= _LEAST_REPEATED and (len(by_task) < 3 or 2 * recurring >= repeated)
        return recurring >= _LEAST_REPEATED and len(set(map(frozenset, by_task.values()))) > 1
