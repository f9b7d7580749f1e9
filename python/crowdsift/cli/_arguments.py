"""The commands' flags and help."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift.aggregation._registry import METHODS
from crowdsift.cli import _aggregate, _audit
from crowdsift.errors import InputError

_YES_OR_NO = argparse.BooleanOptionalAction
_EXAMPLES = {
    "aggregate": """
  crowdsift aggregate toloka.tsv -o answers.csv --report report.html
  crowdsift aggregate votes.csv --label sentiment -o labels.csv --workers workers.csv
  crowdsift aggregate forms.csv --text 'Answer.*' --label Answer.country --keep Input.image
  crowdsift aggregate batch-*.csv --text Answer.summary --method select -o answers.xlsx
  crowdsift aggregate dump/ --method rasa --embedding vector --memory-limit 4GB -o out.parquet""",
    "audit": """
  crowdsift audit train.csv --stopwords en --report audit.html
  crowdsift audit train.tsv --text 1 --label 2 --label-separator , -o artifacts.parquet
  crowdsift audit train.jsonl --tokenizer words --ngrams 2 --by g2 --statement artifacts.md""",
    "evaluate": """
  crowdsift evaluate toloka.tsv --gold truth.tsv
  crowdsift evaluate toloka.tsv --gold truth.tsv --method consensus --method rover""",
}


class _Once(argparse.Action):
    """Stores a value, and refuses a second one, which would otherwise replace it without a word."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: Any = None) -> None:
        given = vars(namespace).setdefault("_given", {})
        if self.option_strings and given.setdefault(self.dest, values) != values:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


class _CommandParser(_Parser):
    _is_mixing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Lets files stand on both sides of a flag."""
        if self._is_mixing:
            return super().parse_known_args(args, namespace)
        self._is_mixing = True
        return self.parse_known_intermixed_args(args, namespace)


def _threads(text: str) -> int:
    try:
        return thread_count(int(text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of threads") from None


def _page(path: str) -> str:
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise argparse.ArgumentTypeError("the name must end in .html")
    return path


def _setting(text: str) -> tuple[str, Any]:
    """A value is JSON, such as 10, true or {"w1": 2}, or else plain text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    as_json = {"true": "true", "false": "false", "none": "null"}.get(value.lower(), value)
    try:
        return name.strip().replace("-", "_"), json.loads(as_json)
    except ValueError:
        return name.strip().replace("-", "_"), value


def _adder(parser: Any, title: str | None = None) -> Callable[..., Any]:
    """A function that adds a flag, from its names, the name of its value, and its help."""
    group = parser if title is None else parser.add_argument_group(title)

    def add(flags: str, metavar: str | None, text: str, **settings: Any) -> None:
        named = {} if metavar is None else {"metavar": metavar}
        group.add_argument(*flags.split(), help=text, **named, **settings)

    return add


def _add_running(parser: argparse.ArgumentParser, unset: Any) -> None:
    add = _adder(parser, "running")
    add("-j --jobs", "N", "threads to use (default: all cores)", type=_threads, default=unset)
    add("-q --quiet", None, "print no progress or summary", action="store_true", default=unset)


def _add_command(commands: Any, name: str, purpose: str, run: Callable[[Any], None]) -> Any:
    about = {"help": purpose, "description": f"{purpose[0].upper()}{purpose[1:]}."}
    parser = commands.add_parser(name, epilog=f"examples:{_EXAMPLES[name]}", **about)
    parser.set_defaults(run=run)
    add = _adder(parser)
    files = "CSV, TSV, JSON, JSON Lines, Parquet or xlsx files, a folder, or - for standard input"
    add("files", "FILE", files, nargs="+")
    add("-o --output", "OUT", "write the result to a .csv, .tsv, .jsonl, .parquet or .xlsx file")
    raw = "do not put an apostrophe before cells that a spreadsheet would run as formulas"
    add("--raw", None, raw, action="store_true")
    return parser


def _add_reading(parser: argparse.ArgumentParser, several: set[str], **columns: str) -> None:
    add = _adder(parser, "reading the input (give a column by its name, or by its number from 1)")
    for name, meaning in columns.items():
        repeats: Any = {"action": "append"} if name in several else {}
        more = "; may be repeated" if repeats else ""
        add(f"--{name}", "COLUMN", f"the column with {meaning}{more}", **repeats)
    add("--label-separator", "TEXT", "what separates several labels in one cell, such as a comma")
    add("--encoding", "NAME", "the encoding of text files, such as cp1252 (default: utf-8)")
    add("--delimiter", "CHARACTER", "the character between cells, if it is not recognised")
    add("--sheet", "NAME", "the sheet to read, if a workbook has several")
    add("--header", None, "whether the files have a row of column names", action=_YES_OR_NO)
    add("--quotes", None, "whether quote marks enclose cells or are plain text", action=_YES_OR_NO)


def _add_scale(parser: argparse.ArgumentParser) -> None:
    add = _adder(parser, "large inputs")
    add("--memory-limit", "SIZE", "memory to use, such as 4GB (default: half of what is free)")
    add("--temp-dir", "DIR", "where to keep what does not fit in memory; a cluster must share it")
    add("--checkpoint", "DIR", "keep finished work here, so that a stopped run can resume")
    add("--scheduler", "ADDRESS", "run the work on the Dask cluster at this address")


