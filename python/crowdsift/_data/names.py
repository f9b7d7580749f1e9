"""Spells ids and labels as text, so that equal numbers match.

pandas turns 7 into 7.0 in a column that has a gap, and a yes can be True or 1. The same worker or
label can therefore have another type in the next batch, or in the gold.
"""

import re
from collections.abc import Container
from contextvars import ContextVar
from typing import SupportsInt, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_WHOLE_NUMBER = re.compile(r"^(-?[0-9]+)\.0+$")
# `compat` sets this while it reads, because the peers take every id and label as it is.
AS_TYPED = ContextVar("as typed", default=False)


def plain(value: object) -> object:
    """A whole float as an integer, which is how files spell it."""
    return int(value) if isinstance(value, float | np.floating) and value.is_integer() else value


def label_text(label: object) -> str:
    """A label as text. A whole number has no decimals, whether it was 1.0 or "1.0"."""
    text = str(plain(label))
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text)) else text


def label_texts(labels: pa.Array) -> pa.Array:
    """`label_text` for a column of text. It is the same object if plainly nothing changes."""
    if not pc.match_substring(labels, ".0").true_count:
        return labels
    # Labels repeat, so each distinct one is converted once.
    coded = labels.dictionary_encode()
    distinct = pc.replace_substring_regex(coded.dictionary, _WHOLE_NUMBER.pattern, r"\1")
    return distinct.take(coded.indices)


def name_among(known: Container[str], value: object) -> str:
    """The spelling that `known` has for this value or an equal number, or else the plain one."""
    name = str(value)
    if name in known or not _is_whole(value):
        return name
    whole = int(value)
    spellings = [str(whole), f"{whole}.0", *([str(bool(whole))] if whole in (0, 1) else [])]
    return next((it for it in spellings if it in known), str(plain(value)))


def label_places(labels: pd.Index, wanted: pd.Index) -> NDArray[np.intp]:
    """Each wanted label's place among `labels`, or -1. For pandas, True would not equal 1."""
    keys = [labels.tolist(), wanted.tolist()]
    if any(np.asarray(it[:1]).dtype == np.float32 for it in (labels, wanted)):
        # A grade such as 0.1 is another number in float32 than in float64.
        keys = [[np.float32(it) if isinstance(it, float) else it for it in own] for own in keys]
    places = {label: place for place, label in enumerate(keys[0])}
    return np.array([places.get(it, -1) for it in keys[1]], np.intp)


def with_new_labels(labels: pd.Index, others: pd.Index) -> tuple[pd.Index, NDArray[np.intp]]:
    """`labels` followed by the `others` that they lack, and the place of each of `others` there.

    A number takes the type of `labels` if that leaves it equal, so that gold of 0.0 and 1.0 does
    not turn integer labels into floats.
    """
    places = label_places(labels, others)
    new = others[places < 0].tolist()
    if not new:
        return labels, places
    places[places < 0] = len(labels) + np.arange(len(new))
    known = labels.tolist()
    if (kind := type(known[0])) in (bool, int, float):
        new = [kind(it) if _is_whole(it) and kind(it) == it else it for it in new]
    return pd.Index([*known, *new], tupleize_cols=False), places


def _is_whole(value: object) -> TypeGuard[SupportsInt]:
    return isinstance(value, _NUMBERS) and bool(value % 1 == 0)
