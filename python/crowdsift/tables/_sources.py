"""Turns files and standard input into inputs that can be read repeatedly."""

import codecs
import gzip
import io
import os
import re
import sys
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias, cast

import pyarrow as pa

from crowdsift import _core
from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables._printable import printable

PathLike: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = PathLike | Sequence[PathLike]

STDIN = Path("-")
_GZIP_MAGIC = b"\x1f\x8b"
_LINE_END = re.compile(rb"[\r\n]")


def path_error(path: PathLike, cause: str) -> InputError:
    return InputError(f"{printable(os.fspath(path))}: {cause}")


def format_suffix(path: Path) -> str:
    """Return the extension in lower case, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def warn(doubt: InputError) -> None:
    """Report as a warning what is not wrong enough to be raised."""
    warnings.warn(str(doubt), CrowdsiftWarning, stacklevel=2)


@dataclass(frozen=True)
class Flags:
    """The flags that an input's error messages suggest. The gold has its own."""

    encoding: str
    sheet: str
    header: str


INPUT_FLAGS = Flags("--encoding", "--sheet", "--header or --no-header")
GOLD_FLAGS = Flags("--gold-encoding", "--gold-sheet", "--gold-header or --no-gold-header")


def count_lines(text: str | bytes) -> int:
    data = text if isinstance(text, bytes) else text.encode(errors="replace")
    feeds, returns = _core.count_bytes(data, b"\n"), _core.count_bytes(data, b"\r")
    return feeds + returns - _core.count_bytes(data, b"\r\n") if returns else feeds


def rest_of_line(file: io.BufferedReader) -> bytes:
    """Like `readline`, but a carriage return ends a line too."""
    parts = []
    while (ahead := file.peek()) and not (end := _LINE_END.search(ahead)):
        parts.append(file.read(len(ahead)))
    parts.append(file.read(end.end()) if ahead and end else b"")
    return b"".join(parts) + file.read(parts[-1][-1:] == b"\r" and file.peek()[:1] == b"\n")


class Span(NamedTuple):
    """Some whole rows of a text file, by their bytes."""

    start: int
    stop: int
    first_line: int


