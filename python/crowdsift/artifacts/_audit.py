"""`audit`, and the `Audit` that it returns."""

import io
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, BinaryIO, Literal

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import one_of, thread_count, whole_number
from crowdsift._data.lookalikes import warn_of_lookalikes
from crowdsift._data.texts import from_buffers
from crowdsift._engine.workspace import StrPath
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
    """How well a few tokens predict the labels, as given by `Audit.predictability`.

    About a fifth of the texts are held out. Each label's top artifacts are found in the other
    texts, and are then used alone to guess the labels of the held-out texts. An accuracy far above
    the baseline means that a model can score well without understanding the texts.

    Attributes:
        accuracy: The share of held-out texts that the artifacts label correctly, from 0 to 1.
        baseline: The accuracy of always guessing the most frequent label.
        n_held_out: The number of held-out texts.
        top_k: The number of artifacts used for each label.

    Example:
        >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
        >>> found.predictability
        Predictability(accuracy=0.5, baseline=0.25, n_held_out=4, top_k=20)
    """

    accuracy: float
    baseline: float
    n_held_out: int
    top_k: int


class Audit:
    """The result of an audit: how often each token occurs with each label, and what that implies.

    Get one from `audit`, `audit_files` or `Audit.load`, or by adding two audits with `+`.

    Attributes:
        n_dropped: The number of rows that were left out because their text or label was missing.
        summary: For files, the numbers of rows that were `read`, `used` and `left_out`. It is
            None for other input.
        n_guarded: The number of cells in the `output` file of `audit_files` that were given a
            leading apostrophe, so that a spreadsheet does not run them as formulas.

    Example:
        >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
        >>> found
        <Audit of 24 texts, 2 labels, tokenizer 'words'>
        >>> found.top("negative", 2)["token"].tolist()
        ['refund', 'monday']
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
        # The sources hold the texts for `examples`. Each comes with the number of its first row.
        self._sources, self._file_names = sources, list(file_names)
        self.n_dropped, self.summary, self.n_guarded = n_dropped, summary, 0

    def __repr__(self) -> str:
        size = f"{self.n_texts:,} texts, {len(self.labels):,} labels"
        return f"<Audit of {size}, tokenizer {self._settings.tokenizer!r}>"

    def _repr_html_(self) -> str:
        """What a notebook shows: the headline figures, and the top tokens of the first labels."""
        from crowdsift.artifacts._html import notebook_summary

        return notebook_summary(self)

    @property
    def n_texts(self) -> int:
        """The number of texts that were counted.

        Example:
            >>> crowdsift.audit(["Great", "Dull"], ["good", "bad"], tokenizer="words").n_texts
            2
        """
        return self._counts.n_texts

    @property
    def n_conflicts(self) -> int:
        """The number of distinct texts that appear more than once with different labels.

        Example:
            >>> crowdsift.audit(["Fine", "Fine"], ["good", "bad"], tokenizer="words").n_conflicts
            1
        """
        return self._fingerprints.conflicts

    @cached_property
    def labels(self) -> "pd.Series[int]":
        """The number of texts with each label.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.labels.to_dict()
            {'negative': 12, 'positive': 12}
        """
        names, counts = self._counts.labels()
        index = pd.Index(from_buffers(names).to_pandas(), name="label")
        return pd.Series(counts, index=index, name="count")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each label and token that occur together, sorted by label and then by score.

        `count` is the number of texts with both, `token_count` the number with the token, and
        `label_count` the number with the label. The other columns measure how strongly the two
        are associated. `score` ranks a label's tokens from 0 to 1, and a `q_value` below 0.05
        means that the association is unlikely to be chance. docs/audit.md defines every column.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.table[["label", "token", "count", "token_count", "score"]].head(2).round(2)
                  label   token  count  token_count  score
            0  negative  refund      6            6    1.0
            1  negative  monday      5            5    0.9
        """
        return self._top_rows(None)

    @cached_property
    def predictability(self) -> Predictability | None:
        """How well the top artifacts alone predict the labels of held-out texts.

        It is None if there are too few distinct texts to hold any out.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.predictability.accuracy, found.predictability.baseline
            (0.5, 0.25)
        """
        options, top_k = self._settings, _PREDICTING_ARTIFACTS
        threads = thread_count(self._n_jobs)
        held, right, majority = self._counts.predict(
            options.ngrams, options.min_count, top_k, threads
        )
        return Predictability(right / held, majority / held, held, top_k) if held else None

    def top(self, label: object = None, k: int | None = 20, *, by: str = "score") -> pd.DataFrame:
        """Returns the rows of `table` for the tokens that are most associated with a label.

        Args:
            label: The label. By default, the top rows of every label are returned.
            k: The number of rows for each label, or None for all of them.
            by: The column to rank by. The highest values come first, except for `p_value` and
                `q_value`, where the lowest do.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.top("positive", 2)["token"].tolist()
            ['great', 'love']
            >>> found.top(k=1, by="g2")[["label", "token", "count"]]
                  label   token  count
            0  negative  refund      6
            1  positive   great      6
        """
        k = None if k is None else whole_number("k", k, 0)
        one_of("by", by, RANKING_COLUMNS)
        if label is not None:
            return _top_by(self.table[self.table["label"] == self._label(label)], k, by)
        return self._top_rows(k) if by == "score" else _top_by(self.table, k, by)

    def examples(self, token: str, label: object, k: int = 5) -> pd.DataFrame:
        """Returns the first `k` texts that have both the token and the label.

        The columns are `row`, `text`, `start` and `end`. `row` is the text's position in the
        input, and `text[start:end]` is the first place where the token occurs.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.examples("monday", "negative", 1)
               row                                           text  start  end
            0   12  The kettle leaked on Monday. I want a refund.     21   27
        """
        if not isinstance(token, str):
            raise InputTypeError(f"token must be a string, not {token!r}")
        pair, k = (token, self._label(label)), whole_number("k", k, 0)
        if not self._sources:
            raise InputError("this audit has no texts to show: it was loaded or read from a pipe")
        return self._examples([pair], k).drop(columns=["token", "label"])

    def mask(self, texts: Any, tokens: Any, *, replacement: str = "[ARTIFACT]") -> Any:
        """Replaces the chosen tokens in the texts, and leaves everything else as it is.

        Args:
            texts: Any texts. They need not be the ones that were audited.
            tokens: Rows of `table`, or a collection of tokens and phrases. Spell them as `table`
                does, which for many tokenizers is in lower case.
            replacement: The text to put in place of each match.

        Returns:
            A Series for a Series, an Arrow column for an Arrow or Polars column, and otherwise
            a list.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.mask(["It broke on Monday."], ["monday"])
            ['It broke on [ARTIFACT].']
        """
        threads = thread_count(self._n_jobs)
        return _matching.replace_tokens(texts, tokens, replacement, self._tokenizer(), threads)

    def remove(self, texts: Any, tokens: Any) -> Any:
        """Works like `mask`, but deletes the tokens. The white space around them stays.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.remove(["It broke on Monday."], ["monday"])
            ['It broke on .']
        """
        return self.mask(texts, tokens, replacement="")

    def merge(self, other: "Audit") -> "Audit":
        """Returns the audit of both sets of texts together. `first + second` does the same.

        The result is exactly that of auditing all the texts at once. Both audits must have been
        made with the same tokenizer and options.

        Example:
            >>> may = crowdsift.audit(["Great film", "Dull"], ["good", "bad"], tokenizer="words")
            >>> june = crowdsift.audit(["Great cast", "Slow"], ["good", "bad"], tokenizer="words")
            >>> may.merge(june).top("good", 1)[["token", "count"]]
               token  count
            0  great      2
        """
        if not isinstance(other, Audit):
            raise InputTypeError(f"can only merge with another Audit, not {type(other).__name__}")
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
        """Writes the counts to a Parquet file, which `Audit.load` reads.

        The file includes the tokens of the held-out texts, about a fifth of the data. Share it
        only where you would share the data.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.save("counts.parquet")
        """
        with atomic_path(path) as partial, partial.open("wb") as file:
            self._write(file)

    def _write(self, file: BinaryIO) -> None:
        _storage.write(file, self._counts, self._fingerprints, self._settings, self.n_dropped)

    def __getstate__(self) -> dict[str, Any]:
        """Holds only the counts file and plain values, so that private classes can change."""
        self._write(counts := io.BytesIO())
        # Texts in files are not pickled, because the files may change or disappear.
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
        """Reads an audit that `save` wrote. It has no texts, so it cannot give `examples`.

        Args:
            path: The saved file.
            tokenizer: The tokenizer that the audit was made with. Only `mask` and `remove` need
                it, and only if it cannot be loaded by its name, as is the case for a callable.
            n_jobs: The number of threads. By default, all cores are used.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.save("counts.parquet")
            >>> crowdsift.Audit.load("counts.parquet")
            <Audit of 24 texts, 2 labels, tokenizer 'words'>
        """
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
        """Returns an artifacts statement, a short document to publish with a data set.

        It lists each label's top tokens, each label's definition, and the method that was used
        (Ramponi and Tonelli 2022).

        Args:
            top_k: The number of tokens for each label.
            output_format: "md" for Markdown, "txt" for plain text or "tex" for LaTeX. "tsv"
                gives only the table of top tokens.
            definitions: The definition of each label. Others get a placeholder to fill in.
            path: A file to write the statement to as well.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> print(found.statement(top_k=1, output_format="tsv"))
            label     rank  token   score
            negative  1     refund  1.0
            positive  1     great   1.0
        """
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
        """Returns a self-contained HTML page with each label's top tokens and examples of them.

        It needs the extra `crowdsift[report]`. If the audit has no texts, as after `Audit.load`,
        the page has no examples.

        Args:
            path: A file to write the page to as well. It appears only once it is complete.
            by: The column of `table` to rank the tokens by.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> page = found.report("audit.html")
            >>> "<mark>Monday</mark>" in page
            True
        """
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
        """Returns each label's first `k` rows of `table`, without building the other rows."""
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
        """Finds examples of many (token, label) pairs in one pass over the texts."""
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
        advice = "pass the audit's original tokenizer to Audit.load(path, tokenizer=...)"
        if given is used.tokenizer and used.tokenizer_digest.startswith(PYTHON_DIGEST):
            raise InputError(f"this audit's tokenizer, {given}, is a Python object: {advice}")
        tokenizer = resolve_tokenizer(given, used.special_tokens, used.emojis)
        if tokenizer.digest != used.tokenizer_digest:
            raise InputError(f"the tokenizer {tokenizer.name!r} differs from the audit's: {advice}")
        self._known_tokenizer = tokenizer
        return tokenizer


