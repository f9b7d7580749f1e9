"""Turns questions into a row for each option, and back.

An option's row has its question's number, and two further columns: the prompt, and its position.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import from_buffers, offsets_of, to_buffers
from crowdsift.artifacts.counting._corpus import Corpus
from crowdsift.artifacts.counting._labels import Labels, label_column

CHOSEN, REJECTED = "chosen", "rejected"


def _joined(texts: Sequence[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*texts, pa.scalar(separator, pa.large_string()))


def of_questions(table: pa.Table, rows: NDArray[np.int64]) -> Corpus:
    """What all options of a question start with, such as a dialogue so far, joins its prompt."""
    prompts, places, options = (it.combine_chunks() for it in table.columns)
    lengths = pc.list_value_length(options).to_numpy().astype(np.int64)
    owners, firsts = np.repeat(np.arange(len(table)), lengths), offsets_of(lengths)[:-1]
    offsets, data = buffers = to_buffers(options.flatten())
    cuts = np.repeat(offsets, 2)[:-1]
    cuts[1::2] += _core.shared_starts(buffers, lengths)[owners]
    halves, positions = from_buffers((cuts, data)), np.arange(len(owners)) - firsts[owners]
    is_pair = pc.equal(places, "")
    is_right = positions == pc.if_else(is_pair, "0", places).cast(pa.int64()).to_numpy()[owners]
    shown = pc.if_else(is_pair.take(owners), "", pa.array(positions + 1).cast(pa.large_string()))
    prompts = pc.utf8_trim_whitespace(_joined([prompts, halves.take(2 * firsts)], "\n")).take(
        owners
    )
    columns = halves.take(np.arange(1, len(halves), 2)), prompts, shown
    texts, *more = (pa.chunked_array([it], pa.large_string()) for it in columns)
    return Corpus(texts, Labels.one_each([CHOSEN, REJECTED], ~is_right), rows[owners], tuple(more))


def starts_of(options: Corpus) -> NDArray[np.int64]:
    """Where each question's options start, and where the last ones end."""
    return np.append(np.flatnonzero(np.diff(options.rows, prepend=-1)), len(options))


def are_right(options: Corpus) -> NDArray[np.bool_]:
    return np.asarray(pc.equal(options.labels.names, CHOSEN))[options.labels.codes]


def questions(options: Corpus) -> Corpus:
    """The fields are the prompt and the sorted options. The label is the right option's text."""
    starts, texts = starts_of(options), options.texts.combine_chunks()
    order = pc.sort_indices(
        pa.table([options.rows, texts], ["a", "b"]), [(it, "ascending") for it in "ab"]
    )
    lists = pa.LargeListArray.from_arrays(starts, texts.take(order))
    joined = pa.chunked_array([pc.binary_join(lists, pa.scalar("\n", texts.type))])
    right = texts.filter(are_right(options))
    labels = label_column(
        pc.if_else(pc.equal(pc.utf8_trim_whitespace(right), ""), "(empty)", right)
    )
    return Corpus(options.more[0].take(starts[:-1]), labels, options.rows[starts[:-1]], (joined,))