@dataclass(frozen=True)
class Source:
    """One input. A pipe can be read only once, so its bytes are kept in `content`."""

    path: Path
    name: str
    flags: Flags
    content: bytes | None = field(default=None, repr=False)
    is_file: bool = True
    # If there is one, `text` and `size` cover only this part of the file.
    span: Span | None = None

    @classmethod
    def at(cls, path: Path, flags: Flags) -> "Source":
        if path == STDIN:
            return cls(path, "standard input", flags, sys.stdin.buffer.read())
        # The path is made absolute because a worker process may have another working folder.
        source = cls(path.absolute(), printable(str(path)), flags)
        if path.is_file():
            return source
        with source._open_raw() as pipe:
            return cls(source.path, source.name, flags, pipe.read())

    @classmethod
    def of_open(cls, file: IO[Any], flags: Flags) -> "Source":
        """Read what is left of a file that the user has opened, and leave it open."""
        name = getattr(file, "name", None)
        path = Path(name if isinstance(name, str | os.PathLike) else "the open file")
        try:
            content = file.read()
        except (OSError, ValueError) as error:
            raise path_error(path, f"cannot be read: {error}") from error
        content = content.encode() if isinstance(content, str) else bytes(content)
        return cls(path.absolute(), printable(str(path)), flags, content, path.is_file())

    def error(self, cause: str, place: str = "") -> InputError:
        """Make an error that names this input and, if given, a `place` such as "line 7"."""
        return InputError(f"{self.name}{', ' if place else ''}{place}: {cause}")

    @contextmanager
    def _open_raw(self) -> Iterator[IO[bytes]]:
        try:
            with self.path.open("rb") if self.content is None else io.BytesIO(self.content) as file:
                yield file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(f"the gzip data is cut short or damaged ({error})") from error
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}") from error

    @property
    def gzipped(self) -> bool:
        with self._open_raw() as file:
            return file.read(2) == _GZIP_MAGIC

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the input as bytes, decompressing it if it is gzipped."""
        with self._open_raw() as file, ExitStack() as stack:
            is_packed = file.read(2) == _GZIP_MAGIC
            file.seek(0)
            if is_packed:
                yield cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file)))
            else:
                yield file

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[IO[str]]:
        """Open the input as text, without translating its line endings."""
        with self.binary() as file:
            codec = encoding or "utf-8-sig"
            if self.span is not None:
                file = pa.PythonFile(file, "r").get_stream(self.span.start, self.size())
                codec = without_mark(encoding) if self.span.start else codec
            try:
                stream = io.TextIOWrapper(file, codec, newline="")
            except LookupError as error:
                cause = f"{self.flags.encoding} {encoding!r} is not a text encoding"
                raise self.error(cause) from error
            try:
                yield stream
            except UnicodeError as error:
                raise self._undecodable(encoding) from error

    def _undecodable(self, encoding: str | None) -> InputError:
        return self.error(
            f"the text is not {encoding or 'UTF-8'}; name its encoding with "
            f"{self.flags.encoding}, such as cp1252 or utf-16"
        )

    def blocks(self, encoding: str | None, size: int, skip: int = 0) -> Iterator[bytes]:
        """Read whole lines, after `skip` characters, in blocks of about `size`.

        The blocks are in UTF-8, unless the file only claims to be. `decoded` tells.
        """
        with self.text(encoding) as stream:
            start = len(stream.read(skip).encode(errors="replace"))
            if without_mark(encoding) != "utf-8":
                while text := stream.read(size) + stream.readline():
                    yield text.encode()
                return
        with self.binary() as raw:
            file = (
                raw
                if isinstance(raw, io.BufferedReader)
                else io.BufferedReader(cast(io.RawIOBase, raw))
            )
            first, stop, _ = self.span or (0, sys.maxsize, 1)
            file.seek(first or start + self.mark_bytes(encoding))
            while file.tell() < stop and (block := file.read(min(size, stop - file.tell()))):
                # Unlike +, this lets other threads run while it copies a large block.
                yield b"".join([block, rest_of_line(file)]) if file.tell() < stop else block

    def mark_bytes(self, encoding: str | None) -> int:
        """The length of the byte-order mark that the encoding skips."""
        with self.binary() as file:
            has_mark = file.read(3) == codecs.BOM_UTF8
        return 3 * (has_mark and codecs.lookup(encoding or "utf-8-sig").name == "utf-8-sig")

    def decoded(self, block: bytes) -> str:
        try:
            return block.decode()
        except UnicodeError as error:
            raise self._undecodable(None) from error

    def size(self) -> int:
        """Return the size in bytes. For gzip, estimate the uncompressed size from the start."""
        if self.span is not None:
            return self.span.stop - self.span.start
        stored = self.path.stat().st_size if self.content is None else len(self.content)
        if not self.gzipped:
            return stored
        with self._open_raw() as file, gzip.GzipFile(fileobj=file) as unpacked:
            return len(unpacked.read(4 << 20)) * stored // file.tell()


def without_mark(encoding: str | None) -> str:
    """Name the codec that reads a byte-order mark as an ordinary character."""
    return codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")


def distinct_names(sources: Sequence[Source]) -> list[str]:
    """Name each file by the parts of its path that tell it from the others."""
    if not all(source.is_file for source in sources):
        raise InputError("--worker-from-file needs files, not a frame")
    whole = [Path(os.path.normpath(str(source.path))) for source in sources]
    bare = [path.with_name(path.name.removesuffix(".gz")).with_suffix("") for path in whole]
    paths = [path.parts for path in (bare if len(set(bare)) == len(bare) else whole)]
    if len(paths) == 1:
        return [paths[0][-1]]
    start = _shared_parts(paths)
    end = _shared_parts([parts[start:][::-1] for parts in paths])
    return [printable("/".join(parts[start : len(parts) - end]) or parts[-1]) for parts in paths]


def _shared_parts(paths: Sequence[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
