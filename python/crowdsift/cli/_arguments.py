"""The commands' flags and help."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift.aggregation.files._methods import METHODS
from crowdsift.cli import _aggregate, _audit
from crowdsift.errors import InputError

_EXAMPLES = {
    "aggregate": """
  crowdsift aggregate toloka.tsv -o answers.csv --report report.html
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


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)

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


def _add_running(parser: argparse.ArgumentParser, unset: Any) -> None:
    group = parser.add_argument_group("running")
    group.add_argument(
        "-j",
        "--jobs",
        type=_threads,
        default=unset,
        metavar="N",
        help="threads (default: all cores)",
    )
    group.add_argument(
        "-q", "--quiet", action="store_true", default=unset, help="no progress or summary"
    )


def _add_command(commands: Any, name: str, purpose: str, run: Callable[[Any], None]) -> Any:
    about = {"help": purpose, "description": f"{purpose[0].upper()}{purpose[1:]}."}
    parser = commands.add_parser(name, epilog=f"examples:{_EXAMPLES[name]}", **about)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx; a folder; - for stdin",
    )
    add("-o", "--output", metavar="OUT", help="write .csv, .tsv, .jsonl, .parquet or .xlsx")
    add(
        "--raw", action="store_true", help="no apostrophe before cells that a spreadsheet would run"
    )
    return parser


def _add_reading(parser: argparse.ArgumentParser, **columns: str) -> None:
    add = parser.add_argument_group("reading (a column is a name, or a number from 1)").add_argument
    for name, meaning in columns.items():
        add(f"--{name.replace('_', '-')}", metavar="COLUMN", help=meaning)
    add("--encoding", metavar="NAME", help="of text files (default: utf-8)")
    add("--delimiter", metavar="CHARACTER", help="between cells, if it is not recognised")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--header", action=argparse.BooleanOptionalAction, help="whether there is a header row")
    add("--quotes", action=argparse.BooleanOptionalAction, help="whether quote marks enclose cells")


def _add_scale(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("large inputs").add_argument
    add("--memory-limit", metavar="SIZE", help="such as 4GB (default: half of the free memory)")
    add("--temp-dir", metavar="DIR", help="where to spill; a cluster's workers must share it")
    add("--checkpoint", metavar="DIR", help="keep finished shards here, and resume from them")
    add("--scheduler", metavar="ADDRESS", help="run the shards on this Dask cluster")


def _add_answers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder", metavar="MODEL", help="a model's name or folder (default: built-in n-grams)"
    )
    _add_reading(
        parser,
        task="the task's id",
        worker="the worker's id",
        text="the answer",
        embedding="stored embeddings, instead of an encoder",
    )
    add = parser.add_argument_group("reading the gold").add_argument
    add("--gold-task", metavar="COLUMN", help="the task's id")
    add("--gold-text", metavar="COLUMN", help="the true answer")
    add("--gold-encoding", metavar="NAME", help="default: utf-8")
    add("--gold-sheet", metavar="NAME", help="of a workbook")
    add("--gold-header", action=argparse.BooleanOptionalAction, help="whether it has a header row")


def make_parser() -> argparse.ArgumentParser:
    examples = "".join(f"\n{text.splitlines()[1]}" for text in _EXAMPLES.values())
    about = "Quality control of crowd-labelled text."
    parser = _Parser(prog="crowdsift", description=about, epilog=f"examples:{examples}")
    parser.add_argument("--version", action="version", version=f"crowdsift {_core.VERSION}")
    _add_running(parser, None)
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, parser_class=_CommandParser
    )

    purpose = "find each task's best answer, and how reliable each worker is"
    aggregate = _add_command(commands, "aggregate", purpose, _aggregate.aggregate)
    add = aggregate.add_argument
    add("--method", type=str.lower, choices=METHODS, default="consensus", help="default: consensus")
    add("--gold", metavar="FILE", help="true answers to some tasks, to learn the skills from")
    add("--workers", metavar="OUT", help="write the table of workers")
    add("--report", type=_page, metavar="OUT.html", help="write a report")
    _add_answers(aggregate)
    _add_scale(aggregate)

    audit = _add_command(commands, "audit", "find the tokens that give a label away", _audit.audit)
    add = audit.add_argument
    add("--top", type=int, metavar="K", help="rows for each label (default: 10, or all with -o)")
    add(
        "--by",
        choices=_audit.MEASURES,
        default="score",
        metavar="MEASURE",
        help=f"rank by {', '.join(_audit.MEASURES)}",
    )
    add("--statement", metavar="OUT", help="write an artifacts statement: .md, .txt, .tex or .tsv")
    add("--report", type=_page, metavar="OUT.html", help="write a report")
    add(
        "--tokenizer",
        default="bert-base-uncased",
        help="'words', or a Hugging Face name or folder (default: %(default)s)",
    )
    add("--ngrams", type=int, default=1, metavar="N", help="the longest phrase, up to 3 tokens")
    add(
        "--min-count",
        type=int,
        default=1,
        metavar="N",
        help="leave out rarer pairs of label and token",
    )
    add("--stopwords", metavar="LANGUAGE|FILE", help="a code such as en, or a file of words")
    add(
        "--special-token",
        action="append",
        default=[],
        metavar="TOKEN",
        help="keep it whole; may repeat",
    )
    add(
        "--emojis",
        choices=("keep", "merge", "plain"),
        default="keep",
        help="each a token, all one, or as the tokenizer has them",
    )
    add(
        "--missing",
        choices=("raise", "drop"),
        default="raise",
        help="for rows without text or label",
    )
    add("--label-separator", metavar="TEXT", help="between several labels in a cell")
    _add_reading(audit, text="the text", label="the label")
    _add_scale(audit)

    purpose = "compare the methods' word error rate and time on answers with known truth"
    evaluate = _add_command(commands, "evaluate", purpose, _aggregate.evaluate)
    add = evaluate.add_argument
    add("--gold", metavar="FILE", required=True, help="true answers, which no method sees")
    add(
        "--method",
        type=str.lower,
        choices=METHODS,
        action="append",
        help="may repeat (default: all)",
    )
    _add_answers(evaluate)

    for command in (aggregate, audit, evaluate):
        _add_running(command, argparse.SUPPRESS)
    return parser
