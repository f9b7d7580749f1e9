"""Makes a corpus of the columns of a frame that the user has named."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.columns import Column
from crowdsift._data.frames import ColumnName, Frame, is_frame
from crowdsift._data.texts import text_column
from crowdsift.artifacts.counting._choices import starts_of
from crowdsift.artifacts.counting._corpus import Corpus, concatenated, corpus_of
from crowdsift.artifacts.counting._labels import label_column
from crowdsift.artifacts.counting._pieces import FileTexts
from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables._scan import scan_choices


def splits_of(data: object) -> dict[object, object] | None:
    """The frames in `data` by the names of their splits, or None if it is not made of frames."""
    splits = dict(data) if isinstance(data, Mapping) else {None: data}
    return splits if splits and all(map(is_frame, splits.values())) else None


def names_of(option: str, given: object) -> tuple[ColumnName, ...]:
    names = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(name, str | int) for name in names):
        raise InputTypeError(f"{option} must be a column's name or a list of names")
    return names


def column(frame: Frame, name: ColumnName, option: str) -> Column:
    if (names := frame.names).count(name) != 1:
        problem = "several columns are" if name in names else "no column is"
        known = ", ".join(map(repr, names[:20]))
        raise InputError(f"{problem} named {name!r}: choose one with {option}= from {known}")
    return frame[name]


def text_fields(frame: Frame, names: Sequence[ColumnName]) -> list[pa.ChunkedArray]:
    return [text_column(column(frame, it, "text"), str(it), allow_null=True) for it in names]


def _categories(values: Column, name: ColumnName) -> pa.ChunkedArray:
    """Spells any values as labels are spelled. A missing value is a category too."""
    coded = label_column(values)
    if (coded.lengths() > 1).any():
        raise InputError(f"the metadata column {name!r} must have one value in each row")
    lists = pa.LargeListArray.from_arrays(coded.offsets, coded.names.take(coded.codes))
    return pa.chunked_array([pc.binary_join(lists, pa.scalar("", pa.large_string()))])


def corpus_of_frame(
    frame: Frame,
    text: Sequence[ColumnName],
    label: ColumnName,
    metadata: Sequence[ColumnName],
    drop_missing: bool,
) -> tuple[Corpus, int]:
    """A row's text is missing only if all of its fields are null."""
    first, *more = text_fields(frame, text)
    if more:
        first = pc.if_else(pc.is_null(pc.coalesce(first, *more)), first, first.fill_null(""))
    more = [it.fill_null("") for it in more]
    more += [_categories(column(frame, name, "metadata"), name) for name in metadata]
    return corpus_of(first, column(frame, label, "label"), drop_missing=drop_missing, more=more)


def questions_of(
    frame: Frame, asked: Mapping[str, Any], choices: Mapping[str, Any], drop_missing: bool
) -> tuple[Corpus, int] | None:
    """The options of a frame of choices, and the number of rows dropped. None for any other."""
    if all(it is None for it in choices.values()) and (
        asked["text"] is not None or "text" in frame
    ):
        return None
    missing: Literal["raise", "drop"] = "drop" if drop_missing else "raise"
    if not (scan := scan_choices(frame.data, choices, missing, **asked)):
        return None
    if not (parts := list(FileTexts([scan], {}, None, True))):
        raise InputError("the table has no question with options and a right one")
    corpus = concatenated(parts)
    return corpus, len(frame) - (len(starts_of(corpus)) - 1)
