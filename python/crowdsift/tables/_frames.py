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

    Give a column by its name, in which case and spaces are ignored, or by its number from 1.
    Rejected, cancelled and empty answers are left out and counted.

    Args:
        sources: A path, glob or folder, `"-"` for standard input, or a list of them.
        task: The column that identifies the task, if it is not recognised.
        worker: The column that identifies the worker, if it is not recognised.
        text: The column with the answer, if it is not recognised.
        embedding: A column with a list of numbers for each answer.
        need_worker: If false, the files may lack a worker column, and the frame then has none.
        blanks: `"abstain"` leaves empty answers out. `"vote"` keeps them as `""`, for a method
            that counts them as votes.
        encoding: The encoding of text files. The default is UTF-8.
        header: Whether CSV, TSV and xlsx files have a header row. By default, a row with
            known column names is taken as the header.
        delimiter: The cell separator. By default a tab, comma, semicolon or `|` is recognised.
        sheet: The name or number of the sheet to read, if several in a workbook hold data.
        quotes: `False` reads quote marks as plain text, and `True` demands standard quoting.

    Returns:
        A frame with the text columns `task`, `worker` and `text`. If `embedding` was given, the
        column `embedding` holds an array in each row. `attrs["summary"]` has the row counts
        `read`, `used` and `left_out`.

    Raises:
        InputError: A file is missing, malformed or ambiguous.

    Example:
        >>> answers = crowdsift.read_answers("examples/transcripts.csv")
        >>> answers.head(2)
             task worker                                   text
        0  clip-1     w1  The ferry leaves at noon on weekdays.
        1  clip-1     w2   the fairy leaves at noon on weekdays
        >>> answers.attrs["summary"]
        {'read': 20, 'used': 20, 'left_out': {}}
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

    Give a column by its name, in which case and spaces are ignored, or by its number from 1.

    Args:
        sources: A path, glob or folder, `"-"` for standard input, or a list of them.
        text: The column with the text, if it is not recognised.
        label: The column with the label or list of labels, if it is not recognised.
        label_separator: The text between several labels in one cell, such as `","`.
        missing: `"raise"` makes a row without a text or label an error. `"drop"` leaves it out.
        encoding: The encoding of text files. The default is UTF-8.
        header: Whether CSV, TSV and xlsx files have a header row. By default, a row with
            known column names is taken as the header.
        delimiter: The cell separator. By default a tab, comma, semicolon or `|` is recognised.
        sheet: The name or number of the sheet to read, if several in a workbook hold data.
        quotes: `False` reads quote marks as plain text, and `True` demands standard quoting.

    Returns:
        The columns `text` and `label`. Labels are strings if every text has exactly one, and
        otherwise lists. `attrs["summary"]` has the counts `read`, `used` and `left_out`.

    Raises:
        InputError: A file is missing, malformed or ambiguous.

    Example:
        >>> crowdsift.read_texts("examples/reviews.csv").head(2)
                                             text     label
        0  The kettle boils fast and looks great.  positive
        1     Great lamp, bright and easy to fit.  positive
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
    """Read the gold: the known true answers to tasks.

    Give a column by its name, in which case and spaces are ignored, or by its number from 1.
    A file with two columns and no header is read as tasks and their texts.

    An empty text is a true answer that means "nothing here". A null, or an empty `GOLDEN:` cell
    in a Toloka export, means that the answer is unknown, and its row is left out.

    Args:
        sources: A path, glob or folder, `"-"` for standard input, or a list of them.
        task: The column that identifies the task, if it is not recognised.
        text: The column with the true answer, if it is not recognised.
        encoding: The encoding of text files. The default is UTF-8.
        header: Whether CSV, TSV and xlsx files have a header row. By default, a row with
            known column names is taken as the header.
        delimiter: The cell separator. By default a tab, comma, semicolon or `|` is recognised.
        sheet: The name or number of the sheet to read, if several in a workbook hold data.
        quotes: `False` reads quote marks as plain text, and `True` demands standard quoting.

    Returns:
        A Series of texts indexed by task, which can be passed to `fit` as `true_objects`.
        `attrs["summary"]` has the row counts `read`, `used` and `left_out`.

    Raises:
        InputError: A file is missing, malformed or ambiguous, or a task has two true texts.

    Example:
        >>> gold = crowdsift.read_gold("examples/truth.csv")
        >>> gold["clip-1"]
        'The ferry leaves at noon on weekdays.'
    """
    scan = scan_gold(**locals())
    texts = _frame(one_text_each(scan.table()), scan).set_index("task")["text"]
    texts.attrs["summary"] = asdict(scan.summary)
    return texts
