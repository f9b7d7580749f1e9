"""`aggregate_files`: from files of answers to a file of results."""

import os
import warnings
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from crowdsift import tables
from crowdsift._data.checks import thread_count
from crowdsift._data.label_spelling import check_exact
from crowdsift._data.spaced_ids import warn_of_spaces
from crowdsift._engine.memory import limit_on, working_memory
from crowdsift._engine.runners import make_runner
from crowdsift._engine.workspace import StrPath, check_temp_dir, workspace
from crowdsift.aggregation.core._empty_gold import EmptyGold, check_empty_gold
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._method import Job, decide
from crowdsift.aggregation.core._model_file import saving
from crowdsift.aggregation.core._notebook import results_html
from crowdsift.aggregation.embedding._encoders import NgramEncoder, batch_function
from crowdsift.aggregation.pipeline._fields import (
    FieldJob,
    Methods,
    doubts,
    fit_together,
    is_several,
    result_rows,
    task_columns,
    worker_table,
)
from crowdsift.aggregation.pipeline._production import Production
from crowdsift.aggregation.pipeline._registry import describe
from crowdsift.aggregation.pipeline._tidying import Tidying, tidied
from crowdsift.aggregation.pipeline._totals import summarise
from crowdsift.aggregation.spill._budget import MemoryBudget
from crowdsift.aggregation.spill._merge import sorted_by_task
from crowdsift.aggregation.spill._partition import Partition, hold_within, partition
from crowdsift.aggregation.spill._table_shard import CacheBudget, TableShard
from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables._request import Column, Columns

NO_GOLD_TASK = "no task of the gold is among the answers: check --gold-task and --task"
# These change nothing that a checkpoint holds, or it records them in another way.
_UNRECORDED = ("n_jobs", "progress", "silent", "encoder", "worker_weights", "blanks", "respell")
# A model's width is unknown until it runs.
_MODEL_DIMENSIONS = 1024


@dataclass(frozen=True)
class Aggregation:
    """What `aggregate_files` did.

    >>> done = crowdsift.aggregate_files("examples/transcripts.csv")
    >>> done.n_tasks, done.summary.used, done.workers["error_rate"].idxmax()
    (5, 20, 'w4')

    Attributes:
        results: A row for each task: `task`, `text` or `label`, `answers`, `confidence` if the
            method has one, and `agreeing`. With several fields it has `task` and `answers`, and
            then `NAME`, `NAME.confidence` and `NAME.agreeing` for each field. It is None if the
            results were written to `output`.
        workers: By worker: `answers`, and what the method has learned, such as `error_rate`.
        summary: The `layout` and `columns` that were read, the rows `read` and `used`, and those
            `left_out` by reason.
        n_tasks, n_gold_tasks: The rows of the result, and how many of them came from the gold.
        n_guarded: The cells that were given an apostrophe, so that a spreadsheet shows them.
        methods: The name of each field's method, by the field's name.
        spellings: `Consensus.spellings_`, with the `field` that each is for.
        n_unknown_gold: The gold's empty cells that were taken as unknown.
    """

    results: pd.DataFrame | None
    workers: pd.DataFrame
    summary: tables.ReadSummary
    n_tasks: int
    n_gold_tasks: int
    n_guarded: int
    methods: dict[str, str] = field(default_factory=dict)
    spellings: pd.DataFrame = field(default_factory=pd.DataFrame)
    n_unknown_gold: int = 0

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


def scan_gold(
    gold: Any, scan: tables.Scan, options: Mapping[str, Any], empty_gold: EmptyGold
) -> tables.Scan:
    """`options` are those of `aggregate_files` that start with `gold_`, and `label_separator`."""
    own = {key.removeprefix("gold_"): it for key, it in options.items()}
    check_empty_gold(empty_gold)
    own["empty"] = "nothing" if empty_gold == "nothing" else "open"
    return tables.scan_gold(gold, fields=scan.fields, **own)


