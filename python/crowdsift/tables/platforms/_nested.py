"""Cells that hold JSON objects, whose keys the user may ask for as `column.key`."""

from dataclasses import replace
from functools import partial

from crowdsift.tables._literals import json_value
from crowdsift.tables._names import folded, matching
from crowdsift.tables._request import Request
from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.platforms._layout import Layout


def with_nested_columns(layout: Layout, request: Request) -> Layout:
    reader = layout.reader
    wanted = [folded(it) for it in request.columns if isinstance(it, str) and "." in it]
    number = 0
    # The loop also visits the columns that it adds, whose cells may be objects again.
    while wanted and number < len(reader.names):
        name = reader.names[number]
        prefix = f"{folded(name)}."
        if any(it.startswith(prefix) and not matching(reader, it) for it in wanted):
            parse = partial(_keys, name)
            keys = {key: key for row in parsed_records(reader, [number], parse) for key in row}
            keys = {key: key for key in keys if key not in reader.names}
            reader = ParsedView(reader, [number], parse, keys) if keys else reader
        number += 1
    return replace(layout, reader=reader)


def _keys(name: str, cell: object) -> dict[str, object]:
    """Return an object's values by key. A list of objects gives parallel lists."""
    value = json_value(cell)
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        keys = dict.fromkeys(key for item in value for key in item)
        value = {key: [item.get(key) for item in value] for key in keys}
    if not isinstance(value, dict | None):
        raise ValueError(f"expected an object, as a key of {name!r} was asked for")
    return {f"{name}.{key}": item for key, item in (value or {}).items()}
