"""The flags and help of `crowdsift aggregate` and `crowdsift evaluate`."""

import argparse
import json

from crowdsift.aggregation.pipeline._registry import METHODS
from crowdsift.cli import _aggregate, _flags
from crowdsift.cli._flags import YES_OR_NO, add_command, add_reading, add_scale, adder, html_path

_AGGREGATE_EXAMPLES = """
  crowdsift aggregate toloka.tsv -o answers.csv --report report.html
  crowdsift aggregate votes.csv --label sentiment -o labels.csv --workers workers.csv
  crowdsift aggregate forms.csv --text 'Answer.*' --label Answer.country --keep Input.image
  crowdsift aggregate batch-*.csv --text Answer.summary --method select -o answers.xlsx
  crowdsift aggregate dump/ --method rasa --embedding vector --memory-limit 4GB -o out.parquet"""
_EVALUATE_EXAMPLES = """
  crowdsift evaluate toloka.tsv --gold truth.tsv
  crowdsift evaluate toloka.tsv --gold truth.tsv --method consensus --method rover"""


def _setting(text: str) -> tuple[str, object]:
    """A value is JSON, such as 10, true or {"w1": 2}, or else plain text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    as_json = {"true": "true", "false": "false", "none": "null"}.get(value.lower(), value)
    try:
        return name.strip().replace("-", "_"), json.loads(as_json)
    except ValueError:
        return name.strip().replace("-", "_"), value


def _add_answers(parser: argparse.ArgumentParser) -> None:
    add = adder(parser)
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
    add_reading(parser, {"task", "worker", "text", "label"}, **columns)
    add = adder(parser, "reading the gold, which is the file of true answers")
    add("--gold-task", "COLUMN", "the column with the task's id; may be repeated", action="append")
    add("--gold-text --gold-label", "COLUMN", "the column with the true answer")
    empty = "what an empty cell means: that nothing is there, or that the answer is unknown"
    empty += " (default: unknown wherever most workers answered)"
    add("--empty-gold", None, empty, choices=("nothing", "unknown"), type=str.lower)
    add("--gold-encoding", "NAME", "the encoding of the file (default: utf-8)")
    add("--gold-sheet", "NAME", "the sheet to read, if the workbook has several")
    add("--gold-header", None, "whether the file has a row of column names", action=YES_OR_NO)


def add_aggregate(commands: _flags.Commands) -> None:
    purpose = "find each task's best answer, and how reliable each worker is"
    parser = add_command(commands, "aggregate", purpose, _AGGREGATE_EXAMPLES, _aggregate.aggregate)
    add, methods = adder(parser), {"type": str.lower, "choices": list(METHODS)}
    method = f"how to choose (default: consensus); a form may have two: {', '.join(METHODS)}"
    add("--method", "NAME", method, action="append", **methods)
    keep = "copy a column that belongs to the task into the result; may be repeated"
    add("--keep", "COLUMN", keep, action="append")
    add("--gold", "FILE", "the true answers to some tasks, which show which workers to trust")
    add("--workers", "OUT", "write a table with each worker's skill and error rate")
    add(
        "--report", "OUT.html", "write a page on the workers and the doubtful tasks", type=html_path
    )
    _add_answers(parser)
    add = adder(parser, "daily batches")
    add("--model", "FILE", "start from what earlier batches have taught")
    add("--save-model", "OUT", "write what has been learned so far; it may replace --model")
    exclude = "leave out this worker's answers, and with --save-model ban them; may be repeated"
    add("--exclude-worker", "ID", exclude, action="append", default=[])
    readmit = "lift the model's ban of this worker; may be repeated"
    add("--readmit-worker", "ID", readmit, action="append", default=[])
    accept = "with --gold, accept as many tasks as keeps their mean error below this, such as 0.05"
    add("--max-error", "SHARE", accept, type=float)
    ask = "say which tasks are below this confidence, such as 0.9, and which workers to ask"
    add("--ask-below", "CONFIDENCE", ask, type=float)
    add_scale(parser)


def add_evaluate(commands: _flags.Commands) -> None:
    purpose = "compare the methods' errors and time on tasks whose true answer is known"
    parser = add_command(commands, "evaluate", purpose, _EVALUATE_EXAMPLES, _aggregate.evaluate)
    add, methods = adder(parser), {"type": str.lower, "choices": list(METHODS)}
    add("--gold", "FILE", "the true answers, which no method sees", required=True)
    by_answers = "give the error for each number of answers a task, to show what another one buys"
    add("--by-answers", None, by_answers, action="store_true")
    add(
        "--method", "NAME", "a method to run; may repeat (default: all)", action="append", **methods
    )
    _add_answers(parser)
