"""The shortcut model for choices. It scores each option, and picks the best one of each
question."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.counting import _choices
from crowdsift.artifacts.counting._labels import Labels
from crowdsift.artifacts.shortcuts import _figures, _shortcuts
from crowdsift.artifacts.shortcuts._model import Fit, ShortcutStudy
from crowdsift.artifacts.shortcuts._shortcuts import Shortcut

_MARKDOWN = r"(?m)^\s*([-*•]|\d+[.)]|#+) |\*\*|```|\n\n"


class ChoiceStudy(ShortcutStudy):
    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return _choices.starts_of(self.corpus)

    @cached_property
    def _owners(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.copies.rows)), np.diff(self._starts))

    def _of_question(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Combines the values of each question's options, and gives the result to each of them."""
        return np.asarray(combine.reduceat(values, self._starts[:-1])[self._owners])

    def _ranked(self, name: str, values: np.ndarray, least: str, most: str) -> Shortcut:
        ends = (values == self._of_question(it, values) for it in (np.minimum, np.maximum))
        codes = next(ends) + 2 * next(ends)
        return Shortcut.of(name, self.fields, codes, ["in between", least, most, "all alike"])

    @cached_property
    def shortcuts(self) -> list[Shortcut]:
        (texts,), (prompts, positions) = self.texts, self.corpus.more
        _, *others = _shortcuts.of_surface(self.fields[0], self._surfaces[self.fields[0]][1])
        lengths, marks = pc.utf8_length(texts), pc.count_substring_regex(texts, _MARKDOWN)
        found = [
            self._ranked("length", lengths.to_numpy(), "the shortest", "the longest"),
            self._ranked("formatting", marks.to_numpy(), "the plainest", "the most formatted"),
            *others,
        ]
        if pc.any(pc.not_equal(prompts, "")).as_py():
            shares = _core.text_overlaps(to_buffers(prompts), to_buffers(texts), self.threads)
            found.append(self._ranked("overlap with the prompt", shares, "the least", "the most"))
        if pc.all(pc.not_equal(positions, "")).as_py():
            places = positions.cast(pa.int64()).to_numpy()
            names = [f"option {it}" for it in range(1, places.max() + 1)]
            found.append(Shortcut.of("position", self.fields, places - 1, names))
        return found

    @cached_property
    def _order(self) -> NDArray[np.uint32]:
        own = self._surfaces[self.fields[0]][0] ^ self.copies.hashes[self._owners]
        return np.lexsort((self._first_labels, own)).astype(np.uint32)

    def _fold_keys(self, fields: tuple[str, ...]) -> NDArray[np.uint64]:
        copies = self.copies
        linking = [copies.groups, _core.text_openings(to_buffers(copies.texts[0]))]
        return _core.fold_groups(copies.hashes, linking)[self._owners]

    @cached_property
    def _by_words(self) -> Fit:
        return self._cross_validate(list(self._tokens.values()), self.fields)

    def fit(self, field: str | None = None) -> Fit:
        """With few questions, a coarse shortcut can drown the words, so the better model counts."""
        return max(super().fit(), self._by_words, key=lambda it: it.figures.accuracy)

    def alone(self) -> list[tuple[str, str, Fit]]:
        return [(self.fields[0], "words", self._by_words), *super().alone()]

    def _cross_validate(self, blocks: list[_core.Features], fields: tuple[str, ...]) -> Fit:
        is_right, own = _choices.are_right(self.corpus), self._predict(blocks, fields)[0][:, 0]
        chances = np.where(is_right, own, 1 - own).clip(1e-6, 1 - 1e-6)
        odds = chances / (1 - chances)
        shares = odds / self._of_question(np.add, odds)
        highest = self._of_question(np.maximum, shares)
        is_best = shares >= highest * (1 - 1e-5)
        # A tie is broken at random, so it counts as a share of a right answer.
        hits = (is_best / self._of_question(np.add, is_best.astype(int)))[is_right]
        groups, chance = self._folds_for(fields)[0][is_right], np.mean(1 / np.diff(self._starts))
        best = np.maximum.reduceat(is_best * np.arange(len(odds)), self._starts[:-1])
        figures = _figures.of_hits(hits, groups, float(chance))
        return Fit(figures, shares[is_right], hits == 1, best, highest[is_right])

    def guessed(self, guesses: np.ndarray) -> pa.Array | pa.ChunkedArray:
        return self.texts[0].take(guesses)

    @cached_property
    def row_labels(self) -> Labels:
        return Labels.one_each([_choices.CHOSEN], np.zeros(len(self.copies.rows), np.uint32))

    def filter(self, field: str | None, top_k: int) -> NDArray[np.bool_]:
        return super().filter(field, top_k)[_choices.are_right(self.corpus)]
