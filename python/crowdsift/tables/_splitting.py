"""Divides a text file between its rows, so that the parts can be read side by side."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from io import BufferedReader
from typing import NamedTuple

from crowdsift import _core
from crowdsift._engine.runners import in_threads
from crowdsift._engine.urls import is_remote
from crowdsift.tables._sources import Source, Span, count_lines, rest_of_line, without_mark

# In these encodings, a byte below 128 always stands for that ASCII character.
_LIKE_ASCII = re.compile(r"utf-8|ascii|iso8859-\d+|cp125\d")
_BLOCK_BYTES = 4 << 20
_MOST_CLOSING_LINES = 48


class RowRules(NamedTuple):
    # Gives the length of the rows that end within a block.
    whole_rows: Callable[[bytes], int] = len
    # Whether a block that ends inside a quoted cell takes a few more lines, to close it.
    closes_quotes: bool = False
    # The characters before the rows, which belong to the first part.
    head: int = 0


class _Block(NamedTuple):
    """The whole rows from the byte `start` take `used` bytes. The `rest` was read too."""

    start: int
    used: int
    lines: int
    rest: bytes

    @property
    def stop(self) -> int:
        return self.start + self.used + len(self.rest)


def _block(text: bytes, start: int, rules: RowRules) -> _Block:
    used = rules.whole_rows(text)
    return _Block(start, used, count_lines(text[:used]), text[used:])


def _is_open(text: bytes, rules: RowRules) -> bool:
    return rules.closes_quotes and _core.count_bytes(text, b'"') % 2 == 1


def _next_block(file: BufferedReader, last: _Block, size: int, rules: RowRules) -> _Block:
    file.seek(last.stop)
    parts = [file.read(size), rest_of_line(file)]
    is_open = _is_open(parts[0], rules) != _is_open(parts[1], rules)
    while is_open and len(parts) < 2 + _MOST_CLOSING_LINES:
        parts.append(rest_of_line(file))
        is_open = not _is_open(parts[-1], rules)
    return _block(b"".join([last.rest, *parts]), last.start + last.used, rules)


def _plain_block(source: Source, rules: RowRules, ends: tuple[int, int]) -> _Block | None:
    """None if the block needs more lines."""
    with source.path.open("rb") as file:
        file.seek(ends[0])
        text = file.read(ends[1] - ends[0])
    return None if _is_open(text, rules) else _block(text, ends[0], rules)


def _blocks(
    source: Source, start: int, size: int, rules: RowRules, threads: int
) -> Iterator[_Block]:
    """Threads read ahead, on the guess that each block ends with its first possible line."""
    end, last = source.size(), _Block(start, 0, 0, b"")

    def guesses(start: int) -> Iterator[tuple[int, int]]:
        while start < end:
            file.seek(stop := min(start + size, end))
            yield start, (start := stop + len(rest_of_line(file)))

    with source.path.open("rb") as file:
        while last.stop < end:
            if threads > 1 and not last.rest:
                first, read = last.stop, partial(_plain_block, source, rules)
                with closing(in_threads(read, guesses(first), threads)) as ahead:
                    while not last.rest and (block := next(ahead, None)):
                        yield (last := block)
                # Where most lines end inside a cell, nearly all that is read ahead is wasted.
                threads = threads if last.stop - first > threads * size // 4 else threads // 2
            if (block := _next_block(file, last, size, rules)).stop == last.stop:
                return
            yield (last := block)


def split_text(
    source: Source,
    encoding: str | None,
    target_bytes: int,
    threads: int,
    rules: RowRules = RowRules(),  # noqa: B008
) -> list[Source]:
    """Checkpoints number the parts, so the cuts must never change."""
    codec, size = without_mark(encoding), source.size()
    can_seek = source.content is None and not source.gzipped
    if size <= target_bytes or not (can_seek and _LIKE_ASCII.fullmatch(codec)):
        return [source]
    with source.text(encoding) as above:
        skipped = above.read(rules.head).encode(codec)
    first, line = source.mark_bytes(encoding) + len(skipped), 1 + count_lines(skipped)
    starts, step = [(0, 1)], min(target_bytes, _BLOCK_BYTES)
    # A remote file is fetched ahead anyway, and each seek would cost a request.
    for block in _blocks(source, first, step, rules, 1 if is_remote(source.path) else threads):
        position, line = block.start + block.used, line + block.lines
        if block.used and starts[-1][0] + target_bytes <= position < size:
            starts.append((position, line))
    stops = [start for start, _ in starts[1:]] + [size]
    return [
        replace(source, span=Span(start, stop, line))
        for (start, line), stop in zip(starts, stops, strict=True)
    ]
