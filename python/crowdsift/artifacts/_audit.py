"""The audit of a labelled data set, and what can be done with it."""

import io
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, BinaryIO, Literal

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._checks import one_of, thread_count, whole_number
from crowdsift._texts import from_buffers
from crowdsift._workspace import StrPath
from crowdsift.artifacts import _matching, _storage
from crowdsift.artifacts._corpus import Corpus, corpus_of, count_into
from crowdsift.artifacts._fingerprints import Fingerprints, Run
from crowdsift.artifacts._labels import label_name
from crowdsift.artifacts._settings import Settings, check_options
from crowdsift.artifacts._statement import Statement, tokenization_facts, write_text
from crowdsift.artifacts._tokenizers import (
    DEFAULT_TOKENIZER,
    PYTHON_DIGEST,
    Tokenizer,
    resolve_tokenizer,
)
from crowdsift.errors import CrowdsiftWarning, InputError, InputTypeError
from crowdsift.tables import ReadSummary, atomic_path

_PREDICTING_ARTIFACTS = 20
_MOST_ROWS = 2**32
RANKING_COLUMNS = ("count", "token_count", *_core.ARTIFACT_MEASURES)


@dataclass(frozen=True)
class Predictability:
    """How often a held-out text's label follows from each label's `top_k` artifacts alone.

    `baseline` is the accuracy of always giving the most frequent label.
    """

    accuracy: float
    baseline: float
    n_held_out: int
    top_k: int


