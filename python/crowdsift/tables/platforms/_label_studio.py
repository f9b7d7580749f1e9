"""Label Studio's exports: CSV, and nested JSON that is flattened to one record per annotation."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from crowdsift.tables._cells import decode_json, unpacked
from crowdsift.tables._names import documents, named, simplified
from crowdsift.tables._reader import Reader
from crowdsift.tables.platforms._layout import Layout

_RECORD_KEYS = ("id", "annotator", "annotation_id", "was_cancelled")
_BOOKKEEPING = (
    *("id", "annotator", "annotationid", "createdat", "updatedat", "leadtime"),
    *("wascancelled", "groundtruth", "agreement"),
)
_MEDIA = re.compile(
    r"(/|s3://|gs://|azure-blob://)\S+|\S+\.(wav|mp3|ogg|flac|m4a|mp4|jpe?g|png|pdf)(\?\S*)?",
    re.IGNORECASE,
)


def layout(reader: Reader) -> Layout | None:
    if not all(named(reader, [name]) for name in ("id", "annotator", "annotationid")):
        return None
    answers = _answer_columns(reader)
    labels = [number for number in answers if reader.kinds.get(reader.names[number]) == "label"]
    cancelled = {"true": "cancelled", "1": "cancelled"}
    return Layout(
        "a Label Studio export",
        reader,
        task=named(reader, ["id"]),
        worker=named(reader, ["annotator"]),
        text=[number for number in answers if number not in labels],
        label=labels,
        document=documents(reader, "data."),
        answers=answers,
        dropped=dict.fromkeys(named(reader, ["wascancelled"])[:1], cancelled),
        decode=None if reader.kinds else partial(unpacked, unpack=_text_area),
    )


def _answer_columns(reader: Reader) -> list[int]:
    if reader.kinds:
        return [n for n, name in enumerate(reader.names) if name in reader.kinds]
    # The CSV does not say which columns are answers, but a link to media is never one.
    return [
        number
        for number, name in enumerate(reader.names)
        if simplified(name) not in ("", *_BOOKKEEPING)
        and {bool(_MEDIA.fullmatch(str(cell))) for cell in reader.sample(number) if cell} != {True}
    ]


def _text_area(cell: str) -> str:
    """Read a text area's cell in the CSV: plain text, or JSON whose entries become lines."""
    if not cell.startswith(('["', '{"', '[{"')):
        return cell
    try:
        value = decode_json(cell)
    except ValueError:
        return cell
    entries: list[Any] = []
    for item in value if isinstance(value, list) else [value]:
        text = item.get("text") if isinstance(item, dict) else item
        entries += text if isinstance(text, list) else [text]
    return "\n".join(entries) if all(isinstance(entry, str) for entry in entries) else cell


def is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("annotations"), list) and isinstance(record.get("data"), dict)


def kinds(task: dict[str, Any]) -> dict[str, str]:
    return {
        result["from_name"]: "text" if result["type"] == "textarea" else "label"
        for annotation in task["annotations"]
        for result in annotation.get("result") or ()
        if result.get("type") in ("textarea", "choices")
    }


def _start(result: dict[str, Any]) -> float:
    """Return a segment's start time. Exports list segments in the order they were created."""
    try:
        return float((result.get("value") or {})["start"])
    except (KeyError, TypeError, ValueError):
        return 0


def flatten(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a record for each annotation. A task without any yields one, so it is counted."""
    for annotation in task["annotations"] or [{}]:
        worker = annotation.get("completed_by")
        if isinstance(worker, dict):
            worker = worker.get("id", worker.get("email"))
        record = {
            "id": task.get("id"),
            "annotator": worker,
            "annotation_id": annotation.get("id"),
            "was_cancelled": bool(annotation.get("was_cancelled")),
        }
        record |= {f"data.{key}": value for key, value in task["data"].items()}
        controls: dict[str, list[Any]] = {}
        for result in sorted(annotation.get("result") or (), key=_start):
            kind = result.get("type")
            value = (result.get("value") or {}).get("text" if kind == "textarea" else kind)
            if value is not None:
                values = value if isinstance(value, list) else [value]
                controls.setdefault(result["from_name"], []).extend(values)
        for name, values in controls.items():
            record[f"result.{name}" if name in _RECORD_KEYS else name] = values
        yield record
