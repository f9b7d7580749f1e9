"""Cuts long answers down to their most disputed part, because aligning them takes a long time."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

# Thai, Lao, Chinese and Japanese have no spaces, and are aligned character by character.
_UNSPACED = r"\u0e00-\u0eff\u2e80-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]{{1,100}}\s*")
_MOST_WORDS = 240
_EXCERPT_WORDS = 100


def _pairs(words: Sequence[str]) -> list[tuple[str, str]]:
    return list(pairwise(word.rstrip().lower() for word in words))


def _unique_places(pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], int]:
    counts = Counter(pairs)
    return {pair: place for place, pair in enumerate(pairs) if counts[pair] == 1}


def excerpts(answers: Sequence[str], result: str) -> tuple[list[str], str, bool]:
    """The same stretch of each answer and of the result, and whether anything was cut."""
    own, others = _WORD.findall(result), [_WORD.findall(answer) for answer in answers]
    if max(map(len, [own, *others])) <= _MOST_WORDS:
        return list(answers), result, False
    if len(own) <= _MOST_WORDS:
        return ["".join(words[:_MOST_WORDS]) for words in others], result, True
    pairs, theirs = _pairs(own), [_pairs(words) for words in others]
    support = Counter(pair for one in theirs for pair in set(one))
    # Weighting the middle of the window leaves context on both sides of a dispute.
    window = 1 + np.hanning(_EXCERPT_WORDS)
    start = int(np.convolve([support[pair] for pair in pairs], window, "valid").argmin())
    ends = np.array([start, start + _EXCERPT_WORDS])
    landmarks, parts = _unique_places(pairs), []
    for words, places in zip(others, map(_unique_places, theirs), strict=True):
        # A pair of words that occurs once in both texts shows how their positions correspond.
        shared = [(place, places[pair]) for pair, place in landmarks.items() if pair in places]
        points = np.array([(-1, -1), *shared, (len(own), len(words))]).T
        first, stop = np.rint(np.interp(ends, *points)).astype(int).clip(0)
        if stop < first:
            # The answer has these parts in another order.
            stop = first + _EXCERPT_WORDS
        parts.append("".join(words[first:stop][:_MOST_WORDS]))
    return parts, "".join(own[slice(*ends)]), True
