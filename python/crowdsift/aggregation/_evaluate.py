"""`evaluate`: compares the methods on answers whose truth is known."""

import os
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import tables
from crowdsift._data.columns import Frame, align_by_id, factorize
from crowdsift._data.texts import text_column
from crowdsift._engine.runners import LocalRunner
from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation._estimator import Estimator
from crowdsift.aggregation._method import run
from crowdsift.aggregation._registry import METHODS, make_estimator
from crowdsift.aggregation._totals import result_table
from crowdsift.aggregation.files._aggregate import NO_GOLD_TASK, check_encoder, scan_gold
from crowdsift.aggregation.files._partition import hold
from crowdsift.aggregation.files._table_shard import TableShard
from crowdsift.aggregation.text._error_rate import word_error_rate
from crowdsift.errors import InputError


def evaluate(
    answers: Any,
    gold: Any,
    output: StrPath | None = None,
    *,
    methods: Sequence[str | Estimator] | None = None,
    parameters: dict[str, Any] | None = None,
    blanks: Literal["abstain", "vote"] | None = None,
    encoder: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Runs several methods on your answers, and compares their results with the true texts.

    >>> found = crowdsift.evaluate(
    ...     "examples/transcripts.csv", "examples/truth.csv", methods=["plurality", "consensus"]
    ... )
    >>> found[["method", "wer", "tasks"]].round(1)
          method  wer  tasks
    0  consensus  0.0      5
    1  plurality  2.9      5

    No method sees the true texts. All answers must fit in memory.

    Args:
        answers: Files, as for `aggregate_files`, or a frame with `task`, `worker` and `text`.
        gold: Files of true texts, or a Series or dict of them by task.
        output: A file to write the table to.
        methods: Names or estimators. The default is every method that has the `parameters`.
        parameters: Parameters to set on each method that has them, such as `{"n_iter": 10}`.
        blanks, encoder, n_jobs, progress: As for `aggregate_files`.
        reading: The arguments of `aggregate_files` that name columns or say how files were saved.

    Returns:
        A row for each method, the best first. `wer` is its word error rate in percent, averaged
        over the `tasks` that have both answers and a true text, and `seconds` is its time.
    """
    check_encoder("embedding", encoder, reading.get("embedding"))
    parameters = (parameters or {}) | ({} if blanks is None else {"blanks": blanks})
    estimators = _estimators(methods, parameters, reading.get("embedding") is not None)
    votes = {estimator._method().blanks_vote for estimator in estimators.values()}
    need_worker = any(estimator._method().needs_workers for estimator in estimators.values())
    of_gold = {name: reading.pop(name) for name in list(reading) if name.startswith("gold_")}
    tables.check_table_path(output)
    inputs = [file for it in (answers, gold) if _is_files(it) for file in tables.resolve(it)]
    tables.check_outputs([output], inputs)
    if _is_files(gold):
        gold = tables.one_text_each(scan_gold(gold, of_gold).table()).to_pandas()
        gold = gold.set_index("task")["text"]
    if _is_files(answers):
        kept: Any = "vote" if True in votes else "abstain"
        reading |= {"need_worker": need_worker, "marks_empty": True, "blanks": kept}
        table = (scan := tables.scan_answers(answers, **reading)).table()
        summary = scan.summary
    else:
        table = _frame_as_table(Frame(answers), need_worker, **reading)
        summary = tables.ReadSummary(len(table), len(table))
    tasks = pd.Index(table["task"].unique().to_pandas())
    known, truth = align_by_id(gold, tasks, "gold", expects_match=False, as_text=True)
    if truth.empty:
        raise InputError(NO_GOLD_TASK)
    truth = truth.set_axis(tasks[known])
    # Loading SciPy is not part of a method's time.
    import scipy.special  # noqa: F401

    rows = []
    for name, estimator in estimators.items():
        method, started = estimator._method(), time.perf_counter()
        own = table if method.blanks_vote else _without_blanks(table)
        parts = hold(own, None, summary)
        shard = TableShard(
            parts.shards[0], encoder or getattr(estimator, "encoder", None), progress=progress
        )
        job = parts.job([shard], LocalRunner(n_jobs, progress))
        (results,) = run(method, job, partial(result_table, blanks_vote=method.blanks_vote))[1]
        seconds, texts = time.perf_counter() - started, results.to_pandas().set_index("task")
        rate = word_error_rate(truth, texts["text"], average="tasks", normalize=True, n_jobs=n_jobs)
        rows.append({"method": name, "wer": 100 * rate, "seconds": seconds, "tasks": len(truth)})
    found = pd.DataFrame(rows).sort_values("wer", kind="stable", ignore_index=True)
    if output is not None:
        with tables.TableWriter(output) as writer:
            writer.write(pa.Table.from_pandas(found))
    found.attrs = {"summary": asdict(summary), "gold_tasks": len(gold)}
    return found


def _is_files(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | list | tuple)


def _estimators(methods: Any, parameters: dict[str, Any], stored: bool) -> dict[str, Estimator]:
    """The estimators by the name that their row gets."""
    wanted = [methods] if isinstance(methods, str | Estimator) else methods or METHODS
    found = {str(method): make_estimator(method, stored, {}) for method in wanted}
    for name, value in parameters.items():
        having = {key: it for key, it in found.items() if name in it.get_params()}
        if not having:
            raise InputError(f"none of the methods has a parameter {name!r}")
        for estimator in having.values():
            estimator.set_params(**{name: value})
        found = found if methods else having
    return found


def _frame_as_table(frame: Frame, need_worker: bool, **names: str) -> pa.Table:
    columns = {"text": text_column(frame[names.pop("text", "text")], "text", allow_null=True)}
    columns["text"] = columns["text"].fill_null("")
    for role in ("task", "worker")[: 1 + (need_worker or "worker" in names)]:
        ids = factorize(frame[names.pop(role, role)], role)
        columns[role] = text_column(list(map(str, ids.index)), role).take(ids.codes)
    if (name := names.pop("embedding", None)) is not None:
        columns["embedding"] = pa.array(frame[name])
    for name in names:
        raise InputError(f"{name} applies to files, and the answers are a frame")
    return pa.table(columns)


def _without_blanks(table: pa.Table) -> pa.Table:
    """Makes each empty answer null but for its task, as a scan does where blanks abstain."""
    is_blank = pc.equal(pc.utf8_trim_whitespace(table["text"]), "").fill_null(False).to_numpy()
    if not is_blank.any():
        return table
    rest = table.drop_columns("task").take(pa.array(np.arange(len(table)), mask=is_blank))
    return rest.append_column("task", table["task"])
