"""Warns of labels and ids that a person would read otherwise than crowdsift does."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.names import plain
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.errors import CrowdsiftWarning

EMPTY_LABEL = "an empty text counts as a label: drop such rows if their label is missing"
_MOST_NAMED = 5
_MOST_KEPT = 10_000
_MOST_SPLIT = 10_000
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_LIST_SEPARATORS = ",;| "
# A grade with a decimal comma, such as "2,5", is not a list.
_GRADE = re.compile(r"\d+,[05]")
_ODD_SPACE = r"^[\s\pZ]|[\s\pZ]$|[\s\pZ]{2}|[^\PZ ]|\t"


def _folded(label: Any) -> str:
    text = "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    if not text.isprintable():
        text = "".join(it for it in text if unicodedata.category(it) not in ("Cc", "Cf"))
    text = text.rstrip(".,;:") or text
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


def _bare(part: str) -> str:
    """Without the brackets and quotes of a list that was saved as text."""
    return part.strip(" []'\"")


def _lists(labels: list[str], separator: str) -> list[str]:
    """The labels that seem to be lists of labels, if most of those with the separator do.

    A part of a list also occurs alone, or at the start of one list and later in another. That
    tells "spam, ads" from "Lyon, France".
    """
    joined = [it for it in labels if separator in it]
    sample = joined[:: len(joined) // _MOST_SPLIT + 1]
    split = {it: list(map(_bare, it.split(separator))) for it in sample}
    split = {it: parts for it, parts in split.items() if len(set(parts) - {""}) > 1}
    if not split:
        return []
    first = {parts[0] for parts in split.values()}
    later = {part for parts in split.values() for part in parts[1:]}
    known = {"", *map(_bare, labels)} | (first & later)
    lists = [it for it in split if known.issuperset(split[it]) and not _GRADE.fullmatch(it)]
    return lists if 2 * len(lists) > len(split) else []


def warn_of_labels(labels: Iterable[Any], have_several: bool = False) -> None:
    """Names labels that look alike, and those that look like lists. `labels` are distinct, and
    `have_several` says that some row has more than one."""
    labels = list(labels)
    keys = list(map(_folded, labels))
    _warn(labels, keys, "some labels differ only in case, spacing or spelling")
    if have_several and set(keys) in ({"0", "1"}, {"false", "true"}):
        message = (
            f"the only labels are {labels[0]!r} and {labels[1]!r}, and some rows have both. If "
            "each row has a flag for every label, list the labels that apply instead"
        )
        warnings.warn(message, CrowdsiftWarning, stacklevel=3)
    texts = [it for it in labels if isinstance(it, str)]
    for separator in _LIST_SEPARATORS:
        if lists := _lists(texts, separator):
            message = (
                f"some labels look like lists of labels, such as {lists[0]!r}, but each counts as "
                f"one label: to split them, pass --label-separator {separator!r}, or give lists "
                "in Python"
            )
            warnings.warn(message, CrowdsiftWarning, stacklevel=3)
            return


class SpacedIds:
    """Finds ids that differ only by spaces, among distinct ids that come in sorted parts.

    There may be millions, so only those with an odd space are kept. An id with a space at its
    start sorts before the plain id, and one with a space at its end directly after it.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._found: list[str] = []
        self._tidy: set[str] = set()
        self._last: list[str] = []

    def add(self, ids: Any) -> None:
        ids = text_column(ids, self._name)
        offsets, data = to_buffers(ids)
        # Nearly all ids are plain ASCII without a space, which is much quicker to see.
        if (data[offsets[0] : offsets[-1]].view(np.int8) <= ord(" ")).any():
            odd = ids.filter(pc.match_substring_regex(ids, _ODD_SPACE))
            self._found += odd[: max(_MOST_KEPT - len(self._found), 0)].to_pylist()
            self._tidy.update(map(_tidy, self._found))
        if self._tidy:
            tidy = pa.array(self._tidy, ids.type)
            self._found += [it for it in self._last if it in self._tidy]
            self._found += ids.filter(pc.is_in(ids, tidy)).to_pylist()
        self._last = [ids[-1].as_py()] if len(ids) else self._last

    def warn(self) -> None:
        found = list(dict.fromkeys(self._found))
        _warn(found, map(_tidy, found), f"some {self._name} ids differ only by spaces")


def _tidy(text: str) -> str:
    return " ".join(text.split())


def warn_of_ids(ids: Any, name: str) -> None:
    """Warns of ids that differ only by spaces or in type, or that floats cannot tell apart. `ids`
    are distinct, and of any type."""
    if isinstance(ids, pd.CategoricalIndex):
        ids = pd.Index(ids.to_numpy())
    if isinstance(ids, pd.Index) and ids.dtype.kind == "f":
        numbers = np.abs(ids.to_numpy())
        if (np.spacing(numbers) > 1).any():
            cause = f"the {name} ids are floats too large to be exact, so some may have merged"
            warnings.warn(f"{cause}; read them as text", CrowdsiftWarning, stacklevel=3)
    if isinstance(ids, pd.Index) and ids.inferred_type in ("mixed", "mixed-integer"):
        # pandas gives such a column when it reads a large file in parts, or joins two frames.
        keys = (_tidy(str(plain(it))) for it in ids)
        _warn(ids, keys, f"some {name} ids differ only in type or by spaces")
    elif not isinstance(ids, pd.Index) or ids.inferred_type == "string":
        spaced = SpacedIds(name)
        spaced.add(ids)
        spaced.warn()
