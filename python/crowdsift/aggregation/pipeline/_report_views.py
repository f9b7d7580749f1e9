"""From a finished job to what its report shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdsift._report import MOST_TASKS as MOST_TASKS
from crowdsift._report import AggregationReport, AnswerView, Slot, TaskView, render_aggregation
from crowdsift.aggregation.labels._tally import Tally
from crowdsift.aggregation.pipeline._totals import DoubtfulTask, Totals
from crowdsift.aggregation.text._consensus_passes import Fit, State, explain
from crowdsift.aggregation.text._excerpts import excerpts
from crowdsift.aggregation.text._gold_lessons import Corrections
from crowdsift.aggregation.text._worker_evidence import Evidence
from crowdsift.tables import LABEL_JOINER

_NOTES = {
    "confidence": "1 minus the share of the result's words that are expected to be wrong.",
    "agreement": "1 minus the answers' mean word error rate against the result.",
    "probability": "The confidence is the probability that a task's label is right.",
}
_MOST_CONFUSIONS = 40


def _as_voted(task: DoubtfulTask, state: State, names: Sequence[str]) -> TaskView:
    answers, words, candidates = explain(task.workers, task.answers, state)
    views = [AnswerView(names[row], weight, []) for row, weight in answers]
    for answer, slot, spelling, candidate in words:
        views[answer].cells.append((slot, spelling, candidates[candidate][3]))
    slots = [Slot(word, probability) for _, word, probability, won in candidates if won]
    return TaskView(task.task, task.text, task.certainty, slots, _heaviest_first(views))


def _against_result(task: DoubtfulTask, names: Sequence[str]) -> TaskView:
    """Aligns the result as one more answer. A word's probability is its share of the answers."""
    given, result, is_cut = excerpts(task.answers.fill_null("").to_pylist(), task.text)
    texts = [*given, result]
    count = len(texts) - 1
    state = State(Evidence.none(len(texts)).profiles(np.ones(len(texts))), 0.0, selects=True)
    answers, words, candidates = explain(np.arange(len(texts), dtype=np.uint32), texts, state)
    rows = [row for row, _ in answers]
    own = {slot: (word, id_) for answer, slot, word, id_ in words if rows[answer] == count}
    views = {row: AnswerView(names[row], 1 / count, []) for row in rows if row < count}
    length = candidates[-1][0] + 1 if candidates else 0
    agreeing = [0 if slot in own else len(views) for slot in range(length)]
    for answer, slot, spelling, candidate in words:
        if rows[answer] < count:
            agrees = slot in own and own[slot][1] == candidate
            views[rows[answer]].cells.append((slot, spelling, agrees))
            agreeing[slot] += agrees - (slot not in own)
    shares = (agree / max(len(views), 1) for agree in agreeing)
    slots = [Slot(own.get(slot, ("",))[0], share) for slot, share in enumerate(shares)]
    return TaskView(task.task, task.text, task.certainty, slots, list(views.values()), is_cut)


def _as_labelled(task: DoubtfulTask, workers: pd.DataFrame) -> TaskView:
    views, result = [], shown_label(task.text)
    for code, label in zip(task.workers.tolist(), task.answers.to_pylist(), strict=True):
        name, error = (
            (workers.index[code], workers["error_rate"].iat[code]) if len(workers) else ("", 0)
        )
        views.append(AnswerView(name, 1 - error, [(0, shown_label(label), label == task.text)]))
    slots = [Slot(result, task.certainty)]
    return TaskView(task.task, result, task.certainty, slots, _heaviest_first(views))


def shown_label(label: str) -> str:
    return label.replace(LABEL_JOINER, ", ")


def _confusions(tally: Tally) -> list[tuple[str, str, int, float]]:
    counts = tally.confusions.groupby(["result", "given"]).sum().nlargest(_MOST_CONFUSIONS)
    return [
        (str(result), str(given), count, count / tally.answers[result])
        for (result, given), count in zip(counts.index.tolist(), counts.tolist(), strict=True)
    ]


def facts(totals: Totals, answers: int, workers: int, rows_left_out: int) -> list[tuple[str, str]]:
    counts = {"Tasks": totals.tasks, "Answers": answers, "Workers": workers}
    counts |= {"Gold tasks": totals.gold_tasks, "Rows left out": rows_left_out}
    return [(name, f"{count:,}") for name, count in counts.items() if count]


def _heaviest_first(views: list[AnswerView]) -> list[AnswerView]:
    return sorted(views, key=lambda view: -view.weight)


def render(
    files: Sequence[Path],
    method: str,
    state: Any,
    totals: Totals,
    workers: pd.DataFrame,
    rows_left_out: int = 0,
    error_by_answers: tuple[list[float], bool] = ([], False),
) -> str:
    corrections = state.corrections if isinstance(state, Fit) else Corrections()
    state = state.state if isinstance(state, Fit) else state
    tasks, is_voted = [], isinstance(state, State) and not state.selects
    workers = workers.set_axis(workers.index.map(str).rename("worker"))
    tally = totals.tally if isinstance(totals.tally, Tally) else None
    for task in totals.doubtful:
        names = workers.index[task.workers].tolist() if len(workers) else [""] * len(task.workers)
        if tally is not None:
            tasks.append(_as_labelled(task, workers))
        else:
            tasks.append(
                _as_voted(task, state, names) if is_voted else _against_result(task, names)
            )
    answers = np.sum(totals.answers) or workers["answers"].sum()
    figures = facts(totals, answers, len(workers), rows_left_out)
    if tally is not None and not np.isnan(alpha := tally.coincidences.alpha()):
        figures.append(("Krippendorff's alpha", f"{alpha:.2f}"))
    certainty = "agreement" if np.ndim(totals.errors) else "confidence"
    report = AggregationReport(
        sources=[file.name for file in files],
        method=method,
        facts=figures,
        certainty_name=certainty,
        certainty_note=_NOTES[certainty if tally is None else "probability"],
        histogram=totals.histogram.tolist(),
        workers=workers.reset_index(),
        tasks=tasks,
        confusions=None if tally is None else _confusions(tally),
        error_by_answers=error_by_answers,
        spellings=sorted((rule[:3] for rule in corrections.rules), key=lambda it: -it[2]),
        are_spellings_applied=corrections.respells,
    )
    return render_aggregation(report)
