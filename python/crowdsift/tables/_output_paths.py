"""Checks output paths before the work starts, and replaces a file only with a finished one."""

import errno
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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


def _identity(path: PathLike) -> object:
    try:
        status = os.stat(path)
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
    read = {_identity(path) for path in inputs if path is not None and os.fspath(path) != "-"}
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


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` on success and is removed on any failure."""
    if is_special(path):
        with _as_write_error(path, only_no_room=True):
            yield Path(path)
        return
    _check_writable(path)
    # Resolved, so that a symbolic link keeps pointing at the new content.
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with _as_write_error(path):
            temporary.touch(0o666, exist_ok=False)
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        with _as_write_error(path, only_no_room=True):
            yield temporary
        with _as_write_error(path):
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()
