"""Where an annotation platform's export keeps its tasks, workers and answers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.names import label_text
from crowdsift.tables import _cells, _labels
from crowdsift.tables._reader import Chunk, Reader
from crowdsift.tables._summary import ReadSummary

TRUE = ("true", "1", "1.0", "t", "yes")


def if_true(reason: str) -> dict[str, str]:
    return dict.fromkeys(TRUE, reason)


@dataclass(frozen=True)
class Layout:
    """The numbers, from 0, of the columns of `reader` that could have each role."""

    name: str
    # The file, or a view of it that has a row for each answer and a column for each field.
    reader: Reader
    task: list[int]
    worker: list[int]
    text: list[int]
    label: list[int] = field(default_factory=list)
    # The fields that could be labels, in an export that writes labels as it writes text.
    maybe_label: list[int] = field(default_factory=list)
    # The text that was labelled, for an audit.
    document: list[int] = field(default_factory=list)
    # All that workers filled in, if the platform tells that apart from its other columns.
    answers: Collection[int] = ()
    # If each worker has a column: the one column in which all their answers are stacked.
    stacked: int | None = None
    # If true, the task columns together make up the id. Otherwise one of them must be chosen.
    joint_task: bool = False
    # Whether the export says which columns are its questions. Otherwise their cells must show it.
    is_form: bool = False
    # For each status column, maps a status in lower case to the reason for leaving its row out.
    dropped: dict[int, dict[str, str]] = field(default_factory=dict)
    # Maps a column that holds a whole form as JSON to the columns of the form's fields.
    forms: dict[int, list[int]] = field(default_factory=dict)
    # The fields in which a null means that the worker was not asked.
    optional: Collection[int] = ()
    # Whether a row is known to be one worker's judgment.
    is_export: bool = True
    # What stays the same when a judgment is exported again, and when it was last edited.
    identity: list[int] = field(default_factory=list)
    version: list[int] = field(default_factory=list)
    # The column that marks an answer as true, or each field's column of true answers.
    gold_flag: list[int] = field(default_factory=list)
    gold: dict[int, int] = field(default_factory=dict)
    # How the platform writes, in the columns of `answers`, an empty box and several ticked boxes.
    blank: str | None = None
    separator: str | None = None
    # The fields whose kind is neither text nor labels, with the name of that kind.
    kinds: Mapping[int, str] = field(default_factory=dict)
    # The fields of which the export does not say whether they are choices, or how lists are meant.
    unstated: Collection[int] = ()
    # The fields that are known to be typed, and whose lists are the entries of one text.
    entries: Collection[int] = ()
    # The questions that are not read unless the user asks, with the reason.
    unread: Mapping[int, str] = field(default_factory=dict)
    # The columns that other columns were made from.
    consumed: Collection[int] = ()
    # What the task shows, by which it is known in another project.
    content: list[int] = field(default_factory=list)
    # Whether a worker has an empty list for each task that they never saw.
    lists_unseen_tasks: bool = False
    # Whether a worker can have another name in the next export.
    renames_workers: bool = False
    # By field: the cells that say "no answer".
    missing_marks: Mapping[int, Sequence[str]] = field(default_factory=dict)
    # The text that spans are offsets into, unless the usual names show it.
    marked_text: list[int] | None = None
    # Whether those offsets count an emoji as two characters.
    counts_utf16: bool = False
    # The fields that the platform leaves empty if a worker found nothing to mark.
    empty_is_nothing: Collection[int] = ()
    # Takes a text answer out of a cell that holds JSON.
    unpack: Callable[[str], str] | None = None

    def column_name(self, column: int) -> str:
        return self.reader.names[column] or str(column + 1)

    def own_columns(self) -> list[int]:
        """All columns but those that others were made from, and those that only describe a row."""
        stacked = () if self.stacked is None else (self.stacked - 1, self.stacked)
        origins = {n for it in stacked for n in self.reader.origins(it)} - set(stacked)
        known = {*origins, *self.consumed, *self.forms, *self.dropped, *self.gold.values()}
        known |= {*self.identity, *self.version, *self.gold_flag}
        # The stacked answers get a name that a column of the task's own may have too.
        names = self.reader.names
        known |= {n for it in stacked for n in range(it) if names[n] == names[it]}
        return [number for number in range(len(self.reader.names)) if number not in known]

    def missing(self, chunk: Chunk, column: int) -> pa.Array | None:
        """Mark the cells that say "no answer", if there are any."""
        cells, marks = chunk.columns[column], self.missing_marks.get(column, ())
        if marks == ["NA"] and not _cells.is_text(cells):
            marks = ()
        found = cells.is_null() if self.reader.null_reason else None
        if marks:
            texts = _cells.texts(chunk, column, "--na-value")
            if _cells.is_list(cells):
                texts = pc.if_else(pc.equal(pc.list_value_length(cells), 0), "[]", texts)
            # Few cells are short enough to be a mark, and only those need a closer look.
            is_short = pc.less_equal(
                pc.binary_length(texts), max(len(it.encode()) for it in marks) + 3
            )
            distinct = texts.filter(is_short).unique().to_pylist()
            spellings = [it for it in distinct if it.strip() and label_text(it.strip()) in marks]
            if spellings:
                marked = pc.is_in(texts, pa.array(spellings, texts.type))
                found = marked if found is None else pc.or_(found, marked)
        return found if found is not None and found.true_count else None

    def without_missing(self, chunk: Chunk, column: int) -> Chunk:
        if (missing := self.missing(chunk, column)) is None:
            return chunk
        cells = pc.if_else(missing, None, chunk.columns[column])
        return Chunk(chunk.source, chunk.columns | {column: cells}, chunk.place)

    def without_blank_mark(self, chunk: Chunk, column: int) -> Chunk:
        cells = chunk.columns[column]
        if self.blank is None or column not in self.answers or not _cells.is_text(cells):
            return chunk
        cells = pc.if_else(pc.equal(pc.utf8_trim_whitespace(cells), self.blank), "", cells)
        return Chunk(chunk.source, {column: cells}, chunk.place)

    def texts(self, chunk: Chunk, column: int) -> pa.Array:
        cells = _cells.texts(self.without_blank_mark(chunk, column), column, "--text")
        return _cells.unpacked(chunk, cells, self.unpack) if self.unpack else cells

    def labels(self, chunk: Chunk, column: int, separator: str | None) -> pa.Array:
        separator = separator or (self.separator if column in self.answers else None)
        return _labels.labels(self.without_blank_mark(chunk, column), column, separator)

    def is_dropped(self, chunk: Chunk, summary: ReadSummary) -> pa.Array:
        """Mark the rows that their status leaves out, and count them in `summary`."""
        dropped = pa.repeat(False, len(chunk))
        for column, reasons in self.dropped.items():
            cells = _cells.folded(chunk, column)
            for status, reason in reasons.items():
                rows = pc.and_not(pc.fill_null(pc.equal(cells, status), False), dropped)
                summary.leave_out(reason, rows.true_count)
                dropped = pc.or_(dropped, rows)
        return dropped
