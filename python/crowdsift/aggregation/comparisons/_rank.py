"""`rank`, which turns files of comparisons into a leaderboard."""

import warnings
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import tables
from crowdsift._data.columns import factorize
from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation.comparisons._scores import Votes
from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables._request import Column
from crowdsift.tables._sources import Sources
from crowdsift.tables.plans._comparisons import scan_comparisons

_Z_95 = 1.96


@dataclass(eq=False)
class Leaderboard:
    """What `rank` returns.

    Attributes:
        results: A row for each `item`, the best first. An item whose `score` is higher by 1 wins
            73% of the time, and the mean score is 0. `low` and `high` are the ends of a 95%
            interval. `comparisons` is the sum of `wins`, `ties` and `losses`. Only the scores of
            one `group` can be compared, because no chain of comparisons leads to another.
        workers: By worker: their `comparisons`, and the share of `ties` in those. `reliability` is
            1 for a typical worker, 0 for one who guesses, and negative for one who prefers the
            worse item. `leaning` is the score that they give to an item for being on the left.
        summary: The numbers of rows that were `read`, `used` and `left_out`.
        n_guarded: How many cells of the output were given an apostrophe, so that a spreadsheet
            does not run them as formulas.

    Example:
        >>> crowdsift.rank("examples/comparisons.csv").workers["leaning"].idxmax()
        'w3'
    """

    results: pd.DataFrame
    workers: pd.DataFrame
    summary: tables.ReadSummary
    n_guarded: int = 0


def rank(
    sources: Sources,
    output: StrPath | None = None,
    *,
    left: Column | None = None,
    right: Column | None = None,
    winner: Column | None = None,
    worker: Column | None = None,
    task: Column | None = None,
    workers: StrPath | None = None,
    raw: bool = False,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> Leaderboard:
    """Turns comparisons between two items into a score for each item, with a 95% interval.

    This is what the command `crowdsift rank` calls. The comparisons must fit in memory.

    Args:
        sources: A path, a glob or a folder, "-" for standard input, a list of them, or a frame.
        output, workers: Files to write the tables of the items and of the workers to.
        left, right: The columns with the two items, if they are not recognised by their names.
        winner: The column that names the winning item or side, or says that it was a tie.
        worker: The column with the worker's id, if there is one.
        task: The column that says which comparisons were of the same two outputs, such as the
            prompt. Such votes tend to agree, so together they count for less in the intervals.
        raw: True puts no apostrophe before cells that a spreadsheet would run as formulas.
        encoding, header, delimiter, sheet, quotes: As for `read_answers`.

    Example:
        >>> crowdsift.rank("examples/comparisons.csv").results["item"].tolist()
        ['oak', 'elm', 'fir']
    """
    asked = {"left": left, "right": right, "winner": winner, "worker": worker, "task": task}
    scan = scan_comparisons(
        sources, asked, tables.Format(encoding, header, delimiter, sheet, quotes)
    )
    tables.check_outputs([output, workers], scan.files)
    if not len(rows := scan.table()):
        raise InputError("the input has no comparison between two different items")
    items = factorize(pa.chunked_array([*rows["left"].chunks, *rows["right"].chunks]), "item")
    votes = Votes(
        items.codes[: len(rows)], items.codes[len(rows) :], rows["wins"].to_numpy(), items.count
    )
    if workers is not None and "worker" not in rows.column_names:
        raise InputError("the table of workers needs a column with their ids; give --worker")
    found = Leaderboard(_items(votes, items.index, rows), _workers(votes, rows), scan.summary)
    if count := int(votes.groups.max()):
        warnings.warn(
            f"the items form {count + 1:,} groups that were never compared with each other, so "
            "only the scores within one group can be compared; the column 'group' names them",
            CrowdsiftWarning,
            stacklevel=2,
        )
    with tables.replacing_together(), ExitStack() as stack:
        for path, frame in ((output, found.results), (workers, found.workers.reset_index())):
            if path is not None:
                writer = stack.enter_context(tables.TableWriter(path, raw))
                writer.write(pa.Table.from_pandas(frame, preserve_index=False))
                found.n_guarded += writer.guarded
    return found


def _items(votes: Votes, names: pd.Index, rows: pa.Table) -> pd.DataFrame:
    tasks = factorize(rows["task"], "task").codes if "task" in rows.column_names else None
    scores, margins = votes.scores, _Z_95 * votes.errors(tasks)
    counts = {
        name: votes.by_item(votes.wins == share, votes.wins == 1 - share).astype(np.int64)
        for name, share in (("wins", 1), ("ties", 0.5), ("losses", 0))
    }
    columns = {"item": names, "score": scores, "low": scores - margins, "high": scores + margins}
    table = pd.DataFrame(
        {**columns, "comparisons": sum(counts.values()), **counts, "group": votes.groups + 1}
    )
    return table.sort_values(["group", "score"], ascending=[True, False], ignore_index=True)


def _workers(votes: Votes, rows: pa.Table) -> pd.DataFrame:
    names = ["comparisons", "ties", "reliability", "leaning"]
    if "worker" not in rows.column_names:
        return pd.DataFrame(index=pd.Index([], name="worker"), columns=names)
    workers = factorize(rows["worker"], "worker")
    counts = np.bincount(workers.codes)
    columns = (
        counts,
        np.bincount(workers.codes, votes.wins == 0.5) / counts,
        *votes.habits(workers.codes),
    )
    return pd.DataFrame(dict(zip(names, columns, strict=True)), workers.index)
