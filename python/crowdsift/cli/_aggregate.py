"""The commands `crowdsift aggregate` and `crowdsift evaluate`: each makes one call, and prints."""

from argparse import Namespace
from typing import Any

import crowdsift
from crowdsift import tables
from crowdsift._report._workers import named_groups
from crowdsift.aggregation.core._groups import listed
from crowdsift.cli._shared import file_format, is_for_terminal, named, running, shows_progress
from crowdsift.cli._terminal import counted, say, say_guarded, say_rows, show, write
from crowdsift.errors import InputError

_SAME_IN_BOTH = (
    *("blanks", "encoder", "task", "worker", "text", "embedding", "raw"),
    *("label", "label_separator", "weight", "worker_from_file", "exact_labels", "empty_gold"),
    *("gold_task", "gold_text", "gold_encoding", "gold_header", "gold_sheet"),
)


def aggregate(options: Namespace) -> None:
    same = named(options, "keep", "gold", "report", *_SAME_IN_BOTH) | file_format(options)
    same |= {"method": options.method or "consensus", "parameters": _parameters(options)}
    same |= named(options, "model", "save_model", "max_error", "ask_below")
    same["exclude_workers"] = options.exclude_worker
    same["readmit_workers"] = options.readmit_worker
    output = None if is_for_terminal(options) else options.output or "-"
    with running(options) as how:
        same |= how | {"workers_output": options.workers}
        done = crowdsift.aggregate_files(options.files, output, **same)
    if done.results is not None:
        show(done.results)
    if not options.quiet:
        say_rows(done.summary)
        workers = f" from {counted(len(done.workers), 'worker')}" if len(done.workers) else ""
        gold = f", {done.n_gold_tasks:,} of them gold" if done.n_gold_tasks else ""
        fields = f" with {len(done.methods)} fields" if len(done.methods) > 1 else ""
        methods = " and ".join(dict.fromkeys(done.methods.values()))
        say(f"Aggregated {counted(done.n_tasks, 'task')}{fields}{workers} by {methods}{gold}.")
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


def evaluate(options: Namespace) -> None:
    output = None if is_for_terminal(options) or options.output == "-" else options.output
    same = named(options, *_SAME_IN_BOTH) | file_format(options)
    same |= {"methods": options.method, "parameters": _parameters(options)}
    same["by_answers"] = options.by_answers
    same |= {"n_jobs": options.jobs, "progress": shows_progress(options)}
    rows = crowdsift.evaluate(options.files, options.gold, output, **same)
    if is_for_terminal(options):
        show(rows)
    elif output is None:
        with tables.TableWriter(None, options.raw) as writer:
            write(rows, writer)
    if not options.quiet:
        say_rows(tables.ReadSummary(**rows.attrs["summary"]))
        _say_unknown_gold(rows.attrs["unknown_gold"], options)
        measures = {"wer": "WER, which ignores case and punctuation,", "accuracy": "Accuracy"}
        for name in filter(rows.__contains__, measures):
            say(
                f"{measures[name]} is in percent, averaged over the {rows['tasks'].max():,} of "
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
