"""Turns the `tokenizer` argument (a name, an object or a callable) into a `Tokenizer`."""

import copy
import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.texts import TextBuffers, offsets_of, text_column, to_buffers
from crowdsift.artifacts.tokenizers._pipeline_cache import cached_pipeline
from crowdsift.artifacts.tokenizers._word_lists import MERGED_EMOJI, all_emoji, digest_of
from crowdsift.errors import CrowdsiftError, InputError, InputTypeError

WORDS = "words"
DEFAULT_TOKENIZER = "bert-base-uncased"
EMOJI_MODES = ("keep", "merge", "plain")
# The digest of a tokenizer that runs in Python starts with this.
PYTHON_DIGEST = "python:"
# Tokenizers are cached, because loading one takes longer than counting most data sets.
_TOKENIZERS_KEPT = 4


@dataclass(frozen=True, repr=False)
class Tokenizer:
    """A tokenizer that is ready to use. Pickled audits hold these field names, so keep them.

    With a `function`, it runs in Python. Otherwise it runs in Rust: from `serialised`, the content
    of a tokenizer.json, or as "words" if that is None. `digest` is a hash by which two audits can
    tell whether they used the same tokenizer.
    """

    name: str
    digest: str
    special_tokens: tuple[str, ...]
    emojis: str
    serialised: str | None = None
    function: Callable[[str], Iterable[str]] | None = None

    def compiled(self) -> _core.Tokenizer:
        return _compile(self.serialised, self.special_tokens, self.emojis)

    def tokens(
        self, texts: pa.Array | pa.ChunkedArray, name_row: Callable[[int], str]
    ) -> _core.Tokenizer | tuple[NDArray[np.int64], TextBuffers]:
        """Returns the Rust tokenizer, or runs the Python one and returns its offsets and tokens."""
        if self.function is None:
            return self.compiled()
        rows: list[list[str]] = []
        for text in texts.to_pylist():
            tokens = [] if text is None else self.function(text)
            if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
                found = type(tokens).__name__
                message = f"the tokenizer gave {found}, not a list of strings"
                raise InputTypeError(f"{name_row(len(rows))}: {message}")
            rows.append(list(tokens))
        try:
            flat = text_column(list(chain.from_iterable(rows)), "tokens")
        except CrowdsiftError:
            for row, tokens in enumerate(rows):
                text_column(tokens, f"{name_row(row)}: the tokenizer's result")
            raise
        return offsets_of(np.fromiter(map(len, rows), np.int64, len(rows))), to_buffers(flat)

    def rules(self, stopwords: tuple[str, ...] = (), *, literal: bool = False) -> _core.TokenRules:
        merged = all_emoji() if self.emojis == "merge" else ()
        return _core.TokenRules(stopwords, literal, merged, MERGED_EMOJI)


def resolve_tokenizer(given: object, special_tokens: tuple[str, ...], emojis: str) -> Tokenizer:
    """Loads or wraps `given`. Special tokens are added to a copy, so `given` never changes."""
    make = partial(Tokenizer, special_tokens=special_tokens, emojis=emojis)
    if isinstance(given, str) and given == WORDS:
        return make(WORDS, WORDS)
    if isinstance(given, str | os.PathLike):
        name = os.fspath(given)
        # A folder is not cached, because its content can change between calls.
        loaded: Any = (_load if os.path.exists(name) else _from_hub)(name)
    else:
        name, loaded = _name_of(given), _serialise(given) or given
    if isinstance(loaded, str):
        return make(name, _digest(loaded), serialised=loaded)
    function = getattr(loaded, "tokenize", loaded)
    if not callable(function):
        kinds = "a name, an object with a tokenize method or a callable"
        raise InputTypeError(f"tokenizer must be {kinds}, not {type(given).__name__}")
    digest = PYTHON_DIGEST + digest_of(_identity(loaded))
    if hasattr(loaded, "add_special_tokens"):
        if added := _added(special_tokens, emojis):
            loaded = copy.deepcopy(loaded)
            loaded.add_special_tokens({"additional_special_tokens": list(added)})
            function = loaded.tokenize
    elif special_tokens:
        raise InputError(
            "special_tokens cannot be added to a callable: make the callable keep them whole"
        )
    return make(name, digest, function=function)


