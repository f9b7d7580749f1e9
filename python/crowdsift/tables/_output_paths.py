"""Checks output paths before the work starts, and replaces a file only with a finished one."""

import errno
import os
import re
import shutil
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from crowdsift.errors import InputError
from crowdsift.tables._printable import printable
from crowdsift.tables._sources import PathLike, path_error

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")


def write_error(path: PathLike, error: OSError) -> InputError:
    cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror or str(error)
    return path_error(path, f"cannot be written: {printable(cause)}")


def is_special(path: PathLike) -> bool:
    """Whether this is a device, pipe or open descriptor, which must be written in place."""
    if _DESCRIPTOR.fullmatch(os.path.abspath(path)):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _identity(path: PathLike, *, is_input: bool = False) -> object:
    try:
        # The shell may have connected standard input to a file.
        status = os.stat(sys.stdin.fileno() if is_input and os.fspath(path) == "-" else path)
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def _check_writable(path: PathLike) -> None:
    target = Path(os.path.realpath(path))
    if os.path.isdir(target):
        raise path_error(path, "the output is a folder; name a file")
    if not os.path.isdir(target.parent):
        raise path_error(path, f"the folder {printable(str(target.parent))} does not exist")
    read_only = os.path.exists(target) and not os.access(target, os.W_OK)
    if read_only or not os.access(target.parent, os.W_OK):
        raise path_error(path, "cannot be written: permission denied")


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse outputs that would overwrite an input or each other, or that cannot be written.

    `inputs` are files, as from `resolve` or `Scan.files`. `None` is skipped in both.
    """
    read = {_identity(path, is_input=True) for path in inputs if path is not None}
    written = set()
    for path in outputs:
        if path is None or (is_special(path) and not os.path.isfile(path)):
            continue
        identity = _identity(path)
        if identity in read:
            raise path_error(path, "the output is also an input; choose another name")
        if identity in written:
            raise path_error(path, "two outputs go to this file; choose another name for one")
        written.add(identity)
        if not is_special(path):
            _check_writable(path)


@contextmanager
def _as_write_error(path: PathLike, *, only_no_room: bool = False) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if only_no_room and error.errno not in _NO_ROOM:
            raise
        raise write_error(path, error) from error


class _Replacement:
    """A temporary file beside `path` that will take its place."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        # Resolved, so that a symbolic link keeps pointing at the new content.
        self.target = Path(os.path.realpath(path))
        name = self.target.name
        short = name if len(name) <= 40 else f"{name[:32]}{zlib.crc32(os.fsencode(name)):08x}"
        self.temporary = self.target.with_name(f".{short}.{os.urandom(6).hex()}.tmp")
        self._leftover = re.compile(rf"\.{re.escape(short)}\.[0-9a-f]{{12}}\.tmp.*")

    def create(self) -> None:
        with _as_write_error(self.path):
            self.temporary.touch(0o666, exist_ok=False)
            self._created = self.temporary.stat().st_mtime_ns
            if self.target.exists():
                self.temporary.chmod(stat.S_IMODE(self.target.stat().st_mode))

    def prepare(self) -> None:
        """Does all that can fail, short of the renaming."""
        with _as_write_error(self.path):
            with self.temporary.open("r+b") as file:
                os.fsync(file.fileno())
            # Windows cannot replace a file that a spreadsheet has open.
            with suppress(FileNotFoundError):
                self.target.open("r+b").close()

    def remove_leftovers(self) -> None:
        """Removes what killed runs left of this output. A running one's file is newer."""
        with suppress(OSError):
            for name in filter(self._leftover.fullmatch, os.listdir(self.target.parent)):
                if (old := self.target.with_name(name)).lstat().st_mtime_ns < self._created:
                    shutil.rmtree(old) if old.is_dir() else old.unlink()

    def discard(self) -> None:
        with suppress(OSError):
            self.temporary.unlink()


_finished: ContextVar[list[_Replacement]] = ContextVar("finished outputs")


@contextmanager
def replacing_together() -> Iterator[None]:
    """No file from an `atomic_path` inside this block gets its name until the block succeeds."""
    if _finished.get(None) is not None:
        yield
        return
    finished: list[_Replacement] = []
    token = _finished.set(finished)
    try:
        yield
        for it in finished:
            it.prepare()
        for it in finished:
            with _as_write_error(it.path):
                it.temporary.replace(it.target)
        for it in finished:
            it.remove_leftovers()
    finally:
        _finished.reset(token)
        for it in finished:
            it.discard()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` on success and is removed on any failure."""
    if is_special(path):
        with _as_write_error(path, only_no_room=True):
            yield Path(path)
        return
    _check_writable(path)
    replacement = _Replacement(path)
    try:
        replacement.create()
        with _as_write_error(path, only_no_room=True):
            yield replacement.temporary
        with replacing_together():
            _finished.get().append(replacement)
    except BaseException:
        replacement.discard()
        raise
