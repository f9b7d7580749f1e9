"""Lays out a text with each worker's spans, within a limited size."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crowdsift._report._clipping import direction, ends, head
from crowdsift._report._views import Mark, MarkedTask

# Each size is (characters, spans in a row, answers). The last one fits with any text.
_SIZES = ((2000, 80, 12), (1000, 40, 10), (500, 20, 8), (250, 10, 6), (100, 4, 4))
_WORD_LENGTH = 40


class Piece(NamedTuple):
    text: str
    # "", or "kept" or "disputed" inside a span.
    style: str = ""
    # The labels of the spans that end here.
    labels: str = ""


class Excerpt(NamedTuple):
    # Each row's worker and pieces. The first row is the result.
    rows: list[tuple[str, list[Piece]]]
    direction: str
    is_whole: bool


def _in_text(task: MarkedTask, marks: Sequence[Mark], start: int, stop: int) -> Iterator[Piece]:
    kept = {it[:3] for it in task.result}
    cuts = {min(max(at, start), stop) for it in marks for at in it[:2]} | {start, stop}
    for left, right in pairwise(sorted(cuts)):
        own = [it for it in marks if it.start <= left and right <= it.end]
        style = "kept" if all(it[:3] in kept for it in own) else "disputed"
        labels = ", ".join(it.label for it in own if min(it.end, stop) == right)
        text = "".join(it[:_WORD_LENGTH] for it in task.units[left:right]).replace("\n", " ")
        yield Piece(head(text, 2 * len(text) + 1), style if own else "", ends(labels, _WORD_LENGTH))


def _alone(task: MarkedTask, marks: Sequence[Mark]) -> Iterator[Piece]:
    kept = {it[:3] for it in task.result}
    for it in marks:
        text = ends(it.words or f"{it.start}–{it.end}", _WORD_LENGTH)
        yield Piece(text, "kept" if it[:3] in kept else "disputed", ends(it.label, _WORD_LENGTH))
        yield Piece(" ")


def _start(task: MarkedTask, length: int) -> int:
    """That of the part with the most disputed spans."""
    kept = {it[:3] for it in task.result}
    disputed = (span for _, own in task.answers for span in kept ^ {it[:3] for it in own})
    starts = np.sort([it[0] for it in disputed] or [0])
    best = starts[np.argmax(np.searchsorted(starts, starts + length * 3 // 4) - range(len(starts)))]
    return int(np.clip(best - length // 8, 0, max(len(task.units) - length, 0)))


def excerpts(task: MarkedTask) -> Iterator[Excerpt]:
    """Yields smaller and smaller parts of a task."""
    unit = max((min(len(it), _WORD_LENGTH) for it in set(task.units)), default=1)
    everyone = [("Result", task.result), *task.answers]
    for characters, most_spans, most_answers in _SIZES:
        length = characters // (unit if characters == _SIZES[-1][0] else min(unit, 6))
        start, rows = _start(task, length), []
        stop, is_whole = min(start + length, len(task.units)), len(task.answers) <= most_answers
        for name, marks in everyone[: most_answers + 1]:
            own = [it for it in marks if not task.units or (it.start < stop and it.end > start)]
            own = own[:most_spans]
            is_whole &= len(own) == len(marks) and stop - start == len(task.units)
            pieces = _in_text(task, own, start, stop) if task.units else _alone(task, own)
            rows.append((name, list(pieces)))
        yield Excerpt(rows, direction("".join(task.units[start:stop])), is_whole)
