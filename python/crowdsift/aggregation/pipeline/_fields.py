"""The fields of a job. Each has its own method, and they share what they learn of the workers."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import tables
from crowdsift._data.checks import one_of
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._method import Job, Method, Reliability
from crowdsift.aggregation.labels._label_sets import split
from crowdsift.aggregation.pipeline._next_steps import NextSteps
from crowdsift.aggregation.pipeline._registry import by_kind, describe, set_parameters
from crowdsift.aggregation.pipeline._totals import Totals
from crowdsift.aggregation.spill._table_shard import TableShard
from crowdsift.errors import InputError

# Skill in one field is not quite skill in another. So an answer in another field is worth this
# much of one in the same field, and all of them together no more than so many.
_WORTH_ELSEWHERE = 0.5
_MOST_ELSEWHERE = 20.0
# These follow the other columns of all fields, which programs may know by their places.
_LAST_COLUMNS = (".nearly_always_agrees", ".kappa")


class Methods:
    """The estimator for text fields and that for labels, before the fields are known."""

    def __init__(self, given: Any, stored: bool, parameters: Mapping[str, Any], blanks: Any):
        self._given = [by_kind(it, stored) for it in (given if is_several(given) else [given])]
        self.estimators = by_kind("consensus", stored)
        # A method for one kind goes before a name that stands for both.
        for kinds in sorted(self._given, key=len, reverse=True):
            self.estimators |= kinds
        kinds_given = [tuple(kinds) for kinds in self._given]
        if len(set(kinds_given)) < len(kinds_given) or len(kinds_given) > 2:
            raise InputError("give one method for text and one for labels; evaluate compares more")
        self._parameters = dict(parameters)
        blanks = self._parameters.pop("blanks", blanks)
        self.blanks = blanks and one_of("blanks", blanks, ("abstain", "vote"))
        own = self.estimators["text"].get_params().get("blanks")
        if self.blanks is None and own != "abstain":
            self.blanks = own or "abstain"

    def needs_workers(self, has_text: bool, has_labels: bool) -> bool:
        if not (has_text or has_labels):
            has_labels = all("label" in kinds and len(kinds) == 1 for kinds in self._given)
        kinds = ["text"] * (has_text or not has_labels) + ["label"] * has_labels
        return any(self.estimators[kind]._method().needs_workers for kind in kinds)

    def exact_labels(self, given: bool | None) -> bool | None:
        """The argument goes before the estimator's own parameter."""
        return self.estimators["label"].get_params().get("exact_labels") if given is None else given

    def for_fields(self, scan: tables.Scan) -> list["FieldJob"]:
        used = {it.kind: self.estimators[it.kind] for it in scan.fields}
        for kinds in (kinds for kinds in self._given if not kinds.keys() & used.keys()):
            ((kind, estimator),) = kinds.items()
            raise InputError(
                f"{describe(estimator)[0]} is for another kind of answer: name a column with "
                f"--{kind}, or choose another method"
            )
        set_parameters(list(used.values()), self._parameters)
        blanks = self.blanks or ("vote" if len(scan.fields) > 1 else "abstain")
        if "text" in used and "blanks" in used["text"].get_params():
            used["text"].set_params(blanks=blanks)
        elif "text" in used and blanks == "vote":
            raise InputError("blanks can vote only in consensus, select, plurality and with labels")
        jobs = [FieldJob(it, used[it.kind], used[it.kind]._method()) for it in scan.fields]
        for job in jobs:
            if "weight" in scan.schema.names and not job.method.takes_weights:
                raise InputError(f"{job.method_name} cannot use --weight: choose consensus")
        return jobs


def is_several(value: Any) -> bool:
    return isinstance(value, list | tuple)


@dataclass
class FieldJob:
    """One field on its way from answers to results."""

    field: tables.Field
    estimator: Estimator
    method: Method
    state: Any = None
    next_steps: NextSteps = dataclasses.field(default_factory=NextSteps)
    totals: Totals = dataclasses.field(default_factory=Totals)

    @property
    def method_name(self) -> str:
        return describe(self.estimator)[0]

    def results(self, texts: Any) -> Any:
        """The column of results as users get it: sets of labels are lists."""
        return split(texts) if self.field.kind == "label" and self.state.has_sets else texts


