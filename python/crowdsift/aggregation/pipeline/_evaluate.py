"""`evaluate`: compares the methods on answers whose truth is known."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core, tables
from crowdsift._data.texts import text_column, to_buffers
from crowdsift._engine.runners import LocalRunner
from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation.core._empty_gold import EmptyGold
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.pipeline._aggregate import NO_GOLD_TASK, check_encoder, scan_gold
from crowdsift.aggregation.pipeline._gold_trials import (
    errors_of,
    first_answers,
    most_answers,
    results_of,
    true_answers,
)
from crowdsift.aggregation.pipeline._registry import METHODS, by_kind, set_parameters
from crowdsift.aggregation.pipeline._tidying import Tidying, tidied
from crowdsift.aggregation.spill._partition import hold
from crowdsift.errors import InputError


def evaluate(
    answers: Any,
    gold: Any,
    output: StrPath | None = None,
    *,
    methods: Sequence[str | Estimator] | None = None,
    parameters: dict[str, Any] | None = None,
    by_answers: bool = False,
    blanks: Literal["abstain", "vote"] | None = None,
    exact_labels: bool | None = None,
    empty_gold: EmptyGold = None,
    encoder: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
    raw: bool = False,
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
        by_answers: Give a row for each number of `answers` a task, to show what another one buys.
        blanks, exact_labels, empty_gold, encoder, n_jobs, progress, raw: As for `aggregate_files`.
        reading: The arguments of `aggregate_files` that name columns or say how files were saved.

    Returns:
        A row for each method, the best first. `wer` is its word error rate in percent, averaged
        over the `tasks` that have both answers and a true text, and `seconds` is its time.
        `gleu` is the share of words and phrases in common with the truth, which suits translations.
        For labels, `accuracy` and the mean `confidence` stand in place of these. With several
        fields, each has its own rows, and `field` names it.
    """
    check_encoder("embedding", encoder, reading.get("embedding"))
    of_gold = {name: reading.pop(name) for name in list(reading) if name.startswith("gold_")}
    tables.check_table_path(output)
    parameters = dict(parameters or {})
    blanks = parameters.pop("blanks", blanks)
    choose = partial(_estimators, methods, parameters, reading.get("embedding") is not None)
    scan = tables.scan_answers(answers, need_worker=False, blanks=blanks, **reading)
    blanks = blanks or ("vote" if len(scan.fields) > 1 else None)
    estimators = choose({it.kind for it in scan.fields}, blanks)
    need_worker = any(it._method().needs_workers for _, _, it in estimators)
    votes = blanks == "vote" or any(it._method().blanks_vote for _, _, it in estimators)
    reading |= {"need_worker": need_worker, "blanks": "vote" if votes else "abstain"}
    scan = tables.scan_answers(answers, marks_empty=True, **reading)
    if isinstance(gold, pd.Series | dict):
        gold, of_gold = _as_frame(gold), {"gold_task": "task", "gold_text": "truth"}
    separator = reading.get("label_separator")
    truths = scan_gold(gold, scan, of_gold | {"label_separator": separator}, empty_gold)
    tables.check_outputs([output], scan.files + truths.files)
    held = hold(scan.table(), truths.table(), scan.summary)
    tidying = Tidying(exact_labels, separator is not None, empty_gold)
    tidy = tidied(held, scan.fields, {}, tidying, LocalRunner(n_jobs))
    table: pa.Table = tidy.parts.shards[0].answers()
    known: pa.Table = tidy.parts.shards[0].gold()
    # Loading SciPy is not part of a method's time.
    import scipy.special  # noqa: F401

    rows: list[dict[str, Any]] = []
    gold_tasks = len(known["task"].unique())
    for field in scan.fields:
        truth = true_answers(known.filter(pc.is_in(known["task"], table["task"])), field.key)
        for name, _, estimator in (it for it in estimators if it[1] == field.kind and len(truth)):
            method, runner = estimator._method(), LocalRunner(n_jobs, progress)
            keeps_blanks = method.blanks_vote or field.kind == "label"
            own = table if keeps_blanks else _without_blanks(table, field.key)
            model = encoder or getattr(estimator, "encoder", None)
            counts = range(1, most_answers(own, field.key) + 1) if by_answers else [0]
            for count in counts:
                bought = first_answers(own, field.key, count) if by_answers else own
                started = time.perf_counter()
                found = results_of(method, bought, field.key, runner, model, progress)
                seconds = time.perf_counter() - started
                main, other = _measures(field.kind, truth, found.loc[truth.index])
                row = {"method": name, **main, "seconds": seconds, "tasks": len(truth), **other}
                row |= {"field": field.name} if len(scan.fields) > 1 else {}
                rows.append(row | ({"answers": count} if by_answers else {}))
    if not rows:
        raise InputError(NO_GOLD_TASK)
    fields = [it.name for it in scan.fields]
    rows.sort(
        key=lambda it: (fields.index(it.get("field", fields[0])), it.get("answers", 0), _error(it))
    )
    found = pd.DataFrame(rows)
    if output is not None:
        with tables.TableWriter(output, raw) as writer:
            writer.write(pa.Table.from_pandas(found))
    found.attrs = {
        "summary": asdict(scan.summary),
        "gold_tasks": gold_tasks,
        "unknown_gold": tidy.unknown_empty.total(),
    }
    return found


