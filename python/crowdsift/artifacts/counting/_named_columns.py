"""Takes the named columns out of a DataFrame, an Arrow table, a `Dataset` or a `DatasetDict`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.texts import text_column
from crowdsift.artifacts.counting._corpus import Corpus, corpus_of
from crowdsift.artifacts.counting._labels import label_column
from crowdsift.errors import InputError, InputTypeError


def column_names(frame: Any) -> list[Any] | None:
    """None for anything but a table."""
    names = getattr(frame, "column_names", None) or getattr(frame, "columns", None)
    return None if names is None or isinstance(frame, pd.Series | Mapping) else list(names)


def splits_of(data: Any) -> dict[Any, Any] | None:
    """The tables in `data` by the names of their splits, or None if it is not made of tables."""
    tables = dict(data) if isinstance(data, Mapping) else {None: data}
    return (
        tables if tables and all(column_names(it) is not None for it in tables.values()) else None
    )


def names_of(option: str, given: Any) -> tuple[Any, ...]:
    names = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(name, str | int) for name in names):
        raise InputTypeError(f"{option} must be a column's name or a list of names")
    return names


def column(frame: Any, name: Any, option: str) -> Any:
    names = column_names(frame) or []
    if names.count(name) != 1:
        problem = "several columns are" if name in names else "no column is"
        known = ", ".join(map(repr, names[:20]))
        raise InputError(f"{problem} named {name!r}: choose one with {option}= from {known}")
    if not hasattr(type(frame), "with_format"):
        return frame[name]
    # A `Dataset` that was filtered or shuffled shows its rows only through its indexing.
    cells = frame.with_format("arrow")[:][name]
    return _class_names(cells, getattr(frame, "features", {}).get(name))


def _class_names(cells: pa.ChunkedArray, feature: Any) -> Any:
    """Spells out a `ClassLabel`, or a list of them. Its -1 means that the label is missing."""
    if (names := getattr(getattr(feature, "feature", feature), "names", None)) is None:
        return cells
    whole = cells.combine_chunks()
    codes = whole.values if pa.types.is_nested(whole.type) else whole
    spelled = pa.array(names, pa.string()).take(pc.if_else(pc.less(codes, 0), None, codes))
    if codes is whole:
        return spelled
    return pa.LargeListArray.from_arrays(whole.offsets.cast(pa.int64()), spelled)


def text_fields(frame: Any, names: Sequence[Any]) -> list[pa.ChunkedArray]:
    return [text_column(column(frame, it, "text"), str(it), allow_null=True) for it in names]


def _categories(values: Any, name: Any) -> pa.ChunkedArray:
    """Spells any values as labels are spelled. A missing value is a category too."""
    coded = label_column(values)
    if (coded.lengths() > 1).any():
        raise InputError(f"the metadata column {name!r} must have one value in each row")
    lists = pa.LargeListArray.from_arrays(coded.offsets, coded.names.take(coded.codes))
    return pa.chunked_array([pc.binary_join(lists, pa.scalar("", pa.large_string()))])


def corpus_of_frame(
    frame: Any, text: Sequence[Any], label: Any, metadata: Sequence[Any], drop_missing: bool
) -> tuple[Corpus, int]:
    """A row's text is missing only if all of its fields are null."""
    first, *more = text_fields(frame, text)
    if more:
        first = pc.if_else(pc.is_null(pc.coalesce(first, *more)), first, first.fill_null(""))
    more = [it.fill_null("") for it in more]
    more += [_categories(column(frame, name, "metadata"), name) for name in metadata]
    return corpus_of(first, column(frame, label, "label"), drop_missing=drop_missing, more=more)
