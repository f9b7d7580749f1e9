"""Turns any column of labels into integer codes. A text may have several labels."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.label_spelling import Spellings
from crowdsift._data.names import label_texts, plain
from crowdsift._data.texts import (
    Cells,
    TextBuffers,
    by_position,
    from_buffers,
    is_null,
    offsets_of,
    text_column,
    to_buffers,
)
from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables import is_blank

_LABEL_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class Labels:
    """Row `i` has the labels `names[codes[offsets[i]:offsets[i + 1]]]`, or none if missing."""

    names: pa.LargeStringArray
    offsets: NDArray[np.int64]
    codes: NDArray[np.uint32]

    @classmethod
    def one_each(cls, names: list[str], codes: NDArray[np.bool_ | np.integer]) -> "Labels":
        offsets = np.arange(len(codes) + 1, dtype=np.int64)
        return cls(pa.array(names, pa.large_string()), offsets, codes.astype(np.uint32))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def slice(self, start: int, stop: int) -> "Labels":
        offsets = self.offsets[start : stop + 1]
        return Labels(self.names, offsets - offsets[0], self.codes[offsets[0] : offsets[-1]])

    def filter(self, keep: NDArray[np.bool_]) -> "Labels":
        lengths = self.lengths()
        return Labels(self.names, offsets_of(lengths[keep]), self.codes[np.repeat(keep, lengths)])

    def tidied(self) -> "Labels":
        """Keeps only the names in use, sorts them, and lists each row's labels once, in order."""
        used = np.flatnonzero(np.bincount(self.codes, minlength=len(self.names)))
        used = used[pc.sort_indices(self.names.take(used)).to_numpy()]
        ranks = np.zeros(len(self.names), np.uint32)
        ranks[used] = np.arange(len(used))
        if len(self.codes) == len(self):
            return Labels(self.names.take(used), self.offsets, ranks[self.codes])
        owners = np.repeat(np.arange(len(self)), self.lengths())
        owners, codes = np.divmod(np.unique(owners * len(used) + ranks[self.codes]), len(used))
        offsets = offsets_of(np.bincount(owners, minlength=len(self)))
        return Labels(self.names.take(used), offsets, codes.astype(np.uint32))

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes, minlength=len(self.names)).tolist()
        return {name: n for name, n in zip(self.names.to_pylist(), counts, strict=True) if n}

    def with_plain_numbers(self) -> "Labels":
        if (names := label_texts(self.names)) is self.names:
            return self
        coded = names.dictionary_encode()
        codes = coded.indices.to_numpy().astype(np.uint32)[self.codes]
        return Labels(coded.dictionary, self.offsets, codes)

    def respelled(self, spellings: Spellings) -> "Labels":
        if not spellings:
            return self
        names = [spellings.get(it, (it,)) for it in self.names.to_pylist()]
        lists = pa.array(names, pa.large_list(pa.large_string()))
        coded = label_texts(lists.values).dictionary_encode()
        own = pa.LargeListArray.from_arrays(lists.offsets, coded.indices).take(self.codes)
        offsets, codes = own.offsets.to_numpy()[self.offsets], own.flatten().to_numpy()
        return Labels(coded.dictionary, offsets, codes.astype(np.uint32)).tidied()

    def buffers(self) -> tuple[TextBuffers, NDArray[np.int64], NDArray[np.uint32]]:
        return to_buffers(self.names), self.offsets, self.codes


