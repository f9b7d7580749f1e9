"""Reads lists and objects that are spelled out in a cell, in JSON or as Python prints them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

_ITEM = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b(?:None|nan|True|False)\b"""
    r"|(?<![\d.])-?(?!0\d)\d+\.?\d*(?:e[-+]?\d+)?"
)
_NUMPY_WORDS = re.compile(r"^array\(|,\s*dtype=[^)]*\)$|\bnp\.\w+\(")
# What is left of a flat list, tuple, set or NumPy array once its items are taken out.
_FRAME = re.compile(r"[\[({][\s,)]*[\])}]\)?")


class JsonNumber(str):
    """A JSON number kept as it was written, because `1.0` and `1.00` may be different ids."""


# NaN is how pandas and Python write a missing value.
decode_json = json.JSONDecoder(
    parse_int=JsonNumber, parse_float=JsonNumber, parse_constant=lambda _: None
).decode


def json_value(cell: object) -> Any:
    """Return the value of a cell that must hold JSON, whether the file has it as text or nested."""
    if isinstance(cell, list):
        return [_nested_item(item) for item in cell]
    if not isinstance(cell, str):
        return cell
    if (value := structure(cell)) is not None:
        return value
    return decode_json(cell) if cell.strip() else None


def _nested_item(item: object) -> object:
    """Undo how `from_json` keeps a list or object that is inside a list."""
    if isinstance(item, str) and item.startswith(('{"', '["', "[{", "[[", "[]", "{}")):
        with suppress(ValueError, RecursionError):
            return decode_json(item)
    return item


def structure(cell: str) -> Any:
    """Return the list or dictionary that a cell spells, or `None` if it is ordinary text."""
    cell = cell.strip()
    if not cell.startswith(("[", "{", "('", '("', "array(")):
        return None
    with suppress(ValueError, RecursionError):
        return decode_json(cell)
    errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        # NumPy prints no commas, so Python would read its strings as one.
        if (items := _flat_items(cell)) is not None:
            return [None if item == "nan" else ast.literal_eval(item) for item in items]
        # Without a string in it, this is rather a label such as "[10,000]".
        value = ast.literal_eval(cell) if "'" in cell else None
        return value if isinstance(value, dict | list) else None
    return None


def _flat_items(cell: str) -> list[str] | None:
    if cell[0] + cell[-1] == "[)":
        return None  # A range, such as "[0, 5)".
    bare = _NUMPY_WORDS.sub("", cell)
    return _ITEM.findall(bare) if _FRAME.fullmatch(_ITEM.sub("", bare)) else None
