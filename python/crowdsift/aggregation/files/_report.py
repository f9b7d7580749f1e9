"""From a finished job to what its report shows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._report import AggregationReport, AnswerView, Slot, TaskView, render_aggregation
from crowdsift.aggregation._consensus_passes import State, explain
from crowdsift.aggregation._worker_evidence import Evidence
from crowdsift.aggregation.files._results import DoubtfulTask, Totals
from crowdsift.tables import ReadSummary

_NOTES = {
    "confidence": "One less the share of words in the result that are expected to be wrong.",
    "agreement": "One less the answers' mean word error rate against the result.",
}
# Methods that align nothing have no limit on length, and the page shows far less than this.
_MOST_CHARACTERS = 20_000


def _as_voted(task: DoubtfulTask, state: State, names: Sequence[str]) -> TaskView:
    answers, words, candidates = explain(task.workers, task.answers, state)
    views = [AnswerView(names[row], weight, []) for row, weight in answers]
    for answer, slot, spelling, candidate in words:
        views[answer].cells.append((slot, spelling, candidates[candidate][3]))
    slots = [Slot(word, probability) for _, word, probability, won in candidates if won]
    return TaskView(task.task, task.text, task.certainty, slots, _heaviest_first(views))


def _against_result(task: DoubtfulTask, names: Sequence[str]) -> TaskView:
    """Aligns the result as one more answer. A word's probability is its share of the answers."""
    texts = [text[:_MOST_CHARACTERS] for text in (*task.answers.to_pylist(), task.text)]
    count = len(texts) - 1
    state = State(Evidence.none(len(texts)).traits(np.ones(len(texts))), 0.0, selects=True)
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
    return TaskView(task.task, task.text, task.certainty, slots, list(views.values()))


def _heaviest_first(views: list[AnswerView]) -> list[AnswerView]:
    return sorted(views, key=lambda view: -view.weight)


def render(
    files: Sequence[Path],
    method: str,
    state: State | None,
    totals: Totals,
    workers: pd.DataFrame,
    roster: pa.Array,
    summary: ReadSummary,
) -> str:
    tasks = []
    for task in totals.doubtful:
        names = roster.take(task.workers).to_pylist() if len(roster) else [""] * len(task.workers)
        voted = state is not None and not state.selects
        tasks.append(
            _as_voted(task, state, names) if state and voted else _against_result(task, names)
        )
    counts = {"Tasks": totals.tasks, "Answers": summary.used, "Workers": len(roster)}
    counts |= {"Gold tasks": totals.known_tasks, "Rows left out": summary.read - summary.used}
    certainty = "agreement" if state is None else "confidence"
    report = AggregationReport(
        sources=[file.name for file in files],
        method=method,
        facts=[(name, f"{count:,}") for name, count in counts.items() if count],
        certainty_name=certainty,
        certainty_note=_NOTES[certainty],
        histogram=totals.histogram.tolist(),
        workers=workers.reset_index(),
        tasks=tasks,
    )
    return render_aggregation(report)
