"""Cross-validates the shortcut model on all of a data set's shortcuts, or on some of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.counting._corpus import Corpus
from crowdsift.artifacts.counting._sample import MOST_LABELS, bytes_per_vector
from crowdsift.artifacts.counting._settings import Settings
from crowdsift.artifacts.shortcuts import _shortcuts
from crowdsift.artifacts.shortcuts._shortcuts import METADATA, Shortcut
from crowdsift.artifacts.tokenizers._tokenizers import Tokenizer

_Z_95 = 1.96
_LEAST_GROUPS = 2 * _core.FOLDS
# Nearly every row has the intercept and the few categories of a shortcut, so small values are
# enough to learn them, and they keep the solver's steps long.
_INTERCEPT, _ALL_SURFACES = 0.4, 0.8


@dataclass(frozen=True)
class ShortcutModel:
    """How well a linear model does without understanding the texts: `Audit.shortcut_model`.

    Attributes:
        accuracy: The share of texts that it labels correctly in cross-validation, from 0 to 1.
        low, high: The ends of that accuracy's 95% confidence interval.
        baseline: The accuracy of always guessing the most frequent label.
        n_texts: The number of texts used. It is below the audit's if only a sample fit the memory.

    Example:
        >>> model = crowdsift.audit_files("examples/reviews.csv", tokenizer="words").shortcut_model
        >>> model.accuracy > model.baseline, model.n_texts
        (True, 24)
    """

    accuracy: float
    low: float
    high: float
    baseline: float
    n_texts: int


@dataclass(frozen=True)
class Fit:
    """A model's figures, and for each row what the folds without that row said about it."""

    figures: ShortcutModel
    probabilities: NDArray[np.float64]
    is_right: NDArray[np.bool_]


