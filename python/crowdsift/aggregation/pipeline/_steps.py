"""The steps from opened inputs to results.

Whatever reads the answers is a function of one shard that a runner maps over all of them. What is
left for the driver is to add up their small results, in order.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa

from crowdsift import tables
from crowdsift._data.checks import thread_count
from crowdsift._data.ids import warn_of_spaces
from crowdsift._engine.memory import release_memory, threads_within
from crowdsift._engine.runners import Runner, make_runner
from crowdsift._engine.running import Running
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._method import Job, SomeMethod
from crowdsift.aggregation.core._model_file import saving
from crowdsift.aggregation.core._notebook import results_html
from crowdsift.aggregation.embedding._embedder import Embedder
from crowdsift.aggregation.embedding._text_model import with_device
from crowdsift.aggregation.pipeline._choice import MethodChoice
from crowdsift.aggregation.pipeline._fields import (
    FieldJob,
    agreement_table,
    fit_together,
    spelling_table,
    worker_table,
)
from crowdsift.aggregation.pipeline._gathering import gathered
from crowdsift.aggregation.pipeline._inputs import Inputs
from crowdsift.aggregation.pipeline._options import Outputs
from crowdsift.aggregation.pipeline._page import Page
from crowdsift.aggregation.pipeline._production import Production
from crowdsift.aggregation.pipeline._results import results
from crowdsift.aggregation.pipeline._tidying import Tidied, tidied
from crowdsift.aggregation.spill._merge import sorted_by_task
from crowdsift.aggregation.spill._shards import Partition
from crowdsift.aggregation.spill._table_shard import CacheBudget
from crowdsift.errors import InputError


@dataclass(frozen=True)
class Aggregation:
    """What `aggregate_files` did.

    >>> done = crowdsift.aggregate_files("examples/transcripts.csv")
    >>> done.n_tasks, done.summary.used, done.workers["error_rate"].idxmax()
    (5, 20, 'w4')

    Attributes:
        results: A row for each task: `task`, the result under its kind's name, `answers`,
            `confidence` if the method has one, and `agreeing`. With several fields it has `task`
            and `answers`, and then `NAME`, `NAME.confidence` and `NAME.agreeing` for each field. It
            is None if the results were written to `output`.
        workers: By worker: `answers`, and what the method has learned, such as `error_rate`.
        summary: The `layout` and `columns` that were read, why each `unused` column was not,
            the rows `read` and `used`, and those `left_out` by reason.
        n_tasks, n_gold_tasks: The rows of the result, and how many of them came from the gold.
        n_guarded: The cells that were given an apostrophe, so that a spreadsheet shows them.
        methods: The name of each field's method, by the field's name.
        spellings: `Consensus.spellings_`, with the `field` that each is for.
        n_unknown_gold: The gold's empty cells that were taken as unknown.
        agreement: By field, unless it holds free text: the `measure` of how far the workers agree
            with each other, and its `value`.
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
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)

    def _repr_html_(self) -> str:
        title = (
            f"{self.n_tasks:,} tasks, {self.summary.used:,} answers, {len(self.workers):,} workers"
        )
        return results_html(title, None if self.results is None else self.results.set_index("task"))


