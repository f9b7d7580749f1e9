"""Reads users' files and writes result tables.

`formats` knows how each kind of file is stored, and `platforms` knows which columns each annotation
platform uses. `plans` picks the columns and rows for a job, and `_scan` joins the three into a
stream of record batches.
"""

from crowdsift.tables._fields import Field, KeptColumn
from crowdsift.tables._frames import read_answers, read_gold, read_texts
from crowdsift.tables._listing import resolve
from crowdsift.tables._output_paths import atomic_path, check_outputs, replacing_together
from crowdsift.tables._printable import printable
from crowdsift.tables._reader import Format, is_blank
from crowdsift.tables._request import Request
from crowdsift.tables._scan import (
    FormatOptions,
    Scan,
    frame_column,
    open_answers,
    open_gold,
    scan_answers,
    scan_gold,
    scan_texts,
)
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._writer import TableWriter, check_table_path
from crowdsift.tables.kinds._base import CellKind, LabelCells, TextCells
from crowdsift.tables.plans._gold import one_truth_each

__all__ = [
    "CellKind",
    "Field",
    "Format",
    "FormatOptions",
    "KeptColumn",
    "LabelCells",
    "ReadSummary",
    "Request",
    "Scan",
    "TableWriter",
    "TextCells",
    "atomic_path",
    "check_outputs",
    "check_table_path",
    "frame_column",
    "is_blank",
    "one_truth_each",
    "open_answers",
    "open_gold",
    "printable",
    "read_answers",
    "read_gold",
    "read_texts",
    "replacing_together",
    "resolve",
    "scan_answers",
    "scan_gold",
    "scan_texts",
]
