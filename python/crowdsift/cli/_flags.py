"""The flags that several commands have."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[ArgumentParser]"
YES_OR_NO = argparse.BooleanOptionalAction


def html_path(path: str) -> str:
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise argparse.ArgumentTypeError("the name must end in .html")
    return path


def adder(parser: ArgumentParser, title: str | None = None) -> Callable[..., None]:
    """A function that adds a flag, from its names, the name of its value, and its help."""
    group = parser if title is None else parser.add_argument_group(title)

    def add(flags: str, metavar: str | None, text: str, **settings: Any) -> None:
        settings |= {} if metavar is None else {"metavar": metavar}
        group.add_argument(*flags.split(), help=text, **settings)

    return add


def add_command(
    commands: Commands, name: str, purpose: str, examples: str, run: Callable[[Namespace], None]
) -> ArgumentParser:
    about, epilog = f"{purpose[0].upper()}{purpose[1:]}.", f"examples:{examples}"
    parser = commands.add_parser(name, help=purpose, description=about, epilog=epilog)
    parser.set_defaults(run=run)
    add = adder(parser)
    files = "CSV, TSV, JSON, JSON Lines, Parquet or xlsx files, a folder, or - for standard input"
    add("files", "FILE", files, nargs="+")
    add("-o --output", "OUT", "write the result to a .csv, .tsv, .jsonl, .parquet or .xlsx file")
    raw = "do not put an apostrophe before cells that a spreadsheet would run as formulas"
    add("--raw", None, raw, action="store_true")
    return parser


def add_reading(parser: ArgumentParser, several: set[str], **columns: str) -> None:
    add = adder(parser, "reading the input (give a column by its name, or by its number from 1)")
    for name, meaning in columns.items():
        repeats = {"action": "append"} if name in several else {}
        more = "; may be repeated" if repeats else ""
        add(f"--{name}", "COLUMN", f"the column with {meaning}{more}", **repeats)
    add("--label-separator", "TEXT", "what separates several labels in one cell, such as a comma")
    exact = "whether labels that differ only in case or spacing stay apart (default: they are one"
    add("--exact-labels", None, f"{exact} label, and a doubt is an error)", action=YES_OR_NO)
    missing = "a cell that means that there is no answer, such as -1; may be repeated"
    add("--na-value", "TEXT", missing, dest="na_values", action="append")
    from_file = "each file holds one worker's or one system's answers, and is named after them"
    add("--worker-from-file", None, from_file, action="store_true")
    add_format(add)


def add_format(add: Callable[..., None]) -> None:
    add("--encoding", "NAME", "the encoding of text files, such as cp1252 (default: utf-8)")
    add("--delimiter", "CHARACTER", "the character between cells, if it is not recognised")
    add("--sheet", "NAME", "the sheet to read, if a workbook has several")
    add("--header", None, "whether the files have a row of column names", action=YES_OR_NO)
    add("--quotes", None, "whether quote marks enclose cells or are plain text", action=YES_OR_NO)


def add_scale(parser: ArgumentParser) -> None:
    add = adder(parser, "large inputs")
    add("--memory-limit", "SIZE", "memory to use, such as 4GB (default: half of what is free)")
    add("--temp-dir", "DIR", "where to keep what does not fit in memory; a cluster must share it")
    add("--checkpoint", "DIR", "keep finished work here, so that a stopped run can resume")
    add("--scheduler", "ADDRESS", "run the work on the Dask cluster at this address")
