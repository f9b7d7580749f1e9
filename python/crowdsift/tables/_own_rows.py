"""Fetches some rows of the input as they are, in any order and in bounded memory."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from crowdsift._engine.spool import Spool
from crowdsift._engine.workspace import StrPath
from crowdsift.tables._reader import Reader, as_texts

# A part is read, joined, put in order and written.
_COPIES_OF_A_PART = 4


def _stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Columns are matched by name. One whose types do not fit together becomes text."""
    for name in {name for it in tables for name in it.column_names}:
        try:
            own = [it.select([name]).schema for it in tables if name in it.column_names]
            pa.unify_schemas(own, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            tables = [
                it.set_column(it.column_names.index(name), name, as_texts(it[name].to_pylist()))
                if name in it.column_names
                else it
                for it in tables
            ]
    return pa.concat_tables(tables or [pa.table({})], promote_options="permissive")


def own_rows(
    readers: Sequence[Reader], rows: np.ndarray, memory: int, folder: StrPath | None
) -> Iterator[pa.Table]:
    """Yields at least one table. All have the same columns, and the input is read only once."""
    size = sum(it.size(range(len(it.names))) for it in readers)
    length = len(rows) * memory // max(_COPIES_OF_A_PART * size, memory) + 1
    order, done, first = np.argsort(rows), 0, 0
    rising, schemas = rows[order], list[pa.Schema]()
    with Spool[tuple[np.ndarray, pa.Table]](folder) as spool:
        for reader in readers:
            for table, count in reader.rows_at(rising[done:] - first):
                places, first = order[done : (done := done + len(table))], first + count
                schemas += [] if table.schema in schemas else [table.schema]
                for part in np.unique(owners := places // length).tolist():
                    own = np.flatnonzero(owners == part)
                    spool.add(part, (places[own], table.take(own)))
        columns = _stacked([it.empty_table() for it in schemas])
        for part in range(max(len(rows) - 1, 0) // length + 1):
            found = spool.read(part)
            places = np.concatenate([order[:0], *(it for it, _ in found)])
            yield _stacked([columns, *(it for _, it in found)]).take(np.argsort(places))
