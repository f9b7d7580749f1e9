"""Turns a column of ids into integer codes, and matches other values to those ids."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.ids import id_keys, keys_of, shared_keys, warn_of_spaces
from crowdsift._data.lazy import LazyAttribute
from crowdsift._data.names import AS_TYPED, name_among
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.errors import CrowdsiftWarning, InputError, InputTypeError

Codes: TypeAlias = NDArray[np.uint32]
Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Column: TypeAlias = pd.Series | pa.ChunkedArray


@dataclass(frozen=True)
class Ids:
    """A column of ids as integers: a row's code is its id's position in the sorted `index`."""

    codes: Codes
    count: int
    _make_index: Callable[[], pd.Index]
    # For Arrow strings, this gives the ids of `index` without making a Python object of each.
    as_arrow: Callable[[], pa.ChunkedArray] | None = None

    @LazyAttribute
    def index(self) -> pd.Index:
        return self._make_index()

    @property
    def coded(self) -> tuple[Codes, int]:
        return self.codes, self.count


def factorize(column: Column, name: str, threads: int = 1) -> Ids:
    """Gives codes to ids of any hashable type. The index is named `name` and keeps that type."""
    if isinstance(column, pa.ChunkedArray) and not _holds_strings(column):
        column = _to_pandas(column)
    if isinstance(column, pd.Series) and column.dtype == np.dtype(np.int64):
        codes, numbers = _core.factorize_integers(column.to_numpy())
        return Ids(codes, len(numbers), lambda: pd.Index(numbers, name=name, copy=False))
    holds_objects = isinstance(column, pd.Series) and column.dtype == object
    found = _core.factorize_strings(column.to_numpy()) if holds_objects else None
    if found is None and _holds_strings(column):
        # pandas would merge strings that differ only after a NUL.
        texts = to_buffers(text_column(column, f"the column {name!r}"))
        with naming(lambda row: f"the column {name!r}, row {row}"):
            found = _core.factorize(texts, True, threads)
    if found is not None:
        return string_ids(column, name, *found)
    try:
        positions, ids = _factorize_objects(column)
    except TypeError:
        row = next(row for row, value in enumerate(column) if not pd.api.types.is_hashable(value))
        kind = type(column.iloc[row]).__name__
        raise InputTypeError(f"the column {name!r}, row {row}: a {kind} cannot be an id") from None
    if (positions < 0).any():
        raise InputError(f"the column {name!r}, row {int(np.argmax(positions < 0))} is null")
    return Ids(positions.astype(np.uint32), len(ids), lambda: ids.rename(name))


def merged_ids(column: Column, name: str, threads: int = 1) -> Ids:
    """Like `factorize`, but the spellings of one id have one code."""
    ids = factorize(column, name, threads)
    if AS_TYPED.get() or (not ids.as_arrow and _are_exact_numbers(ids.index)):
        return ids
    if ids.as_arrow or ids.index.inferred_type == "string":
        texts = ids.as_arrow() if ids.as_arrow else text_column(ids.index, name)
        warn_of_spaces(texts, name)
        if (keys := id_keys(texts)) is texts:
            return ids
    else:
        keys = keys_of(ids.index)
    if not (is_shared := shared_keys(keys).to_numpy()).any():
        return ids
    spellings = np.where(is_shared, keys.to_numpy(), ids.index.to_numpy(object))
    merged = factorize(pd.Series(spellings).infer_objects(), name)
    return replace(merged, codes=merged.codes[ids.codes])


def _are_exact_numbers(ids: pd.Index) -> bool:
    if ids.dtype.kind == "f" and (np.spacing(np.abs(ids.to_numpy())) > 1).any():
        raise InputError(
            f"the {ids.name} ids are floats too large to be exact, so different ones may have "
            "merged: read them as text"
        )
    return ids.dtype.kind in "iufbmM"


def string_ids(column: Column, name: str, codes: Codes, rows: Codes) -> Ids:
    """The ids of a column of strings whose codes are known. `rows` has a row for each code."""
    if isinstance(column, pa.ChunkedArray):

        @cache
        def strings() -> pa.ChunkedArray:
            return text_column(column, name).take(rows)

        return Ids(codes, len(rows), lambda: _index(_to_pandas(strings()), name), strings)
    # Copy the ids now, because the caller may change the Series before the index is built.
    distinct = take(column, rows)
    return Ids(codes, len(rows), lambda: _index(distinct, name))


def sorted_ids(ids: Sequence[Hashable] | pd.Index, name: str) -> pd.Index:
    """The distinct ones among a list or index of ids, in the order that `factorize` gives."""
    return factorize(pd.Series(ids), name).index


def _to_pandas(column: pa.ChunkedArray) -> pd.Series:
    series: pd.Series = column.to_pandas()
    return series


def _holds_strings(column: Column) -> bool:
    if isinstance(column, pa.ChunkedArray):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        return kind in (pa.string(), pa.large_string(), pa.string_view())
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return pd.api.types.infer_dtype(column, skipna=True) == "string"


def _factorize_objects(column: Any) -> tuple[NDArray[np.intp], pd.Index]:
    with suppress(TypeError, ValueError):
        positions, ids = column.factorize(sort=True)
        return positions, ids
    # Ids that cannot be compared are sorted by repr, so that the rows' order does not matter.
    positions, ids = column.factorize()
    order = np.argsort([repr(value) for value in ids])
    return np.where(positions < 0, -1, np.argsort(order)[positions]), ids[order]


def take(column: Column, rows: Codes) -> pd.Series:
    """Some rows of a column, as a Series of its own type."""
    if isinstance(column, pd.Series):
        # Going through `array` would make pandas look for nulls among Python objects.
        values = column.to_numpy() if column.dtype == object else column.array
        return pd.Series(values.take(rows.astype(np.intp)), dtype=column.dtype, copy=False)
    if _holds_strings(column):
        column = text_column(column, "", allow_null=True)
    return _to_pandas(column.take(rows))


def _index(values: pd.Series, name: str) -> pd.Index:
    # Inferring the type matches the index that pandas itself would give these ids.
    return pd.Index(values.to_numpy() if values.dtype == object else values.array, name=name)


def align_by_id(
    values: object,
    ids: pd.Index,
    name: str,
    *,
    expects_match: bool = True,
    as_text: bool = False,
) -> tuple[Codes, pd.Series]:
    """Matches the keys of a Series or dict to `ids`.

    Returns the codes of the keys that are among `ids` and have a value, and those values. With
    `expects_match`, it warns if no key is among them.
    """
    if isinstance(values, dict):
        keys = pd.Index(list(values), tupleize_cols=False)
        values = pd.Series(np.fromiter(values.values(), object, len(values)), keys, dtype=object)
    if not isinstance(values, pd.Series):
        raise InputTypeError(f"{name} must be a Series or a dict, not {type(values).__name__}")
    keys = values.index.to_flat_index()
    # Ids that were read from files are always text.
    keys = keys.map(partial(name_among, ids)) if as_text else keys
    if keys.has_duplicates:
        raise InputError(f"{name} has {keys[keys.duplicated()].tolist()[0]!r} more than once")
    positions, is_wanted = ids.get_indexer(keys), values.notna().to_numpy()
    are_numbers = all(it.dtype.kind in "iufmM" for it in (ids, keys))
    if ids.name in ("task", "worker") and (positions < 0).any() and not are_numbers:
        if not AS_TYPED.get():
            found = pc.index_in(keys_of(keys), keys_of(ids).combine_chunks()).fill_null(-1)
            positions = np.where(positions < 0, found.to_numpy(), positions)
        is_wanted = is_wanted & ~_is_repeat(np.where(is_wanted, positions, -1), values, name)
    if expects_match and len(keys) and len(ids) and (positions < 0).all():
        one, other = keys[:1].tolist()[0], ids[:1].tolist()[0]
        message = f"no id of {name}, such as {one!r}, is among those of the data, such as {other!r}"
        warnings.warn(message, CrowdsiftWarning, stacklevel=2)
    is_wanted = is_wanted & (positions >= 0)
    return positions[is_wanted].astype(np.uint32), values[is_wanted]


def _is_repeat(positions: NDArray[np.intp], values: pd.Series, name: str) -> NDArray[np.bool_]:
    """Marks the later spellings of an id, whose values must be the same."""
    is_repeat: NDArray[np.bool_] = pd.Index(positions).duplicated() & (positions >= 0)
    firsts = dict(zip(positions[::-1].tolist(), range(len(positions))[::-1], strict=True))
    for row in np.flatnonzero(is_repeat).tolist():
        first = firsts[positions[row]]
        if not np.array_equal(values.iloc[first], values.iloc[row]):
            a, b = values.index[[first, row]]
            raise InputError(f"{name} has different values for {a!r} and {b!r}, which are one id")
    return is_repeat
