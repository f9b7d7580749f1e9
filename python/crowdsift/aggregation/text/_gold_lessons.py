"""What Consensus learns by deciding the gold tasks as if their true texts were unknown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from crowdsift import _core
from crowdsift._data.columns import Floats
from crowdsift._data.texts import TextBuffers, text_column, to_buffers
from crowdsift.aggregation.text._terms import Terms

# The confidence is taken to be right until this much error, expected or seen, says otherwise.
_PRIOR_ERROR = 2.0
# Gold never raises a confidence that is this far below 1, as that comes from a split vote.
_SPLIT_DOUBT = 0.3


class Rule(NamedTuple):
    typed: str
    spelling: str
    # The gold tasks that make this change, and those in which the word was seen.
    tasks: int
    seen: int


@dataclass(frozen=True)
class Lessons:
    """Counts only, so that a model holds none of the gold's texts."""

    # In how many gold tasks each word was seen, and each change was made.
    terms: Terms = field(default_factory=Terms)
    # The core's `Change`s that recur often enough for a rule. A rarer one is only a term.
    changes: Sequence[Sequence[Any]] = ()
    # Sums over the gold tasks: the error expected, the error made, and that after respelling.
    errors: Floats = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def of(
        cls, results: Sequence[str], truths: Sequence[str], confidences: Sequence[float], past: Self
    ) -> "Lessons":
        """From Consensus's own result and confidence for each gold task."""
        own, true = (to_buffers(text_column(it, "the gold")) for it in (results, truths))
        changes, occurrences = _core.compare_spellings(own, true)
        terms = Terms.of(occurrences)
        counts = past.terms.added(terms).counts_of([it[3] for it in changes])
        found = cls(terms, [it for it, n in zip(changes, counts, strict=True) if n >= it[4]])
        respelled = past.added(found).corrections(True).respell(own, 1)
        edits = (_core.word_edits(true, it, True, 1) for it in (own, respelled))
        errors = [np.minimum(it / np.maximum(words, 1), 1).sum() for it, words in edits]
        return cls(terms, found.changes, np.array([len(truths) - np.sum(confidences), *errors]))

    @classmethod
    def stored(cls, entries: Mapping[str, Any]) -> "Lessons":
        terms = Terms(entries["gold_terms"], entries["gold_term_counts"])
        return cls(terms, entries["gold_changes"], entries["gold_errors"])

    def entries(self) -> dict[str, object]:
        terms = {"gold_terms": self.terms.terms, "gold_term_counts": self.terms.counts}
        return {**terms, "gold_changes": list(self.changes), "gold_errors": self.errors}

    def added(self, other: "Lessons", sign: int = 1) -> "Lessons":
        terms = self.terms.added(other.terms, sign)
        changes = sorted({it[3]: list(it) for it in (*other.changes, *self.changes)}.values())
        counts = terms.counts_of([it[3] for it in changes])
        changes = [it for it, count in zip(changes, counts, strict=True) if count >= it[4]]
        return Lessons(terms, changes, np.maximum(self.errors + sign * other.errors, 0))

    def corrections(self, respells: bool) -> "Corrections":
        """A rule is a change that the gold makes in clearly more than half of its cases."""
        seen, tasks = (self.terms.counts_of([it[n] for it in self.changes]) for n in (2, 3))
        counted = zip(self.changes, tasks, seen, strict=True)
        found = (Rule(it[0], it[1], made, met) for it, made, met in counted)
        rules = [it for it in found if 2 * it.tasks > it.seen + 1]
        expected, error = self.errors[[0, 1 + respells]] + _PRIOR_ERROR
        return Corrections(rules, respells and bool(rules), float(error / expected))


@dataclass(frozen=True)
class Corrections:
    """The rules of the house spelling, and the error on the gold over the error expected there."""

    rules: list[Rule] = field(default_factory=list)
    respells: bool = False
    error_ratio: float = 1.0

    @cached_property
    def _respeller(self) -> _core.Respeller:
        return _core.Respeller([rule[:2] for rule in self.rules])

    def __reduce__(self) -> tuple[object, ...]:
        return Corrections, (self.rules, self.respells, self.error_ratio)

    def respell(self, texts: TextBuffers, threads: int) -> TextBuffers:
        return self._respeller.respell(texts, threads) if self.respells else texts

    def recalibrate(self, confidences: Any) -> Floats | Any:
        """For a confidence near 1, the doubt is multiplied by the ratio."""
        if self.error_ratio >= 1:
            return confidences**self.error_ratio
        doubts = 1 - confidences
        return 1 - doubts * self.error_ratio ** np.maximum(1 - doubts / _SPLIT_DOUBT, 0)
