"""Cross-validates the shortcut model on all of a data set's shortcuts, or on some of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.counting._corpus import Corpus
from crowdsift.artifacts.counting._labels import Labels
from crowdsift.artifacts.counting._sample import MOST_LABELS, bytes_per_vector
from crowdsift.artifacts.counting._scores import as_numbers
from crowdsift.artifacts.counting._settings import Settings
from crowdsift.artifacts.shortcuts import _figures, _shortcuts
from crowdsift.artifacts.shortcuts._copies import Copies
from crowdsift.artifacts.shortcuts._figures import ShortcutModel
from crowdsift.artifacts.shortcuts._shortcuts import METADATA, Shortcut
from crowdsift.artifacts.tokenizers._tokenizers import Tokenizer

_WRONG_ODDS = 2
_LEAST_GROUPS = 2 * _core.FOLDS
# Nearly every row has the intercept and the few categories of a shortcut, so small values are
# enough to learn them, and they keep the solver's steps long.
_INTERCEPT, _ALL_SURFACES = 0.4, 0.8


@dataclass(frozen=True)
class Fit:
    """A model's figures, and for each row what the folds without that row said about it."""

    figures: ShortcutModel
    probabilities: NDArray[np.float64]
    is_right: NDArray[np.bool_]
    # The likeliest label, and its probability.
    guesses: np.ndarray
    highest: NDArray[np.float64]


