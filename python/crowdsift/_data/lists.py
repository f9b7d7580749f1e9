"""Takes Arrow columns of lists apart, and puts them together again."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.columns import Codes
from crowdsift._data.texts import offsets_of


def offsets_in(lists: pa.Array | pa.ChunkedArray) -> Codes:
    """Where each row's items start among the flattened ones, and where the last row's end."""
    return offsets_of(np.asarray(pc.list_value_length(lists).fill_null(0))).astype(np.uint32)


def rows_of(lists: pa.Array | pa.ChunkedArray) -> Codes:
    """The row of each flattened item."""
    return np.repeat(np.arange(len(lists), dtype=np.uint32), np.diff(offsets_in(lists)))


def lists_of(lengths: np.ndarray, items: pa.Array, is_null: pa.Array | None = None) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(offsets_of(lengths), pa.int32()), items, mask=is_null)


def joined(lists: pa.ChunkedArray, parts: Sequence[pa.Array], between: str) -> pa.ChunkedArray:
    """A text for each list. `parts` have texts for each flattened item, which a space joins."""
    space, mark = (pa.scalar(it, pa.large_string()) for it in (" ", between))
    items = pc.binary_join_element_wise(*parts, space, null_handling="replace")
    texts = lists_of(np.diff(offsets_in(lists)), items, lists.is_null().combine_chunks())
    return pa.chunked_array([pc.binary_join(texts, mark)])
