"""Converts columns of strings to Arrow, and Arrow to and from the buffers that Rust reads."""

from collections.abc import Iterable, Mapping, Set
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift.errors import InputError, InputTypeError

# A column without an index.
Cells: TypeAlias = pa.ChunkedArray | np.ndarray | list[object]
TextBuffers: TypeAlias = tuple[NDArray[np.int64], NDArray[np.uint8]]


def is_arrow(values: object) -> bool:
    """Whether the column already has Arrow's layout, as those of pyarrow and Polars do."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return False
    return hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")


def is_null(value: object) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def by_position(values: object, name: str) -> Cells:
    """A column as an Arrow chunked array, a pandas or NumPy array or a list. No index is kept."""
    if isinstance(values, pa.Array):
        return pa.chunked_array([values])
    if isinstance(values, pa.ChunkedArray):
        return values
    unordered = isinstance(values, str | bytes | Mapping | Set)
    if unordered or not isinstance(values, Iterable) or hasattr(values, "columns"):
        raise InputTypeError(f"{name} must be a sequence or a column, not {type(values).__name__}")
    if is_arrow(values):
        return pa.chunked_array(values)
    if isinstance(values, pd.Series | pd.Index):
        if isinstance(values.array, pd.arrays.ArrowExtensionArray):
            return by_position(pa.array(values.array), name)
        return values.to_numpy()
    return values if isinstance(values, list | np.ndarray) else list(values)


def text_column(values: object, name: str, *, allow_null: bool = False) -> pa.ChunkedArray:
    """The strings in `values` as `large_string`. Errors call the column `name`."""
    column = by_position(values, name)
    if not isinstance(column, pa.ChunkedArray):
        column = _from_objects(column, name)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if column.null_count == len(column):
        column = pa.chunked_array([pa.nulls(len(column), pa.large_string())])
    elif kind not in (pa.string(), pa.large_string(), pa.string_view()):
        row = int(np.argmax(column.is_valid().to_numpy()))
        raise InputTypeError(f"{name}, row {row}: expected a string, found {kind}")
    if pa.types.is_dictionary(column.type):
        chunks = [c.dictionary.cast(pa.large_string()).take(c.indices) for c in column.chunks]
        column = pa.chunked_array(chunks)
    if column.type != pa.large_string():
        column = column.cast(pa.large_string())
    if column.null_count and not allow_null:
        raise InputError(f"{name}, row {int(np.argmax(column.is_null().to_numpy()))} is null")
    return column


def _from_objects(values: np.ndarray | list[object], name: str) -> pa.ChunkedArray:
    if isinstance(values, np.ndarray) and values.dtype != object:
        values = values.tolist()
    if (buffers := _core.join_strings(values)) is not None:
        return pa.chunked_array([from_buffers(buffers)])
    try:
        return pa.chunked_array([pa.array(values, pa.large_string(), from_pandas=True)])
    except (pa.ArrowException, UnicodeError) as error:
        for row, value in enumerate(values):
            if isinstance(value, str):
                if any("\ud800" <= character <= "\udfff" for character in value):
                    raise InputError(f"{name}, row {row} holds a lone surrogate") from None
            elif not is_null(value):
                found = type(value).__name__
                message = f"{name}, row {row}: expected a string, found {found}"
                raise InputTypeError(message) from None
        raise InputError(f"{name}: {error}") from None


def to_buffers(texts: pa.Array | pa.ChunkedArray) -> TextBuffers:
    """The offsets and bytes of a `large_string` column, with nulls as empty strings."""
    if texts.null_count:
        texts = texts.fill_null("")
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    if len(texts) == 0:
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offsets, data = texts.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8)
    return offsets, np.frombuffer(data or b"", np.uint8)


def offsets_of(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def text_bytes(texts: pa.Array) -> int:
    offsets, _ = to_buffers(texts)
    return int(offsets[-1] - offsets[0])


def from_buffers(buffers: TextBuffers) -> pa.LargeStringArray:
    offsets, data = buffers
    return pa.LargeStringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data[: offsets[-1]])
    )
