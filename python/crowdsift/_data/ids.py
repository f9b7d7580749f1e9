"""Finds the ids that are one id: those that differ only by space at their ends, and e-mail
addresses in another case.

An id's *key* is what is left without those differences. An id that is always spelled in one way
keeps that spelling, so that results join back. One that is spelled in several ways becomes its key.
"""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.names import name_among, plain
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.errors import CrowdsiftWarning

_SPACES = " \t\n\r\x0b\x0c\x85\xa0\u202f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200C)))
# The last label of a domain has only letters, and "icon@2x.png" is no address.
_ADDRESS = r"^[^\s@/:\\]+@([^\s@/:.]{3,}|[^\s@/:.\d]+)(\.[^\s@/:.]+)*\.[A-Za-z]{2,}$"
_ODD_SPACE = r"[\s\pZ]{2}|[^\PZ ]|\t"
_MOST_NAMED = 5


def id_key(value: object) -> str:
    text = str(plain(value)).strip(_SPACES)
    return text.lower() if "@" in text and re.match(_ADDRESS, text) else text


def id_keys(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """`id_key` for a column of text. It is the same object if the ids are plainly their keys."""
    has_spaces = has_addresses = False
    for offsets, data in map(to_buffers, ids.chunks):
        own = data[offsets[0] : offsets[-1]].view(np.int8)
        # Bytes beyond ASCII are negative here.
        has_spaces |= bool(own.min(initial=127) <= ord(" "))
        has_addresses |= bool((own == ord("@")).any())
    keys = pc.utf8_trim(ids, _SPACES) if has_spaces else ids
    if has_addresses:
        keys = pc.if_else(pc.match_substring_regex(keys, _ADDRESS), pc.utf8_lower(keys), keys)
    return ids if keys is ids or keys.equals(ids) else keys


def keys_of(ids: pd.Index) -> pa.ChunkedArray:
    """The keys of ids of any type."""
    if isinstance(ids, pd.CategoricalIndex):
        ids = pd.Index(ids.to_numpy())
    if ids.dtype.kind in "iu":
        return pa.chunked_array([pa.array(ids.to_numpy()).cast(pa.large_string())])
    if ids.inferred_type == "string":
        return id_keys(text_column(ids, str(ids.name)))
    return text_column(list(map(id_key, ids.tolist())), str(ids.name))


def shared_keys(keys: pa.ChunkedArray) -> pa.ChunkedArray:
    """Marks the keys that occur more than once."""
    counts = keys.value_counts()
    return pc.is_in(keys, counts.field("values").filter(pc.greater(counts.field("counts"), 1)))


def merged_spellings(ids: pa.ChunkedArray) -> tuple[pa.Array, pa.Array] | None:
    """The spellings in a column that must change, and what each becomes, if there are any."""
    if id_keys(ids) is ids:
        return None
    distinct = pa.chunked_array([ids.unique().drop_null()])
    is_shared = shared_keys(keys := id_keys(distinct))
    old, new = (it.filter(is_shared).combine_chunks() for it in (distinct, keys))
    return (old, new) if len(old) else None


def replaced(column: pa.ChunkedArray, old: pa.Array, new: pa.Array) -> pa.ChunkedArray:
    return pc.coalesce(new.take(pc.index_in(column, old)), column)


class KnownIds:
    """Ids that are known as text, such as a model's workers, and how they spell other ids."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_key = {key: it for it in sorted(self._names) if (key := id_key(it)) != it}

    def name(self, value: object) -> str:
        if (name := name_among(self._names, value)) in self._names:
            return name
        key = id_key(name)
        return key if key in self._names else self._by_key.get(key, name)


def warn_of_spaces(ids: pa.ChunkedArray, name: str) -> None:
    """Warns of distinct `ids` that differ only by the spaces inside them, and so may be one id."""
    offsets, data = to_buffers(ids)
    # Nearly all ids are plain ASCII without a space, which is much quicker to see.
    if data[offsets[0] : offsets[-1]].view(np.int8).min(initial=127) > ord(" "):
        return
    odd = ids.filter(pc.match_substring_regex(ids, _ODD_SPACE))
    tidy = pc.replace_substring_regex(odd, r"[\s\pZ]+", " ")
    has_twin = pc.is_in(tidy, ids) if len(odd) else pa.array([], pa.bool_())
    pairs = zip(*(it.filter(has_twin)[:_MOST_NAMED].to_pylist() for it in (odd, tidy)), strict=True)
    if named := "; ".join(f"{a!r} and {b!r}" for a, b in pairs):
        message = f"some {name} ids differ by the spaces inside them, and count as different: "
        warnings.warn(message + named, CrowdsiftWarning, stacklevel=4)
