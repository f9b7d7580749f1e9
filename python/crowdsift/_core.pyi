from collections.abc import Sequence
from typing import Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Texts: TypeAlias = tuple[NDArray[np.int64], NDArray[np.uint8]]
_Codes: TypeAlias = NDArray[np.uint32]
_Floats: TypeAlias = NDArray[np.float64]

VERSION: str

class RowError(ValueError): ...
class TaskError(ValueError): ...

_Integers: TypeAlias = NDArray[np.int64]
_Hashes: TypeAlias = NDArray[np.uint64]
_Lists: TypeAlias = tuple[_Integers, _Codes, _Texts]
_Records: TypeAlias = tuple[NDArray[np.uint8], _Lists, _Lists, _Hashes, _Hashes]
_Tokens: TypeAlias = Tokenizer | tuple[_Integers, _Texts]

ARTIFACT_MEASURES: list[str]
COUNT_RECORD_KINDS: list[str]

@final
class Tokenizer:
    def __new__(cls, serialised: str | None, special: Sequence[str]) -> Self: ...
    @property
    def is_native(self) -> bool: ...
    def tokenize(self, texts: _Texts) -> list[list[str]]: ...

@final
class TokenRules:
    def __new__(
        cls, stopwords: Sequence[str], literal: bool, merged: Sequence[str], merged_name: str
    ) -> Self: ...

@final
class TokenCounter:
    def __new__(cls, rules: TokenRules, ngrams: int, thorough: bool) -> Self: ...
    @property
    def nbytes(self) -> int: ...
    def add(
        self, texts: _Texts, tokens: _Tokens, labels: tuple[_Texts, _Integers, _Codes], threads: int
    ) -> _Hashes: ...
    def finish(self, threads: int) -> TokenCounts: ...

@final
class TokenCounts:
    def __new__(
        cls,
        kinds: NDArray[np.uint8],
        tokens: _Lists,
        labels: _Lists,
        counts: _Hashes,
        hashes: _Hashes,
    ) -> Self: ...
    def __getnewargs__(self) -> _Records: ...
    @property
    def n_texts(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    def records(self) -> _Records: ...
    def labels(self) -> tuple[_Texts, _Integers]: ...
    def merge(self, other: TokenCounts) -> TokenCounts: ...
    def table(
        self, min_count: int, top: int | None, threads: int
    ) -> tuple[_Codes, _Texts, _Integers, _Integers, _Floats]: ...
    def scores(self, label: str, threads: int) -> tuple[_Texts, _Floats]: ...
    def predict(
        self, ngrams: int, min_count: int, top: int, threads: int
    ) -> tuple[int, int, int]: ...

def tokenizer_digest(serialised: str) -> str: ...
def find_tokens(
    texts: _Texts, tokens: _Tokens, rules: TokenRules, wanted: _Texts, threads: int
) -> _Integers: ...
def replace_tokens(
    texts: _Texts,
    tokens: _Tokens,
    rules: TokenRules,
    wanted: _Texts,
    replacement: str,
    threads: int,
) -> _Texts: ...
def combine_fingerprints(prints: _Hashes) -> _Hashes: ...
def count_conflicts(prints: _Hashes) -> int: ...
def local_mutual_information(
    both: _Floats, token: _Floats, label: _Floats, texts: float
) -> _Floats: ...
def artifact_scores(lmi: _Floats) -> _Floats: ...
