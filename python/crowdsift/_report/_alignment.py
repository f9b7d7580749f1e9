"""Lays out one task's answers as a grid of limited size.

Each row is an answer. Each column is a slot: one position in the aligned answers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crowdsift._report._clipping import direction, ends, head
from crowdsift._report._views import AnswerView, Slot, TaskView

# Each size is (slots, answers). The last one fits its share of the page with any words.
_SIZES = ((240, 30), (160, 20), (120, 12), (80, 10), (40, 8), (20, 6), (12, 5))
WORD_LENGTH = 32


@dataclass(frozen=True)
class Cell:
    """A word, or a gap where `word` is empty."""

    word: str
    disputed: bool


@dataclass(frozen=True)
class Row:
    worker: str
    weight: float
    cells: list[Cell]


@dataclass(frozen=True)
class Grid:
    """The part of a task that is shown: the slots from `start` on, for some of the answers."""

    start: int
    result: list[Cell]
    probabilities: list[float]
    rows: list[Row]
    direction: str
    words_clipped: bool


def grids(task: TaskView) -> Iterator[Grid]:
    """Yields smaller and smaller grids of a task, each a part of the one before."""
    doubt = np.nan_to_num(np.array([1.0 - slot.probability for slot in task.slots]))
    stretch = range(len(task.slots))
    answers = sorted(task.answers, key=lambda answer: -answer.weight)
    for most_slots, most_answers in _SIZES:
        stretch = _most_disputed(doubt, stretch, most_slots)
        answers = _distinct_first([_within(answer, stretch) for answer in answers], most_answers)
        yield _grid(task.slots, stretch, answers)


def _most_disputed(doubt: np.ndarray, stretch: range, length: int) -> range:
    if len(stretch) <= length:
        return stretch
    # Weighting the middle of the window leaves context on both sides of a dispute.
    window = 1 + np.hanning(length)
    scores = np.convolve(doubt[stretch.start : stretch.stop], window, mode="valid")
    start = stretch.start + int(scores.argmax())
    return range(start, start + length)


def _within(answer: AnswerView, stretch: range) -> AnswerView:
    start, stop = stretch.start, stretch.stop
    return replace(answer, cells=[cell for cell in answer.cells if start <= cell[0] < stop])


def _distinct_first(answers: list[AnswerView], most: int) -> list[AnswerView]:
    """Keeps up to `most` answers, distinct ones first, so that repeats hide no disagreement."""
    if len(answers) <= most:
        return answers
    first_with_words: dict[tuple[tuple[int, str, bool], ...], int] = {}
    for index, answer in enumerate(answers):
        first_with_words.setdefault(tuple(answer.cells), index)
    firsts = set(first_with_words.values())
    kept = sorted(range(len(answers)), key=lambda index: index not in firsts)[:most]
    return [answers[index] for index in sorted(kept)]


def _grid(slots: list[Slot], stretch: range, answers: list[AnswerView]) -> Grid:
    shown = slots[stretch.start : stretch.stop]
    rows = []
    for answer in answers:
        cells = [Cell("", disputed=bool(slot.word)) for slot in shown]
        for index, spelling, agrees in answer.cells:
            cells[index - stretch.start] = Cell(ends(spelling, WORD_LENGTH), not agrees)
        rows.append(Row(answer.worker, answer.weight, cells))
    result = [
        Cell(ends(slot.word, WORD_LENGTH), any(row.cells[column].disputed for row in rows))
        for column, slot in enumerate(shown)
    ]
    words = [slot.word for slot in shown] + [cell[1] for one in answers for cell in one.cells]
    return Grid(
        start=stretch.start,
        result=result,
        probabilities=[slot.probability for slot in shown],
        rows=rows,
        direction=direction("".join(word[:WORD_LENGTH] for word in words)),
        words_clipped=any(len(head(word, WORD_LENGTH + 1)) > WORD_LENGTH for word in set(words)),
    )
