"""`aggregate_files`: from files of answers to a file of results."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from crowdsift import tables
from crowdsift._data.checks import one_of, thread_count
from crowdsift._engine.memory import working_memory
from crowdsift._engine.runners import Runner, make_runner
from crowdsift._engine.workspace import StrPath, check_temp_dir, workspace
from crowdsift.aggregation._encoders import NgramEncoder, batch_function
from crowdsift.aggregation.files._methods import (
    METHODS,
    ON_EMBEDDINGS,
    WITHOUT_WORKERS,
    Fitted,
    fit,
)
from crowdsift.aggregation.files._partition import Budget, Partition, hold_within, partition
from crowdsift.aggregation.files._results import Totals, conclude
from crowdsift.aggregation.files._table_shard import Allowance, TableShard
from crowdsift.errors import InputError
from crowdsift.tables._names import Column
from crowdsift.tables._sources import Sources

_BYTES_PER_ANSWER = 400
# A model's width is unknown until it runs.
_MODEL_DIMENSIONS = 1024


@dataclass(frozen=True)
class Aggregation:
    """What `aggregate_files` did.

    Attributes:
        results: `task`, `text`, `answers` and any `confidence`; None if written to `output`.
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


def run(
    method: str,
    parts: Partition,
    shards: list[TableShard],
    runner: Runner,
    stored_embeddings: bool,
    with_errors: bool = False,
    most_doubtful: int = 0,
) -> tuple[Fitted, Iterator[tuple[pa.Table, Totals]]]:
    sizes = {"workers": len(parts.roster), "text_bytes": parts.text_bytes}
    fitted = fit(method, shards, runner, stored_embeddings=stored_embeddings, **sizes)
    calls = [(shard, fitted.choose, with_errors, most_doubtful) for shard in shards]
    return fitted, runner.map(conclude, calls, title="Choosing")


def check_encoder(method: str, encoder: Any, embedding: Column | None) -> None:
    if encoder is not None and embedding is not None:
        raise InputError("give --encoder or --embedding, not both")
    if method not in ON_EMBEDDINGS and (encoder is not None or embedding is not None):
        flag = "--embedding" if encoder is None else "--encoder"
        raise InputError(f"{flag} needs --method rasa, hrrasa or closest; {method} compares words")


def _name(encoder: Any) -> str:
    """What tells a checkpoint's encoder from another, as far as a name can."""
    if isinstance(encoder, str | os.PathLike):
        return os.fspath(encoder)
    if encoder is None or isinstance(encoder, NgramEncoder):
        return repr(encoder or NgramEncoder())
    named = encoder if hasattr(encoder, "__qualname__") else type(encoder)
    return f"{named.__module__}.{named.__qualname__}"


def _budget(memory_limit: int | str | None, encodes: bool, encoder: Any) -> Budget:
    dimensions = getattr(encoder or NgramEncoder(), "dimensions", _MODEL_DIMENSIONS)
    return Budget(working_memory(memory_limit), _BYTES_PER_ANSWER + encodes * 4 * dimensions)


def aggregate_files(
    sources: Sources,
    output: StrPath | None = None,
    *,
    method: Literal["consensus", "select", "rasa", "hrrasa", "closest", "rover"] = "consensus",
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

    Args:
        output: The file for the results, or `"-"` for standard output. Without it they are
            returned, and must fit in memory.
        method: `"select"` is `Consensus(mode="select")`; the others are the classes of their name.
        encoder, embedding: For rasa, hrrasa and closest: `TextRASA`'s encoder, or a stored column.
        gold: Files of true answers. They inform the skills, and are their own tasks' result.
        workers_output, report: Files for the table of workers, and for an HTML report.
        raw: Write CSV and TSV cells as they are, even those that a spreadsheet would run.
        memory_limit: Such as `"4GB"`; half of the free memory by default.
        temp_dir: Where a job past the limit spills. With `client`, the workers must share it.
        checkpoint: A folder that keeps finished shards, so that a killed run resumes.
        client: A `distributed.Client` whose workers run the shards.

    The other arguments are `read_answers`'s. Those that start with `gold_` are `read_gold`'s.
    """
    check_encoder(one_of("method", method, METHODS), encoder, embedding)
    threads, runner = thread_count(n_jobs), make_runner(client, n_jobs, progress)
    budget = _budget(memory_limit, method in ON_EMBEDDINGS and embedding is None, encoder)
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
    reading |= {"sheet": sheet, "quotes": quotes}
    need_worker = method not in WITHOUT_WORKERS or workers_output is not None
    scan = tables.scan_answers(sources, need_worker=need_worker, marks_empty=True, **reading)
    truths = None
    of_gold: dict[str, Any] = {"task": gold_task, "text": gold_text, "encoding": gold_encoding}
    of_gold |= {"header": gold_header, "sheet": gold_sheet}
    if gold is not None:
        truths = tables.scan_gold(gold, **of_gold)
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
            options = reading | {"job": method, "encoder": _name(encoder)}
            options |= {"gold_files": len(files) - len(scan.files)}
            options |= {f"gold_{name}": value for name, value in of_gold.items()}
            space = workspace(
                temp_dir=temp_dir, checkpoint=checkpoint, files=files, options=options
            )
            folder = stack.enter_context(space)
            if encoder is not None and not isinstance(encoder, NgramEncoder):
                # A model is slow, so small shards show progress and lose little to a kill.
                budget = replace(budget, bytes_per_answer=4 * budget.bytes_per_answer)
            parts = partition(scan, truths, folder, budget, runner)
            allowance = Allowance(0 if client else budget.memory // 2)
            shards = [
                TableShard(rows, encoder, folder / f"shard-{n}", allowance=allowance)
                for n, rows in enumerate(parts.shards)
            ]
        with_errors = workers_output is not None or report is not None
        stored = embedding is not None
        fitted, results = run(method, parts, shards, runner, stored, with_errors, most_doubtful)

        # Every file is renamed only once all are whole.
        writers = [stack.enter_context(tables.TableWriter(output_file, raw))] if output else []
        totals, kept = Totals(), []
        for table, more in results:
            totals.add(more, most_doubtful)
            if len(shards) == 1:
                _require_gold_matches(totals, truths)
            writers[0].write(table) if writers else kept.append(table)
        _require_gold_matches(totals, truths)
        workers = totals.workers(parts.roster, fitted, with_errors)
        if workers_output is not None:
            writers.append(stack.enter_context(tables.TableWriter(workers_output, raw)))
            writers[-1].write(pa.Table.from_pandas(workers.reset_index(), preserve_index=False))
        if report is not None:
            from crowdsift.aggregation.files._report import render

            page = render(
                scan.files, method, fitted.state, totals, workers, parts.roster, parts.summary
            )
            stack.enter_context(tables.atomic_path(report)).write_text(page, encoding="utf-8")
    frame = pa.concat_tables(kept).sort_by("task").to_pandas() if kept else None
    guarded = sum(writer.guarded for writer in writers)
    return Aggregation(frame, workers, parts.summary, totals.tasks, totals.known_tasks, guarded)


def _require_gold_matches(totals: Totals, gold: tables.Scan | None) -> None:
    if gold is not None and totals.tasks and not totals.known_tasks:
        raise InputError("no task of the gold is among the answers: check --gold-task and --task")
