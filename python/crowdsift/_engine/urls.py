"""Paths in object storage. They have those methods of `Path` that crowdsift uses."""

import errno
import io
import os
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from crowdsift._engine.runners import in_threads
from crowdsift._engine.stores import BLOCK_BYTES, Store, StoreError
from crowdsift.errors import InputError

if TYPE_CHECKING:
    from pyarrow import fs

_URL = re.compile(r"(s3a?|gs|gcs|abfss?|hf|file)://([^/]*)/?(.*)", re.DOTALL)
_WILDCARDS = {
    "**/": "(?:.*/)?",
    "**": ".*",
    "*": "[^/]*",
    "?": "[^/]",
    "[!": "[^",
    "[": "[",
    "]": "]",
    "-": "-",
}
_BLOCKS_AHEAD, _REQUESTS_AT_ONCE = 4, 32
# A lock that is older than this was left by a run that has been killed.
_LOCK_SECONDS = 600


def as_path(given: "str | os.PathLike[str]") -> Path:
    """A URL gives a `Url`, which stands in for a `Path` everywhere."""
    if not (isinstance(given, str) and (url := _URL.fullmatch(given))):
        return cast(Path, given) if is_remote(given) else Path(given)
    scheme, host, key = url.groups()
    if scheme == "file":
        from urllib.request import url2pathname

        return Path(url2pathname(f"/{key}" if host in ("", "localhost") else f"//{host}/{key}"))
    if ":" in host or re.search(r"\?\w+=", given) or ("@" in host and "abfs" not in scheme):
        raise InputError(
            f"a URL must not hold a password or options: set those for {scheme}:// in the "
            "environment"
        )
    return cast(Path, Url(Store(f"{scheme.replace('s3a', 's3')}://{host}"), key.strip("/")))


def is_remote(path: object) -> bool:
    return isinstance(path, Url)


def local_copy(path: Path) -> Path:
    """A file that can be mapped, with the content of `path`."""
    return path.downloaded() if isinstance(path, Url) else path


def local_folder(folder: "str | os.PathLike[str] | None") -> Path | None:
    """For files that only this process reads. None is the system's temporary folder."""
    return None if folder is None or is_remote(path := as_path(folder)) else path


def fetch_small(paths: Iterable[Path]) -> None:
    """Each small object costs a round trip, so many are fetched side by side."""
    urls = [it for it in cast(Iterable[object], paths) if isinstance(it, Url)]
    for _ in in_threads(Url.fetch_if_small, urls, _REQUESTS_AT_ONCE) if urls else ():
        pass


