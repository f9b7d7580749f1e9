"""The fields of a job. Each has its own method, and they share what they learn of the workers."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crowdsift import tables
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._method import Job, Reliability, SomeMethod
from crowdsift.aggregation.core._totals import LAST_COLUMNS, Totals
from crowdsift.aggregation.pipeline._next_steps import NextSteps
from crowdsift.aggregation.pipeline._registry import describe

# Skill in one field is not quite skill in another. So an answer in another field is worth this
# much of one in the same field, and all of them together no more than so many.
_WORTH_ELSEWHERE = 0.5
_MOST_ELSEWHERE = 20.0


@dataclass
class FieldJob:
    """One field on its way from answers to results."""

    field: tables.Field
    estimator: Estimator
    method: SomeMethod
    state: object = None
    next_steps: NextSteps = dataclasses.field(default_factory=NextSteps)
    totals: Totals = dataclasses.field(default_factory=Totals)

    @property
    def method_name(self) -> str:
        return describe(self.estimator)[0]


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


def worker_table(fields: Sequence[FieldJob], ids: pd.Index) -> pd.DataFrame:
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
    return table[sorted(table, key=lambda it: str(it).rpartition(".")[2] in LAST_COLUMNS)]


def spelling_table(fields: Sequence[FieldJob]) -> pd.DataFrame:
    each = [it.method.spellings(it.state).frame().assign(field=it.field.name) for it in fields]
    return pd.concat([it for it in each if len(it)] or each[:1], ignore_index=True)


def agreement_table(fields: Sequence[FieldJob]) -> pd.DataFrame:
    each = ((it.field.name, it.totals.agreement) for it in fields)
    rows = [(name, it.name, it.value) for name, it in each if it is not None]
    return pd.DataFrame(rows, columns=["field", "measure", "value"]).set_index("field")