def _recorded(value: Any) -> str:
    """How a checkpoint records a parameter. A function or model is known only by its name."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, NgramEncoder) or not (callable(value) or hasattr(value, "encode")):
        return repr(value)
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{getattr(named, '__module__', None)}.{named.__qualname__}"


def _plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """A list of one column is that column, as checkpoints have always recorded it."""
    return {key: it[0] if is_several(it) and len(it) == 1 else it for key, it in options.items()}


def aggregate_files(
    sources: Any,
    output: StrPath | None = None,
    *,
    method: str | Estimator | Sequence[str | Estimator] = "consensus",
    parameters: Mapping[str, Any] | None = None,
    blanks: Literal["abstain", "vote"] | None = None,
    encoder: Any = None,
    task: Columns | None = None,
    worker: Columns | None = None,
    text: Columns | None = None,
    label: Columns | None = None,
    label_separator: str | None = None,
    exact_labels: bool | None = None,
    keep: Columns | None = None,
    weight: Column | None = None,
    worker_from_file: bool = False,
    embedding: Column | None = None,
    gold: Any = None,
    gold_task: Columns | None = None,
    gold_text: Column | None = None,
    gold_encoding: str | None = None,
    gold_header: bool | None = None,
    gold_sheet: str | int | None = None,
    empty_gold: EmptyGold = None,
    workers_output: StrPath | None = None,
    report: StrPath | None = None,
    model: StrPath | None = None,
    save_model: StrPath | None = None,
    exclude_workers: Collection[Any] = (),
    readmit_workers: Collection[Any] = (),
    max_error: float | None = None,
    ask_below: float | None = None,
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
    """Finds each task's best answer in paths, globs or Parquet folders of any size, or in a frame.

    >>> method = crowdsift.Consensus(worker_weights={"w4": 0})
    >>> done = crowdsift.aggregate_files("examples/transcripts.csv", method=method)
    >>> done.results.loc[4, ["text", "answers", "agreeing"]].to_dict()
    {'text': 'Turn left after the second bakery.', 'answers': 4, 'agreeing': 3}

    Args:
        output: The file for the results, or `"-"` for standard output. Without it they are
            returned, and must fit in memory.
        method: A name that `crowdsift aggregate --help` lists, or an estimator such as
            `ROVER(tokenizer=list)`, which is not changed. For a form it may be a list of two: one
            for the text fields and one for the labels. The default is Consensus for text, and
            LabelConsensus for labels.
        parameters: Parameters to set on the methods that have them, such as `{"n_iter": 10}`.
        blanks: `"vote"` makes an empty answer a vote for "nothing here", as in `Consensus`. That
            is the default if there are several fields.
        text, label: The columns with free text, and those with labels. Each may be a list, or a
            pattern such as `"Answer.*"`.
        exact_labels: As for `MajorityVote`.
        keep: Columns that belong to the task, to copy to the results.
        weight: A column that says how much each answer counts.
        encoder, embedding: For rasa, hrrasa and closest: `TextRASA`'s encoder, or a stored column.
        gold: Files with the true answers to some tasks. They show which workers to trust, and are
            the result for their own tasks.
        empty_gold: What an empty cell of the gold means, as for `Consensus.fit`.
        workers_output, report: Files for the table of workers, and for an HTML report.
        model, save_model: A file with what earlier batches have taught, and a file to write that
            to with this batch added. They may be the same file.
        exclude_workers: The ids of workers whose answers do not count. A saved model keeps the ban.
        readmit_workers: The ids of workers whose ban in `model` is lifted.
        max_error: With `gold`, adds the column `accepted`. With 90% probability, the mean error of
            the accepted tasks is below this share, such as 0.05.
        ask_below: Adds `needs_answer`, which is true below this confidence, and `ask`, the best
            known workers who have not answered that task.
        raw: Write CSV and TSV cells as they are, even those that a spreadsheet would run.
        memory_limit: Such as `"4GB"`; half of the free memory by default.
        temp_dir: Where a job keeps what does not fit in memory.
            With `client`, the workers must share it.
        checkpoint: A folder that keeps finished shards, so that a killed run resumes.
        client: A `distributed.Client` whose workers run the shards.

    The other arguments are `read_answers`'s. Those that start with `gold_` are `read_gold`'s.
    """
    methods = Methods(method, embedding is not None, parameters or {}, blanks)
    check_encoder(methods.estimators["text"]._method().kind, encoder, embedding)
    thread_count(n_jobs)
    check_exact(exact_labels)
    memory_limit = limit_on(client, memory_limit)
    memory, output_file = working_memory(memory_limit), None if output == "-" else output
    check_temp_dir(temp_dir)
    for path in (output_file, workers_output):
        tables.check_table_path(path)
    if report is not None:
        from crowdsift._report import require_jinja

        require_jinja()

    reading: dict[str, Any] = {"task": task, "worker": worker, "text": text, "embedding": embedding}
    reading |= {"encoding": encoding, "header": header, "delimiter": delimiter}
    reading |= {"sheet": sheet, "quotes": quotes}
    more = {"label": label, "label_separator": label_separator, "keep": keep, "weight": weight}
    more |= {"worker_from_file": worker_from_file or None}
    reading = _plain(reading | {name: it for name, it in more.items() if it is not None})
    production = Production(
        model, save_model, exclude_workers, readmit_workers, max_error, ask_below
    )
    need_worker = methods.needs_workers(bool(text), bool(label)) or workers_output is not None
    need_worker |= bool(len(exclude_workers))
    scan = sources
    if not isinstance(scan, tables.Scan):
        settings: Any = {"need_worker": need_worker, "marks_empty": True, "blanks": methods.blanks}
        scan = tables.scan_answers(sources, **settings, **reading, memory=memory)
    fields = methods.for_fields(scan)
    of_gold: dict[str, Any] = {"gold_task": gold_task, "gold_text": gold_text}
    of_gold |= {"gold_encoding": gold_encoding, "gold_header": gold_header}
    of_gold = _plain(of_gold | {"gold_sheet": gold_sheet})
    truths = scan.gold
    if gold is not None:
        truths = scan_gold(gold, scan, of_gold | {"label_separator": label_separator}, empty_gold)
    elif truths is None and any(it.method.needs_gold for it in fields):
        raise InputError("this method needs --gold")
    files = scan.files + (truths.files if truths and gold is not None else [])
    tables.check_outputs([output_file, workers_output, report, save_model], files)
    tables.check_outputs([output_file, workers_output, report], [model])
    production.check(fields, truths is not None)
    histories, other_fields = production.histories(fields)
    excluded = production.excluded(histories)
    if checkpoint is not None and not scan.files:
        raise InputError("a checkpoint needs files that can be read again, and this is a frame")

    first = fields[0].estimator
    encoder = getattr(first, "encoder", None) if encoder is None else encoder
    n_jobs = first.n_jobs if n_jobs is None else n_jobs
    progress = progress or getattr(first, "progress", False)
    runner = make_runner(client, n_jobs, progress)
    if encoder is not None and client is None:
        # A wrong name should fail before a long read.
        batch_function(encoder, thread_count(n_jobs))
    dimensions = getattr(encoder or NgramEncoder(), "dimensions", _MODEL_DIMENSIONS)
    encodes = fields[0].method.kind == "embedding" and embedding is None
    budget = MemoryBudget.of(memory, [it.method for it in fields], encodes * dimensions)

    with ExitStack() as stack:
        folder = None
        parts = None if client or checkpoint else hold_within(scan, truths, budget)
        if parts is None:
            options = _recorded_methods(fields) | reading | of_gold
            options |= {"blanks": "vote"} if methods.blanks == "vote" else {}
            options |= {"blanks": methods.blanks} if len(fields) > 1 else {}
            options |= {"exclude_workers": excluded or None, "empty_gold": empty_gold}
            options |= {"gold_files": len(files) - len(scan.files)}
            options |= {"encoder": _recorded(encoder or NgramEncoder())}
            folder = stack.enter_context(
                workspace(temp_dir=temp_dir, checkpoint=checkpoint, files=files, options=options)
            )
            if encoder is not None and not isinstance(encoder, NgramEncoder):
                # A model is slow, so small shards show progress and lose little to a kill.
                budget = replace(budget, bytes_per_answer=4 * budget.bytes_per_answer)
            parts = partition(scan, truths, folder, budget, runner)
        tidying = Tidying(
            methods.exact_labels(exact_labels), label_separator is not None, empty_gold
        )
        tidy = tidied(parts, scan.fields, histories, tidying, runner)
        parts = production.without(excluded, tidy.parts, runner)
        warn_of_spaces(pa.chunked_array([parts.roster]), "worker")
        cache = CacheBudget(0 if client else int(parts.spare_memory))

        def job_of(rows: Partition, field: tables.Field, suffix: str = "") -> Job:
            stems = (stem + field.key[4:].replace(".", "-") + suffix for stem in rows.names)
            shards = [
                TableShard(
                    own,
                    encoder,
                    folder and folder / stem,
                    progress and not folder,
                    cache,
                    field.key,
                )
                for own, stem in zip(rows.shards, stems, strict=True)
            ]
            return replace(rows.job(shards, runner), history=histories.get(field.name))

        jobs = [job_of(parts, it) for it in scan.fields]
        whole = [job_of(tidy.parts, it, "-all") for it in scan.fields] if excluded else jobs
        batches = list(map(production.batch, fields, whole))
        jobs = [batch.starting(job) for batch, job in zip(batches, jobs, strict=True)]
        thresholds = list(map(production.accept_from, fields, jobs, repeat(tidy)))
        fit_together(fields, jobs)
        learned = []
        for it, job, batch, lowest in zip(fields, jobs, batches, thresholds, strict=True):
            it.method.groups(it.state).warn(job.worker_ids())
            if (history := production.finish(it, job, batch, lowest, excluded)) is not None:
                learned.append((it.method, history))

        page = None
        if report is not None:
            from crowdsift.aggregation.pipeline._page import Page

            page = Page(scan.files, fields)
        with_errors = workers_output is not None or page is not None
        unknown = tidy.unknown_empty.total()
        is_named = task is not None or not scan.has_unused_columns or scan is sources
        about = scan.kept, gold is not None and not unknown, is_named, with_errors, page
        results = _results(fields, jobs, *about)
        results = stack.enter_context(
            closing(sorted_by_task(results, folder) if folder else results)
        )
        # The output files get their names only once all of them are complete.
        if save_model is not None:
            stack.enter_context(saving(save_model, learned, other_fields))
        stack.enter_context(tables.replacing_together())
        writers = [stack.enter_context(tables.TableWriter(output_file, raw))] if output else []
        kept = []
        for table in results:
            warn_of_spaces(table["task"], "task")
            writers[0].write(table) if writers else kept.append(table)
        workers, summary = worker_table(fields, parts.worker_ids()), parts.summary
        if workers_output is not None:
            writers.append(stack.enter_context(tables.TableWriter(workers_output, raw)))
            writers[-1].write(pa.Table.from_pandas(workers.reset_index(), preserve_index=False))
        if page is not None and report is not None:
            html = page.render(jobs[0], workers, summary.used, summary.read - summary.used)
            stack.enter_context(tables.atomic_path(report)).write_text(html, encoding="utf-8")
    return Aggregation(
        _as_frame(pa.concat_tables(kept)) if kept else None,
        workers,
        summary,
        fields[0].totals.tasks,
        max(it.totals.gold_tasks for it in fields),
        sum(writer.guarded for writer in writers),
        {it.field.name: it.method_name for it in fields},
        _spellings(fields),
        unknown,
    )


def _spellings(fields: Sequence[FieldJob]) -> pd.DataFrame:
    own = [it for it in fields if hasattr(it.state, "corrections")]
    rows = [(*rule, it.field.name) for it in own for rule in it.state.corrections.rules]
    return pd.DataFrame(rows, columns=["typed", "spelling", "tasks", "seen", "field"])


def _recorded_methods(fields: Sequence[FieldJob]) -> dict[str, str]:
    """Parameters are recorded only if they were changed, so that old checkpoints match. Methods
    for labels keep nothing that depends on the method."""
    name, changed = describe(fields[0].estimator)
    if fields[0].field.kind == "label":
        return {"job": "labels"}
    recorded = {key: _recorded(it) for key, it in changed.items() if key not in _UNRECORDED}
    return recorded | {"job": name}


def _results(
    fields: Sequence[FieldJob],
    jobs: Sequence[Job],
    kept: Sequence[tables.Field],
    needs_gold_task: bool,
    is_task_named: bool,
    with_errors: bool,
    page: Any,
) -> Generator[pa.Table, None, None]:
    """Each shard's rows of the result. On the way, it adds up each field's totals."""
    most = page.most_tasks if page else 0
    each = []
    for it, job in zip(fields, jobs, strict=True):
        settings: Any = {"blanks_vote": it.method.blanks_vote, "with_errors": with_errors}
        then = partial(summarise, most_doubtful=most, next_steps=it.next_steps, **settings)
        each.append(decide(it.method, job, it.state, then))
    of_tasks: Iterator[Any] = repeat((None, ()))
    if kept or len(fields) > 1:
        of_tasks = jobs[0].map(task_columns, [it.field.key for it in fields], kept)
    varying: set[str] = set()
    for number, (*found, (own, differing)) in enumerate(zip(*each, of_tasks, strict=False), 1):
        varying.update(differing)
        for it, (_, totals) in zip(fields, found, strict=True):
            it.totals.add(totals, most)
        parts = [table for table, _ in found]
        if page is not None:
            page.add(parts)
        if number == len(jobs[0].shards):
            has_gold = any(it.totals.gold_tasks for it in fields)
            if needs_gold_task and fields[0].totals.tasks and not has_gold:
                raise InputError(NO_GOLD_TASK)
            for doubt in doubts(fields, len(jobs[0].worker_ids()) > 0, is_task_named, varying):
                warnings.warn(doubt, CrowdsiftWarning, stacklevel=3)
        yield result_rows(fields, parts, kept, own)


def _as_frame(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    for column in table.schema:
        if pa.types.is_nested(column.type):
            frame[column.name] = table[column.name].to_pylist()
    return frame
