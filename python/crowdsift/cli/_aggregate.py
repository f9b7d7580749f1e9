"""The commands `crowdsift aggregate` and `crowdsift evaluate`: each makes one call, and prints."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

import crowdsift
from crowdsift import tables
from crowdsift._report._numbers import counted
from crowdsift._report._workers import named_groups
from crowdsift.aggregation.core._groups import listed
from crowdsift.aggregation.pipeline._registry import METHODS
from crowdsift.cli._flags import (
    YES_OR_NO,
    Commands,
    add_command,
    add_reading,
    add_scale,
    adder,
    html_path,
)
from crowdsift.cli._shared import cluster_client, is_for_terminal, keywords
from crowdsift.cli._terminal import print_tsv, say, say_guarded, say_rows, show
from crowdsift.errors import InputError

_METHOD_FLAG = {"action": "append", "type": str.lower, "choices": METHODS}
_MEASURES = {
    "wer": "WER, which ignores case and punctuation, is in percent, averaged",
    "accuracy": "Accuracy is in percent, averaged",
    "mean_error": "The mean error is in the ratings' own unit, averaged",
    "f1": "F1 is in percent, and counts whole spans",
    "pair_accuracy": "Pair accuracy is the percentage of pairs in the true order, averaged",
}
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
        raise ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    as_json = {"true": "true", "false": "false", "none": "null"}.get(value.lower(), value)
    try:
        return name.strip().replace("-", "_"), json.loads(as_json)
    except ValueError:
        return name.strip().replace("-", "_"), value


def _add_answers(parser: ArgumentParser) -> None:
    add = adder(parser)
    setting = "set a parameter of the method's Python class, such as n_iter=10; may be repeated"
    add("--set", "NAME=VALUE", setting, type=_setting, action="append", default=[])
    blanks = "abstain: an empty answer is no answer. vote: it says that nothing is there"
    blanks += " (default: abstain for one field, and vote for several)"
    add("--blanks", None, blanks, choices=("abstain", "vote"), type=str.lower)
    encoder = "the name or folder of a model that turns texts into embeddings, for rasa, hrrasa"
    add("--encoder", "MODEL", f"{encoder} and closest (default: compare the spelling)")
    add("--device", "NAME", "where --encoder runs, such as cpu or cuda:1 (default: a GPU if any)")
    columns = {"task": "the task's id, or a part of it", "worker": "the worker's id"}
    columns["text"] = "an answer in free text, or a pattern such as 'Answer.*'"
    columns["label"] = "an answer that is a label, or a pattern"
    columns["rating"] = "an answer that is a score, a grade or a measurement, or a pattern"
    columns["spans"] = "an answer that marks parts of a text, as offsets or BIO tags, or a pattern"
    columns["ranking"] = "an answer that lists items with the best first, or a pattern"
    several = set(columns)
    columns["weight"] = "a number that says how much each answer counts"
    columns["embedding"] = "stored embeddings, to use instead of an encoder"
    add_reading(parser, several, **columns)
    add = adder(parser, "reading the gold, which is the file of true answers")
    add("--gold-task", "COLUMN", "the column with the task's id; may be repeated", action="append")
    add("--gold-text --gold-label --gold-column", "COLUMN", "the column with the true answer")
    empty = "what an empty cell means: that nothing is there, or that the answer is unknown"
    empty += " (default: unknown wherever most workers answered)"
    add("--empty-gold", None, empty, choices=("nothing", "unknown"), type=str.lower)
    add("--gold-encoding", "NAME", "the encoding of the file (default: utf-8)")
    add("--gold-sheet", "NAME", "the sheet to read, if the workbook has several")
    add("--gold-header", None, "whether the file has a row of column names", action=YES_OR_NO)


def add_aggregate(commands: Commands) -> None:
    purpose = "find each task's best answer, and how reliable each worker is"
    parser = add_command(commands, "aggregate", purpose, _AGGREGATE_EXAMPLES, _aggregate)
    add = adder(parser)
    method = "how to choose (default: consensus); a form may have one for each kind of answer: "
    method += ", ".join(METHODS)
    add("--method", "NAME", method, **_METHOD_FLAG)
    keep = "copy a column that belongs to the task into the result; may be repeated"
    add("--keep", "COLUMN", keep, action="append")
    add("--gold", "FILE", "the true answers to some tasks, which show which workers to trust")
    workers = "write a table with each worker's skill and error rate"
    add("--workers", "OUT", workers, dest="workers_output")
    add(
        "--report", "OUT.html", "write a page on the workers and the doubtful tasks", type=html_path
    )
    soft = "add a column with each label's probability, to train a model on soft labels"
    add("--probabilities", None, soft, action="store_true")
    _add_answers(parser)
    add = adder(parser, "daily batches")
    add("--model", "FILE", "start from what earlier batches have taught")
    add("--save-model", "OUT", "write what has been learned so far; it may replace --model")
    exclude = "leave out this worker's answers, and with --save-model ban them; may be repeated"
    add("--exclude-worker", "ID", exclude, dest="exclude_workers", action="append", default=[])
    readmit = "lift the model's ban of this worker; may be repeated"
    add("--readmit-worker", "ID", readmit, dest="readmit_workers", action="append", default=[])
    accept = "with --gold, accept as many tasks as keeps their mean error below this, such as 0.05"
    add("--max-error", "SHARE", accept, type=float)
    ask = "say which tasks are below this confidence, such as 0.9, and which workers to ask"
    add("--ask-below", "CONFIDENCE", ask, type=float)
    add_scale(parser)


def add_evaluate(commands: Commands) -> None:
    purpose = "compare the methods' errors and time on tasks whose true answer is known"
    parser = add_command(commands, "evaluate", purpose, _EVALUATE_EXAMPLES, _evaluate)
    add = adder(parser)
    add("--gold", "FILE", "the true answers, which no method sees", required=True)
    by_answers = "give the error for each number of answers a task, to show what another one buys"
    add("--by-answers", None, by_answers, action="store_true")
    method = "a method to run; may repeat (default: all)"
    add("--method", "NAME", method, dest="methods", **_METHOD_FLAG)
    _add_answers(parser)


def _aggregate(options: Namespace) -> None:
    same = keywords(options, "set")
    same |= {"method": options.method or "consensus", "parameters": _parameters(options)}
    output = None if is_for_terminal(options) else options.output or "-"
    with cluster_client(options) as client:
        done = crowdsift.aggregate_files(options.files, output, client=client, **same)
    if done.results is not None:
        show(done.results)
    if not options.quiet:
        say_rows(done.summary)
        workers = f" from {counted(len(done.workers), 'worker')}" if len(done.workers) else ""
        gold = f", {done.n_gold_tasks:,} of them gold" if done.n_gold_tasks else ""
        fields = f" with {len(done.methods)} fields" if len(done.methods) > 1 else ""
        methods = " and ".join(dict.fromkeys(done.methods.values()))
        say(f"Aggregated {counted(done.n_tasks, 'task')}{fields}{workers} by {methods}{gold}.")
        for name, measure, value in done.agreement.dropna().itertuples():
            about = f" on {name}" if fields else ""
            say(f"The workers' agreement{about} is {value:.2f} ({measure}), where 1 is perfect.")
        if len(rules := done.spellings.sort_values("tasks", ascending=False, kind="stable")):
            some = ", ".join(f"{a} → {b}" for a, b in rules[["typed", "spelling"]][:5].to_numpy())
            found = f"{counted(len(rules), 'spelling')} from the gold, such as {some}"
            if same["parameters"].get("respell"):
                say(f"Applied {found}. --report lists them.")
            else:
                say(f"Learned {found}. --report lists them, and --set respell=true applies them.")
        _say_unknown_gold(done.n_unknown_gold, options)
        if alike := named_groups(done.workers.reset_index(), "nearly_always_agrees"):
            say(
                f"These workers nearly always agree, and keep their votes: {listed(alike)}. "
                "Gold for some of their tasks would show whether they are right."
            )
        say_guarded(done.n_guarded)


def _evaluate(options: Namespace) -> None:
    output = None if is_for_terminal(options) or options.output == "-" else options.output
    same = keywords(options, "set")
    same |= {"parameters": _parameters(options)}
    rows = crowdsift.evaluate(options.files, output=output, **same)
    if is_for_terminal(options):
        show(rows)
    elif output is None:
        print_tsv(rows, options.raw)
    if not options.quiet:
        say_rows(tables.ReadSummary(**rows.attrs["summary"]))
        _say_unknown_gold(rows.attrs["unknown_gold"], options)
        for name in filter(rows.__contains__, _MEASURES):
            say(
                f"{_MEASURES[name]} over the {rows['tasks'].max():,} of "
                f"{rows.attrs['gold_tasks']:,} gold tasks that have answers."
            )


def _say_unknown_gold(cells: int, options: Namespace) -> None:
    if cells:
        advice = (
            ", because the workers answered there. If such a cell means that nothing is there, "
            "pass --empty-gold nothing"
        )
        advice = "" if options.empty_gold else advice
        say(f"Took {counted(cells, 'empty gold cell')} as unknown{advice}.")


def _parameters(options: Namespace) -> dict[str, Any]:
    names = [name for name, _ in options.set]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"--set gives {name} more than once")
    return dict(options.set)
