"""Recognises pandas, Polars, Arrow and Hugging Face frames, and reads their columns."""

import tempfile
from collections.abc import Mapping
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.columns import Column
from crowdsift._data.texts import by_position
from crowdsift.errors import InputError, InputTypeError, MissingColumnError

ColumnName: TypeAlias = str | int
_STREAMED_ROWS = 50_000


def is_frame(value: object) -> bool:
    """A `DatasetDict` counts too. It is a mapping, whose values are the frames of its splits."""
    # A single column has this interface too, but only a column has a `dtype` or `type`.
    is_column = hasattr(type(value), "dtype") or hasattr(type(value), "type")
    is_table = hasattr(value, "__arrow_c_stream__") and not is_column
    return is_table or hasattr(type(value), "with_format") or hasattr(type(value), "sink_ipc")


def _written_out(data: Any) -> Any:
    """Runs a `LazyFrame` or a streaming data set once. Its rows are then mapped from a temporary
    file, so that they need not fit in memory."""
    with tempfile.TemporaryDirectory(prefix="crowdsift-", ignore_cleanup_errors=True) as folder:
        if hasattr(data, "sink_ipc"):
            data.sink_ipc(path := f"{folder}/rows.arrow", compression=None)
            return pa.ipc.open_file(pa.memory_map(path)).read_all()
        tables: list[pa.Table] = []
        # Each part has its own file, because a stream may learn its columns' types only as it goes.
        for table in data.with_format("arrow").iter(batch_size=_STREAMED_ROWS):
            with pa.ipc.new_file(path := f"{folder}/{len(tables)}.arrow", table.schema) as file:
                file.write(table)
            tables.append(pa.ipc.open_file(pa.memory_map(path)).read_all())
    if not tables:
        raise InputError("the streaming data set has no rows")
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"the streaming data set changes a column's type: {error}") from None
    metadata = data.features and data.features.arrow_schema.metadata
    return table.replace_schema_metadata(metadata or table.schema.metadata)


class Frame:
    """Any supported frame, as columns by name. Rows go by position, not by a pandas index.

    `data` is a pandas or Polars frame as it was given, or else an Arrow table.
    """

    def __init__(self, data: Any) -> None:
        self.is_pandas, self.is_polars = isinstance(data, pd.DataFrame), False
        self._features: Mapping[ColumnName, object] = {}
        if not (self.is_pandas or isinstance(data, pa.Table)):
            if not is_frame(data) or isinstance(data, Mapping):
                kind = type(data).__name__
                raise InputTypeError(f"data must be a pandas, Polars or Arrow frame, not {kind}")
            self.is_polars = hasattr(data, "get_column")
            if not (self.is_polars or hasattr(data, "__arrow_c_stream__") or hasattr(data, "data")):
                self._features, data = getattr(data, "features", None) or {}, _written_out(data)
            elif hasattr(type(data), "with_format"):
                # A filtered or shuffled `Dataset` shows its rows only through its indexing.
                data, self._features = data.with_format("arrow")[:], data.features
            elif not self.is_polars:
                data = pa.table(data)
        self.data = data
        self.names = list(data.schema.names if isinstance(data, pa.Table) else data.columns)

    def __len__(self) -> int:
        return len(self.data)

    def __contains__(self, name: ColumnName) -> bool:
        return name in self.names

    def require(self, *names: ColumnName) -> None:
        for name in names:
            if name not in self.names:
                found = ", ".join(map(repr, self.names[:20])) or "none"
                raise MissingColumnError(f"the column {name!r} is missing; the columns are {found}")
            if self.names.count(name) > 1:
                raise InputError(f"the column {name!r} occurs more than once")

    def __getitem__(self, name: ColumnName) -> Column:
        self.require(name)
        column = self.data[name]
        if isinstance(column, pd.Series):
            return column
        if str(getattr(column, "dtype", "")) == "Object":
            # Polars hands Arrow the addresses of Python objects, not the objects.
            return pd.Series(column.to_list(), dtype=object)
        return by_position(_class_names(column, self._features.get(name)), str(name))


def _class_names(cells: pa.ChunkedArray, feature: object) -> pa.ChunkedArray | pa.Array:
    """Spells out a `ClassLabel`, or a list of them. Its -1 means that the label is missing."""
    if (names := getattr(getattr(feature, "feature", feature), "names", None)) is None:
        return cells
    whole = cells.combine_chunks()
    codes = whole.values if pa.types.is_nested(whole.type) else whole
    spelled = pa.array(names, pa.string()).take(pc.if_else(pc.less(codes, 0), None, codes))
    if codes is whole:
        return spelled
    return pa.LargeListArray.from_arrays(whole.offsets.cast(pa.int64()), spelled)
