"""Lines up a task's texts word under word, for the report."""

from collections.abc import Sequence

import numpy as np

from crowdsift._report import AnswerView, Slot, TaskView
from crowdsift.aggregation.core._kind import DoubtfulTask
from crowdsift.aggregation.text._excerpts import excerpts
from crowdsift.aggregation.text._native import State, explain
from crowdsift.aggregation.text._worker_evidence import Evidence


def as_voted(task: DoubtfulTask, state: State, names: Sequence[str]) -> TaskView:
    answers, words, candidates = explain(task.workers, task.answers, state)
    views = [AnswerView(names[row], weight, []) for row, weight in answers]
    for answer, slot, spelling, candidate in words:
        views[answer].cells.append((slot, spelling, candidates[candidate][3]))
    slots = [Slot(word, probability) for _, word, probability, won in candidates if won]
    views.sort(key=lambda it: -it.weight)
    return TaskView(task.task, task.result, task.certainty, slots, views)


def against_result(task: DoubtfulTask, names: Sequence[str]) -> TaskView:
    """Aligns the result as one more answer. A word's probability is its share of the answers."""
    given, result, is_cut = excerpts(task.answers.fill_null("").to_pylist(), task.result)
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
    return TaskView(task.task, task.result, task.certainty, slots, list(views.values()), is_cut)