class _Ranges(io.RawIOBase):
    """Reads an object block by block. Once it has passed from one to the next, it reads ahead."""

    def __init__(self, url: "Url") -> None:
        self._url, self._size, self._position = url, url.stat().st_size, 0
        self._number, self._block = -2, b""
        self._ahead: dict[int, Future[bytes]] = {}
        self._pool = ThreadPoolExecutor(_BLOCKS_AHEAD)

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, start = divmod(self._position, BLOCK_BYTES)
        if number != self._number:
            read, arguments = self._url.store.block, (self._url.key, self._size)
            own, last = (
                self._ahead.get(number),
                min(number + _BLOCKS_AHEAD, (self._size - 1) // BLOCK_BYTES),
            )
            later = range(number + 1, last + 1) if number == self._number + 1 else ()
            self._ahead = {
                it: self._ahead.get(it) or self._pool.submit(read, *arguments, it) for it in later
            }
            self._block, self._number = own.result() if own else read(*arguments, number), number
        data = memoryview(self._block)[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        super().close()


class Url:
    """What is learned about an object is remembered, unless the URL `is_live`, as those in a
    working folder are."""

    def __init__(self, store: Store, key: str, is_live: bool = False) -> None:
        self.store, self.key, self.is_live = store, key, is_live
        self._pure = pure = PurePosixPath(key)
        self.name, self.stem, self.suffix = pure.name, pure.stem, pure.suffix
        self.parts = store.root, *pure.parts

    def __str__(self) -> str:
        return f"{self.store.root}/{self.key}".rstrip("/")

    __fspath__ = __repr__ = __str__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and self.parts == other.parts

    def __lt__(self, other: "Url") -> bool:
        return self.parts < other.parts

    def __hash__(self) -> int:
        return hash(self.parts)

    def _at(self, key: object) -> "Url":
        return Url(self.store, "" if str(key) == "." else str(key), self.is_live)

    def __truediv__(self, name: str) -> "Url":
        return self._at(f"{self.key}/{name}".lstrip("/"))

    def with_name(self, name: str) -> "Url":
        return self.parent / name

    def with_suffix(self, suffix: str) -> "Url":
        return self.with_name(self.stem + suffix)

    def relative_to(self, folder: "Url") -> PurePosixPath:
        return self._pure.relative_to(folder.key)

    def absolute(self) -> "Url":
        return self

    def resolve(self) -> "Url":
        return Url(self.store, self.key, is_live=True)

    @property
    def parent(self) -> "Url":
        return self._at(self.key.rpartition("/")[0])

    @property
    def parents(self) -> list["Url"]:
        return list(map(self._at, self._pure.parents))

    def _info(self) -> "fs.FileInfo":
        from pyarrow import fs

        if (
            not self.is_live
            and self.key not in self.store.infos
            and self.key
            and self.parent.key in self.store.children
        ):
            return fs.FileInfo(self.key, fs.FileType.NotFound)
        if self.is_live or self.key not in self.store.infos:
            with self.store.reaching(self.key) as (system, name):
                self.store.infos[self.key] = system.get_file_info(name)
        return self.store.infos[self.key]

    def is_file(self) -> bool:
        return bool(self._info().is_file)

    def is_dir(self) -> bool:
        return bool(self._info().type.name == "Directory")

    def exists(self) -> bool:
        return bool(self._info().type.name != "NotFound")

    def stat(self) -> SimpleNamespace:
        if (info := self._info()).type.name == "NotFound":
            raise FileNotFoundError(errno.ENOENT, "no such file", str(self))
        # A listing gives the time more exactly than a request for one object does.
        return SimpleNamespace(
            st_size=info.size, st_mtime_ns=(info.mtime_ns or 0) // 10**9 * 10**9, st_ino=0
        )

    def _listed(self, recursive: bool) -> list["Url"]:
        from pyarrow import fs

        with self.store.reaching(self.key) as (system, name):
            infos = system.get_file_info(fs.FileSelector(name, True, recursive))
        found = {self / it.path[len(name) + 1 :].rstrip("/"): it for it in infos}
        self.store.infos |= {url.key: it for url, it in found.items()}
        if recursive and not self.is_live:
            self.store.children |= {
                it.key: [] for it in (self, *found) if it is self or not it.is_file()
            }
            for url in found:
                self.store.children.setdefault(url.parent.key, []).append(url.name)
        return sorted(found)

    def iterdir(self) -> Iterator["Url"]:
        if self.is_live:
            return iter(self._listed(False))
        if self.key not in self.store.children:
            self._listed(True)
        return (self / it for it in self.store.children[self.key])

    def glob(self, pattern: str) -> list["Url"]:
        """As in a shell, a name that starts with a dot matches no wildcard."""
        fixed = re.split(r"[*?[]", pattern)[0].rpartition("/")[0]
        pieces = re.findall(r"\*\*/?|\[!|.", pattern, re.DOTALL)
        wanted = re.compile("".join(_WILDCARDS.get(it) or re.escape(it) for it in pieces))
        folder, rest = self / fixed if fixed else self, pattern[len(fixed) :].lstrip("/")
        found = folder._listed("/" in rest or "**" in rest or not self.is_live)
        shown = (it for it in found if "/." not in f"/{it.relative_to(folder)}" or rest[0] == ".")
        return [it for it in shown if wanted.fullmatch(str(it.relative_to(self)))]

    def open(self, mode: str = "rb") -> io.BufferedReader:
        assert mode == "rb"
        if self.is_live:
            return self.downloaded().open("rb")
        return io.BufferedReader(_Ranges(self), 1 << 16)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_text(self, encoding: str) -> str:
        return self.read_bytes().decode(encoding)

    def fetch_if_small(self) -> None:
        if 0 < (size := self.stat().st_size) <= BLOCK_BYTES:
            self.store.block(self.key, size, 0)

    def downloaded(self) -> Path:
        path = self.store.local(self.key)
        with self.store.lock(self.key):
            if not path.exists():
                size, partial = self.stat().st_size, path.with_suffix(".new")

                def read(start: int) -> bytes:
                    return self.store.read(self.key, size, start, min(BLOCK_BYTES, size - start))

                with partial.open("wb") as file:
                    file.writelines(in_threads(read, range(0, size, BLOCK_BYTES), _BLOCKS_AHEAD))
                partial.replace(path)
        return path

    def upload(self, source: Path) -> None:
        """An object appears only once all of it has arrived. `source` becomes the local copy."""
        from pyarrow import fs

        with self.store.reaching(self.key) as (system, name):
            local = fs.LocalFileSystem()
            fs.copy_files(str(source), name, local, system, chunk_size=BLOCK_BYTES)
        source.replace(self.store.local(self.key))

    def touch(self) -> None:
        with self.store.reaching(self.key) as (system, name):
            system.open_output_stream(name, compression=None).close()

    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        with self.store.reaching(self.key) as (system, name):
            system.create_dir(name)

    def unlink(self, missing_ok: bool = True) -> None:
        self.store.local(self.key).unlink(missing_ok=True)
        with suppress(FileNotFoundError), self.store.reaching(self.key) as (system, name):
            system.delete_file(name)

    def remove_folder(self) -> None:
        with (
            suppress(FileNotFoundError, StoreError),
            self.store.reaching(self.key) as (system, name),
        ):
            system.delete_dir(name)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Each run writes a marker and then lists them all, and goes on only if it sees no
        other."""
        folder = self.resolve().with_name(f".{self.name}.locks")
        own = folder / os.urandom(8).hex()
        try:
            while True:
                own.touch()
                times = {it: self.store.infos[it.key].mtime_ns / 1e9 for it in folder.iterdir()}
                if not any(
                    it != own and times[own] - at < _LOCK_SECONDS for it, at in times.items()
                ):
                    break
                own.unlink()
                time.sleep(0.2 + os.urandom(1)[0] / 128)
            yield
        finally:
            own.unlink()
