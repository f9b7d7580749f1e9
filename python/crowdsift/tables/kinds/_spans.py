"""Reads spans: parts of a text, each with a start, an end and a label."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.label_lists import LABEL_JOINER
from crowdsift._data.list_order import TAG
from crowdsift._data.lists import joined, lists_of, offsets_in, rows_of
from crowdsift._data.names import label_text, label_texts
from crowdsift.tables import _cells, _names
from crowdsift.tables._literals import json_value, structure
from crowdsift.tables._names import named
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import TEXT, Chunk, Reader
from crowdsift.tables.kinds._base import CellKind
from crowdsift.tables.kinds._offsets import in_characters
from crowdsift.tables.kinds._tags import spans_of_tags
from crowdsift.tables.platforms._layout import Layout

SPAN = pa.struct(
    {
        "start": pa.int64(),
        "end": pa.int64(),
        "label": TEXT,
        "confidence": pa.float64(),
        "text": TEXT,
    }
)
# Where the offsets count tokens, the answer's text has this before each token.
TOKEN_MARK = "\x1f"
_LAST_OFFSET = 2**32 - 2
_OFFSET_KEYS = (("start", "end"), ("start_offset", "end_offset"), ("startOffset", "endOffset"))
_LABEL_KEYS = ("label", "labels", "hypertextlabels", "entity", "type", "tag")


class Flat(NamedTuple):
    """The spans of many answers."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    labels: pa.Array
    words: pa.Array


def _offset(value: Any) -> int:
    if isinstance(value, bool) or float(value) % 1 or abs(float(value)) > _LAST_OFFSET:
        raise ValueError
    return int(float(value))


def spans_in(item: Any) -> Iterator[tuple[int, int, str, str | None]]:
    """One span for each label of a list's item. Raises if it is no span of a text."""
    if isinstance(item, list | tuple) and len(item) in (2, 3):
        item = dict(zip(("start", "end", "label"), item, strict=False))
    ends = item.get("globalOffsets") or item
    keys = [it for it in _OFFSET_KEYS if ends.get(it[0]) is not None]
    # Label Studio's regions of recordings and of dialogues have a start and an end too.
    if len(keys) != 1 or "channel" in item or "points" in item:
        raise ValueError
    labels = next((item[key] for key in _LABEL_KEYS if item.get(key) not in (None, [])), "")
    words = item["text"] if isinstance(item.get("text"), str) else None
    for label in labels if isinstance(labels, list) else [labels]:
        if isinstance(label, list | dict):
            raise ValueError
        yield _offset(ends[keys[0][0]]), _offset(ends[keys[0][1]]), label_text(label).strip(), words


def _items(cell: object) -> list[Any] | None:
    if isinstance(cell, str):
        spelled = structure(cell)
        cell = (cell.split() or None) if spelled is None else spelled
    cell = json_value(cell)
    return cell if cell is None or isinstance(cell, list) else [cell]


def _is_tags(items: Sequence[object] | None) -> bool:
    return bool(items) and all(isinstance(it, str) for it in items or ())


def _of_objects(chunk: Chunk, answers: Sequence[list[Any] | None]) -> Flat:
    found = []
    for row, items in enumerate(answers):
        for item in items or ():
            try:
                found += [(row, *span) for span in spans_in(item)]
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
                cause = "is no span; give a start and an end that are whole numbers, and a label"
                raise chunk.error(row, f"{quoted(str(item))} {cause}") from None
    rows, starts, ends, labels, words = zip(*found, strict=True) if found else [()] * 5
    numbers = (np.array(it, np.int64) for it in (rows, starts, ends))
    # Label Studio cuts the words in the middle of an emoji at times.
    words = tuple(it and it.encode(errors="replace") for it in words)
    return Flat._make([*numbers, pa.array(labels, TEXT), pa.array(words, TEXT)])


