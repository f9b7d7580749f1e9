"""`evaluate`: compares the methods on answers whose truth is known."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import tables
from crowdsift._engine.runners import LocalRunner
from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation.core._empty_gold import EmptyGold
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.embedding._embedder import Embedder
from crowdsift.aggregation.embedding._text_model import with_device
from crowdsift.aggregation.pipeline._choice import check_encoder, checked_blanks
from crowdsift.aggregation.pipeline._gold_trials import (
    first_answers,
    most_answers,
    results_of,
    rows_for,
    truths_among,
)
from crowdsift.aggregation.pipeline._inputs import NO_GOLD_TASK, Inputs
from crowdsift.aggregation.pipeline._options import Reading, Source
from crowdsift.aggregation.pipeline._registry import (
    DEFAULT_METHOD,
    METHODS,
    by_kind,
    for_field,
    set_parameters,
    takes_blanks,
)
from crowdsift.aggregation.pipeline._tidying import tidied
from crowdsift.aggregation.spill._holding import hold
from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables._request import Blanks


class _Candidate(NamedTuple):
    name: str
    # For each kind that the name stands for.
    estimators: dict[str, Estimator]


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
    device: str | None = None,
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
        blanks, exact_labels, empty_gold, encoder, device, n_jobs, progress, raw: As for
            `aggregate_files`.
        reading: The arguments of `aggregate_files` that name columns or say how files were saved.

    Returns:
        A row for each method, the best first. `wer` is its word error rate in percent, averaged
        over the `tasks` that have both answers and a true text, and `seconds` is its time.
        `gleu` is the share of words and phrases in common with the truth, which suits translations.
        In their place, labels have `accuracy` and the mean `confidence`, ratings have `mean_error`
        and `correlation`, spans have `f1`, `precision` and `recall`, and rankings have
        `pair_accuracy` and `exact`. With several fields, each has its own rows, and `field` names
        it.
    """
    tables.check_table_path(output)
    parameters = dict(parameters or {})
    blanks = checked_blanks(blanks, parameters)
    candidates = _candidates(methods, reading.get("embedding") is not None)
    everyone = [it for own in candidates for it in own.estimators.values()]
    for it in (it for it in everyone if exact_labels and "exact_labels" in it.get_params()):
        it.set_params(exact_labels=True)
    known = [*by_kind(DEFAULT_METHOD, False).values(), *everyone]
    kinds = {it.kind.name: it.kind for it in (own._method() for own in known)}
    sources = _sources(answers, gold, list(kinds), reading)
    check_encoder(encoder := with_device(encoder, device), sources[0].request, True)
    having = [
        it._method() for it in everyone if methods or parameters.keys() <= it.get_params().keys()
    ]
    # One scan serves all methods, so it keeps the blanks if any of them needs that.
    votes = blanks or ("vote" if any(it.blanks_vote for it in having) else None)
    options = Reading(*sources, exact_labels, empty_gold)
    inputs = Inputs.open(
        options, list(kinds.values()), votes, any(it.needs_workers for it in having)
    )
    scan, fields = inputs.answers, inputs.answers.fields
    blanks = blanks or ("vote" if len(fields) > 1 else None)
    chosen = _chosen(candidates, fields, parameters, blanks, bool(methods))
    tables.check_outputs([output], inputs.files)
    held = hold(scan.table(), inputs.gold and inputs.gold.table(), fields, scan.summary)
    runner = LocalRunner(n_jobs, progress)
    tidy = tidied(held, inputs, [kinds[it.kind.name] for it in fields], {}, runner)
    table, true = tidy.parts.shards[0].answers(), tidy.parts.shards[0].gold()
    # Loading SciPy is not part of a method's time.
    import scipy.special  # noqa: F401

    rows: list[dict[str, object]] = []
    for field in fields:
        truths = truths_among(table[:0] if true is None else true, field, table["task"])
        trials = [
            trial
            for name, kind, estimator in chosen
            if kind == field.kind.name and len(truths)
            for trial in _trials(name, estimator, table, field, truths, by_answers, runner, encoder)
        ]
        for count, _, row in sorted(trials, key=lambda it: it[:2]):
            row |= {"field": field.name} if len(fields) > 1 else {}
            rows.append(row | ({"answers": count} if by_answers else {}))
    if true is None or not rows:
        raise InputError(NO_GOLD_TASK)
    found = pd.DataFrame(rows)
    if output is not None:
        with tables.TableWriter(output, raw) as writer:
            writer.write(pa.Table.from_pandas(found))
    found.attrs = {
        "summary": asdict(scan.summary),
        "gold_tasks": len(true["task"].unique()),
        "unknown_gold": tidy.unknown_empty.total(),
    }
    return found