class Audit:
    """Tokens counted by label. Made by `audit`, `audit_files`, `Audit.load` or adding two audits.

    `n_dropped` is the number of rows left out for a missing text or label. `summary` says what
    became of each row of the files read, and is None for other input.
    """

    def __init__(
        self,
        counts: _core.TokenCounts,
        fingerprints: Fingerprints,
        settings: Settings,
        n_dropped: int,
        *,
        tokenizer: Tokenizer | None,
        n_jobs: int | None,
        sources: Sequence[tuple[int, Iterable[Corpus]]] = (),
        summary: ReadSummary | None = None,
        file_names: Sequence[str] = (),
    ) -> None:
        self._counts, self._fingerprints, self._settings = counts, fingerprints, settings
        self._known_tokenizer, self._n_jobs = tokenizer, n_jobs
        # The texts that examples come from, each set with the number of its first row.
        self._sources, self._file_names = sources, list(file_names)
        self.n_dropped, self.summary, self.n_guarded = n_dropped, summary, 0

    def __repr__(self) -> str:
        size = f"{self.n_texts:,} texts, {len(self.labels):,} labels"
        return f"<Audit of {size}, tokenizer {self._settings.tokenizer!r}>"

    def _repr_html_(self) -> str:
        from crowdsift.artifacts._html import notebook_summary

        return notebook_summary(self)

    @property
    def n_texts(self) -> int:
        return self._counts.n_texts

    @property
    def n_conflicts(self) -> int:
        """The distinct texts that appear more than once with different labels."""
        return self._fingerprints.conflicts

    @cached_property
    def labels(self) -> "pd.Series[int]":
        """The number of texts with each label."""
        names, counts = self._counts.labels()
        index = pd.Index(from_buffers(names).to_pandas(), name="label")
        return pd.Series(counts, index=index, name="count")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each label and token that occur together: by label, the highest score first."""
        return self._top_rows(None)

    @cached_property
    def predictability(self) -> Predictability | None:
        """None if there are too few distinct texts to hold some out."""
        options, top_k = self._settings, _PREDICTING_ARTIFACTS
        threads = thread_count(self._n_jobs)
        held, right, majority = self._counts.predict(
            options.ngrams, options.min_count, top_k, threads
        )
        return Predictability(right / held, majority / held, held, top_k) if held else None

    def top(self, label: object = None, k: int | None = 20, *, by: str = "score") -> pd.DataFrame:
        k = None if k is None else whole_number("k", k, 0)
        one_of("by", by, RANKING_COLUMNS)
        if label is not None:
            return _top_by(self.table[self.table["label"] == self._label(label)], k, by)
        return self._top_rows(k) if by == "score" else _top_by(self.table, k, by)

    def examples(self, token: str, label: object, k: int = 5) -> pd.DataFrame:
        """The first `k` texts with the token and the label: `row`, `text`, `start` and `end`.

        `text[start:end]` is the token's first match, and `row` the text's position in the input.
        """
        if not isinstance(token, str):
            raise InputTypeError(f"token must be a string, not {token!r}")
        pair, k = (token, self._label(label)), whole_number("k", k, 0)
        if not self._sources:
            raise InputError("this audit has no texts to show: it was stored, or read from a pipe")
        return self._examples([pair], k).drop(columns=["token", "label"])

    def mask(self, texts: Any, tokens: Any, *, replacement: str = "[ARTIFACT]") -> Any:
        """The texts with `replacement` in place of the tokens, and all else untouched.

        `tokens` is a collection of tokens and phrases as `table` spells them, or rows of it.
        A Series gives a Series, an Arrow or Polars column an Arrow column, anything else a list.
        """
        threads = thread_count(self._n_jobs)
        return _matching.replace_tokens(texts, tokens, replacement, self._tokenizer(), threads)

    def remove(self, texts: Any, tokens: Any) -> Any:
        """Like `mask`, but deletes the tokens. The white space around them stays."""
        return self.mask(texts, tokens, replacement="")

    def merge(self, other: "Audit") -> "Audit":
        """The audit of both sets of texts. Both must have the same tokenizer and options."""
        if not isinstance(other, Audit):
            raise InputTypeError(f"an Audit merges with another, not with {type(other).__name__}")
        self._settings.require_same(other._settings, "merge")
        rows = self.n_texts + self.n_dropped
        return Audit(
            self._counts.merge(other._counts),
            self._fingerprints + other._fingerprints,
            self._settings,
            self.n_dropped + other.n_dropped,
            tokenizer=self._known_tokenizer or other._known_tokenizer,
            n_jobs=self._n_jobs,
            sources=[*self._sources, *((rows + first, texts) for first, texts in other._sources)],
            summary=self.summary + other.summary if self.summary and other.summary else None,
            file_names=[*self._file_names, *other._file_names],
        )

    def __add__(self, other: "Audit") -> "Audit":
        return self.merge(other) if isinstance(other, Audit) else NotImplemented

    def save(self, path: StrPath) -> None:
        """Writes the counts to a Parquet file, with the tokens of the held-out texts."""
        with atomic_path(path) as partial, partial.open("wb") as file:
            self._write(file)

    def _write(self, file: BinaryIO) -> None:
        _storage.write(file, self._counts, self._fingerprints, self._settings, self.n_dropped)

    def __getstate__(self) -> dict[str, Any]:
        """The counts file and plain values, so that a pickle outlives our private classes."""
        self._write(counts := io.BytesIO())
        # Texts in files are not taken along, as those may be gone or changed.
        held = all(isinstance(parts, list) for _, parts in self._sources)
        return {
            "counts": counts.getvalue(),
            "texts": [part.to_arrays() for part in self._texts()] if held else [],
            "tokenizer": self._known_tokenizer and vars(self._known_tokenizer),
            "summary": self.summary and vars(self.summary),
            "n_jobs": self._n_jobs,
            "file_names": self._file_names,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Audit.__init__(
            self,
            *_storage.read(io.BytesIO(state["counts"])),
            tokenizer=state["tokenizer"] and Tokenizer(**state["tokenizer"]),
            n_jobs=state["n_jobs"],
            sources=[(0, [Corpus.from_arrays(*part)]) for part in state["texts"]],
            summary=state["summary"] and ReadSummary(**state["summary"]),
            file_names=state.get("file_names", ()),
        )

    @classmethod
    def load(cls, path: StrPath, *, tokenizer: Any = None, n_jobs: int | None = None) -> "Audit":
        """Reads what `save` wrote. `mask` needs `tokenizer` if it cannot be loaded by its name."""
        thread_count(n_jobs)
        loaded = cls(*_storage.read(path), tokenizer=None, n_jobs=n_jobs)
        if tokenizer is not None:
            loaded._restore_tokenizer(tokenizer)
        return loaded

    def statement(
        self,
        *,
        top_k: int = 20,
        output_format: Literal["md", "txt", "tex", "tsv"] = "md",
        definitions: Mapping[Any, str] | None = None,
        path: StrPath | None = None,
    ) -> str:
        """An artifacts statement: each label's top tokens, its definition, and the method."""
        defined = {self._label(label): str(text) for label, text in (definitions or {}).items()}
        rows = self._top_rows(whole_number("top_k", top_k, 1))
        tops: dict[str, list[tuple[str, float]]] = {label: [] for label in self.labels.index}
        for label, token, score in rows[["label", "token", "score"]].to_numpy().tolist():
            tops[label].append((token, score))
        text = Statement(tops, self._facts(), defined).render(output_format)
        if path is not None:
            write_text(text, path)
        return text

    def report(self, path: StrPath | None = None, *, by: str = "score") -> str:
        from crowdsift.artifacts._html import report_page

        page = report_page(self, by)
        if path is not None:
            write_text(page, path)
        return page

    def _facts(self) -> dict[str, str]:
        used = self._settings
        facts = tokenization_facts(
            used.tokenizer, used.special_tokens, used.emojis, len(used.stopwords)
        )
        facts["Longest phrase"] = f"{used.ngrams} token{'s' * (used.ngrams > 1)}"
        facts["Least count"] = f"{used.min_count:,}"
        facts["Texts"] = f"{self.n_texts:,}, of which {self.n_conflicts:,} recur with other labels"
        facts["Texts by class"] = ", ".join(f"{name} {n:,}" for name, n in self.labels.items())
        if (found := self.predictability) is not None:
            facts["Predictability"] = (
                f"each class's top {found.top_k} artifacts give a right label to "
                f"{found.accuracy:.1%} of {found.n_held_out:,} held-out texts, and the most "
                f"frequent class to {found.baseline:.1%}"
            )
        return facts

    def _top_rows(self, k: int | None) -> pd.DataFrame:
        """Every label's first `k` rows of `table`, without making the others."""
        top, threads = k and min(k, _MOST_ROWS), thread_count(self._n_jobs)
        table = self._counts.table(self._settings.min_count, top, threads)
        labels, tokens, counts, token_counts, measures = table
        names, label_counts = self._counts.labels()
        columns = {
            "label": from_buffers(names).to_pandas().values.take(labels),
            "token": from_buffers(tokens).to_pandas().values,
            "count": counts,
            "token_count": token_counts,
            "label_count": label_counts[labels],
        }
        measured = measures.reshape(len(_core.ARTIFACT_MEASURES), len(labels))
        columns |= zip(_core.ARTIFACT_MEASURES, measured, strict=True)
        return pd.DataFrame(columns, copy=False)

    def _examples(self, pairs: Sequence[tuple[str, str]], k: int) -> pd.DataFrame:
        """`examples` for many (token, label) pairs in one pass, with those two as columns too."""
        threads = thread_count(self._n_jobs)
        return _matching.find_examples(self._texts(), pairs, k, self._tokenizer(), threads)

    def _texts(self) -> Iterator[Corpus]:
        for first_row, parts in self._sources:
            for part in parts:
                yield replace(part, rows=part.rows + first_row)

    def _label(self, label: object) -> str:
        for name in (label_name(label), str(label)):
            if name in self.labels.index:
                return name
        raise unknown_label(label, self.labels.index.tolist())

    def _tokenizer(self) -> Tokenizer:
        return self._known_tokenizer or self._restore_tokenizer(self._settings.tokenizer)

    def _restore_tokenizer(self, given: Any) -> Tokenizer:
        used = self._settings
        advice = "pass the one that it was made with to Audit.load"
        if given is used.tokenizer and used.tokenizer_digest.startswith(PYTHON_DIGEST):
            raise InputError(f"this audit's tokenizer, {given}, is a Python object: {advice}")
        tokenizer = resolve_tokenizer(given, used.special_tokens, used.emojis)
        if tokenizer.digest != used.tokenizer_digest:
            raise InputError(f"the tokenizer {tokenizer.name!r} differs from the audit's: {advice}")
        self._known_tokenizer = tokenizer
        return tokenizer