def _of_structs(cells: pa.Array) -> Flat | None:
    """The quick way, for a column that Arrow holds in the usual form."""
    if not (_cells.is_list(cells) and pa.types.is_struct(cells.type.value_type)):
        return None
    own = dict(
        zip((it.name for it in cells.type.value_type), cells.flatten().flatten(), strict=True)
    )
    if not {"start", "end", "label"} <= own.keys() <= {it.name for it in SPAN}:
        return None
    start, end, label = own["start"], own["end"], own["label"]
    if not all(pa.types.is_integer(it.type) for it in (start, end)) or not _cells.is_text(label):
        return None
    if start.null_count or end.null_count:
        return None
    labels = label_texts(pc.utf8_trim_whitespace(label.cast(TEXT).fill_null("")))
    words = own.get("text", pa.nulls(len(label))).cast(TEXT)
    return Flat(rows_of(cells), np.array(start, np.int64), np.array(end, np.int64), labels, words)


def _tokens(chunk: Chunk, column: int) -> pa.Array:
    """Prodigy's tokens are objects."""
    lists = map(_items, chunk.columns[column].to_pylist())
    texts = (
        it and "".join(TOKEN_MARK + str(t.get("text") if isinstance(t, dict) else t) for t in it)
        for it in lists
    )
    return pa.array((it or None for it in texts), TEXT)


def _of_tags(chunk: Chunk, tags: pa.Array, texts: pa.Array) -> tuple[Flat, pa.Array]:
    """Also gives each answer's tokens, which are empty if they are not known."""
    items = pc.utf8_trim_whitespace(tags.flatten().cast(TEXT).fill_null("O"))
    if not any(map(TAG.fullmatch, items.unique().to_pylist())):
        row = int(rows_of(tags)[0])
        cause = (
            'expected spans such as {"start": 0, "end": 3, "label": "PER"}, or tags such as B-PER'
        )
        raise chunk.error(row, f"{cause}, and found {quoted(str(tags[row].as_py()))}")
    lengths = np.diff(offsets_in(tags)).astype(np.int64)
    tags = lists_of(lengths, pc.if_else(pc.equal(items, ""), "O", items))
    has_tokens = pc.starts_with(texts, TOKEN_MARK)
    words = pc.replace_substring_regex(pc.utf8_rtrim_whitespace(texts), r"^\s*|\s+", TOKEN_MARK)
    texts = pc.if_else(has_tokens, texts, words)
    fits = pc.equal(pc.count_substring(texts, TOKEN_MARK), lengths).fill_null(False)
    is_odd = pc.and_(pc.and_not(has_tokens, fits), pa.array(lengths > 0))
    chunk.raise_for(is_odd, "the answer must have one tag for each token")
    unknown = pc.binary_repeat(pa.scalar(TOKEN_MARK, TEXT), lengths)
    rows, starts, ends, labels = spans_of_tags(tags)
    texts = pc.if_else(pa.array(lengths > 0), pc.if_else(fits, texts, unknown), None)
    return Flat(rows, starts, ends, labels, pa.nulls(len(rows), TEXT)), texts


def _correct_offsets(spans: Flat, texts: pa.Array, expects_utf16: bool) -> None:
    if not expects_utf16 and spans.words.null_count == len(spans.words):
        return
    has_emoji = pc.match_substring_regex(texts, r"^[^\x1f]*[^\x00-\x{ffff}]")
    for row in pc.indices_nonzero(has_emoji).to_pylist():
        own = slice(*np.searchsorted(spans.rows, [row, row + 1]))
        columns = spans.starts[own].tolist(), spans.ends[own].tolist(), spans.words[own].to_pylist()
        marks = in_characters(texts[row].as_py(), list(zip(*columns, strict=True)), expects_utf16)
        spans.starts[own], spans.ends[own] = [it[0] for it in marks], [it[1] for it in marks]


