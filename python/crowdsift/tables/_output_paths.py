"""Checks output paths before the work starts, and replaces a file only with a finished one."""

import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from crowdsift._engine.atomic import Replacement, replacement_of
from crowdsift._engine.urls import as_path, is_remote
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
    if is_remote(path := as_path(path)):
        return False
    if _DESCRIPTOR.fullmatch(os.path.abspath(path)):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _identity(path: PathLike, *, is_input: bool = False) -> object:
    if is_remote(path := as_path(path)):
        return path
    try:
        # The shell may have connected standard input to a file.
        status = os.stat(sys.stdin.fileno() if is_input and os.fspath(path) == "-" else path)
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def _target(path: PathLike) -> Path:
    """Resolved, so that a symbolic link keeps pointing at the new content."""
    return own if is_remote(own := as_path(path)) else Path(os.path.realpath(own))


def _check_writable(path: PathLike) -> None:
    target = _target(path)
    if target.is_dir():
        raise path_error(path, "the output is a folder; name a file")
    if is_remote(target):
        # Its folders need not exist, but its bucket must.
        if not (target.parents or [target])[-1].exists():
            raise path_error(path, "there is no such bucket")
        return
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


_finished: ContextVar[list[tuple[PathLike, Replacement]]] = ContextVar("finished outputs")


@contextmanager
def replacing_together() -> Iterator[None]:
    """No file from an `atomic_path` inside this block gets its name until the block succeeds."""
    if _finished.get(None) is not None:
        yield
        return
    finished: list[tuple[PathLike, Replacement]] = []
    token = _finished.set(finished)
    try:
        yield
        for step in ("prepare", "commit", "remove_leftovers"):
            for path, it in finished:
                with _as_write_error(path):
                    getattr(it, step)()
    finally:
        _finished.reset(token)
        for _, it in finished:
            it.discard()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` on success and is removed on any failure."""
    if is_special(path):
        with _as_write_error(path, only_no_room=True):
            yield as_path(path)
        return
    _check_writable(path)
    replacement = replacement_of(_target(path), ".tmp")
    try:
        with _as_write_error(path):
            replacement.create()
        with _as_write_error(path, only_no_room=True):
            yield replacement.temporary
        with replacing_together():
            _finished.get().append((path, replacement))
    except BaseException:
        replacement.discard()
        raise
