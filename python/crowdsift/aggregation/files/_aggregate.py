"""`aggregate_files`: from files of answers to a file of results."""

import os
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from crowdsift import tables
from crowdsift._data.checks import thread_count
from crowdsift._engine.memory import working_memory
from crowdsift._engine.runners import make_runner
from crowdsift._engine.workspace import StrPath, check_temp_dir, workspace
from crowdsift.aggregation._estimator import Estimator
from crowdsift.aggregation._method import run
from crowdsift.aggregation._notebook import results_html
from crowdsift.aggregation._registry import describe, make_estimator
from crowdsift.aggregation._totals import Totals, summarise
from crowdsift.aggregation.embedding._encoders import NgramEncoder, batch_function
from crowdsift.aggregation.files._partition import MemoryBudget, hold_within, partition
from crowdsift.aggregation.files._table_shard import CacheBudget, TableShard
from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables._names import Column
from crowdsift.tables._sources import Sources

NO_GOLD_TASK = "no task of the gold is among the answers: check --gold-task and --task"
# These change nothing that a checkpoint holds, or it records them in another way.
_UNRECORDED = ("n_jobs", "progress", "silent", "encoder", "worker_weights")
_BYTES_PER_ANSWER = 400
# A model's width is unknown until it runs.
_MODEL_DIMENSIONS = 1024


@dataclass(frozen=True)
class Aggregation:
    """What `aggregate_files` did.

    >>> done = crowdsift.aggregate_files("examples/transcripts.csv")
    >>> done.n_tasks, done.summary.used, done.workers["error_rate"].idxmax()
    (5, 20, 'w4')

    Attributes:
        results: A row for each task: `task`, `text`, `answers`, `confidence` if the method has
            one, and `agreeing`. It is None if the results were written to `output`.
        workers: By worker: `answers`, and `skill` and `error_rate` where they were computed.
        summary: The rows `read` and `used`, and those `left_out` by reason.
        n_tasks, n_gold_tasks: The rows of the result, and how many of them came from the gold.
        n_guarded: The cells that were given an apostrophe, so that a spreadsheet shows them.
    """

    results: pd.DataFrame | None
    workers: pd.DataFrame
    summary: tables.ReadSummary
    n_tasks: int
    n_gold_tasks: int
    n_guarded: int

    def _repr_html_(self) -> str:
        title = (
            f"{self.n_tasks:,} tasks, {self.summary.used:,} answers, {len(self.workers):,} workers"
        )
        return results_html(title, None if self.results is None else self.results.set_index("task"))


def check_encoder(kind: str, encoder: Any, embedding: Column | None) -> None:
    if encoder is not None and embedding is not None:
        raise InputError("give --encoder or --embedding, not both")
    if kind != "embedding" and (encoder is not None or embedding is not None):
        flag = "--embedding" if encoder is None else "--encoder"
        raise InputError(f"{flag} needs a method that compares embeddings, such as --method rasa")


def scan_gold(gold: Sources, options: Mapping[str, Any]) -> tables.Scan:
    return tables.scan_gold(gold, **{key.removeprefix("gold_"): it for key, it in options.items()})


