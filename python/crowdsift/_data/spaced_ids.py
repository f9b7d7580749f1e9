"""Warns of ids that differ only by the spaces inside them, which may or may not be one id."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.texts import to_buffers
from crowdsift.errors import CrowdsiftWarning

_ODD_SPACE = r"[\s\pZ]{2}|[^\PZ ]|\t"
_MOST_NAMED = 5


def warn_of_spaces(ids: pa.ChunkedArray, name: str) -> None:
    """`ids` are distinct."""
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