def _error(row: dict[str, Any]) -> float:
    return float(row["wer"] if "wer" in row else -row["accuracy"])


def _measures(kind: str, truth: "pd.Series[str]", results: pd.DataFrame) -> list[dict[str, float]]:
    """The main measure and the other one, in percent."""
    error = 100 * errors_of(kind, truth, results["text"]).mean()
    if kind == "label":
        return [{"accuracy": 100 - error}, {"confidence": 100 * results["confidence"].mean()}]
    texts = (to_buffers(text_column(it, "text")) for it in (truth, results["text"]))
    return [{"wer": error}, {"gleu": 100 * _core.gleu_scores(*texts).mean()}]


def _as_frame(gold: Any) -> pd.DataFrame:
    pairs = list(gold.items())
    tasks = pd.Series([task for task, _ in pairs])
    frame = pd.DataFrame({"task": tasks, "truth": [truth for _, truth in pairs]})
    return frame[frame["truth"].notna()]


def _estimators(
    methods: Any, parameters: dict[str, Any], stored: bool, kinds: set[str], blanks: str | None
) -> list[tuple[str, str, Estimator]]:
    """The name of each row, the kind of field that it is for, and its estimator."""
    found = []
    for method in [methods] if isinstance(methods, str | Estimator) else methods or METHODS:
        own = by_kind(method, stored) if methods else dict([*by_kind(method, stored).items()][:1])
        if methods and not own.keys() & kinds:
            raise InputError(f"{method} needs a column that is named with --{next(iter(own))}")
        found += [(str(method), kind, it) for kind, it in own.items() if kind in kinds]

    def can_run(kind: str, estimator: Estimator) -> bool:
        has_blanks = blanks != "vote" or kind == "label" or "blanks" in estimator.get_params()
        return has_blanks and not estimator._method().needs_gold

    for name, kind, estimator in found:
        if methods and not can_run(kind, estimator):
            raise InputError(f"{name} cannot be evaluated without gold, or with blanks that vote")
        if blanks is not None and "blanks" in estimator.get_params():
            estimator.set_params(blanks=blanks)
    found = [it for it in found if can_run(*it[1:])]
    set_parameters([estimator for _, _, estimator in found], parameters)
    return [it for it in found if methods or parameters.keys() <= it[2].get_params().keys()]


def _without_blanks(table: pa.Table, key: str) -> pa.Table:
    """Makes each empty answer null, as a scan does where blanks abstain."""
    texts = pc.if_else(pc.equal(table[key], ""), None, table[key])
    return table.set_column(table.column_names.index(key), key, texts)
