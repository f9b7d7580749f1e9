"""Strangers' text, made safe to show."""

from collections.abc import Sequence

_BIDI = [0x061C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_LINE_SEPARATORS = [0x2028, 0x2029]
_ESCAPES = {
    code: chr(code).encode("unicode_escape").decode()
    for code in (
        *range(0x20),
        *range(0x7F, 0xA0),
        *_BIDI,
        *_LINE_SEPARATORS,
        *range(0xD800, 0xE000),
    )
}


def printable(text: str) -> str:
    """Spell out control codes, line ends and direction overrides as backslash escapes."""
    return text.translate(_ESCAPES)


def shown(text: str) -> str:
    """A name or cell, quoted and cut short for a message."""
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def listed(names: Sequence[str]) -> str:
    """Names for a message."""
    more = f" and {len(names) - 40} more" if len(names) > 40 else ""
    return ", ".join(map(shown, names[:40])) + more
