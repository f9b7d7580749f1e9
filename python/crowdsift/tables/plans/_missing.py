"""Decides which cells say "no answer", although they are not blank."""

from collections import Counter

from crowdsift.tables._fields import Field
from crowdsift.tables._printable import quoted
from crowdsift.tables._request import Request
from crowdsift.tables._sample import Sample
from crowdsift.tables.kinds._base import LABEL_CELLS, TEXT_CELLS
from crowdsift.tables.platforms._layout import Layout


def _is_number(cell: object) -> bool:
    return str(cell).strip().lstrip("-").replace(".", "", 1).replace(",", "", 1).isdecimal()


def _is_na_missing(layout: Layout, field: Field, column: int, sample: Sample) -> bool:
    """For an NA whose quoting does not show whether R wrote it or a worker did."""
    if field.kind.name not in (TEXT_CELLS.name, LABEL_CELLS.name):
        return True
    name, is_wide = layout.column_name(column), layout.stacked is not None
    if layout.is_export and not is_wide:
        return False
    cells = sample.filled(name)[1]
    others = [it for it in cells if it != "NA"]
    are_numbers = bool(others) and all(map(_is_number, others))
    # Where numbers are in quotes too, the quotes around NA say nothing.
    if len(others) == len(cells) or (layout.reader.quotes_texts and not are_numbers):
        return False
    if is_wide and are_numbers:
        return True
    # A table with a column for each worker needs some mark for the tasks that they did not get.
    if (is_wide and len(others) < 0.9 * len(cells)) or (
        are_numbers and field.kind.name == LABEL_CELLS.name
    ):
        raise layout.reader.source.error(
            f"NA in {quoted(name)} may be an answer, or the mark for a missing one. If it means "
            "that the answer is missing, pass --na-value NA. If it is an answer, pass --na-value "
            "''"
        )
    return False


def _do_empty_lists_vote(layout: Layout, file: int, column: int, sample: Sample) -> bool:
    """A worker who marked most of the texts that anyone marked has seen them all."""
    name = layout.column_name(column)
    marked = Counter(
        f
        for f, it in zip(sample.files, sample.cells(name), strict=True)
        if it not in (None, [], "[]")
    )
    if file not in sample.files or 2 * marked[file] >= len(set(sample.filled(name)[0])):
        return True
    if marked[file]:
        raise layout.reader.source.error(
            "many texts have no spans, and the file does not say whether this worker has seen "
            "them. If so, pass --blanks vote, and if not, pass --blanks abstain"
        )
    return False


def missing_marks(
    layout: Layout, file: int, columns: dict[Field, int], request: Request, sample: Sample
) -> dict[int, list[str]]:
    """By column."""
    marks = {}
    for field, column in columns.items():
        own = list(request.na_values)
        if not own and _is_na_missing(layout, field, column, sample):
            own.append("NA")
        if layout.lists_unseen_tasks and request.blanks != "vote":
            is_open = field.kind.name == "spans" and request.blanks is None
            own += [] if is_open and _do_empty_lists_vote(layout, file, column, sample) else ["[]"]
        marks[column] = own
    return marks
