"""Tells from a column's cells which kind of answer they hold."""

from collections.abc import Sequence
from typing import Any

from crowdsift._data.list_order import are_tags, list_order
from crowdsift.tables._labels import wrapped_labels
from crowdsift.tables._literals import json_value, structure
from crowdsift.tables._regions import is_region
from crowdsift.tables.kinds._spans import spans_in

# These are no kinds: objects that none can read, and lists that may be sets or rankings.
STRUCTURE, REGIONS, DOUBT = "structure", "regions", "doubt"
UNREADABLE = "its drawings, regions or other objects are no known kind of answer"
_FIRST_CELLS = 200


def _value(cell: object) -> Any:
    return structure(cell) if isinstance(cell, str) else json_value(cell)


def _is_span(item: object) -> bool:
    if isinstance(item, list | tuple) and (
        len(item) != 3 or str(item[2]).lstrip("-")[:1].isdigit()
    ):
        return False
    try:
        return bool(list(spans_in(item)))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        return False


def _of_object(item: object) -> str:
    if isinstance(item, dict) and isinstance(item.get("text"), list):
        return "text"
    if _is_span(item):
        return "spans"
    if not isinstance(item, dict):
        return STRUCTURE
    if is_region(item):
        return REGIONS
    if item.keys() in ({"rating"}, {"number"}):
        return "rating"
    if {"value", "rank"} <= item.keys() or len(item.get("ranker") or ()) == 1:
        return "ranking"
    return STRUCTURE if wrapped_labels(item) is None else "label"


def shape_of(
    tasks: Sequence[int], cells: Sequence[object], is_set_expected: bool | None
) -> str | None:
    """The name of a kind, or one of the names above, unless the cells are plain texts or sets. If
    `is_set_expected` is None, the export has said that its lists have no order."""
    first = cells[:_FIRST_CELLS]
    if sum(isinstance(_value(it), list | dict) for it in first) < 0.9 * max(len(first), 1):
        tags = [it.split() if isinstance(it, str) else [""] for it in first]
        return "spans" if are_tags(tags) and sum(map(len, tags)) > 2 * len(tags) else None
    lists = [it if isinstance(it, list) else [it] if it else [] for it in map(_value, cells)]
    objects = [it for own in lists for it in own if isinstance(it, dict | list | tuple)]
    if shapes := set(map(_of_object, objects[:1000])):
        # Regions of a recording pass for spans wherever their times happen to be whole.
        return shapes.pop() if len(shapes) == 1 else REGIONS if REGIONS in shapes else STRUCTURE
    if is_set_expected is None:
        return None
    return list_order(tasks, [[str(it).strip() for it in own] for own in lists], is_set_expected)
