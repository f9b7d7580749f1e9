"""`crowdsift aggregate` and `crowdsift evaluate`."""

from argparse import Namespace

import pandas as pd

from crowdsift import tables
from crowdsift._engine.runners import LocalRunner
from crowdsift.aggregation.files import _evaluate
from crowdsift.aggregation.files._job import aggregate_files, check_encoder
from crowdsift.aggregation.files._methods import METHODS, WITHOUT_WORKERS
from crowdsift.aggregation.files._partition import hold
from crowdsift.cli._shared import file_format, is_for_terminal, named, running, shows_progress
from crowdsift.cli._terminal import counted, say, say_guarded, say_rows, show, write

_OF_GOLD = ("gold_task", "gold_text", "gold_encoding", "gold_header", "gold_sheet")


def aggregate(options: Namespace) -> None:
    same = named(options, "method", "encoder", "task", "worker", "text", "embedding", "raw")
    same |= named(options, "gold", "report", *_OF_GOLD) | file_format(options)
    output = None if is_for_terminal(options) else options.output or "-"
    with running(options) as how:
        done = aggregate_files(options.files, output, workers_output=options.workers, **same, **how)
    if done.results is not None:
        show(done.results)
    if not options.quiet:
        say_rows(done.summary)
        workers = f" from {counted(len(done.workers), 'worker')}" if len(done.workers) else ""
        gold = f", {done.n_gold_tasks:,} of them gold" if options.gold else ""
        say(f"Aggregated {counted(done.n_tasks, 'task')}{workers} by {options.method}{gold}.")
        say_guarded(done.n_guarded)


def evaluate(options: Namespace) -> None:
    check_encoder("rasa", options.encoder, options.embedding)
    output = None if options.output == "-" else options.output
    tables.check_table_path(output)
    methods = list(dict.fromkeys(options.method or METHODS))
    columns = named(options, "task", "worker", "text", "embedding")
    need_worker = not set(methods) <= set(WITHOUT_WORKERS)
    scan = tables.scan_answers(
        options.files, need_worker=need_worker, marks_empty=True, **columns, **file_format(options)
    )
    tables.check_outputs([output], [*scan.files, *tables.resolve(options.gold)])
    of_gold = {name.removeprefix("gold_"): getattr(options, name) for name in _OF_GOLD}
    truth = tables.read_gold(options.gold, **of_gold)
    held = hold(scan.table(), None, scan.summary)
    runner = LocalRunner(options.jobs, shows_progress(options))
    rows = pd.DataFrame(_evaluate.evaluate(held, truth, methods, options.encoder, runner))
    rows = rows.sort_values("wer", kind="stable")
    if is_for_terminal(options):
        show(rows)
    else:
        with tables.TableWriter(output) as writer:
            write(rows, writer)
    if not options.quiet:
        say_rows(held.summary)
        say(
            f"WER is in percent, averaged over the {rows['tasks'].max():,} of {len(truth):,} gold "
            "tasks that have answers, without regard to case or punctuation."
        )