class ShortcutStudy:
    """Rows that are in memory together, with their features. Each is computed on first use."""

    def __init__(
        self, corpus: Corpus, settings: Settings, tokenizer: Tokenizer, threads: int, memory: int
    ) -> None:
        self.corpus, self.settings, self.tokenizer = corpus, settings, tokenizer
        self.fields, self.threads, self._memory = settings.field_names, threads, memory
        self.texts, self.labels = corpus.columns[: len(self.fields)], corpus.labels.tidied()
        self.copies = Copies.of(corpus, settings, threads)
        self._fits: dict[str | None, Fit] = {}
        self._folds: dict[tuple[str, ...], tuple[NDArray[np.intp], NDArray[np.uint8]]] = {}

    @cached_property
    def _surfaces(self) -> dict[str, tuple[NDArray[np.uint64], NDArray[np.uint32]]]:
        own = (
            Copies(self.corpus, self.texts, self.threads) if self.settings.choices else self.copies
        )
        return dict(zip(self.fields, own.surfaces, strict=True))

    @cached_property
    def row_labels(self) -> Labels:
        """One for each row of a `Fit`."""
        return self.labels

    @cached_property
    def shortcuts(self) -> list[Shortcut]:
        metadata, found = self.corpus.columns[len(self.fields) :], list[Shortcut]()
        for field, (_, measures) in self._surfaces.items():
            found += _shortcuts.of_surface(field, measures)
        found += _shortcuts.of_overlaps(self.fields, self.texts, self.threads)
        for name, column in zip(self.settings.metadata, metadata, strict=False):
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
        return np.lexsort((self._first_labels, self.copies.hashes)).astype(np.uint32)

    @cached_property
    def obstacle(self) -> str | None:
        """Why no model can be fitted, if that is so."""
        if len(self.labels.names) > MOST_LABELS:
            return f"it takes at most {MOST_LABELS:,} labels"
        if len(pd.unique(self.copies.hashes)) < _LEAST_GROUPS:
            return f"it needs {_LEAST_GROUPS} different texts, which must fit the memory limit"
        return "it needs two labels" if len(self.labels.names) < 2 else None

    def _fold_keys(self, fields: tuple[str, ...]) -> NDArray[np.uint64]:
        """Near copies go to one fold, and so do rows that share a text or its opening in `fields`.

        A prompt that has one row for each label would otherwise teach the wrong answer.
        """
        linking = [self._surfaces[it][0] for it in fields] if len(self.fields) > 1 else []
        texts = (self.texts[self.fields.index(it)] for it in fields)
        linking += [self.copies.groups, *(_core.text_openings(to_buffers(it)) for it in texts)]
        return _core.fold_groups(self.copies.hashes, linking)

    def _folds_for(self, fields: tuple[str, ...]) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
        """Each row's group and fold."""
        if fields not in self._folds:
            keys = self._fold_keys(fields)[self._order]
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

    def alone(self) -> list[tuple[str, str, Fit]]:
        """The model of each field and of each shortcut, after the field's name and its own."""
        has_others = len(self.fields) + len(self.settings.metadata) > 1
        found = [(it, "this field alone", self.fit(it)) for it in self.fields if has_others]
        for it in self.shortcuts:
            fields = tuple(name for name in self.fields if name in it.fields) or self.fields
            found.append((it.fields[0], it.name, self._cross_validate([it.features(1.0)], fields)))
        return found

    def _predict(
        self, blocks: list[_core.Features], fields: tuple[str, ...]
    ) -> tuple[NDArray[np.float64], NDArray[np.uint32]]:
        labels = self.labels.buffers(), _figures.judged_sizes(self.labels)
        chances, guesses = _core.cross_validate(
            [self._intercept, *blocks], labels, *self._plan(fields)
        )
        return chances.reshape(-1, 2), guesses.reshape(-1, 2)

    @cached_property
    def _intercept(self) -> _core.Features:
        return _core.Features.of_categories((np.zeros(len(self.labels), np.uint32), 1), _INTERCEPT)

    def _plan(
        self, fields: tuple[str, ...]
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint8], int, int]:
        most_features = self._memory // bytes_per_vector(len(self.labels.names))
        return self._order, self._folds_for(fields)[1], most_features, self.threads

    def _cross_validate(self, blocks: list[_core.Features], fields: tuple[str, ...]) -> Fit:
        labels, groups = self.labels, self._folds_for(fields)[0]
        chances, guesses = self._predict(blocks, fields)
        matches = labels.codes == np.repeat(guesses[:, 0], labels.lengths())
        is_right = np.logical_or.reduceat(matches, labels.offsets[:-1])
        baseline = float(np.bincount(labels.codes).max() / len(labels))
        figures = _figures.of_hits(is_right, groups, baseline)
        figures = _figures.with_balance(figures, labels, guesses[:, 1], groups)
        if self.settings.median is not None:
            scores = self._centred_scores
            errors = scores - _core.cross_validate_scores(blocks, scores, *self._plan(fields))
            share = 1 - float(errors @ errors) / float(scores @ scores)
            figures = replace(figures, explained_variance=max(share, 0.0))
        return Fit(figures, chances[:, 0], is_right, guesses[:, 0], chances[:, 1])

    @cached_property
    def _centred_scores(self) -> NDArray[np.float64]:
        scores = as_numbers(self.corpus.columns[-1])
        return np.asarray(scores - scores.mean())

    def weights(self, field: str | None) -> NDArray[np.float64]:
        """1 minus the probability, scaled so that each label's weights have a mean of 1."""
        weights, labels = np.maximum(1 - self.fit(field).probabilities, 1e-3), self.row_labels
        means = pd.Series(weights).groupby(labels.codes[labels.offsets[:-1]]).transform("mean")
        return np.asarray(weights / means)

    def guessed(self, guesses: np.ndarray) -> pa.Array | pa.ChunkedArray:
        return self.labels.names.take(guesses)

    def wrong_labels(self) -> pd.DataFrame:
        """The rows in which another label is far likelier."""
        fit = self.fit()
        rows = np.flatnonzero(~fit.is_right & (fit.highest >= _WRONG_ODDS * fit.probabilities))
        found = {
            "row": self.copies.rows.rows[rows],
            "probability": fit.probabilities[rows],
            "suggested": self.guessed(fit.guesses[rows]).to_pandas(),
        }
        return pd.DataFrame(found | {"suggested_probability": fit.highest[rows]})

    def filter(self, field: str | None, top_k: int) -> NDArray[np.bool_]:
        return _core.z_filter(self._blocks(field), self.labels.buffers(), self._order, top_k)
