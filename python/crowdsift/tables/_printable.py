"""Makes text from users' files safe to print in a terminal or a message."""

from collections.abc import Sequence

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0)]
_BIDI = [0x061C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_LINE_SEPARATORS = [0x2028, 0x2029]
_SURROGATES = range(0xD800, 0xE000)
_ESCAPES = {
    code: chr(code).encode("unicode_escape").decode()
    for code in (*_CONTROLS, *_BIDI, *_LINE_SEPARATORS, *_SURROGATES)
}


def printable(text: str) -> str:
    """Replace control codes, line ends and text-direction controls with backslash escapes."""
    return text.translate(_ESCAPES)


def quoted(text: str) -> str:
    """Quote a name or cell for a message, shortening it if it is long."""
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def listed(names: Sequence[str]) -> str:
    """Quote up to 40 names for a message, and say how many more there are."""
    more = f" and {len(names) - 40} more" if len(names) > 40 else ""
    return ", ".join(map(quoted, names[:40])) + more
