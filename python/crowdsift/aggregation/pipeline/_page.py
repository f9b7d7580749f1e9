"""Gathers what the report on a job from files shows, while its shards are decided."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _report
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.pipeline import _report_views
from crowdsift.aggregation.pipeline._fields import FieldJob
from crowdsift.aggregation.pipeline._gold_trials import error_by_answers
from crowdsift.aggregation.spill._table_shard import TableShard


def _rows_of(shard: TableShard, tasks: list[str], *, threads: int) -> list[dict[str, Any]]:
    rows = shard.rows.answers()
    rows = rows.select([name for name in rows.column_names if name != "embedding"])
    found: list[dict[str, Any]] = rows.filter(pc.field("task").isin(tasks)).to_pylist()
    return found


class Page:
    def __init__(self, files: Sequence[Path], fields: Sequence[FieldJob]) -> None:
        self._files, self._fields = files, fields
        # A single field's doubtful tasks are kept in its totals.
        self.most_tasks = _report.MOST_TASKS if len(fields) == 1 else 0
        # By field: the forms in which it is empty, unanimous and doubtful.
        self._counts = np.zeros((len(fields), 3))
        # Each form's doubt, its task, and for each field the result, certainty and `agreeing`.
        self._forms: list[tuple[float, str, list[tuple[str, float, int]]]] = []

    def add(self, parts: Sequence[pa.Table]) -> None:
        """Takes one shard's results, with a table for each field."""
        if self.most_tasks:
            return
        certainties = []
        for counts, part in zip(self._counts, parts, strict=True):
            answers, agreeing = part["answers"].to_numpy(), part["agreeing"].to_numpy()
            certainty = agreeing / np.maximum(answers, 1)
            if "confidence" in part.column_names:
                certainty = part["confidence"].to_numpy()
            # A field that nobody was asked holds no doubt.
            certainties.append(np.where(answers > 0, certainty, 1))
            is_unanimous = (agreeing == answers) & (answers > 0)
            marks = [
                pc.equal(part["text"], ""),
                is_unanimous,
                certainties[-1] < _report.DOUBTFUL_BELOW,
            ]
            counts += np.sum(marks, axis=1)
        doubts = (1 - np.array(certainties)).sum(axis=0)
        for row in np.argsort(-doubts, kind="stable")[: _report.MOST_TASKS].tolist():
            cells = [
                (part["text"][row].as_py(), float(certainty[row]), part["agreeing"][row].as_py())
                for part, certainty in zip(parts, certainties, strict=True)
            ]
            self._forms.append((-doubts[row], parts[0]["task"][row].as_py(), cells))
        self._forms = sorted(self._forms)[: _report.MOST_TASKS]

    def render(self, job: Job, workers: pd.DataFrame, answers: int, rows_left_out: int) -> str:
        first = self._fields[0]
        method = " and ".join(dict.fromkeys(it.method_name for it in self._fields))
        if self.most_tasks:
            about = (self._files, method, first.state, first.totals, workers, rows_left_out)
            has_gold = first.totals.gold_tasks > 0
            errors = error_by_answers(first.method, job, has_gold) if first.method.learns else []
            return _report_views.render(*about, (errors, has_gold))
        rows: dict[str, list[dict[str, Any]]] = {task: [] for _, task, _ in self._forms}
        for found in job.map(_rows_of, list(rows)) if rows else ():
            for row in found:
                rows[row["task"]].append(row)
        shares = self._counts / max(first.totals.tasks, 1)
        report = _report.FormReport(
            [file.name for file in self._files],
            method,
            _report_views.facts(first.totals, answers, len(workers), rows_left_out),
            [
                _report.FieldSummary(it.field.name, it.field.kind, *own)
                for it, own in zip(self._fields, shares.tolist(), strict=True)
            ],
            workers.reset_index(),
            [self._form(task, cells, rows[task]) for _, task, cells in self._forms],
        )
        return _report.render_forms(report)

    def _form(self, task: str, cells: Any, rows: list[dict[str, Any]]) -> _report.FormView:
        views, shown = [], _report_views.shown_label
        for it, (text, certainty, agreeing) in zip(self._fields, cells, strict=True):
            given = [(row.get("worker") or "", row[it.field.key]) for row in rows]
            answers = [(worker, shown(typed)) for worker, typed in given if typed is not None]
            views.append(
                _report.FieldView(it.field.name, shown(text), certainty, agreeing, answers)
            )
        return _report.FormView(task, views)
