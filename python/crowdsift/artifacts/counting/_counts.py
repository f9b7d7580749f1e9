"""The part of an `Audit` that rests on its counts: the table, examples and masking."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import one_of, thread_count, whole_number
from crowdsift._data.label_spelling import case_may_matter, label_key
from crowdsift._data.texts import from_buffers
from crowdsift._engine.memory import working_memory
from crowdsift.artifacts.counting import _matching
from crowdsift.artifacts.counting._corpus import Corpus
from crowdsift.artifacts.counting._fingerprints import Fingerprints
from crowdsift.artifacts.counting._labels import label_name
from crowdsift.artifacts.counting._sample import RowSample
from crowdsift.artifacts.counting._settings import Settings
from crowdsift.artifacts.counting._table import RANKING_COLUMNS, in_parts, stacked, table_of, top_by
from crowdsift.artifacts.shortcuts import _words
from crowdsift.artifacts.tokenizers._tokenizers import (
    PYTHON_DIGEST,
    WORDS,
    Tokenizer,
    resolve_tokenizer,
)
from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables import ReadSummary

_PREDICTING_ARTIFACTS = 20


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


class Counted:
    def __init__(
        self,
        counts: list[_core.TokenCounts],
        fingerprints: Fingerprints,
        settings: Settings,
        n_dropped: int,
        *,
        tokenizer: Tokenizer | None,
        n_jobs: int | None,
        sources: Sequence[tuple[int, Iterable[Corpus]]] = (),
        summary: ReadSummary | None = None,
        file_names: Sequence[str] = (),
        memory: int | None = None,
        piped: RowSample | None = None,
        splits: Mapping[str, int] | None = None,
        text_name: Any = "text",
    ) -> None:
        # There are counts for each field. The fingerprints are those of whole rows.
        self._counts, self._fingerprints, self._settings = counts, fingerprints, settings
        self._known_tokenizer, self._n_jobs = tokenizer, n_jobs
        # The sources hold the texts for `examples`. Each comes with the number of its first row.
        self._sources, self._file_names = sources, list(file_names)
        # A pipe cannot be read again, so rows for the shortcut model are kept as it is counted.
        self._memory, self._piped = memory, piped
        self._splits, self._text_name = dict(splits or {}), text_name
        self.n_dropped, self.summary, self.n_guarded = n_dropped, summary, 0

    @property
    def n_texts(self) -> int:
        """The number of texts that were counted.

        Example:
            >>> crowdsift.audit(["Great", "Dull"], ["good", "bad"], tokenizer="words").n_texts
            2
        """
        return self._counts[0].n_texts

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
        names, counts = self._counts[0].labels()
        index = pd.Index(from_buffers(names).to_pandas(), name="label")
        return pd.Series(counts, index=index, name="count")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each label and token that occur together, sorted by label and then by score.

        `count` is the number of texts with both, `token_count` the number with the token, and
        `label_count` the number with the label. The other columns measure how strongly the two
        are associated. `score` ranks a label's tokens from 0 to 1, and a `q_value` below 0.05
        means that the association is unlikely to be chance. docs/audit.md defines every column.
        With several fields, each has its own rows, and a last column `field` names it.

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

        It is None if there are too few distinct texts to hold any out. With several fields, it
        is about the last one. `shortcut_model` is the fuller measure.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.predictability.accuracy, found.predictability.baseline
            (0.5, 0.25)
        """
        options, top_k = self._settings, _PREDICTING_ARTIFACTS
        threads = thread_count(self._n_jobs)
        held, right, majority = self._counts[-1].predict(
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
            return top_by(self.table[self.table["label"] == self._label(label)], k, by)
        return (
            self._top_rows(k)
            if by == "score"
            else pd.concat(self._top_in_parts(k, by), ignore_index=True)
        )

    def examples(
        self, token: str, label: object, k: int = 5, *, field: str | None = None
    ) -> pd.DataFrame:
        """Returns the first `k` texts that have both the token and the label.

        The columns are `row`, `text`, `start` and `end`. `row` is the text's position in the
        input, and `text[start:end]` is the first place where the token occurs. With several fields,
        `field` says which to search, by default the last.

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
        return self._examples([pair], k, field).drop(columns=["token", "label"])

    def mask(self, texts: Any, tokens: Any, *, replacement: str = "[ARTIFACT]") -> Any:
        """Replaces the chosen tokens in the texts, and leaves everything else as it is.

        Args:
            texts: Any texts. They need not be the ones that were audited.
            tokens: Rows of `table` or of `significant`, or a collection of tokens and phrases.
                Spell them as `table` does, which for many tokenizers is in lower case. A piece of
                a word masks that whole word.
            replacement: The text to put in place of each match.

        Returns:
            A Series for a Series, an Arrow column for an Arrow or Polars column, and otherwise
            a list.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.mask(["It broke on Monday."], ["monday"])
            ['It broke on [ARTIFACT].']
        """
        if isinstance(tokens, pd.DataFrame) and "word" in tokens and "token" not in tokens:
            tokens, tokenizer = tokens["word"], self._word_tokenizer()
        else:
            tokenizer = self._tokenizer()
        return _matching.replace_tokens(texts, tokens, replacement, tokenizer, self._threads)

    def remove(self, texts: Any, tokens: Any) -> Any:
        """Works like `mask`, but deletes the tokens. The white space around them stays.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.remove(["It broke on Monday."], ["monday"])
            ['It broke on .']
        """
        return self.mask(texts, tokens, replacement="")

    @property
    def _threads(self) -> int:
        return thread_count(self._n_jobs)

    @cached_property
    def _spare_memory(self) -> int:
        """What is left beside the counts, and the room that was used to merge and rank them."""
        memory = self._memory or working_memory(None)
        return max(memory - 3 * sum(it.nbytes for it in self._counts), memory // 4)

    def _top_in_parts(self, k: int | None, by: str) -> Iterator[pd.DataFrame]:
        """The rows of `top`, without ever holding all of them."""
        settings, memory = self._settings, self._spare_memory // 2
        for counts, field in zip(self._counts, settings.field_names, strict=True):
            for rows in in_parts(counts, settings, k, by, self._threads, memory):
                yield rows.assign(field=field) if settings.fields else rows

    @property
    def _n_copies(self) -> int:
        return self.n_texts - self._fingerprints.distinct

    def _top_rows(self, k: int | None) -> pd.DataFrame:
        """Returns each label's first `k` rows of `table`, without building the other rows."""
        tables = [table_of(it, self._settings, k, self._threads) for it in self._counts]
        return stacked(tables, self._settings.fields)

    def _examples(
        self,
        pairs: Sequence[tuple[str, str]],
        k: int,
        field: str | None = None,
        words: bool = False,
    ) -> pd.DataFrame:
        """Finds examples of many (token, label) pairs in one pass over the texts."""
        fields = self._settings.field_names
        number = len(fields) - 1 if field is None else fields.index(one_of("field", field, fields))
        texts = (part.field(number) for part in self._texts())
        tokenizer = self._word_tokenizer() if words else self._tokenizer()
        return _matching.find_examples(texts, pairs, k, tokenizer, self._threads)

    def _texts(self) -> Iterator[Corpus]:
        for first_row, parts in self._sources:
            for part in parts:
                yield replace(part, rows=part.rows + first_row)

    def _label(self, label: object) -> str:
        for name in (label_name(label), str(label)):
            if name in self.labels.index:
                return name
        same = [it for it in self.labels.index if label_key(it) == label_key(label)]
        if len(same) == 1 and not case_may_matter([label, *same]):
            return str(same[0])
        raise unknown_label(label, self.labels.index.tolist())

    def _tokenizer(self) -> Tokenizer:
        return self._known_tokenizer or self._restore_tokenizer(self._settings.tokenizer)

    @cached_property
    def _has_pieces(self) -> bool:
        """Whether the tokens are pieces of words."""
        if self._settings.tokenizer_digest == WORDS:
            return False
        if self._known_tokenizer and self._known_tokenizer.serialised:
            return True
        return bool(self._top_rows(100)["token"].astype(str).str.match(_words.PIECE_MARKS).any())

    def _word_tokenizer(self) -> Tokenizer:
        return _words.word_tokenizer(self._settings) if self._has_pieces else self._tokenizer()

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


def unknown_label(label: object, names: Sequence[str]) -> InputError:
    known = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    return InputError(f"no text has the label {str(label)!r}; the labels are: {known or 'none'}")
