"""Gathers what the report on a job from files shows, while its shards are decided."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _report
from crowdsift.aggregation.core._field_report import agreement_facts, facts, field_report
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.pipeline._fields import FieldJob
from crowdsift.aggregation.pipeline._gold_trials import error_by_answers
from crowdsift.aggregation.spill._table_shard import TableShard
from crowdsift.tables import ReadSummary


class _Cell(NamedTuple):
    """One field of a form."""

    result: str
    certainty: float
    agreeing: int


def _rows_of(shard: TableShard, tasks: list[str], *, threads: int) -> pa.Table:
    rows = shard.rows.answers()
    rows = rows.select([name for name in rows.column_names if name != "embedding"])
    return rows.filter(pc.field("task").isin(tasks))


class Page:
    def __init__(self, files: Sequence[Path], fields: Sequence[FieldJob]) -> None:
        self._files, self._fields = files, fields
        # A single field's doubtful tasks are kept in its totals.
        self.most_tasks = _report.MOST_TASKS if len(fields) == 1 else 0
        # By field: the forms in which it is empty, unanimous and doubtful.
        self._counts = np.zeros((len(fields), 3))
        # Each form's doubt, its task, and its fields.
        self._forms: list[tuple[float, str, list[_Cell]]] = []

    def add(self, parts: Sequence[pa.Table]) -> None:
        """Takes one shard's results, with a table for each field."""
        if self.most_tasks:
            return
        certainties = []
        shown = [
            it.method.kind.shown(part["result"]).fill_null("")
            for it, part in zip(self._fields, parts, strict=True)
        ]
        for counts, part, texts in zip(self._counts, parts, shown, strict=True):
            answers, agreeing = part["answers"].to_numpy(), part["agreeing"].to_numpy()
            certainty = agreeing / np.maximum(answers, 1)
            if "confidence" in part.column_names:
                certainty = part["confidence"].to_numpy()
            # A field that nobody was asked holds no doubt.
            certainties.append(np.where(answers > 0, certainty, 1))
            is_unanimous = (agreeing == answers) & (answers > 0)
            marks = [pc.equal(texts, ""), is_unanimous, certainties[-1] < _report.DOUBTFUL_BELOW]
            counts += np.sum(marks, axis=1)
        doubts = (1 - np.array(certainties)).sum(axis=0)
        for row in np.argsort(-doubts, kind="stable")[: _report.MOST_TASKS].tolist():
            cells = [
                _Cell(texts[row].as_py(), float(certainty[row]), part["agreeing"][row].as_py())
                for part, texts, certainty in zip(parts, shown, certainties, strict=True)
            ]
            self._forms.append((-doubts[row], parts[0]["task"][row].as_py(), cells))
        self._forms = sorted(self._forms)[: _report.MOST_TASKS]

    def render(self, job: Job, workers: pd.DataFrame, summary: ReadSummary) -> str:
        first, left_out = self._fields[0], summary.read - summary.used
        name = " and ".join(dict.fromkeys(it.method_name for it in self._fields))
        sources = [file.name for file in self._files]
        if self.most_tasks:
            has_gold = first.totals.gold_tasks > 0
            errors = error_by_answers(first.method, job, has_gold) if first.method.learns else []
            report = field_report(name, first.method, first.state, first.totals, workers, left_out)
            return _report.render_aggregation(
                replace(report, sources=sources, error_by_answers=(errors, has_gold))
            )
        tasks = [task for _, task, _ in self._forms]
        rows = pa.concat_tables(job.map(_rows_of, tasks)) if tasks else None
        shares = self._counts / max(first.totals.tasks, 1)
        summaries = [
            _report.FieldSummary(it.field.name, it.field.kind.name, *own)
            for it, own in zip(self._fields, shares.tolist(), strict=True)
        ]
        forms = [self._form(task, cells, rows) for _, task, cells in self._forms]
        figures = facts(first.totals, summary.used, len(workers), left_out)
        for it in self._fields:
            figures += agreement_facts(it.totals, f"{it.field.name}: ")
        return _report.render_forms(
            _report.FormReport(
                sources, name, figures, summaries, workers.rename(index=str).reset_index(), forms
            )
        )

    def _form(self, task: str, cells: list[_Cell], rows: pa.Table) -> _report.FormView:
        rows, views = rows.filter(pc.equal(rows["task"], task)), []
        names = rows["worker"].to_pylist() if "worker" in rows.column_names else [""] * len(rows)
        for it, cell in zip(self._fields, cells, strict=True):
            given = zip(names, it.method.kind.shown(rows[it.field.key]).to_pylist(), strict=True)
            answers = [(worker or "", typed) for worker, typed in given if typed is not None]
            views.append(_report.FieldView(it.field.name, *cell, answers))
        return _report.FormView(task, views)
