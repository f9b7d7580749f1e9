"""Holds workers and labels as codes, in Arrow dictionaries.

They recur so often that their codes take a small part of the memory and the time that they would.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import Codes
from crowdsift._data.label_lists import LABEL_LISTS, is_coded, keys_of_lists, lists_of_keys
from crowdsift._data.texts import to_buffers


def with_columns(table: pa.Table, columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> pa.Table:
    return pa.table({it: columns.get(it, table[it]) for it in table.column_names})


def coded_names(table: pa.Table) -> list[str]:
    return [it.name for it in table.schema if pa.types.is_dictionary(it.type)]


def _numbered(column: pa.ChunkedArray, is_sorted: bool) -> tuple[Codes, pa.Array]:
    """Each row's code, and each code's value. A null has the code of an empty value."""
    is_labels = column.type == LABEL_LISTS
    keys = (keys_of_lists(column).cast(pa.large_binary()) if is_labels else column).combine_chunks()
    codes, first_rows = _core.factorize(to_buffers(keys), is_sorted)
    return codes, keys.take(first_rows).fill_null("")


def with_codes(table: pa.Table) -> pa.Table:
    coded = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name == "worker" or column.type == LABEL_LISTS:
            codes, values = _numbered(column, False)
            is_null = column.is_null().to_numpy() if column.null_count else None
            coded[name] = pa.DictionaryArray.from_arrays(codes, values, is_null, safe=False)
    return with_columns(table, coded)


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    plain = column.cast(column.type.value_type)
    return lists_of_keys(plain.cast(pa.large_string())) if is_coded(column) else plain


def without_codes(table: pa.Table) -> pa.Table:
    columns = {it: decoded(table[it]) for it in coded_names(table)}
    return with_columns(table, columns) if columns else table


def shared_codes(tables: Sequence[pa.Table]) -> list[dict[str, tuple[Codes, pa.Array]]]:
    """For each table and coded column: the new code for each of its own, and the sorted values of
    all tables. Each column has one chunk."""
    found: list[dict[str, tuple[Codes, pa.Array]]] = [{} for _ in tables]
    for name in coded_names(tables[0]):
        own = [it[name].chunk(0).dictionary for it in tables]
        codes, values = _numbered(pa.chunked_array(own), True)
        parts = np.split(codes, np.cumsum(list(map(len, own)))[:-1])
        for changes, part in zip(found, parts, strict=True):
            changes[name] = part, values
    return found


def recoded(
    table: pa.Table, changes: Mapping[str, tuple[Codes, pa.Array]], *, threads: int = 1
) -> pa.Table:
    columns = {}
    for name, (codes, values) in changes.items():
        new = pc.take(codes, table[name].chunk(0).indices)
        columns[name] = pa.DictionaryArray.from_arrays(new, values, safe=False)
    return with_columns(table, columns) if columns else table