def _top_by(rows: pd.DataFrame, k: int | None, by: str) -> pd.DataFrame:
    values, labels = rows[by].to_numpy(), pd.factorize(rows["label"])[0]
    # The smallest p-values round to zero, so G² breaks their ties.
    keys = (-rows["g2"].to_numpy(), values) if by in ("p_value", "q_value") else (-values,)
    order = np.lexsort((*keys, labels))
    if k is not None:
        order = order[np.arange(len(order)) - np.searchsorted(labels[order], labels[order]) < k]
    return rows.iloc[order].reset_index(drop=True)


def unknown_label(label: object, names: Sequence[str]) -> InputError:
    known = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    return InputError(f"no text has the label {str(label)!r}; the labels are: {known or 'none'}")


def warn_of_labels(result: Audit) -> Audit:
    if len(result._counts.labels()[1]) == 1:
        message = "all texts have the same label, so no token can tell labels apart"
        warnings.warn(message, CrowdsiftWarning, stacklevel=3)
    warn_of_lookalikes(result.labels.index, "labels")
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
    """Finds lexical artifacts: the tokens and phrases that give a label away.

    A model can learn such tokens as a shortcut, in place of the real task. All labels are audited
    in one pass over the texts.

    Args:
        texts: A sequence, Series, or Arrow or Polars column of strings.
        labels: Each text's label or list of labels, in the same order as `texts`. Labels are
            compared as strings.
        tokenizer: How texts are split into tokens. Give the name or folder of a Hugging Face
            tokenizer, a tokenizer object, or a function from a string to a list of strings.
            "words" splits into lower-cased words, and needs no download.
        ngrams: The longest phrase to count, from 1 to 3 tokens.
        min_count: The table leaves out a token and label that occur together in fewer texts than
            this. The figures in the other rows do not change.
        stopwords: Words to leave out: a collection, or a language code such as "en" for the list
            in the stopwordsiso package. Case is ignored, as are the marks `Ġ` and `▁` that some
            tokenizers put at the start of a word.
        special_tokens: Strings that the tokenizer must never split, such as "[URL]".
        emojis: "keep" makes each emoji a token, "merge" counts them all as `[EMOJI]`, and
            "plain" leaves them to the tokenizer.
        missing: What to do with a row whose text or label is null. "raise" stops with an error,
            and "drop" leaves the row out and counts it in `n_dropped`.
        n_jobs: The number of threads. By default, all cores are used. The result is the same for
            any number.

    Example:
        >>> data = pd.read_csv("examples/reviews.csv")
        >>> found = crowdsift.audit(data["text"], data["label"], tokenizer="words")
        >>> found.top("negative", 2)[["token", "count", "token_count"]]
            token  count  token_count
        0  refund      6            6
        1  monday      5            5
    """
    threads, drop = thread_count(n_jobs), one_of("missing", missing, ("raise", "drop")) == "drop"
    corpus, dropped = corpus_of(texts, labels, drop_missing=drop)
    settings, loaded = check_options(
        tokenizer, ngrams, min_count, stopwords, special_tokens, emojis
    )
    counter = _core.TokenCounter(loaded.rules(settings.stopwords), settings.ngrams, True)
    prints = Fingerprints(map(Run.of, count_into(counter, [corpus], loaded, threads)))
    counts, sources = counter.finish(threads), [(0, [corpus])]
    return warn_of_labels(
        Audit(counts, prints, settings, dropped, tokenizer=loaded, n_jobs=n_jobs, sources=sources)
    )