def label_column(values: Any, *, as_variationist: bool = False) -> Labels:
    """Encodes labels by their strings. A list, tuple, set or array holds several labels of a text.
    An empty text is a missing label.

    `as_variationist` follows that library instead: every value is one label, named by `str`.
    """
    several, spell = not as_variationist, str if as_variationist else lambda it: str(plain(it))
    # NumPy would turn whole numbers beside a null into floats, which could change their names.
    is_masked = isinstance(values, pd.Series | pd.Index) and not isinstance(values.dtype, np.dtype)
    if is_masked and (values.dtype == "category" or values.dtype.kind in "iub"):
        lengths, flat = None, values.array
    else:
        lengths, flat = _flatten(by_position(values, "labels"), several, spell)
    names, codes = _encode(flat, lengths, spell)
    if not as_variationist and (is_empty := is_blank(names)).true_count:
        codes = np.where(np.append(is_empty.to_numpy(False), True)[codes], -1, codes)
    is_present = codes >= 0
    if lengths is None:
        if is_present.all():
            return Labels(names, np.arange(len(codes) + 1, dtype=np.int64), codes.astype(np.uint32))
        lengths = np.ones(len(codes), np.int64)
    is_complete = np.ones(len(lengths), np.bool_)
    is_complete[np.repeat(np.arange(len(lengths)), lengths)[~is_present]] = False
    kept = codes[np.repeat(is_complete, lengths)]
    return Labels(names, offsets_of(lengths * is_complete), kept.astype(np.uint32))


def _flatten(
    column: Cells, several: bool, spell: Callable[[object], str]
) -> tuple[NDArray[np.int64] | None, Cells]:
    """Returns the number of labels in each row (None if always one), and all labels in order."""
    if isinstance(column, pa.ChunkedArray):
        if not pa.types.is_nested(column.type):
            return None, column
        if several and hasattr(column.type, "value_type") and not pa.types.is_map(column.type):
            lengths = pc.list_value_length(column).fill_null(0).to_numpy()
            return lengths.astype(np.int64), _flatten(pc.list_flatten(column), False, spell)[1]
        column = column.to_pylist()
    if isinstance(column, np.ndarray):
        if column.ndim != 1:
            raise InputTypeError("labels must have one dimension: give each text a list of labels")
        if column.dtype.kind in "iufbmM":
            return None, column.astype(column.dtype.newbyteorder("="), copy=False)
        column = column.tolist()
    # Most label columns hold only strings. Trying that first saves a pass over their types.
    if column and isinstance(column[0], str) and (strings := _core.join_strings(column)):
        return None, pa.chunked_array([from_buffers(strings)])
    kinds = set(map(type, column))
    if several and any(issubclass(kind, _LABEL_COLLECTIONS) for kind in kinds):
        rows = [row if isinstance(row, _LABEL_COLLECTIONS) else [row] for row in column]
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return lengths, _flatten(list(chain.from_iterable(rows)), False, spell)[1]
    if kinds in ({int}, {bool}):
        return None, np.array(column, object)
    if not kinds <= {str, type(None)}:
        column = [None if is_null(label) else spell(label) for label in column]
    return None, column


def _encode(
    flat: Cells, lengths: NDArray[np.int64] | None, spell: Callable[[object], str]
) -> tuple[pa.LargeStringArray, NDArray[np.integer]]:
    """Returns the distinct labels as strings, and each label's code. A null has the code -1."""
    if isinstance(flat, list):
        try:
            flat = text_column(flat, "labels", allow_null=True)
        except InputError:
            # Check again by row, so that the error names the text's row.
            if lengths is not None:
                rows = np.split(np.array(flat, object), lengths.cumsum())
                text_column(["".join(filter(None, row)) for row in rows], "labels")
            raise
    if isinstance(flat, pa.ChunkedArray):
        if flat.null_count == len(flat):
            return pa.array([], pa.large_string()), np.full(len(flat), -1)
        encoded = flat.dictionary_encode().combine_chunks()
        codes = encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        if flat.type == pa.large_string():
            return encoded.dictionary, codes
        distinct = encoded.dictionary.to_pylist()
    else:
        codes, distinct = pd.factorize(flat)
    strings = [None if is_null(label) else spell(label) for label in distinct]
    names = pa.array(strings, pa.large_string()).dictionary_encode()
    if len(names.dictionary) < len(names):
        codes = np.append(names.indices.fill_null(-1).to_numpy(), -1)[codes]
    return names.dictionary, codes
