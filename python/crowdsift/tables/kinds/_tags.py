"""Turns sequences of tags, such as B-PER I-PER O, into spans."""

import numpy as np
import pyarrow as pa

from crowdsift._data.list_order import TAG
from crowdsift._data.lists import offsets_in, rows_of


def spans_of_tags(tags: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray, pa.Array]:
    """Each span's row, start, end and label. An inside tag with no beginning starts a span, and a
    bare label is an inside tag."""
    coded, rows = tags.flatten().dictionary_encode(), rows_of(tags)
    parts = [
        (found[1] or "O", found[2] or "") if (found := TAG.fullmatch(it)) else ("I", it)
        for it in coded.dictionary.to_pylist()
    ]
    codes = coded.indices.to_numpy()
    names = pa.array([name for _, name in parts], pa.large_string()).dictionary_encode()
    labels = names.indices.to_numpy()[codes]
    is_in, begins, ends = (
        np.array([prefix in letters for prefix, _ in parts], bool)[codes]
        for letters in ("BIELSU", "BSU", "ELSU")
    )
    continues = is_in & ~begins
    continues[:1] = False
    continues[1:] &= is_in[:-1] & ~ends[:-1] & (labels[1:] == labels[:-1]) & (rows[1:] == rows[:-1])
    firsts = np.flatnonzero(is_in & ~continues)
    lasts = np.flatnonzero(is_in & ~np.append(continues[1:], False)[: len(is_in)])
    before = offsets_in(tags)[rows[firsts]]
    return rows[firsts], firsts - before, lasts + 1 - before, names.dictionary.take(labels[firsts])