def _added(special_tokens: tuple[str, ...], emojis: str) -> tuple[str, ...]:
    whole_emoji = () if emojis == "plain" else all_emoji()
    return (*special_tokens, *whole_emoji, *([MERGED_EMOJI] if emojis == "merge" else []))


@lru_cache(_TOKENIZERS_KEPT)
def _compile(
    serialised: str | None, special_tokens: tuple[str, ...], emojis: str
) -> _core.Tokenizer:
    try:
        return _core.Tokenizer(serialised, _added(special_tokens, emojis))
    except ValueError as error:
        raise InputError(f"{error}; pass its tokenize method as the tokenizer instead") from None


_digest = lru_cache(_TOKENIZERS_KEPT)(_core.tokenizer_digest)


@lru_cache(_TOKENIZERS_KEPT)
def _from_hub(name: str) -> object:
    return cached_pipeline(name, _load)


def _load(name: str) -> object:
    """Loads a Hugging Face tokenizer. Returns its JSON if Rust can run it, or else the object."""
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(
            f"the tokenizer {name!r} cannot be loaded: {cause} (try {WORDS!r}, which is built in)"
        ) from error
    # If the files of the vocabulary cannot be fetched, transformers 5 builds an empty one.
    if not set(tokenizer.get_vocab()) - {
        *tokenizer.get_added_vocab(),
        *tokenizer.all_special_tokens,
        "▁",
    }:
        raise InputError(f"the tokenizer {name!r} cannot be loaded: its vocabulary is missing")
    return _serialise(tokenizer) or tokenizer


def _serialise(tokenizer: object) -> str | None:
    """Returns the JSON of a tokenizer's Rust pipeline, if that alone decides its tokens."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not type(backend).__module__.startswith("tokenizers") or not hasattr(backend, "to_str"):
        return None
    if backend is tokenizer:
        splits_special = getattr(backend, "encode_special_tokens", False)
    else:
        splits_special = getattr(tokenizer, "split_special_tokens", False)
        # An overridden method may change the tokens. Any `_encode_plus` from transformers is safe:
        # in version 4, some models wrap it, but only to check its arguments.
        stock = {"tokenize": "transformers.tokenization_utils", "_encode_plus": "transformers."}
        for step, module in stock.items():
            owner = getattr(getattr(tokenizer, step, None), "__module__", None) or ""
            if not owner.startswith(module):
                return None
    try:
        serialised: str = backend.to_str()
    except Exception:  # `tokenizers` raises a plain Exception for a part written in Python.
        return None
    return None if splits_special else serialised


def _name_of(tokenizer: object) -> str:
    name = getattr(tokenizer, "name_or_path", None) or getattr(tokenizer, "__qualname__", None)
    return str(name or type(tokenizer).__name__)


def _identity(value: object, depth: int = 4) -> list[object]:
    """Lists the names and constants that tell one Python tokenizer from another.

    Saved audits and checkpoints hold the digest of this list. Any change to what is listed, or to
    its order, would stop them from merging with new audits that use the same tokenizer.
    """
    if value is None or isinstance(value, str | bytes | int | float):
        return [value]
    name = getattr(value, "__qualname__", None) or type(value).__qualname__
    if hasattr(value, "get_vocab"):
        return [name, sorted(value.get_vocab().items()), getattr(value, "do_lower_case", None)]
    return [name, *(_identity(part, depth - 1) for part in _parts(value) if depth)]


def _parts(value: object) -> tuple[object, ...]:
    """The values inside a callable that decide what it does."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, partial):
        return value.func, value.args, *sorted(value.keywords.items())
    if inspect.isfunction(value):
        return value.__code__, value.__defaults__, *inspect.getclosurevars(value).nonlocals.values()
    if inspect.iscode(value):
        return value.co_names, value.co_consts
    if hasattr(value, "__self__") and not inspect.ismodule(value.__self__):
        return (value.__self__,)
    return (value.pattern,) if hasattr(value, "pattern") else ()
