"""Warns of labels and ids that count as different, though a person would read them as the same."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.texts import text_column, to_buffers
from crowdsift.errors import CrowdsiftWarning

_MOST_NAMED = 5
_MOST_KEPT = 10_000
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_ODD_SPACE = r"^[\s\pZ]|[\s\pZ]$|[\s\pZ]{2}|[^\PZ ]|\t"


def _folded(label: Any) -> str:
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    text = "".join(it for it in text if not it.isspace() and unicodedata.category(it) != "Cf")
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text)) else text


def _warn(values: Iterable[Any], keys: Iterable[str], problem: str) -> None:
    groups: dict[str, list[Any]] = {}
    for value, key in zip(values, keys, strict=True):
        groups.setdefault(key, []).append(value)
    # Two spellings of an accent look the same unless they are escaped.
    named = [
        " and ".join(map(repr if len(_composed(it)) == len(it) else ascii, it[:_MOST_NAMED]))
        for it in groups.values()
        if len(it) > 1
    ]
    if named:
        more = f"; and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
        message = f"{problem}, and count as different: {'; '.join(named[:_MOST_NAMED])}{more}"
        warnings.warn(message, CrowdsiftWarning, stacklevel=4)


def _composed(values: list[Any]) -> set[str]:
    return {unicodedata.normalize("NFC", repr(value)) for value in values}


def warn_of_lookalikes(labels: Iterable[Any], name: str) -> None:
    """`labels` are distinct."""
    labels = list(labels)
    _warn(labels, map(_folded, labels), f"some {name} differ only in case, spacing or spelling")


class SpacedIds:
    """Finds ids that differ only by spaces, among distinct ids that come in sorted parts.

    There may be millions, so only those with an odd space are kept. An id with a space at its
    start sorts before the plain id, and one with a space at its end directly after it.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._found: list[str] = []
        self._tidy: set[str] = set()
        self._last = pa.array([], pa.large_string())

    def add(self, ids: Any) -> None:
        ids = pa.chunked_array([self._last, *text_column(ids, self._name).chunks])
        self._last = ids[-1:].combine_chunks()
        offsets, data = to_buffers(ids)
        # Nearly all ids are plain ASCII without a space, which is much quicker to see.
        if (data[offsets[0] : offsets[-1]].view(np.int8) <= ord(" ")).any():
            odd = ids.filter(pc.match_substring_regex(ids, _ODD_SPACE))
            self._found += odd[: max(_MOST_KEPT - len(self._found), 0)].to_pylist()
            self._tidy.update(map(_tidy, self._found))
        if self._tidy:
            tidy = pa.array(self._tidy, ids.type)
            self._found += ids.filter(pc.is_in(ids, tidy)).to_pylist()

    def warn(self) -> None:
        found = list(dict.fromkeys(self._found))
        _warn(found, map(_tidy, found), f"some {self._name} ids differ only by spaces")


def _tidy(text: str) -> str:
    return " ".join(text.split())


def warn_of_spaced_ids(ids: Any, name: str) -> None:
    """`ids` are distinct, and of any type."""
    if not isinstance(ids, pd.Index) or ids.inferred_type == "string":
        spaced = SpacedIds(name)
        spaced.add(ids)
        spaced.warn()