def _add_answers(parser: argparse.ArgumentParser) -> None:
    add = _adder(parser)
    setting = "set a parameter of the method's Python class, such as n_iter=10; may be repeated"
    add("--set", "NAME=VALUE", setting, type=_setting, action="append", default=[])
    blanks = "abstain: an empty answer is no answer. vote: it says that nothing is there"
    blanks += " (default: abstain for one field, and vote for several)"
    add("--blanks", None, blanks, choices=("abstain", "vote"), type=str.lower)
    encoder = "the name or folder of a model that turns texts into embeddings, for rasa, hrrasa"
    add("--encoder", "MODEL", f"{encoder} and closest (default: compare the spelling)")
    from_file = "each file holds one worker's or one system's answers, and is named after them"
    add("--worker-from-file", None, from_file, action="store_true")
    columns = {"task": "the task's id, or a part of it", "worker": "the worker's id"}
    columns["text"] = "an answer in free text, or a pattern such as 'Answer.*'"
    columns["label"] = "an answer that is a label, or a pattern"
    columns["weight"] = "a number that says how much each answer counts"
    columns["embedding"] = "stored embeddings, to use instead of an encoder"
    _add_reading(parser, {"task", "worker", "text", "label"}, **columns)
    add = _adder(parser, "reading the gold, which is the file of true answers")
    add("--gold-task", "COLUMN", "the column with the task's id; may be repeated", action="append")
    add("--gold-text --gold-label", "COLUMN", "the column with the true answer")
    add("--gold-encoding", "NAME", "the encoding of the file (default: utf-8)")
    add("--gold-sheet", "NAME", "the sheet to read, if the workbook has several")
    add("--gold-header", None, "whether the file has a row of column names", action=_YES_OR_NO)


def _add_aggregate(commands: Any) -> None:
    purpose = "find each task's best answer, and how reliable each worker is"
    parser = _add_command(commands, "aggregate", purpose, _aggregate.aggregate)
    add, methods = _adder(parser), {"type": str.lower, "choices": list(METHODS)}
    method = f"how to choose (default: consensus); a form may have two: {', '.join(METHODS)}"
    add("--method", "NAME", method, action="append", **methods)
    keep = "copy a column that belongs to the task into the result; may be repeated"
    add("--keep", "COLUMN", keep, action="append")
    add("--gold", "FILE", "the true answers to some tasks, which show which workers to trust")
    add("--workers", "OUT", "write a table with each worker's skill and error rate")
    add("--report", "OUT.html", "write a page on the workers and the doubtful tasks", type=_page)
    _add_answers(parser)
    _add_scale(parser)


def _add_audit(commands: Any) -> None:
    purpose = "find the tokens and phrases that give a label away"
    parser = _add_command(commands, "audit", purpose, _audit.audit)
    add, measures = _adder(parser), _audit.MEASURES
    add("--top", "K", "how many tokens to list for each label (default: 10, all with -o)", type=int)
    by = f"the column to rank tokens by: {', '.join(measures)} (default: score)"
    add("--by", "MEASURE", by, choices=measures, default="score")
    add("--statement", "OUT", "write a summary to publish with the data: .md, .txt, .tex or .tsv")
    add("--report", "OUT.html", "write a page with each label's tokens and examples", type=_page)
    tokenizer = "how to split texts: 'words', or a Hugging Face name or folder"
    add("--tokenizer", None, f"{tokenizer} (default: %(default)s)", default="bert-base-uncased")
    add("--ngrams", "N", "also count phrases of up to N tokens; N is 1 to 3", type=int, default=1)
    add("--min-count", "N", "hide a token found in under N texts of a label", type=int, default=1)
    add("--stopwords", "LANGUAGE|FILE", "words to leave out: a language code, or a file of words")
    special = "a string that must never be split, such as [URL]; may be repeated"
    add("--special-token", "TOKEN", special, action="append", default=[])
    emojis = "keep: each emoji is a token (default). merge: all count as [EMOJI]. plain: leave"
    choices = ("keep", "merge", "plain")
    add("--emojis", None, f"{emojis} them to the tokenizer", choices=choices, default="keep")
    missing = "for a row without a text or label. raise: stop (default). drop: leave it out"
    add("--missing", None, missing, choices=("raise", "drop"), default="raise")
    columns = {"text": "the texts", "label": "the labels"}
    columns["task"] = "the task's id, if each row is one worker's judgment of a text"
    _add_reading(parser, {"task"}, **columns, worker="the id of the worker who made a judgment")
    _add_scale(parser)


def _add_evaluate(commands: Any) -> None:
    purpose = "compare the methods' errors and time on tasks whose true answer is known"
    parser = _add_command(commands, "evaluate", purpose, _aggregate.evaluate)
    add, methods = _adder(parser), {"type": str.lower, "choices": list(METHODS)}
    add("--gold", "FILE", "the true answers, which no method sees", required=True)
    add("--method", "NAME", "a method to run; may repeat (default: all)", action="append", **methods)
    _add_answers(parser)


def make_parser() -> argparse.ArgumentParser:
    examples = "".join(f"\n{text.splitlines()[1]}" for text in _EXAMPLES.values())
    about = "Quality control of crowd-labelled text."
    parser = _Parser(prog="crowdsift", description=about, epilog=f"examples:{examples}")
    parser.add_argument("--version", action="version", version=f"crowdsift {_core.VERSION}")
    _add_running(parser, None)
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, parser_class=_CommandParser
    )
    for add_command in (_add_aggregate, _add_audit, _add_evaluate):
        add_command(commands)
    for command in commands.choices.values():
        _add_running(command, argparse.SUPPRESS)
    return parser
