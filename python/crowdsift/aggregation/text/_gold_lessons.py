"""What Consensus learns by deciding the gold tasks as if their true texts were unknown."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from crowdsift import _core
from crowdsift._data.columns import Floats
from crowdsift._data.texts import TextBuffers, text_column, to_buffers

# The latest gold is kept, up to this many characters.
_MOST_CHARACTERS = 5_000_000
# The confidence is taken to be right until this much error, expected or seen, says otherwise.
_PRIOR_ERROR = 2.0
# Gold never raises a confidence that is this far below 1, as that comes from a split vote.
_SPLIT_DOUBT = 0.3


def _buffers(texts: list[str]) -> TextBuffers:
    return to_buffers(text_column(texts, "the gold"))


@dataclass(frozen=True)
class Lessons:
    """For each gold task: Consensus's own result, the true text, and its own confidence."""

    results: list[str] = field(default_factory=list)
    truths: list[str] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)

    def __add__(self, other: Self) -> "Lessons":
        truths = self.truths + other.truths
        sizes = np.cumsum([len(it) + 1 for it in reversed(truths)])
        first = len(truths) - int(np.searchsorted(sizes, _MOST_CHARACTERS))
        lists = (self.results + other.results, truths, self.confidences + other.confidences)
        return Lessons(lists[0][first:], truths[first:], lists[2][first:])

    def corrections(self, respells: bool) -> "Corrections":
        if not self.truths:
            return Corrections()
        results, truths = _buffers(self.results), _buffers(self.truths)
        rules = _core.learn_spellings(results, truths) if respells else []
        edits, words = _core.word_edits(truths, Corrections(rules).respell(results, 1), True, 1)
        seen = np.minimum(edits / np.maximum(words, 1), 1).sum()
        expected = len(self.truths) - np.sum(self.confidences)
        return Corrections(rules, float((seen + _PRIOR_ERROR) / (expected + _PRIOR_ERROR)))


@dataclass(frozen=True)
class Corrections:
    """The rules of the house spelling, and the error on the gold over the error expected there."""

    rules: list[Any] = field(default_factory=list)
    error_ratio: float = 1.0

    @cached_property
    def _respeller(self) -> _core.Respeller:
        return _core.Respeller(self.rules)

    def __reduce__(self) -> Any:
        return Corrections, (self.rules, self.error_ratio)

    def respell(self, texts: TextBuffers, threads: int) -> TextBuffers:
        return self._respeller.respell(texts, threads) if self.rules else texts

    def recalibrate(self, confidences: Any) -> Floats | Any:
        """For a confidence near 1, the doubt is multiplied by the ratio."""
        if self.error_ratio >= 1:
            return confidences**self.error_ratio
        doubts = 1 - confidences
        return 1 - doubts * self.error_ratio ** np.maximum(1 - doubts / _SPLIT_DOUBT, 0)
