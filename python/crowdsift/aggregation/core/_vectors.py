"""Accepts embeddings in many forms, and hands them to Rust without a copy where it can."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes
from crowdsift._data.texts import by_position, is_null
from crowdsift.errors import InputError, InputTypeError

Matrix: TypeAlias = NDArray[np.floating]
Objects: TypeAlias = NDArray[np.object_]
NameRow: TypeAlias = Callable[[int], str]


def objects(values: Collection[object]) -> Objects:
    """Returns a 1-D array of the items. `np.array` would stack equally long ones into a matrix."""
    return np.fromiter(values, object, len(values))


@dataclass(frozen=True)
class Embeddings:
    vectors: _core.Vectors
    # A function from row numbers to those rows' embeddings, each as a NumPy array.
    arrays: Callable[[Codes], Objects]

    def select(self, rows: Codes) -> "Embeddings":
        return Embeddings(self.vectors.select(rows), lambda wanted: self.arrays(rows[wanted]))


def read_embeddings(values: Any, name: str, name_row: NameRow | None = None) -> Embeddings:
    """Reads a column or matrix of embeddings. Contiguous float32 and float64 are not copied.

    NaN is not looked for here, because the Rust code finds it while it reads the values.
    """
    name_row = name_row or (lambda row: f"{name}, row {row}")
    is_tensor = hasattr(values, "__array__") and len(getattr(values, "shape", ())) == 2
    if isinstance(values, pd.DataFrame) or is_tensor:
        values = np.asarray(values)
    column = by_position(values, name)
    if isinstance(column, pa.ChunkedArray):
        return from_matrices(_arrow_matrices(column, name_row))
    if isinstance(column, np.ndarray) and column.dtype != object and len(column):
        _check_vector(column[0], name_row(0))
        return from_matrices([column])
    rows = column if isinstance(column, np.ndarray) and column.ndim == 1 else objects(column)
    vectors = _core.Vectors.borrow(rows, 1)
    if vectors is None:
        return from_matrices([_stacked(rows, name_row)])
    return Embeddings(vectors, vectors.owners)


def from_matrices(matrices: Sequence[NDArray[np.number]]) -> Embeddings:
    widest = np.result_type(np.float32, *(matrix.dtype for matrix in matrices))
    kind = np.float32 if widest.itemsize == 4 else np.float64
    plain = [np.require(matrix, kind, ["C", "A", "E"]) for matrix in matrices]
    vectors = _core.Vectors.borrow(objects(plain), 2)
    if vectors is None:
        raise InputError("the embeddings must all have the same number of values, and at least one")
    starts = np.cumsum([0, *map(len, plain)])

    def arrays(rows: Codes) -> Objects:
        parts = np.searchsorted(starts, rows, "right") - 1
        places = zip(parts.tolist(), (rows - starts[parts]).tolist(), strict=True)
        return np.fromiter((plain[part][row] for part, row in places), object, len(rows))

    return Embeddings(vectors, arrays)


def _check_vector(value: object, place: str) -> NDArray[np.number]:
    if is_null(value):
        raise InputError(f"{place} is null")
    try:
        vector = np.asarray(value)
        if vector.dtype == object and vector.ndim == 1:
            vector = vector.astype(np.float64)
    except (TypeError, ValueError):
        vector = np.asarray("")
    if vector.ndim != 1 or vector.dtype.kind not in "fiub":
        found = type(value).__name__ + (f" of shape {vector.shape}" if vector.ndim > 1 else "")
        raise InputTypeError(f"{place}: expected a flat vector of real numbers, found {found}")
    if len(vector) == 0:
        raise InputError(f"{place} has no values")
    return vector


def _ragged(place: str, found: int, expected: int) -> InputError:
    return InputError(f"{place} has {found} values, and the first has {expected}")


def _stacked(rows: Objects, name_row: NameRow) -> NDArray[np.number]:
    try:
        matrix = np.array(rows.tolist())
        if matrix.ndim == 2 and matrix.dtype.kind in "fiub" and matrix.size:
            return matrix
    except (TypeError, ValueError):
        pass
    vectors: list[NDArray[np.number]] = []
    for row, value in enumerate(rows):
        vectors.append(_check_vector(value, name_row(row)))
        if len(vectors[row]) != len(vectors[0]):
            raise _ragged(name_row(row), len(vectors[row]), len(vectors[0]))
    return np.array(vectors)


def _arrow_matrices(column: pa.ChunkedArray, name_row: NameRow) -> list[NDArray[np.number]]:
    matrices: list[NDArray[np.number]] = []
    start = 0
    for chunk in (chunk for chunk in column.chunks if len(chunk)):
        chunk = getattr(chunk, "storage", chunk)
        if chunk.null_count:
            raise InputError(f"{name_row(start + pc.index(chunk.is_null(), True).as_py())} is null")
        if not matrices:
            width = len(_check_vector(chunk[0].as_py(), name_row(0)))
        if not pa.types.is_fixed_size_list(chunk.type):
            lengths = pc.list_value_length(chunk).to_numpy()
            if (lengths != width).any():
                row = int(np.argmax(lengths != width))
                raise _ragged(name_row(start + row), int(lengths[row]), width)
        # For a sliced chunk, `.values` would also give the rows outside the slice.
        matrices.append(chunk.flatten().to_numpy(zero_copy_only=False).reshape(-1, width))
        start += len(chunk)
    return matrices
