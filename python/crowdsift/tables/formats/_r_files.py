"""R writes every text in quotes, and a missing value as NA without them."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# A character that no text may hold stands for a bare NA until the cells are parsed.
_MARK = "\uffff"
_BARE_WORDS = {"NA", "NaN", "Inf", "TRUE", "FALSE", "e", "E", "T", "Z"}


def quotes_texts(rows: str, delimiter: str) -> bool:
    """For the header and the first rows of a file."""
    outside = " ".join(rows.split('"')[::2])
    words = set(re.findall(r"[^\W\d_]+", outside))
    return rows.startswith('"') and delimiter.isascii() and words <= _BARE_WORDS


def marked(block: bytes, delimiter: str) -> bytes:
    if b"NA" not in block:
        return block
    parts, mark = block.split(b'"'), re.escape(delimiter.encode())
    bare = rb"NA(?<![^%b\r\n]NA)(?![^%b\r\n])" % (mark, mark)
    parts[::2] = re.sub(bare, _MARK.encode(), b'"'.join(parts[::2])).split(b'"')
    return b'"'.join(parts)


def with_nulls(cells: pa.Array) -> pa.Array:
    is_marked = pc.equal(cells, _MARK)
    return pc.if_else(is_marked, None, cells) if is_marked.true_count else cells