def _recorded(value: Any) -> str:
    """How a checkpoint records a parameter. A function or model is known only by its name."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, NgramEncoder) or not (callable(value) or hasattr(value, "encode")):
        return repr(value)
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{getattr(named, '__module__', None)}.{named.__qualname__}"


def aggregate_files(
    sources: Sources,
    output: StrPath | None = None,
    *,
    method: str | Estimator = "consensus",
    blanks: Literal["abstain", "vote"] | None = None,
    encoder: Any = None,
    task: Column | None = None,
    worker: Column | None = None,
    text: Column | None = None,
    embedding: Column | None = None,
    gold: Sources | None = None,
    gold_task: Column | None = None,
    gold_text: Column | None = None,
    gold_encoding: str | None = None,
    gold_header: bool | None = None,
    gold_sheet: str | int | None = None,
    workers_output: StrPath | None = None,
    report: StrPath | None = None,
    raw: bool = False,
    n_jobs: int | None = None,
    memory_limit: int | str | None = None,
    temp_dir: StrPath | None = None,
    checkpoint: StrPath | None = None,
    client: Any = None,
    progress: bool = False,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> Aggregation:
    """Finds each task's best answer in paths, globs or Parquet folders of any size.

    >>> method = crowdsift.Consensus(worker_weights={"w4": 0})
    >>> done = crowdsift.aggregate_files("examples/transcripts.csv", method=method)
    >>> done.results.loc[4, ["text", "answers", "agreeing"]].to_dict()
    {'text': 'Turn left after the second bakery.', 'answers': 4, 'agreeing': 3}

    Args:
        output: The file for the results, or `"-"` for standard output. Without it they are
            returned, and must fit in memory.
        method: An estimator such as `ROVER(tokenizer=list)`, which is not changed, or one of the
            names consensus, select, rasa, hrrasa, closest, rover and plurality.
        blanks: `"vote"` makes an empty answer a vote for "nothing here", as in `Consensus`.
        encoder, embedding: For rasa, hrrasa and closest: `TextRASA`'s encoder, or a stored column.
        gold: Files with the true texts of some tasks. They show which workers to trust, and are
            the result for their own tasks.
        workers_output, report: Files for the table of workers, and for an HTML report.
        raw: Write CSV and TSV cells as they are, even those that a spreadsheet would run.
        memory_limit: Such as `"4GB"`; half of the free memory by default.
        temp_dir: Where a job keeps what does not fit in memory.
            With `client`, the workers must share it.
        checkpoint: A folder that keeps finished shards, so that a killed run resumes.
        client: A `distributed.Client` whose workers run the shards.

    The other arguments are `read_answers`'s. Those that start with `gold_` are `read_gold`'s.
    """
    parameters = {} if blanks is None else {"blanks": blanks}
    estimator = make_estimator(method, embedding is not None, parameters)
    algorithm, (name, changed) = estimator._method(), describe(estimator)
    encoder = getattr(estimator, "encoder", None) if encoder is None else encoder
    n_jobs = estimator.n_jobs if n_jobs is None else n_jobs
    progress = progress or getattr(estimator, "progress", False)
    check_encoder(algorithm.kind, encoder, embedding)
    threads, runner = thread_count(n_jobs), make_runner(client, n_jobs, progress)
    dimensions = getattr(encoder or NgramEncoder(), "dimensions", _MODEL_DIMENSIONS)
    encodes = algorithm.kind == "embedding" and embedding is None
    budget = MemoryBudget(
        working_memory(memory_limit), _BYTES_PER_ANSWER + encodes * 4 * dimensions
    )
    check_temp_dir(temp_dir)
    output_file = None if output == "-" else output
    for path in (output_file, workers_output):
        tables.check_table_path(path)
    most_doubtful = 0
    if report is not None:
        from crowdsift import _report

        _report.require_jinja()
        most_doubtful = _report.MOST_TASKS

    reading: dict[str, Any] = {"task": task, "worker": worker, "text": text, "embedding": embedding}
    reading |= {"encoding": encoding, "header": header, "delimiter": delimiter}
    reading |= {"sheet": sheet, "quotes": quotes} | (
        {"blanks": "vote"} if algorithm.blanks_vote else {}
    )
    need_worker = algorithm.needs_workers or workers_output is not None
    scan = tables.scan_answers(sources, need_worker=need_worker, marks_empty=True, **reading)
    of_gold: dict[str, Any] = {"gold_task": gold_task, "gold_text": gold_text}
    of_gold |= {
        "gold_encoding": gold_encoding,
        "gold_header": gold_header,
        "gold_sheet": gold_sheet,
    }
    truths = None if gold is None else scan_gold(gold, of_gold)
    files = scan.files + (truths.files if truths else [])
    tables.check_outputs([output_file, workers_output, report], files)
    if encoder is not None and client is None:
        # A wrong name should fail before a long read.
        batch_function(encoder, threads)

    with ExitStack() as stack:
        parts = None if client or checkpoint else hold_within(scan, truths, budget)
        if parts is not None:
            shards = [TableShard(parts.shards[0], encoder, progress=progress)]
        else:
            # Parameters are recorded only if they were changed, so that old checkpoints match.
            recorded = {key: _recorded(it) for key, it in changed.items() if key not in _UNRECORDED}
            options = recorded | reading | of_gold
            options |= {"gold_files": len(files) - len(scan.files)}
            options |= {"job": name, "encoder": _recorded(encoder or NgramEncoder())}
            folder = stack.enter_context(
                workspace(temp_dir=temp_dir, checkpoint=checkpoint, files=files, options=options)
            )
            if encoder is not None and not isinstance(encoder, NgramEncoder):
                # A model is slow, so small shards show progress and lose little to a kill.
                budget = replace(budget, bytes_per_answer=4 * budget.bytes_per_answer)
            parts = partition(scan, truths, folder, budget, runner)
            cache = CacheBudget(0 if client else budget.memory // 2)
            shards = [
                TableShard(rows, encoder, folder / f"shard-{n}", budget=cache)
                for n, rows in enumerate(parts.shards)
            ]
        then = partial(summarise, blanks_vote=algorithm.blanks_vote, most_doubtful=most_doubtful)
        then = partial(then, with_errors=workers_output is not None or report is not None)
        state, results = run(algorithm, parts.job(shards, runner), then)

        # The output files get their names only once all of them are complete.
        writers = [stack.enter_context(tables.TableWriter(output_file, raw))] if output else []
        totals, kept = Totals(), []
        for number, (table, more) in enumerate(results, 1):
            totals.add(more, most_doubtful)
            if truths is not None and number == len(shards):
                _check_gold(totals)
            writers[0].write(table) if writers else kept.append(table)
        workers, summary = totals.workers(parts.worker_ids(), algorithm, state), parts.summary
        if workers_output is not None:
            writers.append(stack.enter_context(tables.TableWriter(workers_output, raw)))
            writers[-1].write(pa.Table.from_pandas(workers.reset_index(), preserve_index=False))
        if report is not None:
            from crowdsift.aggregation._report_views import render

            page = render(scan.files, name, state, totals, workers, summary.read - summary.used)
            stack.enter_context(tables.atomic_path(report)).write_text(page, encoding="utf-8")
    frame = pa.concat_tables(kept).sort_by("task").to_pandas() if kept else None
    guarded = sum(writer.guarded for writer in writers)
    return Aggregation(frame, workers, summary, totals.tasks, totals.gold_tasks, guarded)


def _check_gold(totals: Totals) -> None:
    if totals.tasks and not totals.gold_tasks:
        raise InputError(NO_GOLD_TASK)
    if totals.empty_gold_tasks > max(totals.gold_tasks / 2, 1):
        message = (
            f"{totals.empty_gold_tasks:,} of {totals.gold_tasks:,} gold texts are empty, and so "
            "are their tasks' results. If those texts are just not known, remove their rows"
        )
        warnings.warn(message, CrowdsiftWarning, stacklevel=3)
