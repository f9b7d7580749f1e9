"""Folders named `key=value`, as Spark and Hive write them. Each key becomes a column."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells
from crowdsift.tables._names import ANSWER, LABEL, matching, simplified
from crowdsift.tables._printable import listed, quoted
from crowdsift.tables._reader import TEXT, Chunk, Reader
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._views import View
from crowdsift.tables.platforms._layout import Layout

# A task's answers may be spread over these, and its id means the same in all of them.
_PARTS = (
    *("date", "dt", "ds", "day", "week", "month", "year", "hour", "time", "timestamp"),
    *("part", "partition", "shard", "bucket", "chunk", "status", *ANSWER, *LABEL),
)
# Each of these numbers its tasks for itself.
_PROJECTS = ("project", "dataset", "job", "workflow", "study", "experiment", "language", "lang")


class _FolderView(View):
    def __init__(self, inner: Reader, values: dict[str, str | None]) -> None:
        super().__init__(inner, list(values))
        self._values = dict(enumerate(values.values(), len(inner.names)))

    def needs(self, columns: Sequence[int]) -> list[int]:
        return super().needs(columns) or [0]

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for chunk in self.inner.chunks(self.needs(columns), summary):
            own = {n: pa.repeat(pa.scalar(it, TEXT), len(chunk)) for n, it in self._values.items()}
            yield Chunk(chunk.source, chunk.columns | own, chunk.place).select(columns)


def folder_values(reader: Reader) -> dict[str, str | None]:
    """Only the folders in the path that the user gave count, and not those of the working
    folder."""
    pairs = (it.partition("=") for it in PurePath(reader.source.name).parts[:-1])
    found = {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}
    return {key: None if it == "__HIVE_DEFAULT_PARTITION__" else it for key, it in found.items()}


def with_folder_columns(reader: Reader) -> Reader:
    values = {
        key: it
        for key, it in folder_values(reader).items()
        if not matching(reader, key, by_number=False)
    }
    return _FolderView(reader, values) if values else reader


def _ids_recur(layouts: Sequence[Layout], values: Sequence[str | None]) -> bool:
    hashes: dict[str | None, list[pd.Index]] = {}
    for layout, value in zip(layouts, values, strict=True):
        for chunk in layout.reader.chunks(sorted(layout.task), ReadSummary()):
            chunk = chunk.where(pc.invert(_cells.lacks_id(chunk, layout.task)))
            ids = _cells.ids(chunk, layout.task, "--task").unique().to_numpy(zero_copy_only=False)
            hashes.setdefault(value, []).append(pd.Index(pd.util.hash_array(ids, categorize=False)))
    each = [own[0].append(own[1:]).unique() for own in hashes.values()]
    return len(each) > 1 and each[0].append(each[1:]).has_duplicates


def with_projects_apart(layouts: list[Layout]) -> list[Layout]:
    """Where the folders of two projects have the same task id, the project becomes part of it."""
    each = [folder_values(it.reader) for it in layouts]
    if not all(len(it.task) == 1 or it.joint_task for it in layouts):
        return layouts
    for key in (key for key in each[0] if all(key in it for it in each)):
        values, name = [it[key] for it in each], simplified(key)
        columns = [matching(it.reader, key, by_number=False)[0] for it in layouts]
        is_part = name in _PARTS or name.endswith("date") or columns[0] in layouts[0].worker
        if is_part or len(set(values)) == 1 or not _ids_recur(layouts, values):
            continue
        if name.removesuffix("id").removesuffix("name") not in _PROJECTS:
            tasks = listed([layouts[0].column_name(n) for n in layouts[0].task])
            raise layouts[0].reader.source.error(
                f"the folders for {quoted(key)} have the same task ids. If those are the same "
                f"tasks, pass --task {tasks}. If they are not, pass --task {quoted(key)} too"
            )
        pairs = zip(layouts, columns, strict=True)
        layouts = [replace(it, task=[column, *it.task], joint_task=True) for it, column in pairs]
    return layouts
