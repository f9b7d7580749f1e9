"""Gives spans the offsets that Python uses.

Python counts an emoji as one character. JavaScript counts it as two, and so do the pages of doccano
and Argilla, and of old versions of Label Studio.
"""

from bisect import bisect_left
from collections.abc import Sequence

# A span's start, its end, and its words if the export has them.
Mark = tuple[int, int, str | None]


def _fit(text: str, marks: Sequence[Mark], trusts_edges: bool) -> tuple[int, int]:
    """How many spans have their own words, and how many of their ends lie beside a word's edge."""

    def is_edge(at: int) -> bool:
        return at <= len(text) and not (0 < at < len(text) and text[at - 1 : at + 1].isalnum())

    edges = sum(
        is_edge(start) + is_edge(end) + (text[start:end] == text[start:end].strip())
        for start, end, _ in marks
    )
    return sum(text[start:end] == words for start, end, words in marks), edges * trusts_edges


def in_characters(text: str, marks: Sequence[Mark], expects_utf16: bool) -> Sequence[Mark]:
    """For the spans of one answer. A script may have added spans to a platform that otherwise
    counts as JavaScript does, so those are left alone where that fits the words better."""
    wide = [at for at, character in enumerate(text) if character > "\uffff"]
    second_halves = [at + before + 1 for before, at in enumerate(wide)]
    moved = [
        (
            start - bisect_left(second_halves, start + 1),
            end - bisect_left(second_halves, end),
            words,
        )
        for start, end, words in marks
    ]
    own, other = _fit(text, marks, expects_utf16), _fit(text, moved, expects_utf16)
    return moved if other > own or (expects_utf16 and other == own) else marks
