"""What reading must know of a kind of answer, and how text and labels are read."""

from collections.abc import Sequence
from typing import ClassVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.label_lists import LABEL_LISTS, keys_of_lists
from crowdsift.tables import _cells, _labels, _names
from crowdsift.tables._names import named
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import TEXT, Chunk, Reader, is_blank
from crowdsift.tables._sources import warn
from crowdsift.tables.platforms._layout import Layout

_JSON = r"""(?s)^(\{\s*["'].*:.*\}|\[\s*["'{\[].*["'}\]l]\s*\]|\[[-\d.\s]+,.*\]|\[\]|\{\})\s*$"""


class CellKind:
    """A subclass needs `name`, `arrow_type` and `parse`."""

    # It also names the option that chooses the columns, and the column of results.
    name: ClassVar[str]
    arrow_type: ClassVar[pa.DataType]
    # The answer that says "there is nothing here", if the kind has one.
    nothing: ClassVar[object] = None
    # Whether an empty cell of the gold may mean that, even outside a form.
    has_empty_truths: ClassVar[bool] = False

    def parse(self, chunk: Chunk, layout: Layout, column: int, separator: str | None) -> pa.Array:
        """Convert a file's column to `arrow_type`. A blank cell becomes null."""
        raise NotImplementedError

    def keys(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        """A text for each answer, which is the same for equal answers and "" for `nothing`."""
        return answers.cast(TEXT)

    def recognised(self, layout: Layout) -> list[int]:
        """The columns that are taken to hold such answers if the user names none."""
        stated = [column for column, name in layout.kinds.items() if name == self.name]
        return stated if layout.is_export else stated or named(layout.reader, [self.name])

    def context(self, layout: Layout) -> list[int]:
        """The columns of the task's own that `parse` reads too."""
        return []

    def possible(self, layout: Layout) -> list[int]:
        """The columns of an export that may hold them, where they are known to be there."""
        return self.recognised(layout)

    def truths(self, reader: Reader, by_field_name: list[int]) -> list[int]:
        """The columns of a gold file that may hold the true answers."""
        found = named(reader, _names.TRUTH) or by_field_name
        return found or named(reader, [self.name], _names.ANSWER, _names.LABEL)

    def is_one_answer(self, items: Sequence[object]) -> bool:
        """Whether a cell with this list can be the answer of a single worker."""
        return len(items) <= 1

    def to_pandas(self, answers: pa.ChunkedArray) -> pd.Series:
        series: pd.Series = answers.to_pandas()
        return series


class TextCells(CellKind):
    name = "text"
    arrow_type = TEXT
    nothing = ""
    has_empty_truths = True

    def parse(self, chunk: Chunk, layout: Layout, column: int, separator: str | None) -> pa.Array:
        cells = layout.texts(chunk, column)
        warn_of_json(chunk, layout.reader.names[column], cells)
        return without_blanks(cells)

    def recognised(self, layout: Layout) -> list[int]:
        return layout.text

    def truths(self, reader: Reader, by_field_name: list[int]) -> list[int]:
        return named(reader, _names.TRUTH) or by_field_name or named(reader, _names.ANSWER)


class LabelCells(CellKind):
    """Every answer is a list, because a later row may have several labels."""

    name = "label"
    arrow_type = LABEL_LISTS
    nothing = ()

    def parse(self, chunk: Chunk, layout: Layout, column: int, separator: str | None) -> pa.Array:
        cells = chunk.columns[column]
        if not (_cells.is_text(cells) or pa.types.is_integer(cells.type)):
            return _labels.as_sets(layout.labels(chunk, column, separator))
        # Labels repeat, so each distinct cell is converted once.
        encoded = cells.dictionary_encode()
        distinct = Chunk(
            chunk.source,
            {column: encoded.dictionary},
            lambda row: chunk.place(pc.index(encoded.indices, row).as_py()),
        )
        return _labels.as_sets(layout.labels(distinct, column, separator)).take(encoded.indices)

    def keys(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        return keys_of_lists(answers)

    def recognised(self, layout: Layout) -> list[int]:
        return layout.label

    def possible(self, layout: Layout) -> list[int]:
        return layout.label or layout.maybe_label

    def truths(self, reader: Reader, by_field_name: list[int]) -> list[int]:
        found = named(reader, _names.TRUE_LABEL, _names.TRUTH) or by_field_name
        return found or named(reader, _names.LABEL, _names.LABEL_LIKE, _names.ANSWER)

    def is_one_answer(self, items: Sequence[object]) -> bool:
        """One worker may tick several labels, but never the same one twice."""
        return len(items) == len(set(map(str, items)))

    def to_pandas(self, answers: pa.ChunkedArray) -> pd.Series:
        """Strings if each answer has exactly one label, and otherwise lists."""
        if pc.any(pc.not_equal(pc.list_value_length(answers), 1)).as_py():
            return pd.Series(answers.to_pylist(), dtype=object)
        return super().to_pandas(self.keys(answers))


TEXT_CELLS, LABEL_CELLS = TextCells(), LabelCells()


def without_blanks(cells: pa.Array) -> pa.Array:
    blank = is_blank(cells)
    return pc.if_else(blank, None, cells) if blank.true_count else cells


def warn_of_json(chunk: Chunk, name: str, cells: pa.Array) -> None:
    """JSON can be a true answer, as in a programming task, so this is not an error."""
    opened = pc.or_(pc.starts_with(cells, "["), pc.starts_with(cells, "{"))
    if opened.true_count and pc.match_substring_regex(cells.filter(opened), _JSON).true_count:
        cause = (
            f"some cells of {quoted(name)} are JSON or printed lists, and are read as they are; "
            f"pick a key with --text {quoted(name + '.KEY')}, read a list of labels with --label, "
            "or name the matching list of workers with --worker"
        )
        warn(chunk.source.error(cause))
