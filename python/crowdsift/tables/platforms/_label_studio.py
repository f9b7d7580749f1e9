"""Label Studio's exports: CSV, JSON-MIN, and the full JSON once it has been flattened."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from crowdsift.tables._literals import json_value, structure
from crowdsift.tables._names import (
    DOCUMENT,
    LABEL,
    LABEL_LIKE,
    documents,
    named,
    prefixed,
    simplified,
)
from crowdsift.tables._reader import Reader
from crowdsift.tables._regions import is_region, reading_order
from crowdsift.tables._request import Request
from crowdsift.tables._shapes import UNREADABLE, shape_of
from crowdsift.tables._sources import Source, warn
from crowdsift.tables._views import ParsedView
from crowdsift.tables.platforms._layout import Layout, if_true

_BOOKKEEPING = (
    *("", "id", "annotator", "annotationid", "createdat", "updatedat", "leadtime"),
    *("wascancelled", "groundtruth", "agreement", "lastaction", "history"),
)
_REGIONS = re.compile(r'\[\{"(start|x|points)":')
_MEDIA = re.compile(
    r"(/|s3://|gs://|azure-blob://)\S+|\S+\.(wav|mp3|ogg|flac|m4a|mp4|jpe?g|png|pdf)(\?\S*)?",
    re.IGNORECASE,
)


def layout(reader: Reader, request: Request) -> Layout | None:
    if not all(named(reader, [name]) for name in ("id", "annotator", "annotationid")):
        return None
    dropped = dict.fromkeys(named(reader, ["wascancelled"])[:1], if_true("cancelled"))
    dropped |= {column: {"rejected": "rejected"} for column in named(reader, ["lastaction"])}
    found = Layout(
        "a Label Studio export",
        reader,
        task=named(reader, ["id"]),
        worker=named(reader, ["annotator"]),
        text=[],
        dropped=dropped,
        # Each installation counts its ids from 1, so the time is needed too.
        identity=named(reader, ["annotationid"]) + named(reader, ["createdat"]),
        version=named(reader, ["updatedat"])[:1],
        gold_flag=named(reader, ["groundtruth"])[:1],
    )
    is_nested = reader.kinds or prefixed(reader, "data.")
    return _nested(found, request) if is_nested else _flat(found)


def _without_media(reader: Reader, columns: list[int]) -> dict[int, list[object]]:
    """Sample the columns, and leave out those that link to media."""
    samples = ([cell for cell in cells if cell] for cells in reader.sample(columns))
    return {
        number: cells
        for number, cells in zip(columns, samples, strict=True)
        if {bool(_MEDIA.fullmatch(str(cell))) for cell in cells} != {True}
    }


def _nested(found: Layout, request: Request) -> Layout:
    reader, data = found.reader, prefixed(found.reader, "data.")
    reader.aliases = {number: [reader.names[number][len("data.") :]] for number in data}
    answers = [n for n, it in enumerate(reader.names) if simplified(it) not in _BOOKKEEPING]
    answers = [number for number in answers if number not in data]
    kinds = {number: reader.kinds.get(reader.names[number]) for number in answers}
    document = documents(reader, "data.")
    if request.is_audit and not request.text and not document:
        document = list(_without_media(reader, data)) + named(reader, ["text"])
    return replace(
        found,
        text=[number for number in answers if kinds[number] == "text"],
        label=[number for number in answers if kinds[number] in ("label", "rating")],
        document=document,
        answers=answers,
        is_form=True,
        kinds={n: it for n, it in kinds.items() if it in ("rating", "spans", "ranking")},
        entries=[number for number in answers if kinds[number] == "text"],
        unread={number: UNREADABLE for number in answers if kinds[number] == "regions"},
        empty_is_nothing=[number for number in answers if kinds[number] == "spans"],
        content=data,
        marked_text=documents(reader, "data.") or data,
    )


def _flat(found: Layout) -> Layout:
    """These formats do not say which columns are answers, but a link to media is never one."""
    reader = found.reader
    columns = [n for n, name in enumerate(reader.names) if simplified(name) not in _BOOKKEEPING]
    samples = _without_media(reader, columns)
    keys = {n: {key for it in cells for key in _keys(it)} for n, cells in samples.items()}
    labels = [n for n in samples if keys[n] & {"choices", "taxonomy", "rating"}]
    text = [n for n in samples if n not in labels and (not keys[n] or "entries" in keys[n])]
    # Beside choices or regions, a column of text may be the task's data, unless it lists entries.
    lists_entries = any(_entries(cell) for number in text for cell in samples[number])
    candidates = text if lists_entries else list(samples)
    names = [reader.names[number] for number in samples]
    parse = partial(_in_reading_order, reader.source, names)
    replaced = dict(enumerate(samples))
    prose = [n for n in text if n not in named(reader, (*LABEL, *LABEL_LIKE))]
    # A column called "comment" is as likely to be the annotator's box as the task's text.
    document = named(reader, ["text"], [name for name in DOCUMENT if name != "comment"])
    return replace(
        found,
        reader=ParsedView(reader, list(samples), parse, {}, replaced=replaced),
        text=candidates if text else [],
        label=labels,
        document=document or prose,
        answers=list(samples),
        unpack=_text_area,
        entries=[n for n in text if any(map(_entries, samples[n]))],
        empty_is_nothing=[n for n, it in samples.items() if shape_of([], it, None) == "spans"],
        content=[n for n in columns if n not in samples] + document,
    )


def _entries(cell: object) -> list[object]:
    value = structure(cell) if isinstance(cell, str) else json_value(cell)
    return value if isinstance(value, list) else [value] if isinstance(value, dict) else []


def _keys(cell: object) -> set[str]:
    """Return the keys of a cell's objects, with "entries" for the list of a text area."""
    objects = [entry for entry in _entries(cell) if isinstance(entry, dict)]
    has_entries = any(isinstance(entry.get("text"), list) for entry in objects)
    return {key for entry in objects for key in entry} | ({"entries"} if has_entries else set())