class ShortcutStudy:
    """Rows that are in memory together, with their features. Each is computed on first use."""

    def __init__(
        self, corpus: Corpus, settings: Settings, tokenizer: Tokenizer, threads: int, memory: int
    ) -> None:
        self.corpus, self.settings, self.tokenizer = corpus, settings, tokenizer
        self.fields, self.threads, self._memory = settings.field_names, threads, memory
        self.texts, self.labels = corpus.columns[: len(self.fields)], corpus.labels.tidied()
        self._fits: dict[str | None, Fit] = {}
        self._folds: dict[tuple[str, ...], tuple[NDArray[np.intp], NDArray[np.uint8]]] = {}

    @cached_property
    def _surfaces(self) -> dict[str, tuple[NDArray[np.uint64], NDArray[np.uint32]]]:
        columns = zip(self.fields, self.texts, strict=True)
        return {field: _core.text_surfaces(to_buffers(it), self.threads) for field, it in columns}

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Equal for rows that differ only in case, punctuation and white space."""
        return row_hashes([hashes for hashes, _ in self._surfaces.values()])

    @cached_property
    def shortcuts(self) -> list[Shortcut]:
        metadata, found = self.corpus.columns[len(self.fields) :], list[Shortcut]()
        for field, (_, measures) in self._surfaces.items():
            found += _shortcuts.of_surface(field, measures)
        found += _shortcuts.of_overlaps(self.fields, self.texts, self.threads)
        for name, column in zip(self.settings.metadata, metadata, strict=True):
            found += _shortcuts.of_metadata(name, column)
        return found

    @cached_property
    def _tokens(self) -> dict[str, _core.Features]:
        found, rules = {}, self.tokenizer.rules()
        for field, texts in zip(self.fields, self.texts, strict=True):
            tokens = self.tokenizer.tokens(texts, self.corpus.name_row)
            with naming(self.corpus.name_row):
                found[field] = _core.Features.of_texts(
                    to_buffers(texts), tokens, rules, self.settings.ngrams, self.threads
                )
        return found

    @cached_property
    def _first_labels(self) -> NDArray[np.uint32]:
        return self.labels.codes[self.labels.offsets[:-1]]

    @cached_property
    def _order(self) -> NDArray[np.uint32]:
        """A random order that comes from the rows' content, so sorted input does no harm."""
        return np.lexsort((self._first_labels, self.hashes)).astype(np.uint32)

    @cached_property
    def obstacle(self) -> str | None:
        """Why no model can be fitted, if that is so."""
        if len(self.labels.names) > MOST_LABELS:
            return f"it takes at most {MOST_LABELS:,} labels"
        if len(pd.unique(self.hashes)) < _LEAST_GROUPS:
            return f"it needs {_LEAST_GROUPS} different texts, which must fit the memory limit"
        return "it needs two labels" if len(self.labels.names) < 2 else None

    def _folds_for(self, fields: tuple[str, ...]) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
        """Each row's group and fold. Rows that share a text in one of `fields` go to one fold, as
        do whole copies.

        A premise that has one row for each label would otherwise teach the wrong answer.
        """
        if fields not in self._folds:
            linking = [self._surfaces[it][0] for it in fields] if len(self.fields) > 1 else []
            keys = _core.fold_groups(self.hashes, linking)[self._order]
            _, first, ordered = np.unique(keys, return_index=True, return_inverse=True)
            # Dealing the groups out label by label gives each fold the same shares of the labels.
            dealt = np.argsort(self._first_labels[self._order[first]], kind="stable")
            folds, groups = np.empty(len(first), np.uint8), np.empty_like(ordered)
            folds[dealt], groups[self._order] = np.arange(len(first)) % _core.FOLDS, ordered
            self._folds[fields] = groups, folds[groups]
        return self._folds[fields]

    def _blocks(self, field: str | None) -> list[_core.Features]:
        """The features of one field alone, or all features."""
        chosen = [it for it in self.shortcuts if field is None or it.fields == (field,)]
        small = _ALL_SURFACES / sum(it.name != METADATA for it in chosen) ** 0.5
        blocks = [tokens for name, tokens in self._tokens.items() if field in (None, name)]
        return blocks + [it.features(1.0 if it.name == METADATA else small) for it in chosen]

    def fit(self, field: str | None = None) -> Fit:
        if field not in self._fits:
            fields = self.fields if field is None else (field,)
            self._fits[field] = self._cross_validate(self._blocks(field), fields)
        return self._fits[field]

    def fit_shortcut(self, shortcut: Shortcut) -> Fit:
        fields = tuple(it for it in self.fields if it in shortcut.fields) or self.fields
        return self._cross_validate([shortcut.features(1.0)], fields)

    def _cross_validate(self, blocks: list[_core.Features], fields: tuple[str, ...]) -> Fit:
        labels = self.labels
        groups, folds = self._folds_for(fields)
        intercept = _core.Features.of_categories((np.zeros(len(labels), np.uint32), 1), _INTERCEPT)
        most_features = self._memory // bytes_per_vector(len(labels.names))
        probabilities, guesses = _core.cross_validate(
            [intercept, *blocks], labels.buffers(), self._order, folds, most_features, self.threads
        )
        matches = labels.codes == np.repeat(guesses, labels.lengths())
        is_right = np.logical_or.reduceat(matches, labels.offsets[:-1])
        baseline = float(np.bincount(labels.codes).max() / len(labels))
        figures = float(is_right.mean()), *_interval(is_right, groups), baseline, len(labels)
        return Fit(ShortcutModel(*figures), probabilities, is_right)

    def weights(self, field: str | None) -> NDArray[np.float64]:
        """1 minus the probability, scaled so that each label's weights have a mean of 1."""
        weights, labels = np.maximum(1 - self.fit(field).probabilities, 1e-3), self._first_labels
        return np.asarray(weights / pd.Series(weights).groupby(labels).transform("mean"))

    def filter(self, field: str | None, top_k: int) -> NDArray[np.bool_]:
        return _core.z_filter(self._blocks(field), self.labels.buffers(), self._order, top_k)


def row_hashes(fields: Sequence[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Combines the hashes of each row's fields, in an order-dependent way."""
    hashes = fields[0]
    for field in fields[1:]:
        hashes = pd.util.hash_array(hashes) ^ field
    return hashes


def _interval(is_right: NDArray[np.bool_], groups: NDArray[np.intp]) -> tuple[float, float]:
    """Wilson's interval. Rows that are right or wrong together count as fewer rows."""
    share, rows = float(is_right.mean()), len(is_right)
    variance = float(np.square(np.bincount(groups, is_right - share)).sum()) / rows**2
    size = min(rows, share * (1 - share) / variance) if variance > 0 else int(groups.max()) + 1
    pull = _Z_95**2 / size
    centre, half = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    return max(0.0, min(share, (centre - half) / (1 + pull))), min(
        1.0, max(share, (centre + half) / (1 + pull))
    )
