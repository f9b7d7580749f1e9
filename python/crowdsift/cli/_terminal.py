"""What a person sees. Users' text passes through `printable`, and is never markup."""

import math
import sys
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from crowdsift._report import Mark
from crowdsift._report._numbers import counted
from crowdsift.tables import ReadSummary, TableWriter, printable

_MOST_ROWS = 50
_MOST_CHARACTERS = 300


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def say_rows(summary: ReadSummary) -> None:
    if summary.layout:
        roles = [f"{role}: {', '.join(names)}" for role, names in summary.columns.items() if names]
        say(f"The input is {summary.layout} ({'; '.join(roles)}).")
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in summary.left_out.items())
    left_out = f"left out {summary.read - summary.used:,}" + (f" ({reasons})" if reasons else "")
    say(f"Read {counted(summary.read, 'row')}, used {summary.used:,}, {left_out}.")
    for reason in dict.fromkeys(summary.unused.values()):
        names = [name for name, own in summary.unused.items() if own == reason]
        say(f"Not used: {', '.join(names)} ({reason}).")


def say_guarded(cells: int) -> None:
    if cells:
        say(
            f"Put an apostrophe before {counted(cells, 'cell')} that a spreadsheet would run; "
            "--raw turns that off."
        )


def _item(value: Any) -> str:
    """A label, a span, or some tied items."""
    if isinstance(value, dict):
        return str(Mark(value["start"], value["end"], value["label"], value["text"]))
    return value if isinstance(value, str) else " = ".join(value)


def _cell(value: float | str | Iterable[object] | None) -> str:
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:,.3f}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if value is None:
        return ""
    value = value if isinstance(value, str) else ", ".join(map(_item, value))
    return printable(value[:_MOST_CHARACTERS]) + "…" * (len(value) > _MOST_CHARACTERS)


def show(frame: pd.DataFrame, most_rows: int = _MOST_ROWS) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, column in frame.items():
        numeric = pd.api.types.is_numeric_dtype(column)
        table.add_column(
            str(name), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in frame[:most_rows].itertuples(index=False):
        table.add_row(*(Text(_cell(value)) for value in row))
    Console().print(table)
    if len(frame) > most_rows:
        say(f"These are the first {most_rows:,} of {len(frame):,} rows; -o FILE writes them all.")


def print_tsv(frame: pd.DataFrame, raw: bool) -> int:
    """Write to standard output, and return how many cells were given an apostrophe."""
    with TableWriter(None, raw) as writer:
        writer.write(pa.Table.from_pandas(frame, preserve_index=False))
    return writer.guarded
