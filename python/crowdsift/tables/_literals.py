"""Reads lists and objects that are spelled out in a cell, in JSON or as Python prints them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from crowdsift._engine.parsing import PARSING

_ITEM = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b(?:None|nan|True|False)\b"""
    r"|(?<![\d.])-?(?!0\d)\d+\.?\d*(?:e[-+]?\d+)?"
)
_NUMPY_WORDS = re.compile(r"^array\(|,\s*dtype=[^)]*\)$|\bnp\.\w+\(")
# What is left of a flat list, tuple, set or NumPy array once its items are taken out.
_FRAME = re.compile(r"[\[({][\s,)]*[\])}]\)?")

# A string, or the end of a list, followed by another item without a comma; or NumPy's own words.
_TOKEN = re.compile(
    r"""(?P<item>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\])}]|\bNone\b)(?P<gap>\s+(?=[\w'"\[{]))?"""
    r"|\b(?:array|list)(?=\()|,\s*dtype=[^)]*|(?P<cut>\.\.\.)"
)
_NESTED = re.compile(r'\{["}]|\[(["{\[\]]|\d+, )')


class JsonNumber(str):
    """A JSON number with decimals, kept as it was written, because `1.0` and `1.00` may be
    different ids."""


# NaN is how pandas and Python write a missing value.
decode_json = json.JSONDecoder(parse_float=JsonNumber, parse_constant=lambda _: None).decode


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
    if isinstance(item, str) and _NESTED.match(item):
        with suppress(ValueError, RecursionError):
            return decode_json(item)
    return item


def _evaluated(source: str) -> Any:
    with PARSING:
        return ast.literal_eval(source)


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
            return [None if item == "nan" else _evaluated(item) for item in items]
        # Without a string in it, this is rather a label such as "[10,000]".
        value = _evaluated(_TOKEN.sub(_as_python, cell)) if "'" in cell else None
        return value if isinstance(value, dict | list) else None
    return None


def _as_python(token: re.Match[str]) -> str:
    """For nested arrays as NumPy prints them. It cuts long ones short, and those cannot be read."""
    if token["cut"]:
        raise ValueError
    return (token["item"] or "") + ", " * bool(token["gap"])


def _flat_items(cell: str) -> list[str] | None:
    if cell[0] + cell[-1] == "[)" or cell.startswith("[array("):
        return None  # A range, such as "[0, 5)", or a list of lists.
    bare = _NUMPY_WORDS.sub("", cell)
    return _ITEM.findall(bare) if _FRAME.fullmatch(_ITEM.sub("", bare)) else None