def _sources(
    answers: object, gold: object, kinds: list[str], options: dict[str, Any]
) -> tuple[Source, Source]:
    """Takes apart the arguments that say what to read, and how."""
    if isinstance(gold, pd.Series | dict):
        pairs = list(gold.items())
        truths = {"task": pd.Series([it for it, _ in pairs]), "truth": [it for _, it in pairs]}
        gold = pd.DataFrame(truths).dropna(subset="truth")
        options |= {"gold_task": "task", "gold_text": "truth"}

    def taken(names: Sequence[str], prefix: str = "") -> dict[str, Any]:
        return {it: options.pop(prefix + it) for it in names if prefix + it in options}

    roles = ["task", "worker", "keep", "weight", "embedding", "label_separator", "worker_from_file"]
    roles.append("na_values")
    request, saving = tables.Request.of(taken(kinds), **taken(roles)), list(vars(tables.Format()))
    columns = {"task": options.pop("gold_task", None), "truth": options.pop("gold_text", None)}
    found = (
        Source(answers, request, tables.Format(**taken(saving))),
        Source(gold, tables.Request.of({}, **columns), tables.Format(**taken(saving, "gold_"))),
    )
    for name in options:
        raise InputTypeError(f"evaluate has no argument {name!r}")
    return found


def _candidates(methods: Sequence[str | Estimator] | None, stored: bool) -> list[_Candidate]:
    if methods:
        methods = [methods] if isinstance(methods, str | Estimator) else methods
        return [_Candidate(str(it), by_kind(it, stored)) for it in methods]
    # Each method then has a name of its own.
    return [_Candidate(it, dict([*by_kind(it, stored).items()][:1])) for it in METHODS]


def _chosen(
    candidates: list[_Candidate],
    fields: Sequence[tables.Field],
    parameters: Mapping[str, object],
    blanks: Blanks | None,
    are_named: bool,
) -> list[tuple[str, str, Estimator]]:
    """The name of each row, its kind and its estimator. A method that cannot run is left out, or
    if the user has named it, is an error."""
    found, kinds = [], {it.kind.name for it in fields}
    for name, estimators in candidates:
        if are_named and not estimators.keys() & kinds:
            raise InputError(f"{name} needs a column that is named with --{next(iter(estimators))}")
        for kind, it in (it for it in estimators.items() if it[0] in kinds):
            if blanks is not None and "blanks" in it.get_params():
                it.set_params(blanks=blanks)
            if (blanks != "vote" or takes_blanks(it)) and not it._method().needs_gold:
                found.append((name, kind, it))
            elif are_named:
                raise InputError(
                    f"{name} cannot be evaluated without gold, or with blanks that vote"
                )
    set_parameters([estimator for _, _, estimator in found], parameters)
    return [it for it in found if are_named or parameters.keys() <= it[2].get_params().keys()]


def _trials(
    name: str,
    estimator: Estimator,
    table: pa.Table,
    field: tables.Field,
    truths: pa.Table,
    by_answers: bool,
    runner: LocalRunner,
    encoder: object,
) -> Iterator[tuple[int, float, dict[str, object]]]:
    """For each number of answers a task: that number, the mean error, and the row."""
    method, key = for_field(estimator, field)._method(), field.key
    if not (method.blanks_vote or method.takes_blanks):
        # Each empty answer becomes null, as in a scan where blanks abstain.
        given = pc.if_else(pc.equal(field.kind.keys(table[key]), ""), None, table[key])
        table = table.set_column(table.column_names.index(key), key, given)
    own = estimator.get_params()
    embed = Embedder(encoder or with_device(own.get("encoder"), own.get("device")), runner.progress)
    for count in range(1, most_answers(table, key) + 1) if by_answers else [0]:
        bought = first_answers(table, key, count) if by_answers else table
        started = time.perf_counter()
        found = results_of(method, bought, field, runner, embed)
        seconds, found = time.perf_counter() - started, rows_for(truths, found)
        main, *others = method.kind.measures(truths["truth"], found).items()
        row = [("method", name), main, ("seconds", seconds), ("tasks", len(truths)), *others]
        yield count, method.kind.errors(truths["truth"], found["result"], 1).mean(), dict(row)
