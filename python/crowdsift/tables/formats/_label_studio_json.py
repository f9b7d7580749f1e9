"""Flattens Label Studio's nested JSON to one record for each annotation."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from crowdsift.tables._regions import is_region, reading_order

# These become the last columns, after the task's data and the answers.
DETAILS = ("created_at", "updated_at", "last_action", "ground_truth")
_RECORD_KEYS = ("id", "annotator", "annotation_id", "was_cancelled", *DETAILS)
_KINDS = dict.fromkeys(["choices", "taxonomy", "pairwise", "datetime"], "label")
_KINDS |= {"textarea": "text", "rating": "rating", "number": "rating"}
_AFTER_REVIEW = ("updated", "accepted", "fixed_and_accepted", "deleted_review")


def is_task(record: dict[str, object]) -> bool:
    return isinstance(record.get("annotations"), list) and isinstance(record.get("data"), dict)


def _column(result: dict[str, object]) -> str:
    name = str(result["from_name"])
    return f"result.{name}" if name in _RECORD_KEYS else name


def _kind(result: dict[str, Any]) -> str:
    control, value = result["type"], result["value"]
    if control in ("labels", "hypertextlabels"):
        # A recording's regions have times, and a dialogue's count within each of its turns.
        ends = value.get("globalOffsets") or value
        is_text = not ({"channel", "startOffset"} & ends.keys() or "original_length" in result)
        return (
            "spans"
            if is_text and all(str(ends.get(it)).isdecimal() for it in ("start", "end"))
            else "regions"
        )
    if control == "ranker":
        return "ranking" if len(value.get(control) or ()) == 1 else "regions"
    return (
        "regions" if control != "textarea" and is_region(value) else _KINDS.get(control, "regions")
    )


def _results(annotation: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for result in annotation.get("result") or ():
        if result.get("type") == "relation":
            yield {"from_name": "relations", "type": "relation", "value": {"relation": "link"}}
        elif result.get("value") and "from_name" in result:
            yield {"type": None} | result


def kinds(task: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each control that the task's annotators used, with its kind of answer or with "regions"."""
    for annotation in task["annotations"]:
        yield from ((_column(result), _kind(result)) for result in _results(annotation))


def _last_action(annotation: dict[str, Any]) -> object:
    """A rejection stands until the annotation is mended or accepted."""
    reviews = [it for it in annotation.get("reviews") or () if isinstance(it, dict)]
    reviews.sort(key=lambda it: (it.get("created_at") or "", int(it.get("id") or 0)))
    action = annotation.get("last_action")
    is_rejected = reviews and reviews[-1].get("accepted") is False and action not in _AFTER_REVIEW
    return "rejected" if is_rejected else action


def _values(results: list[dict[str, Any]]) -> Iterator[object]:
    """Yield one control's values, page by page and in reading order."""
    results.sort(key=_page)
    for _, page in groupby(results, _page):
        regions = [(result["type"], result["value"]) for result in page]
        for index in reading_order([region for _, region in regions]):
            kind, region = regions[index]
            value = region.get({"textarea": "text", "pairwise": "selected"}.get(kind, kind))
            if kind in ("labels", "hypertextlabels", "ranker"):
                value = region
            if kind == "taxonomy":
                value = [" > ".join(path) for path in value or ()]
            yield from value if isinstance(value, list) else [] if value is None else [value]


def _page(result: dict[str, Any]) -> int:
    return int(result.get("item_index") or 0)


def flatten(task: dict[str, Any]) -> Iterator[dict[str, object]]:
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
        controls: dict[str, list[dict[str, Any]]] = {}
        for result in _results(annotation):
            controls.setdefault(_column(result), []).append(result)
        record |= {name: list(_values(results)) for name, results in controls.items()}
        record |= {key: annotation.get(key) for key in DETAILS}
        yield record | {"last_action": _last_action(annotation)}
