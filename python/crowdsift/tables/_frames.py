"""The public functions that read files into pandas.

Each hands its parameters on to its `scan_*` function as `locals()`.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Literal

import pyarrow as pa

from crowdsift.errors import InputError
from crowdsift.tables._fields import Field
from crowdsift.tables._names import unique
from crowdsift.tables._request import Column, Columns
from crowdsift.tables._scan import Scan, scan_answers, scan_gold, scan_texts
from crowdsift.tables._sources import Sources
from crowdsift.tables.kinds import CELL_KINDS
from crowdsift.tables.kinds._base import LABEL_CELLS
from crowdsift.tables.plans._gold import one_truth_each

if TYPE_CHECKING:
    import pandas as pd


def _frame(table: pa.Table, scan: Scan) -> "pd.DataFrame":
    frame: pd.DataFrame = table.to_pandas()
    frame.attrs["summary"] = asdict(scan.summary)
    return frame


def read_answers(
    sources: Sources,
    *,
    task: Columns | None = None,
    worker: Columns | None = None,
    text: Columns | None = None,
    label: Columns | None = None,
    rating: Columns | None = None,
    spans: Columns | None = None,
    ranking: Columns | None = None,
    keep: Columns | None = None,
    weight: Column | None = None,
    embedding: Column | None = None,
    label_separator: str | None = None,
    worker_from_file: bool = False,
    need_worker: bool = True,
    na_values: str | Sequence[str] | None = None,
    blanks: Literal["abstain", "vote"] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> "pd.DataFrame":
    """Read workers' answers from a table or from an annotation platform's export.

    Give a column by its name, in which case and spaces are ignored, or by its number from 1.
    Rejected, cancelled and empty answers are left out and counted.

    Args:
        sources: A path, glob or folder, `"-"` for standard input, or a list of them. An open
            file, a pandas, Polars or Arrow frame or a Hugging Face data set is read in the same
            way.
        task: The column or columns that identify the task, if they are not recognised.
        worker: The column that identifies the worker, if it is not recognised. If each worker has
            a column of answers, give those columns, or a pattern such as `"rater*"`.
        text: The column with the answer, if it is not recognised. For a form, give several
            columns, or a pattern such as `"Answer.*"`.
        label: Like `text`, for answers that are categories.
        rating, spans, ranking: Like `text`, for numbers, for marked parts of a text, and for
            ordered lists.
        keep: Columns or patterns with a task's own data, to carry along as text.
        weight: A column with a number for each answer that says how much it counts.
        label_separator: The text between several labels in one cell, such as `","`.
        worker_from_file: If true, each file holds the answers of one worker, named after it.
        embedding: A column with a list of numbers for each answer.
        need_worker: If false, the files may lack a worker column, and the frame then has none.
        blanks: `"abstain"` leaves empty answers out. `"vote"` keeps them as `""`, for a method
            that counts them as votes. By default they are kept only if there are several fields.
        na_values: The cells that mean "no answer", such as `"-1"`. They never vote.
        encoding: The encoding of text files. The default is UTF-8.
        header: Whether CSV, TSV and xlsx files have a header row. By default, a row with
            known column names is taken as the header.
        delimiter: The cell separator. By default a tab, comma, semicolon or `|` is recognised.
        sheet: The name or number of the sheet to read, if several in a workbook hold data.
        quotes: `False` reads quote marks as plain text, and `True` demands standard quoting.

    Returns:
        A frame with the columns `task`, `worker`, and the answers under their kind's name.
        With several fields, each has a column under its own name. Labels are strings if every
        answer has exactly one, and otherwise lists. Kept columns, `weight` and `embedding` follow
        if they were asked for. `attrs["summary"]` has the row counts `read`, `used` and `left_out`,
        the `layout` that was recognised, the `columns` that were used, and why each `unused` one
        was not.

    Raises:
        InputError: A file is missing, malformed or ambiguous.

    Example:
        >>> answers = crowdsift.read_answers("examples/transcripts.csv")
        >>> answers.head(2)
             task worker                                   text
        0  clip-1     w1  The ferry leaves at noon on weekdays.
        1  clip-1     w2   the fairy leaves at noon on weekdays
        >>> answers.attrs["summary"]["used"], answers.attrs["summary"]["layout"]
        (20, 'a plain table')
    """
    scan = scan_answers(**locals())
    table = scan.with_typed_ids(scan.table())
    frame = _frame(table.drop_columns([it.key for it in scan.fields]), scan)
    for it in scan.fields:
        frame.insert(table.column_names.index(it.key), it.key, it.kind.to_pandas(table[it.key]))
    names = {it.key: it.name for it in scan.fields} | {it.key: it.name for it in scan.kept}
    renamed = {it.key: it.kind.name for it in scan.fields} if len(scan.fields) == 1 else {}
    taken = [*renamed.values(), *(key for key in table.column_names if key not in names)]
    for key, name in names.items():
        taken.append(renamed.setdefault(key, unique(name, taken)))
    return frame.rename(columns=renamed)


def read_texts(
    sources: Sources,
    *,
    text: Columns | None = None,
    label: Column | None = None,
    metadata: Columns | None = None,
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
        text: The column with the text, if it is not recognised, or a list of columns.
        label: The column with the label or list of labels, if it is not recognised.
        metadata: Further columns to read, such as the annotator.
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
        otherwise lists. Several texts and the metadata keep their own names.
        `attrs["summary"]` has the counts `read`, `used` and `left_out`.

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
    names = [it.name for it in scan.fields] if scan.fields[1:] else ["text"]
    names = [names[0], "label", *names[1:], *(it.name for it in scan.kept)]
    if len(set(names)) < len(names):
        raise InputError(f"the result's columns would be {', '.join(names)}; rename one of them")
    frame = _frame(table.rename_columns(names).drop_columns("label"), scan)
    frame.insert(1, "label", LABEL_CELLS.to_pandas(table["label"]))
    return frame


def read_gold(
    sources: Sources,
    *,
    task: Columns | None = None,
    text: Column | None = None,
    label: Column | None = None,
    rating: Column | None = None,
    spans: Column | None = None,
    ranking: Column | None = None,
    label_separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> "pd.Series[str]":
    """Read the gold: the known true answers to tasks.

    Give a column by its name, in which case and spaces are ignored, or by its number from 1.
    A file with two columns and no header is read as tasks and their texts.

    An empty text is kept, and `Consensus.fit` decides what it means. A null, or an empty `GOLDEN:`
    cell in a Toloka export, means that the answer is unknown, and its row is left out.

    Args:
        sources: A path, glob or folder, `"-"` for standard input, or a list of them.
        task: The column that identifies the task, if it is not recognised.
        text: The column with the true answer, if it is not recognised.
        label: The column with the true label. An empty cell there means that it is unknown.
        rating, spans, ranking: Like `label`, for those kinds of answer.
        label_separator: The text between several labels in one cell, such as `","`.
        encoding: The encoding of text files. The default is UTF-8.
        header: Whether CSV, TSV and xlsx files have a header row. By default, a row with
            known column names is taken as the header.
        delimiter: The cell separator. By default a tab, comma, semicolon or `|` is recognised.
        sheet: The name or number of the sheet to read, if several in a workbook hold data.
        quotes: `False` reads quote marks as plain text, and `True` demands standard quoting.

    Returns:
        A Series of texts or labels by task, which can be passed to `fit` as `true_objects`.
        `attrs["summary"]` has the row counts `read`, `used` and `left_out`.

    Raises:
        InputError: A file is missing, malformed or ambiguous, or a task has two true texts.

    Example:
        >>> gold = crowdsift.read_gold("examples/truth.csv")
        >>> gold["clip-1"]
        'The ferry leaves at noon on weekdays.'
    """
    options = dict(locals())
    given = [(it, n) for it in CELL_KINDS if (n := options.pop(it.name)) is not None]
    if given[1:]:
        names = " or ".join(kind.name for kind, _ in given[:2])
        raise InputError(f"give the gold's column as either {names}, not both")
    for own, column in given:
        options |= {"text": column, "fields": [Field("", own)]}
    scan = scan_gold(**options)
    table, kind = one_truth_each(scan.table(), scan.fields[0]), scan.fields[0].kind
    tasks = scan.with_typed_ids(table)["task"].to_pandas().rename("task")
    truths = kind.to_pandas(table["truth"]).set_axis(tasks).rename(kind.name)
    truths.attrs["summary"] = asdict(scan.summary)
    return truths
