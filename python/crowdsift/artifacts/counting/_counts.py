"""An audit's counts, and what follows from them without the texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift._data.label_spelling import case_may_matter, label_key
from crowdsift._data.names import label_text
from crowdsift._data.texts import from_buffers, text_column, to_buffers
from crowdsift._engine.memory import working_memory
from crowdsift._stored.audits import unspaced_tokens
from crowdsift.artifacts.counting._fingerprints import Fingerprints
from crowdsift.artifacts.counting._settings import Settings
from crowdsift.artifacts.counting._table import in_parts, table_of_fields
from crowdsift.artifacts.tokenizers._tokenizers import (
    PYTHON_DIGEST,
    WORDS,
    Tokenizer,
    resolve_tokenizer,
)
from crowdsift.errors import InputError

_PREDICTING_ARTIFACTS = 20
_PIECE_MARKS = r"^(##.|Ġ|▁)"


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
        >>> found = crowdsift.audit_files("examples/reviews.csv")
        >>> found.predictability
        Predictability(accuracy=0.5, baseline=0.25, n_held_out=4, top_k=20)
    """

    accuracy: float
    baseline: float
    n_held_out: int
    top_k: int


@dataclass(eq=False)
class AuditCounts:
    """Each field has its own counts, while the fingerprints are those of whole rows."""

    by_field: list[_core.TokenCounts]
    fingerprints: Fingerprints
    settings: Settings
    n_dropped: int
    known_tokenizer: Tokenizer | None
    n_jobs: int | None
    memory: int | None = None
    # Fingerprints that are equal for all copies of a text, however they are spelled. Without
    # these, as in files of version 1 and 2, only the texts that are spelled alike can conflict.
    folded: Fingerprints | None = None
    # What `predictability` was, for counts that were saved without their held-out texts.
    saved_predictability: Predictability | None = None

    @property
    def n_texts(self) -> int:
        return self.by_field[0].n_texts

    @cached_property
    def labels(self) -> "pd.Series[int]":
        names, counts = self.by_field[0].labels()
        index = pd.Index(from_buffers(names).to_pandas(), name="label")
        return pd.Series(counts, index=index, name="count")

    @cached_property
    def predictability(self) -> Predictability | None:
        options, top_k = self.settings, _PREDICTING_ARTIFACTS
        held, right, majority = self.by_field[-1].predict(
            options.ngrams, options.min_count, top_k, self.threads
        )
        found = Predictability(right / held, majority / held, held, top_k) if held else None
        return found or self.saved_predictability

    def merge(self, other: "AuditCounts") -> "AuditCounts":
        self.settings.require_same(other.settings, "merge")
        cuts_words = self.settings.cuts_words or other.settings.cuts_words
        for new in (it for it in (self, other) if cuts_words and not it.settings.cuts_words):
            new._require_cut_words()
        own = {label_key(it): it for it in self.labels.index.difference(other.labels.index)}
        for label in other.labels.index.difference(self.labels.index):
            if (same := own.get(label_key(label))) and not case_may_matter([same, label]):
                raise InputError(
                    f"one audit has the label {same!r} and the other {label!r}. Counts cannot be "
                    "respelled, so audit the texts together, or give the label one spelling"
                )
        return AuditCounts(
            [a.merge(b) for a, b in zip(self.by_field, other.by_field, strict=True)],
            self.fingerprints + other.fingerprints,
            replace(self.settings, cuts_words=cuts_words),
            self.n_dropped + other.n_dropped,
            self.known_tokenizer or other.known_tokenizer,
            self.n_jobs,
            self.memory or other.memory,
        )

    def _require_cut_words(self) -> None:
        tokens = [token for it in self.by_field for token in unspaced_tokens(it)]
        alone = _core.Tokenizer(None, []).tokenize(to_buffers(text_column(tokens, "tokens")))
        for word in (token for token, parts in zip(tokens, alone, strict=True) if parts[1:]):
            raise InputError(
                f"one audit has the word {word!r}, and the other was saved by a version that cut "
                "such words into characters. Audit the older texts again"
            )

    @property
    def threads(self) -> int:
        return thread_count(self.n_jobs)

    @cached_property
    def spare_memory(self) -> int:
        """What is left beside the counts, and the room that was used to merge and rank them."""
        memory = self.memory or working_memory(None)
        return max(memory - 3 * sum(it.nbytes for it in self.by_field), memory // 4)

    def top_in_parts(self, k: int | None, by: str) -> Iterator[pd.DataFrame]:
        """The rows of `top`, without ever holding all of them."""
        settings, memory = self.settings, self.spare_memory // 2
        for counts, field in zip(self.by_field, settings.field_names, strict=True):
            for rows in in_parts(counts, settings, k, by, self.threads, memory):
                yield rows.assign(field=field) if settings.fields else rows

    @property
    def n_copies(self) -> int:
        return self.n_texts - self.fingerprints.distinct

    def top_rows(self, k: int | None) -> pd.DataFrame:
        """Returns each label's first `k` rows of `table`, without building the other rows."""
        return table_of_fields(self.by_field, self.settings, k, self.threads)

    def label(self, label: object) -> str:
        for name in (str(label), label_text(label)):
            if name in self.labels.index:
                return name
        same = [it for it in self.labels.index if label_key(it) == label_key(label)]
        if len(same) == 1 and not case_may_matter([label, *same]):
            return str(same[0])
        raise unknown_label(label, self.labels.index.tolist())

    def tokenizer(self) -> Tokenizer:
        return self.known_tokenizer or self.restore_tokenizer(self.settings.tokenizer)

    @cached_property
    def has_pieces(self) -> bool:
        """Whether the tokens are pieces of words."""
        if self.settings.tokenizer_digest == WORDS:
            return False
        if self.known_tokenizer and self.known_tokenizer.serialised:
            return True
        return bool(self.top_rows(100)["token"].astype(str).str.match(_PIECE_MARKS).any())

    def word_tokenizer(self) -> Tokenizer:
        if not self.has_pieces:
            return self.tokenizer()
        return resolve_tokenizer(WORDS, self.settings.special_tokens, self.settings.emojis)

    def restore_tokenizer(self, given: object) -> Tokenizer:
        used = self.settings
        advice = "pass the audit's original tokenizer to Audit.load(path, tokenizer=...)"
        if given is used.tokenizer and used.tokenizer_digest.startswith(PYTHON_DIGEST):
            raise InputError(f"this audit's tokenizer, {given}, is a Python object: {advice}")
        tokenizer = resolve_tokenizer(given, used.special_tokens, used.emojis)
        if tokenizer.digest != used.tokenizer_digest:
            raise InputError(f"the tokenizer {tokenizer.name!r} differs from the audit's: {advice}")
        self.known_tokenizer = tokenizer
        return tokenizer


def unknown_label(label: object, names: Sequence[str]) -> InputError:
    known = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    return InputError(f"no text has the label {str(label)!r}; the labels are: {known or 'none'}")
