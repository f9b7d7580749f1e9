"""The lists of emoji and stop words. Their packages are imported only when needed."""

import hashlib
import string
from collections.abc import Iterable
from functools import cache

from crowdsift._data.texts import text_column
from crowdsift.errors import InputError, InputTypeError

MERGED_EMOJI = "[EMOJI]"
# These are added to a language's stop words, as variationist does.
_DIGITS_AND_PUNCTUATION = (*string.digits, *string.punctuation.replace("\\", ""), *"…‘’“”")


def digest_of(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:32]


@cache
def all_emoji() -> tuple[str, ...]:
    import emoji

    return tuple(sorted(emoji.EMOJI_DATA))


@cache
def emoji_digest() -> str:
    return digest_of(all_emoji())


def word_set(name: str, words: object) -> tuple[str, ...]:
    """Checks a collection of strings, and returns them sorted, without repeats or empty strings."""
    if isinstance(words, str | bytes) or not isinstance(words, Iterable):
        raise InputTypeError(f"{name} must be a collection of strings, not {words!r}")
    column = text_column(list(words) if isinstance(words, set | frozenset) else words, name)
    return tuple(sorted(set(column.to_pylist()) - {""}))


def stopword_list(stopwords: object) -> tuple[str, ...]:
    if stopwords is None:
        return ()
    if isinstance(stopwords, str):
        return _language_list(stopwords) if stopwords else ()
    return word_set("stopwords", stopwords)


@cache
def _language_list(language: str) -> tuple[str, ...]:
    import stopwordsiso

    if language not in stopwordsiso.langs():
        known = ", ".join(sorted(stopwordsiso.langs()))
        raise InputError(f"stopwords must be a list of words or one of {known}, not {language!r}")
    return tuple(sorted({*stopwordsiso.stopwords(language), *_DIGITS_AND_PUNCTUATION}))
