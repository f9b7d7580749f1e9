"""Cuts long answers down to their most disputed part, because aligning them takes a long time."""

import re
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Thai, Lao, Chinese and Japanese have no spaces, and are aligned character by character.
_UNSPACED = r"\u0e00-\u0eff\u2e80-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]{{1,100}}\s*")
_MOST_WORDS = 240
_EXCERPT_WORDS = 100


def _pairs(texts: Sequence[list[str]]) -> list[NDArray[np.intp]]:
    """For each text, a small number for each two words in a row, whatever their case."""
    words = pa.array(list(chain.from_iterable(texts)), pa.large_string())
    codes = pc.utf8_lower(pc.utf8_rtrim_whitespace(words)).dictionary_encode().indices.to_numpy()
    pairs = pd.factorize(codes[:-1].astype(np.int64) * len(codes) + codes[1:])[0]
    starts = accumulate(map(len, texts), initial=0)
    return [pairs[start:][: max(len(it) - 1, 0)] for start, it in zip(starts, texts, strict=False)]


def _occurrences(
    pairs: NDArray[np.intp], wanted: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each wanted pair: how often it is in `pairs`, and its place there if that is once."""
    order = np.argsort(pairs)
    first, last = (np.searchsorted(pairs[order], wanted, side) for side in ("left", "right"))
    return last - first, np.append(order, 0)[first]


def excerpts(answers: Sequence[str], result: str) -> tuple[list[str], str, bool]:
    """The same stretch of each answer and of the result, and whether anything was cut."""
    own, others = _WORD.findall(result), [_WORD.findall(answer) for answer in answers]
    if max(map(len, [own, *others])) <= _MOST_WORDS:
        return list(answers), result, False
    if len(own) <= _MOST_WORDS:
        return ["".join(words[:_MOST_WORDS]) for words in others], result, True
    pairs, *theirs = _pairs([own, *others])
    found = [_occurrences(one, pairs) for one in theirs]
    support = sum((counts > 0 for counts, _ in found), np.zeros(len(pairs)))
    # Weighting the middle of the window leaves context on both sides of a dispute.
    window = 1 + np.hanning(_EXCERPT_WORDS)
    start = int(np.convolve(support, window, "valid").argmin())
    ends = np.array([start, start + _EXCERPT_WORDS])
    is_lone, parts = _occurrences(pairs, pairs)[0] == 1, []
    for words, (counts, places) in zip(others, found, strict=True):
        # A pair of words that occurs once in both texts shows how their positions correspond.
        shared = np.flatnonzero(is_lone & (counts == 1))
        points = np.r_[-1, shared, len(own)], np.r_[-1, places[shared], len(words)]
        first, stop = np.rint(np.interp(ends, *points)).astype(int).clip(0)
        if stop < first:
            # The answer has these parts in another order.
            stop = first + _EXCERPT_WORDS
        parts.append("".join(words[first:stop][:_MOST_WORDS]))
    return parts, "".join(own[slice(*ends)]), True
