"""Summarises any number of workers as a chart and a table of limited size."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdsift._report._charts import Axis, Patch, density, linear_axis, log_axis

_GROUPS = ("group", "nearly_always_agrees")
_MOST_DOTS = 1200
_MOST_PER_RANKING = 200
_MOST_SUSPECTS = 5
_FEWEST_FOR_KAPPA = 30


@dataclass(frozen=True)
class Worker:
    name: str
    answers: float
    error_rate: float
    uncertainty: float
    skill: float
    kappa: float
    is_guessing: bool


@dataclass(frozen=True)
class WorkerChart:
    """A scatter plot with a dot for each worker, or with shaded patches if there are too many."""

    x: Axis
    y: Axis
    dots: list[Worker]
    patches: list[Patch]
    average: float
    suspects: list[Worker]
    left_out: int


@dataclass(frozen=True)
class WorkerSection:
    total: int
    rows: list[Worker]
    chart: WorkerChart | None
    # The names in each group of workers who copy, and of those who only nearly always agree.
    groups: list[list[str]]
    alike: list[list[str]]


def worker_section(frame: pd.DataFrame) -> WorkerSection:
    if frame.empty:
        return WorkerSection(0, [], None, [], [])
    answers, errors, uncertainty, skill, kappa = (
        frame[name].to_numpy(dtype=float, na_value=math.nan)
        if name in frame
        else np.full(len(frame), math.nan)
        for name in ("answers", "error_rate", "uncertainty", "skill", "kappa")
    )
    names = frame["worker"]
    # A worker who always gives the common label has few errors, and tells nothing.
    is_judged = np.isfinite(kappa) & (answers >= _FEWEST_FOR_KAPPA)
    is_guessing = is_judged & (kappa < (np.median(kappa[is_judged]) / 4 if is_judged.any() else 0))

    def workers(rows: np.ndarray) -> list[Worker]:
        columns = (answers, errors, uncertainty, skill, kappa, is_guessing)
        return [Worker(str(names.iat[row]), *(it[row] for it in columns)) for row in rows.tolist()]

    worst_first = np.lexsort((-answers, -errors))
    listed = np.full(len(frame), len(frame) <= 2 * _MOST_PER_RANKING)
    listed[worst_first[:_MOST_PER_RANKING]] = True
    listed[np.argsort(-answers, kind="stable")[:_MOST_PER_RANKING]] = True

    chart = None
    rated = np.flatnonzero(np.isfinite(errors) & (answers >= 1))
    if len(rated):
        average = float(np.average(errors[rated], weights=answers[rated]))
        figures = answers[rated], errors[rated], uncertainty[rated], is_guessing[rated]
        suspects = rated[_suspects(*figures, average)]
        listed[suspects] = True
        x = log_axis(answers[rated].max())
        y = linear_axis(0, max(errors[rated].max(), 0.05), shares=True)
        few = len(rated) <= _MOST_DOTS
        chart = WorkerChart(
            x=x,
            y=y,
            dots=workers(rated) if few else [],
            patches=[] if few else density(x.place_all(answers[rated]), y.place_all(errors[rated])),
            average=average,
            suspects=workers(suspects),
            left_out=len(frame) - len(rated),
        )
    rows = workers(worst_first[listed[worst_first]])
    return WorkerSection(len(frame), rows, chart, *(named_groups(frame, it) for it in _GROUPS))


def named_groups(frame: pd.DataFrame, column: str) -> list[list[str]]:
    """The groups that a column numbers, or the columns of that name in a form."""
    numbers = (frame[it] for it in frame if str(it).rpartition(".")[2] == column)
    names = frame["worker"]
    groups = {tuple(map(str, own)) for it in numbers for _, own in names[it > 0].groupby(it)}
    return sorted(map(list, groups))


def _suspects(
    answers: np.ndarray,
    errors: np.ndarray,
    uncertainty: np.ndarray,
    is_guessing: np.ndarray,
    average: float,
) -> np.ndarray:
    """Finds the workers who are clearly worse than average, with the most harmful first."""
    margin = np.fmax(2 * uncertainty, max(average / 2, 0.02))
    clearly_worse = np.flatnonzero(((errors - average > margin) & (answers >= 5)) | is_guessing)
    added = (np.where(is_guessing, 1, errors - average) * answers)[clearly_worse]
    return clearly_worse[np.argsort(-added, kind="stable")[:_MOST_SUSPECTS]]
