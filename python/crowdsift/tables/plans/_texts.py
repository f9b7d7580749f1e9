"""The plan for labelled texts."""

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from crowdsift.tables import _names
from crowdsift.tables._fields import choose_field
from crowdsift.tables._names import choose, named, require_distinct
from crowdsift.tables._reader import Chunk, is_blank
from crowdsift.tables._request import Request
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.plans._plan import Plan, warn_of_json
from crowdsift.tables.platforms._layout import Layout

_TEXT_NAMES = ("text", "data.text", "input:text", "input.text")


@dataclass(frozen=True)
class TextsPlan(Plan):
    text: int
    label: int
    separator: str | None
    drop_missing: bool

    @classmethod
    def of(cls, layout: Layout, request: Request, drop_missing: bool) -> "TextsPlan":
        reader = layout.reader
        texts = layout.document or named(reader, _TEXT_NAMES, _names.DOCUMENT)
        labels = named(reader, _names.LABEL, _names.LABEL_LIKE, ["output:label", "answer.label"])
        text = choose(reader, "--text", next(iter(request.text), None), texts)
        given = next(iter(request.label), None)
        if layout.answers:
            answered = [number for number in labels if number in layout.answers]
            labels = answered or layout.label or layout.maybe_label or labels
        classes = [n for n, name in enumerate(reader.names) if reader.kinds.get(name) == "label"]
        label = choose_field(layout, "--label", given, labels or layout.label or classes)
        require_distinct(reader, {text: "--text"}, "--label", [label])
        return cls(layout, text, label, request.label_separator, drop_missing)

    def roles(self) -> dict[str, list[int]]:
        return {"text": [self.text], "label": [self.label]}

    def convert(self, chunk: Chunk, schema: Any, summary: ReadSummary) -> list[Any]:
        chunk = chunk.where(pc.invert(self.layout.is_dropped(chunk, summary)))
        texts = self.layout.texts(chunk, self.text)
        warn_of_json(chunk, self.layout.reader.names[self.text], texts)
        labels = self.layout.labels(chunk, self.label, self.separator)
        chunk = Chunk(chunk.source, {0: texts, 1: labels}, chunk.place)
        if not self.drop_missing:
            advice = "is missing; pass --missing drop to leave such rows out"
            chunk.raise_for(is_blank(texts), f"the text {advice}")
            chunk.raise_for(_unlabelled(labels), f"the label {advice}")
        chunk = chunk.without(is_blank(texts), "missing text", summary)
        chunk = chunk.without(_unlabelled(chunk.columns[1]), "missing label", summary)
        summary.use(len(chunk))
        return list(chunk.columns.values())


def _unlabelled(labels: Any) -> Any:
    return pc.fill_null(pc.equal(pc.list_value_length(labels), 0), True)
