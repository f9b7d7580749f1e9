"""The plan for labelled texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells, _names
from crowdsift.tables._fields import Field, KeptColumn, choose_field
from crowdsift.tables._names import choose, named, require_distinct
from crowdsift.tables._reader import Chunk, is_blank
from crowdsift.tables._request import Column, Request
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.kinds._base import TEXT_CELLS, warn_of_json
from crowdsift.tables.plans._plan import ROW, Plan
from crowdsift.tables.platforms._layout import Layout

_TEXT_NAMES = ("text", "data.text", "input:text", "input.text")


@dataclass(frozen=True)
class TextsPlan(Plan):
    texts: Sequence[int]
    label: int
    metadata: Sequence[int]
    separator: str | None
    drop_missing: bool

    @classmethod
    def of(cls, layout: Layout, request: Request, drop_missing: bool) -> "TextsPlan":
        reader = layout.reader
        texts = layout.document or named(reader, _TEXT_NAMES, _names.DOCUMENT)
        labels = named(reader, _names.LABEL, _names.LABEL_LIKE, ["output:label", "answer.label"])
        asked: Sequence[Column | None] = request.text or [None]
        chosen = [choose(reader, "--text", column, texts) for column in asked]
        metadata = [choose(reader, "--metadata", column) for column in request.keep]
        given = next(iter(request.answer_columns), None)
        if layout.answers:
            answered = [number for number in labels if number in layout.answers]
            labels = answered or layout.label or layout.maybe_label or labels
        labels = labels or named(reader, ["score", "rating"])
        classes = [n for n, name in enumerate(reader.names) if reader.kinds.get(name) == "label"]
        label = choose_field(layout, "--label", given, labels or layout.label or classes)
        taken: dict[int, str] = {}
        require_distinct(reader, taken, "--text", chosen)
        require_distinct(reader, taken, "--label", [label])
        require_distinct(reader, taken, "--metadata", metadata)
        layout = replace(layout, missing_marks={label: request.na_values})
        return cls(layout, chosen, label, metadata, request.label_separator, drop_missing)

    def roles(self) -> dict[str, list[int]]:
        return {"text": list(self.texts), "label": [self.label], "metadata": list(self.metadata)}

    def fields(self) -> list[Field]:
        names = self.layout.reader.names
        return [Field(names[it], TEXT_CELLS, n) for n, it in enumerate(self.texts)]

    def kept(self) -> list[KeptColumn]:
        names = self.layout.reader.names
        return [KeptColumn(names[it], f"keep.{n}") for n, it in enumerate(self.metadata)]

    def convert(self, chunk: Chunk, schema: pa.Schema, summary: ReadSummary) -> list[pa.Array]:
        chunk = chunk.where(pc.invert(self.layout.is_dropped(chunk, summary)))
        texts = [self.layout.texts(chunk, column) for column in self.texts]
        for column, cells in zip(self.texts, texts, strict=True):
            warn_of_json(chunk, self.layout.reader.names[column], cells)
        labels = self.layout.labels(
            self.layout.without_missing(chunk, self.label), self.label, self.separator
        )
        more = [*texts[1:], *(_cells.texts(chunk, it, "--metadata") for it in self.metadata)]
        # One of several fields may be empty, as the optional input of an instruction is.
        is_empty = reduce(pc.and_, map(is_blank, texts))
        columns = [texts[0].fill_null(""), labels, *(it.fill_null("") for it in more)]
        columns += [it for n, it in chunk.columns.items() if n == ROW]
        chunk = Chunk(chunk.source, dict(enumerate(columns)), chunk.place)
        if not self.drop_missing:
            advice = "is missing; pass --missing drop to leave such rows out"
            chunk.raise_for(is_empty, f"the text {advice}")
            chunk.raise_for(_unlabelled(labels), f"the label {advice}")
        chunk = chunk.without(is_empty, "missing text", summary)
        chunk = chunk.without(_unlabelled(chunk.columns[1]), "missing label", summary)
        summary.use(len(chunk))
        return list(chunk.columns.values())


def _unlabelled(labels: pa.Array) -> pa.Array:
    return pc.fill_null(pc.equal(pc.list_value_length(labels), 0), True)
