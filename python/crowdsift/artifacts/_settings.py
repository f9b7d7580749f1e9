"""The options that decide an audit's counts."""

from dataclasses import asdict, dataclass
from typing import Any

from crowdsift._data.checks import one_of, whole_number
from crowdsift.artifacts._tokenizers import EMOJI_MODES, Tokenizer, resolve_tokenizer
from crowdsift.artifacts._word_lists import emoji_digest, stopword_list, word_set
from crowdsift.errors import InputError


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

    def require_same(self, other: "Settings", action: str) -> None:
        """Raises if the options differ. Tokenizers are compared by content, not by name."""
        ours, theirs = asdict(self), asdict(other)
        differences = {
            "tokenizer_digest": f"tokenizers ({self.tokenizer!r} and {other.tokenizer!r})",
            **{
                o: f"{o} ({ours[o]!r} and {theirs[o]!r})" for o in ("ngrams", "min_count", "emojis")
            },
            "stopwords": "stopwords",
            "special_tokens": "special_tokens",
            "emoji_digest": "versions of the emoji package",
        }
        for option, difference in differences.items():
            if ours[option] != theirs[option]:
                raise InputError(f"cannot {action} audits made with different {difference}")


def check_options(
    tokenizer: Any,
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