def assembled(
    spans: Flat, confidences: pa.Array | None, texts: pa.Array, is_null: pa.Array | None = None
) -> pa.Array:
    """Answers from their `texts` and their spans, which are put in order and lose their repeats."""
    ranks = np.asarray(pc.rank(spans.labels, tiebreaker="dense"))
    keys = np.stack([ranks, spans.ends, spans.starts, spans.rows], dtype=np.int64, casting="unsafe")
    order = np.lexsort(keys)
    order = order[np.diff(keys[:, order], prepend=-1).any(axis=0)]
    confidences = pa.nulls(len(ranks), pa.float64()) if confidences is None else confidences
    ends = (pa.array(it, pa.int64()) for it in (spans.starts, spans.ends))
    items = pa.StructArray.from_arrays([*ends, spans.labels, confidences, spans.words], fields=SPAN)
    lists = lists_of(np.bincount(spans.rows[order], minlength=len(texts)), items.take(order))
    return pa.StructArray.from_arrays([lists, texts], fields=SpanCells.arrow_type, mask=is_null)


def lists_in(answers: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.struct_field(answers, "spans")


class SpanCells(CellKind):
    """An answer also holds the text that it marks, if that is known."""

    name = "spans"
    arrow_type = pa.struct({"spans": pa.list_(SPAN), "text": TEXT})
    nothing = {"spans": ()}  # noqa: RUF012

    def recognised(self, layout: Layout) -> list[int]:
        others = [] if layout.is_export else named(layout.reader, ["nertags", "entities"])
        return super().recognised(layout) or others

    def context(self, layout: Layout) -> list[int]:
        """The text, the tokens, or both."""
        texts = layout.marked_text
        texts = named(layout.reader, ["text"], _names.DOCUMENT) if texts is None else texts
        return texts * (len(texts) == 1) + named(layout.reader, ["tokens"], ["words"])[:1]

    def _texts(self, chunk: Chunk, layout: Layout, column: int, prefers_tokens: bool) -> pa.Array:
        context = [it for it in self.context(layout) if it != column]
        if not context:
            return pa.nulls(len(chunk), TEXT)
        own = context[-prefers_tokens]
        if own in named(layout.reader, ["tokens", "words"]) or _cells.is_list(chunk.columns[own]):
            return _tokens(chunk, own)
        return _cells.texts(chunk, own, "--spans")

    def parse(self, chunk: Chunk, layout: Layout, column: int, separator: str | None) -> pa.Array:
        cells = layout.without_blank_mark(chunk, column).columns[column]
        spans, tags, is_null = _of_structs(cells), None, cells.is_null()
        is_texts = _cells.is_list(cells) and _cells.is_text(cells.flatten())
        if (
            is_texts
            and len(cells.flatten())
            and not _cells.opens_structure(cells.flatten()).true_count
        ):
            tags = cells
        elif spans is None:
            answers = list(map(_items, cells.to_pylist()))
            is_null = pa.array([it is None for it in answers], pa.bool_())
            if any(answers) and all(map(_is_tags, filter(None, answers))):
                tags = pa.array(answers, pa.list_(TEXT))
            else:
                spans = _of_objects(chunk, answers)
        texts = self._texts(chunk, layout, column, tags is not None)
        if spans is None:
            spans, texts = _of_tags(chunk, tags, texts)
        _correct_offsets(spans, texts, layout.counts_utf16)
        is_bad = (spans.starts < 0) | (spans.ends <= spans.starts) | (spans.ends > _LAST_OFFSET)
        for at in np.flatnonzero(is_bad)[:1].tolist():
            cause = f"a span from {spans.starts[at]} to {spans.ends[at]} holds nothing"
            raise chunk.error(int(spans.rows[at]), f"{cause}; its end must come after its start")
        return assembled(spans, None, texts, is_null)

    def keys(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        start, end, label, *_ = pc.list_flatten(lists_in(answers)).combine_chunks().flatten()
        return joined(lists_in(answers), [start.cast(TEXT), end.cast(TEXT), label], LABEL_JOINER)

    def truths(self, reader: Reader, by_field_name: list[int]) -> list[int]:
        found = named(reader, _names.TRUTH) or by_field_name
        return found or named(reader, [self.name], ["entities", "nertags", "tags"], _names.LABEL)

    def is_one_answer(self, items: Sequence[object]) -> bool:
        return True

    def to_pandas(self, answers: pa.ChunkedArray) -> pd.Series:
        lists = (
            it and [{key: value for key, value in own.items() if value is not None} for own in it]
            for it in lists_in(answers).to_pylist()
        )
        return pd.Series(lists, dtype=object)