def aggregate(
    inputs: Inputs,
    choice: MethodChoice,
    running: Running,
    outputs: Outputs,
    production: Production,
    take: Callable[[pa.Table], None] | None = None,
) -> Aggregation:
    """`take` gets the results part by part, in place of a file or a frame."""
    fields = choice.for_fields(inputs.answers)
    outputs.check(inputs.files, production.model, production.save_model)
    if outputs.probabilities and not any(it.method.kind.has_probabilities for it in fields):
        raise InputError("--probabilities needs answers that are labels: name them with --label")
    production.check(fields, inputs.gold is not None)
    histories, other_fields = production.histories(fields)
    excluded = production.excluded(histories)
    runner, embedder = _tools(fields[0], choice.encoder, running)
    with ExitStack() as stack:
        whole = stack.enter_context(gathered(inputs, fields, embedder, excluded, running, runner))
        runner = runner.at_once(whole.at_once)
        tidy = tidied(whole, inputs, [it.method.kind for it in fields], histories, runner)
        parts = production.without(excluded, tidy.parts, inputs.answers.kept, runner)
        warn_of_spaces(pa.chunked_array([parts.roster]), "worker")
        embedder = replace(embedder, progress=embedder.progress and not parts.folder)
        cache = CacheBudget(0 if running.client else int(parts.spare_memory))

        def jobs_of(rows: Partition) -> list[Job]:
            each = ((rows.job(it.field, runner, embedder, cache), it.field.name) for it in fields)
            return [replace(job, history=histories.get(name)) for job, name in each]

        jobs = jobs_of(parts)
        everyone = replace(tidy.parts, names=[f"{it}-all" for it in parts.names])
        learned = _fit(
            fields, jobs, jobs_of(everyone) if excluded else jobs, production, tidy, excluded
        )
        if parts.folder:
            # The last pass reads each value once, and its threads cannot reuse what the fit freed.
            cache.left = 0
            release_memory()
        page = None if outputs.report is None else Page(inputs.answers.files, fields)
        rows = results(inputs, tidy, fields, jobs, page, outputs)
        rows = stack.enter_context(closing(rows))
        rows = stack.enter_context(closing(sorted_by_task(rows, parts.folder, running.threads)))
        # The output files get their names only once all of them are complete.
        if production.save_model is not None:
            stack.enter_context(saving(production.save_model, learned, other_fields))
        stack.enter_context(tables.replacing_together())
        frame, guarded = _write_results(rows, inputs.answers, outputs, take)
        workers, summary = worker_table(fields, parts.worker_ids()), parts.summary
        ids = inputs.answers.with_typed_ids(pa.table({"worker": parts.roster}))["worker"]
        if ids.type != parts.roster.type:
            workers = workers.set_axis(pd.Index(ids.to_pandas(), name="worker"))
        if outputs.workers is not None:
            with tables.TableWriter(outputs.workers, outputs.raw) as writer:
                writer.write(pa.Table.from_pandas(workers.reset_index(), preserve_index=False))
            guarded += writer.guarded
        if page is not None and outputs.report is not None:
            with tables.atomic_path(outputs.report) as path:
                path.write_text(page.render(jobs[0], workers, summary), encoding="utf-8")
    counts = fields[0].totals.tasks, max(it.totals.gold_tasks for it in fields), guarded
    methods, unknown = {it.field.name: it.method_name for it in fields}, tidy.unknown_empty.total()
    spellings, agreement = spelling_table(fields), agreement_table(fields)
    return Aggregation(frame, workers, summary, *counts, methods, spellings, unknown, agreement)


def _tools(first: FieldJob, encoder: object, running: Running) -> tuple[Runner, Embedder]:
    """The job's options go before the first estimator's own."""
    own = first.estimator.get_params()
    n_jobs = own.get("n_jobs") if running.n_jobs is None else running.n_jobs
    n_jobs = n_jobs if running.client else threads_within(n_jobs, running.memory)
    progress = running.progress or own.get("progress", False)
    embedder = Embedder(
        with_device(own.get("encoder"), own.get("device")) if encoder is None else encoder, progress
    )
    if running.client is None:
        embedder.check(thread_count(n_jobs))
    return make_runner(running.client, n_jobs, progress), embedder


def _fit(
    fields: Sequence[FieldJob],
    jobs: list[Job],
    with_excluded: Sequence[Job],
    production: Production,
    tidy: Tidied,
    excluded: list[str],
) -> list[tuple[SomeMethod, History]]:
    """Sets each field's state and next steps, and gives the histories to save. The `jobs` lose the
    earlier batches that they replace."""
    batches = list(map(production.batch, fields, with_excluded))
    jobs[:] = [batch.starting(job) for batch, job in zip(batches, jobs, strict=True)]
    lowest = [production.accept_from(it, job, tidy) for it, job in zip(fields, jobs, strict=True)]
    fit_together(fields, jobs)
    learned = []
    for it, job, batch, threshold in zip(fields, jobs, batches, lowest, strict=True):
        it.method.groups(it.state).warn(job.worker_ids())
        if (history := production.finish(it, job, batch, threshold, excluded)) is not None:
            learned.append((it.method, history))
    return learned


def _write_results(
    rows: Iterator[pa.Table],
    scan: tables.Scan,
    outputs: Outputs,
    take: Callable[[pa.Table], None] | None,
) -> tuple[pd.DataFrame | None, int]:
    """The results as a frame if they go nowhere else, and the number of guarded cells."""
    kept: list[pa.Table] = []
    writer = tables.TableWriter(outputs.results_file, outputs.raw)
    with writer if outputs.results else nullcontext():
        for table in rows:
            warn_of_spaces(table["task"], "task")
            (take or (writer.write if outputs.results else kept.append))(scan.with_typed_ids(table))
    if not kept:
        return None, writer.guarded
    table = pa.concat_tables(kept)
    table = table.sort_by("task") if "task" in scan.id_types else table
    frame: pd.DataFrame = table.to_pandas()
    for column in (it for it in table.schema if pa.types.is_nested(it.type)):
        frame[column.name] = table[column.name].to_pylist()
    return frame, 0
