"""Shortens users' text to a given length, and shows its control codes as escapes.

Lengths are counted after escaping, so each character takes at most five bytes of HTML.
"""

import unicodedata

from crowdsift.tables import printable

# Unescaped, these make different words look alike. Joiners stay: some scripts and emoji need them.
_INVISIBLE = {code: f"\\u{code:04x}" for code in (0x00AD, 0x200B, 0x2060, 0xFEFF)}


def _visible(text: str) -> str:
    return printable(text).translate(_INVISIBLE)


def head(text: str, most: int) -> str:
    """The start of `text`, with an ellipsis where it was cut."""
    shown = _visible(text[: most + 1])
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def tail(text: str, most: int) -> str:
    """The end of `text`, with an ellipsis where it was cut."""
    shown = _visible(text[-most - 1 :])
    return shown if len(shown) <= most else "…" + shown[1 - most :]


def ends(text: str, most: int) -> str:
    """Shortens an id in the middle. More of the end stays, since URLs and paths differ there."""
    shown = _visible(text[: most + 1])
    if len(shown) <= most:
        return shown
    return shown[: most // 3] + tail(text, most - most // 3)


def direction(text: str) -> str:
    """The writing direction of most letters. The first letter could be a foreign brand name's."""
    classes = [unicodedata.bidirectional(character) for character in text[:400]]
    return "rtl" if classes.count("R") + classes.count("AL") > classes.count("L") else "ltr"
