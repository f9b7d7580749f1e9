"""The public functions that read files into pandas.

Each has the parameters of its `scan_*` function, and hands all of them on as `locals()`.
"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal

from crowdsift.tables._names import Column
from crowdsift.tables._plans import one_text_each
from crowdsift.tables._scan import Scan, scan_answers, scan_gold, scan_texts
from crowdsift.tables._sources import Sources

if TYPE_CHECKING:
    import pandas as pd


def _frame(table: Any, scan: Scan) -> "pd.DataFrame":
    frame: pd.DataFrame = table.to_pandas()
    frame.attrs["summary"] = asdict(scan.summary)
    return frame


def read_answers(
    sources: Sources,
    *,
    task: Column | None = None,
    worker: Column | None = None,
    text: Column | None = None,
    embedding: Column | None = None,
    need_worker: bool = True,
    blanks: Literal["abstain", "vote"] = "abstain",
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> "pd.DataFrame":
    """Read workers' answers from a table or a Toloka, Mechanical Turk or Label Studio export.

    Columns are given by name, blind to case and spaces, or by number from 1.
    Rejected, cancelled and empty answers are left out and counted.

    Args:
        sources: A path, glob or folder, `"-"` for standard input, or a list of them.
        task: The column that identifies the task, if it is not recognised.
        worker: The column that identifies the worker, if it is not recognised.
        text: The column with the answer, if it is not recognised.
        embedding: A column with a list of numbers for each answer.
        need_worker: If false, files without a worker column give a frame without one.
        blanks: `"vote"` keeps empty answers as `""`, for a method that counts them as votes.
        encoding: The encoding of text files. The default is UTF-8.
        header: Whether CSV, TSV and xlsx files have a header. By default known names mark one.
        delimiter: The cell separator. By default a tab, comma, semicolon or bar is recognised.
        sheet: A workbook's sheet, by name or number, where several hold data.
        quotes: `False` reads quote marks as plain text, and `True` demands standard quoting.

    Returns:
        The text columns `task`, `worker` and `text`, and an array in each row of `embedding`
        if it was asked for. `attrs["summary"]` has the counts `read`, `used` and `left_out`.

    Raises:
        InputError: A file is missing, malformed or ambiguous.
    """
    scan = scan_answers(**locals())
    return _frame(scan.table(), scan)


def read_texts(
    sources: Sources,
    *,
    text: Column | None = None,
    label: Column | None = None,
    label_separator: str | None = None,
    missing: Literal["raise", "drop"] = "raise",
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> "pd.DataFrame":
    """Read labelled texts.

    Columns are given by name, blind to case and spaces, or by number from 1.

    Args:
        sources: A path, glob or folder, `"-"` for standard input, or a list of them.
        text: The column with the text, if it is not recognised.
        label: The column with the label or list of labels, if it is not recognised.
        label_separator: What stands between several labels in one cell.
        missing: Whether a row without text or label is an error, or is dropped and counted.
        encoding: The encoding of text files. The default is UTF-8.
        header: Whether CSV, TSV and xlsx files have a header. By default known names mark one.
        delimiter: The cell separator. By default a tab, comma, semicolon or bar is recognised.
        sheet: A workbook's sheet, by name or number, where several hold data.
        quotes: `False` reads quote marks as plain text, and `True` demands standard quoting.

    Returns:
        The columns `text` and `label`. Labels are strings if every text has exactly one, and
        otherwise lists. `attrs["summary"]` has the counts `read`, `used` and `left_out`.

    Raises:
        InputError: A file is missing, malformed or ambiguous.
    """
    scan = scan_texts(**locals())
    table = scan.table()
    labels = table["label"].combine_chunks()
    if len(labels.flatten()) == len(labels):
        return _frame(table.set_column(1, "label", labels.flatten()), scan)
    frame = _frame(table.select(["text"]), scan)
    frame["label"] = labels.to_pylist()
    return frame


def read_gold(
    sources: Sources,
    *,
    task: Column | None = None,
    text: Column | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> "pd.Series[str]":
    """Read the true answers to tasks.

    Columns are given by name, blind to case and spaces, or by number from 1.
    Two columns without a header are the task and its text. An empty text is a true answer, and
    means that there is nothing to write.

    Args:
        sources: A path, glob or folder, `"-"` for standard input, or a list of them.
        task: The column that identifies the task, if it is not recognised.
        text: The column with the true answer, if it is not recognised.
        encoding: The encoding of text files. The default is UTF-8.
        header: Whether CSV, TSV and xlsx files have a header. By default known names mark one.
        delimiter: The cell separator. By default a tab, comma, semicolon or bar is recognised.
        sheet: A workbook's sheet, by name or number, where several hold data.
        quotes: `False` reads quote marks as plain text, and `True` demands standard quoting.

    Returns:
        The texts by task, as `true_objects` takes them. `attrs["summary"]` has the counts
        `read`, `used` and `left_out`.

    Raises:
        InputError: A file is missing, malformed or ambiguous, or a task has two true texts.
    """
    scan = scan_gold(**locals())
    texts = _frame(one_text_each(scan.table()), scan).set_index("task")["text"]
    texts.attrs["summary"] = asdict(scan.summary)
    return texts