def _in_reading_order(source: Source, names: Sequence[str], *cells: object) -> dict[int, object]:
    """Sort each list of texts by the regions, whose times or positions are in another column."""
    lists = list(map(_entries, cells))
    drawn = [own for own in lists if len(own) > 1 and all(map(is_region, own))]
    row = dict(enumerate(cells))
    for name, cell, entries in zip(names, cells, lists, strict=True):
        if not entries and isinstance(cell, str) and _REGIONS.search(cell):
            warn(source.error(f"some regions in {name!r} are damaged, so their order is unknown"))
    for index, entries in enumerate(lists):
        is_saved_as_list = isinstance(cells[index], list | dict)
        if len(entries) > 1 and drawn:
            fitting = [own for own in drawn if own is entries]
            fitting = fitting or [own for own in drawn if len(own) == len(entries)]
            if fitting:
                entries = [entries[at] for at in reading_order(fitting[0])]
                is_saved_as_list = True
            elif reading_order(drawn[0]) != list(range(len(drawn[0]))):
                warn(
                    source.error(
                        f"some regions have no entry in {names[index]!r}, so its entries stay in "
                        "the order in which they were drawn; export the full JSON instead"
                    )
                )
        if is_saved_as_list:
            row[index] = json.dumps(entries, ensure_ascii=False)
    return row


def _text_area(cell: str) -> str:
    """Read a text area's cell: plain text, or JSON whose entries become lines."""
    if cell == "[]":
        return ""
    if not cell.startswith(('["', '{"', '[{"')):
        return cell
    lines: list[object] = []
    for entry in _entries(cell):
        text = entry.get("text") if isinstance(entry, dict) else entry
        lines += text if isinstance(text, list) else [text]
    texts = [line for line in lines if isinstance(line, str)]
    return "\n".join(texts) if texts and len(texts) == len(lines) else cell