def _top_by(rows: pd.DataFrame, k: int | None, by: str) -> pd.DataFrame:
    values, labels = rows[by].to_numpy(), pd.factorize(rows["label"])[0]
    # The smallest p-values round to zero, where G² still tells them apart.
    keys = (-rows["g2"].to_numpy(), values) if by in ("p_value", "q_value") else (-values,)
    order = np.lexsort((*keys, labels))
    if k is not None:
        order = order[np.arange(len(order)) - np.searchsorted(labels[order], labels[order]) < k]
    return rows.iloc[order].reset_index(drop=True)


def unknown_label(label: object, names: Sequence[str]) -> InputError:
    known = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    return InputError(f"no text has the label {str(label)!r}; the labels are: {known or 'none'}")


def warn_of_one_label(result: Audit) -> Audit:
    if len(result._counts.labels()[1]) == 1:
        message = "all texts have the same label, so no token can tell labels apart"
        warnings.warn(message, CrowdsiftWarning, stacklevel=3)
    return result


def audit(
    texts: Any,
    labels: Any,
    *,
    tokenizer: Any = DEFAULT_TOKENIZER,
    ngrams: int = 1,
    min_count: int = 1,
    stopwords: str | Collection[str] | None = None,
    special_tokens: Collection[str] = (),
    emojis: Literal["keep", "merge", "plain"] = "keep",
    missing: Literal["raise", "drop"] = "raise",
    n_jobs: int | None = None,
) -> Audit:
    """Finds the tokens and phrases that give a label away, for all labels in one pass.

    Args:
        texts: Any sequence, Series or Arrow column of strings.
        labels: By position, each text's label or list of labels. They compare as strings.
        tokenizer: A Hugging Face name, folder or object; "words"; or a callable that turns a
            string into a list of strings.
        ngrams: The most tokens in a phrase, up to 3.
        min_count: Rows with a lower `count` are left out of the table. No figure in it changes.
        stopwords: A stopwordsiso language code or a collection. Blind to case, `Ġ` and `▁`.
        special_tokens: Strings that always stay whole.
        emojis: "keep" makes each emoji a token, "merge" counts them all as `[EMOJI]`, and
            "plain" leaves them to the tokenizer.
        missing: Whether a null text or label raises, or is dropped and counted.
        n_jobs: Threads; all cores by default. The result does not depend on it.
    """
    threads, drop = thread_count(n_jobs), one_of("missing", missing, ("raise", "drop")) == "drop"
    corpus, dropped = corpus_of(texts, labels, drop_missing=drop)
    settings, loaded = check_options(
        tokenizer, ngrams, min_count, stopwords, special_tokens, emojis
    )
    counter = _core.TokenCounter(loaded.rules(settings.stopwords), settings.ngrams, True)
    prints = Fingerprints(map(Run.of, count_into(counter, [corpus], loaded, threads)))
    counts, sources = counter.finish(threads), [(0, [corpus])]
    return warn_of_one_label(
        Audit(counts, prints, settings, dropped, tokenizer=loaded, n_jobs=n_jobs, sources=sources)
    )
