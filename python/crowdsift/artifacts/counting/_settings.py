"""The options that decide an audit's counts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from crowdsift._data.checks import one_of, whole_number
from crowdsift._data.names import label_text
from crowdsift.artifacts.tokenizers._tokenizers import EMOJI_MODES, Tokenizer, resolve_tokenizer
from crowdsift.artifacts.tokenizers._word_lists import emoji_digest, stopword_list, word_set
from crowdsift.errors import InputError

# The overlaps between fields grow with the square of their number.
_MOST_FIELDS = 8


@dataclass(frozen=True)
class Settings:
    tokenizer: str
    tokenizer_digest: str
    ngrams: int
    min_count: int
    stopwords: tuple[str, ...]
    special_tokens: tuple[str, ...]
    emojis: str
    emoji_digest: str
    # The names of the text columns, or none if there is only one.
    fields: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    reference: str | None = None
    # Whether the texts are the options of questions.
    choices: bool = False
    # If the labels are scores, the one above which they count as high.
    median: float | None = None
    # Whether an earlier version counted words of a script without spaces, and cut them all up.
    cuts_words: bool = False

    @property
    def row_fields(self) -> tuple[str, ...]:
        return ("prompt", "options") if self.choices else self.field_names

    @property
    def field_names(self) -> tuple[str, ...]:
        return self.fields or ("text",)

    def for_columns(
        self, fields: Sequence[object], metadata: Sequence[object], reference: object
    ) -> "Settings":
        texts, others = tuple(map(str, fields)), tuple(map(str, metadata))
        if len({*texts, *others}) < len(texts) + len(others):
            raise InputError("each column can be named only once as a text or as metadata")
        if len(texts) > _MOST_FIELDS:
            raise InputError(f"an audit takes at most {_MOST_FIELDS} text columns")
        label = None if reference is None else label_text(reference)
        return replace(self, fields=texts if texts[1:] else (), metadata=others, reference=label)

    def stored(self) -> dict[str, object]:
        """Leaves out the options that version 1 of the stored formats lacks, if they are unused."""
        is_unused = {"fields": not self.fields, "metadata": not self.metadata}
        is_unused |= {it: getattr(self, it) is None for it in ("reference", "median")}
        is_unused |= {it: not getattr(self, it) for it in ("choices", "cuts_words")}
        return {name: value for name, value in asdict(self).items() if not is_unused.get(name)}

    def require_same(self, other: "Settings", action: str) -> None:
        """Raises if the options differ. Tokenizers are compared by content, not by name."""
        ours, theirs = asdict(self), asdict(other)
        shown = (
            "ngrams",
            "min_count",
            "emojis",
            "fields",
            "metadata",
            "reference",
            "choices",
            "median",
        )
        differences = {
            "tokenizer_digest": f"tokenizers ({self.tokenizer!r} and {other.tokenizer!r})",
            **{it: f"{it} ({ours[it]!r} and {theirs[it]!r})" for it in shown},
            "stopwords": "stopwords",
            "special_tokens": "special_tokens",
            "emoji_digest": "versions of the emoji package",
        }
        for option, difference in differences.items():
            if ours[option] != theirs[option]:
                raise InputError(f"cannot {action} audits made with different {difference}")


def check_options(
    tokenizer: object,
    ngrams: object,
    min_count: object,
    stopwords: object,
    special_tokens: object,
    emojis: object,
) -> tuple[Settings, Tokenizer]:
    """Checks the options, the cheap ones first, and loads the tokenizer."""
    ngrams = whole_number("ngrams", ngrams, 1, 3)
    min_count = whole_number("min_count", min_count, 1, 2**63)
    words, special = stopword_list(stopwords), word_set("special_tokens", special_tokens)
    emojis = one_of("emojis", emojis, EMOJI_MODES)
    loaded = resolve_tokenizer(tokenizer, special, emojis)
    emoji_list = "" if emojis == "plain" else emoji_digest()
    options = (ngrams, min_count, words, special, emojis, emoji_list)
    return Settings(loaded.name, loaded.digest, *options), loaded