def fit_together(fields: Sequence[FieldJob], jobs: Sequence[Job]) -> None:
    """Fits each field alone, and then again with what the others show about the workers."""
    for it, job in zip(fields, jobs, strict=True):
        it.state = it.method.fit_job(job)
    found = [it.method.reliability(it.state) for it in fields]
    known = [it for it in found if it is not None]
    if len(known) < 2:
        return
    answers = sum(it.answers for it in known)
    log_errors = sum(it.answers * it.log_errors for it in known)
    for it, job, own in zip(fields, jobs, found, strict=True):
        if own is not None:
            others = np.maximum(answers - own.answers, 1e-9)
            worth = np.minimum(_WORTH_ELSEWHERE * others, _MOST_ELSEWHERE)
            means = np.where(others > 1e-6, (log_errors - own.answers * own.log_errors) / others, 0)
            it.state = it.method.fit_job(replace(job, elsewhere=Reliability(means, worth)))


def task_columns(
    shard: TableShard, keys: Sequence[str], kept: Sequence[tables.Field], *, threads: int
) -> tuple[pa.Table, list[str]]:
    """By sorted task: `answers`, which counts the rows with any field, and the `kept` columns.
    Also gives the names of those that differ between the rows of a task."""
    rows = shard.rows.answers()
    answered = np.logical_or.reduce([shard.is_given(rows, key).to_numpy() for key in keys])
    columns = {"task": rows["task"], "answers": answered.astype(np.int64)}
    for it in kept:
        columns[it.key] = pc.if_else(pc.equal(rows[it.key], ""), None, rows[it.key])
    steps = [(it.key, step) for it in kept for step in ("first", "count_distinct")]
    groups = pa.table(columns).group_by("task", use_threads=False)
    found = groups.aggregate([("answers", "sum"), *steps]).sort_by("task")
    varying = [
        it.name for it in kept if (pc.max(found[f"{it.key}_count_distinct"]).as_py() or 0) > 1
    ]
    own = {it.key: found[f"{it.key}_first"].fill_null("") for it in kept}
    return pa.table({"answers": found["answers_sum"]} | own), varying


def result_rows(
    fields: Sequence[FieldJob], parts: Sequence[pa.Table], kept: Sequence[tables.Field], own: Any
) -> pa.Table:
    """One shard's rows of the result, from each field's part and the result of `task_columns`."""
    if len(fields) == 1:
        table = parts[0].set_column(1, fields[0].field.kind, fields[0].results(parts[0]["text"]))
        names, columns = table.column_names, table.columns
    else:
        names, columns = ["task", "answers"], [parts[0]["task"], own["answers"]]
        for it, part in zip(fields, parts, strict=True):
            figures = [
                name for name in part.column_names if name not in ("task", "text", "answers")
            ]
            name = _unused(it.field.name, names)
            names += [name, *(f"{name}.{figure}" for figure in figures)]
            columns += [it.results(part["text"]), *part.select(figures).columns]
    for column in kept:
        names.append(_unused(column.name, names))
        columns.append(own[column.key])
    return pa.table(columns, names)


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"input.{name}", taken) if name in taken else name


def worker_table(fields: Sequence[FieldJob], ids: "pd.Index[Any]") -> pd.DataFrame:
    """With several fields: `answers`, the overall `error_rate`, and each field's columns."""
    each = [it.totals.workers(ids, it.method, it.state) for it in fields]
    if len(each) == 1:
        return each[0]
    answers = np.array([it["answers"] for it in each])
    overall = pd.DataFrame({"answers": answers.max(axis=0)}, ids)
    if all("error_rate" in it for it in each):
        wrong = (answers * np.array([it["error_rate"] for it in each])).sum(axis=0)
        overall["error_rate"] = wrong / np.maximum(answers.sum(axis=0), 1)
    named = (table.add_prefix(f"{it.field.name}.") for it, table in zip(fields, each, strict=True))
    table = pd.concat([overall, *named], axis=1)
    return table[sorted(table, key=lambda it: str(it).endswith(_LAST_COLUMNS))]


def doubts(
    fields: Sequence[FieldJob], has_workers: bool, is_task_named: bool, varying: set[str]
) -> Iterator[str]:
    """Signs that the job was not set up as its user meant. Raises if that rests on our own
    guess."""
    totals = max((it.totals for it in fields), key=lambda it: it.sampled)
    if has_workers and totals.repeats > max(totals.sampled / 3, 1):
        doubt = (
            f"{totals.repeats / totals.sampled:.0%} of the answers repeat a worker's earlier "
            "answer to the same task. If several columns name a task, give --task for each"
        )
        if not is_task_named:
            raise InputError(f"{doubt}. If the repeats are meant, name the one column with --task")
        yield doubt
    elif totals.tasks >= 20 and np.sum(totals.answers) == totals.tasks and len(totals.answers) > 1:
        yield "every task has just one answer, so there was nothing to compare: check --task"
    for name in sorted(varying):
        yield f"the kept column {name!r} differs within a task, which gets its first value"
