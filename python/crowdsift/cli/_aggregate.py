"""The commands `crowdsift aggregate` and `crowdsift evaluate`: each makes one call, and prints."""

from argparse import Namespace

import crowdsift
from crowdsift import tables
from crowdsift.aggregation._registry import make_estimator
from crowdsift.cli._shared import file_format, is_for_terminal, named, running, shows_progress
from crowdsift.cli._terminal import counted, say, say_guarded, say_rows, show, write

_SAME_IN_BOTH = (
    *("blanks", "encoder", "task", "worker", "text", "embedding"),
    *("gold_task", "gold_text", "gold_encoding", "gold_header", "gold_sheet"),
)


def aggregate(options: Namespace) -> None:
    same = named(options, "raw", "gold", "report", *_SAME_IN_BOTH) | file_format(options)
    same["method"] = make_estimator(options.method, bool(options.embedding), dict(options.set))
    output = None if is_for_terminal(options) else options.output or "-"
    with running(options) as how:
        same |= how | {"workers_output": options.workers}
        done = crowdsift.aggregate_files(options.files, output, **same)
    if done.results is not None:
        show(done.results)
    if not options.quiet:
        say_rows(done.summary)
        workers = f" from {counted(len(done.workers), 'worker')}" if len(done.workers) else ""
        gold = f", {done.n_gold_tasks:,} of them gold" if options.gold else ""
        say(f"Aggregated {counted(done.n_tasks, 'task')}{workers} by {options.method}{gold}.")
        say_guarded(done.n_guarded)


def evaluate(options: Namespace) -> None:
    output = None if is_for_terminal(options) or options.output == "-" else options.output
    same = named(options, *_SAME_IN_BOTH) | file_format(options)
    same |= {"methods": options.method, "parameters": dict(options.set)}
    same |= {"n_jobs": options.jobs, "progress": shows_progress(options)}
    rows = crowdsift.evaluate(options.files, options.gold, output, **same)
    if is_for_terminal(options):
        show(rows)
    elif output is None:
        with tables.TableWriter(None) as writer:
            write(rows, writer)
    if not options.quiet:
        say_rows(tables.ReadSummary(**rows.attrs["summary"]))
        say(
            f"WER is in percent, averaged over the {rows['tasks'].max():,} of "
            f"{rows.attrs['gold_tasks']:,} gold tasks that have answers, without regard to case "
            "or punctuation."
        )
