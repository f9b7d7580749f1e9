"""Replaces a file only with a finished one, so that no reader finds it half written."""

import os
import re
import shutil
import stat
import zlib
from contextlib import suppress
from pathlib import Path

from crowdsift._engine.urls import Url


class Replacement:
    """A temporary file beside `target` that will take its place.

    Write to `temporary`, then `commit`, and `discard` in any case. The other steps are optional.
    """

    def __init__(self, target: Path, suffix: str) -> None:
        name = target.name
        short = name if len(name) <= 40 else f"{name[:32]}{zlib.crc32(os.fsencode(name)):08x}"
        self.target = target
        self.temporary = target.with_name(f".{short}.{os.urandom(6).hex()}{suffix}")
        self._leftover = rf"\.{re.escape(short)}\.[0-9a-f]{{12}}{re.escape(suffix)}.*"

    def create(self) -> None:
        """Creates the file empty, with the target's permissions."""
        self.temporary.touch(0o666, exist_ok=False)
        self._created = self.temporary.stat().st_mtime_ns
        if self.target.exists():
            self.temporary.chmod(stat.S_IMODE(self.target.stat().st_mode))

    def prepare(self) -> None:
        """Flushes the file to the disk, and does all else that can fail, short of the renaming."""
        with self.temporary.open("r+b") as file:
            os.fsync(file.fileno())
        # Windows cannot replace a file that a spreadsheet has open.
        with suppress(FileNotFoundError):
            self.target.open("r+b").close()

    def commit(self) -> None:
        self.temporary.replace(self.target)

    def remove_leftovers(self) -> None:
        """Removes what killed runs left before `create`. A running one's file is newer."""
        is_leftover = re.compile(self._leftover).fullmatch
        with suppress(OSError):
            for name in filter(is_leftover, os.listdir(self.target.parent)):
                if (old := self.target.with_name(name)).lstat().st_mtime_ns < self._created:
                    shutil.rmtree(old) if old.is_dir() else old.unlink()

    def discard(self) -> None:
        with suppress(OSError):
            self.temporary.unlink()


class _Upload(Replacement):
    """The temporary file is local, and committing uploads it."""

    def __init__(self, target: Url) -> None:
        self._url, self.temporary = (
            target,
            target.store.local(target.key, f".{os.urandom(6).hex()}"),
        )

    def create(self) -> None:
        self.temporary.touch()

    def prepare(self) -> None:
        pass

    def commit(self) -> None:
        self._url.upload(self.temporary)

    remove_leftovers = prepare


def replacement_of(target: Path | Url, suffix: str) -> Replacement:
    return _Upload(target) if isinstance(target, Url) else Replacement(target, suffix)
