"""Hugging Face data sets, whose labels are numbers with their names in the schema's metadata."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import TEXT, Chunk, Reader
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._views import View


class _ClassNamesView(View):
    def __init__(self, inner: Reader, classes: dict[int, list[str]]) -> None:
        super().__init__(inner)
        self._classes, self.title = classes, "a Hugging Face data set"
        self.kinds = dict.fromkeys((self.names[number] for number in classes), "label")

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for chunk in self.inner.chunks(columns, summary):
            named = {
                n: self._named(chunk, n, chunk.columns[n]) for n in columns if n in self._classes
            }
            yield Chunk(chunk.source, chunk.columns | named, chunk.place)

    def _named(self, chunk: Chunk, column: int, cells: pa.Array) -> pa.Array:
        if _cells.is_list(cells):
            items = self._named(chunk.take(pc.list_parent_indices(cells)), column, cells.flatten())
            offsets = np.cumsum(np.append(0, pc.list_value_length(cells).fill_null(0)))
            return pa.LargeListArray.from_arrays(pa.array(offsets), items, mask=cells.is_null())
        if not pa.types.is_integer(cells.type):
            return cells  # Another program has replaced the numbers and kept the metadata.
        names, cells = self._classes[column], cells.cast(pa.int64())
        chunk.raise_for(
            pc.or_(pc.less(cells, -1), pc.greater_equal(cells, len(names))),
            f"{quoted(self.names[column])} has a number that is none of its {len(names)} classes",
        )
        # -1 stands for no label, as in the test splits of many benchmarks.
        return pa.array(names, TEXT).take(pc.if_else(pc.less(cells, 0), None, cells))


def _class_names(feature: object) -> list[str]:
    if isinstance(feature, list) and len(feature) == 1:
        return _class_names(feature[0])
    if not isinstance(feature, dict):
        return []
    if feature.get("_type") == "ClassLabel":
        return list(map(str, feature.get("names") or ()))
    return _class_names(feature.get("feature"))


def with_class_names(reader: Reader) -> Reader:
    try:
        features = dict(json.loads(reader.metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return reader
    classes = {n: _class_names(features.get(name)) for n, name in enumerate(reader.names)}
    return _ClassNamesView(reader, {number: names for number, names in classes.items() if names})
