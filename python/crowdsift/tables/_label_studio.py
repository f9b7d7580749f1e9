"""Label Studio's nested JSON export, laid out as one flat record per annotation."""

from collections.abc import Iterator
from typing import Any

FIXED = ("id", "annotator", "annotation_id", "was_cancelled")


def is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("annotations"), list) and isinstance(record.get("data"), dict)


def text_areas(task: dict[str, Any]) -> list[str]:
    return [
        result["from_name"]
        for annotation in task["annotations"]
        for result in annotation.get("result") or ()
        if result.get("type") == "textarea"
    ]


def _start(result: dict[str, Any]) -> float:
    """Segments of a recording are listed in the order in which they were made."""
    try:
        return float((result.get("value") or {})["start"])
    except (KeyError, TypeError, ValueError):
        return 0


def flatten(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A task without annotations still gives a record, so that it is counted."""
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
            record[f"result.{name}" if name in FIXED else name] = values
        yield record
