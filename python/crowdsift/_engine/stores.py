"""Opens an object store through Arrow, and keeps what has been read from it on the local disk."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from crowdsift.errors import CrowdsiftError

if TYPE_CHECKING:
    from pyarrow import fs

BLOCK_BYTES = 4 << 20
_TRIES, _TIMEOUT_SECONDS = 4, 15
# With less room than this on the local disk, blocks are read again instead of being kept.
_LEAST_FREE_BYTES = 2 << 30


class StoreError(CrowdsiftError):
    """No `OSError`, so that no reader takes it for a damaged or a missing file."""


@lru_cache(maxsize=16)
def _connect(root: str, process: int, *settings: tuple[str, str]) -> "fs.FileSystem":
    from pyarrow import fs

    if not root.startswith("s3://"):
        return fs.FileSystem.from_uri(root)[0]
    given = dict(settings)
    endpoint = given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL")
    region = given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=region if region or endpoint else fs.resolve_s3_region(root.removeprefix("s3://")),
        connect_timeout=_TIMEOUT_SECONDS,
        request_timeout=_TIMEOUT_SECONDS,
        retry_strategy=fs.AwsStandardS3RetryStrategy(_TRIES),
    )


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if re.search("KEY|SECRET|TOKEN|PASSWORD", name) and len(value) > 5:
            text = text.replace(value, "***")
    return " ".join(text.split())


class Store:
    """A bucket as one run sees it. Its objects are assumed not to change during the run."""

    def __init__(self, root: str, run: str | None = None) -> None:
        self.root, self._run = root, run or os.urandom(8).hex()
        # By key, what is known of the objects and folders, and what the listed folders hold.
        self.infos: dict[str, fs.FileInfo] = {}
        self.children: dict[str, list[str]] = {}
        self._cache: tempfile.TemporaryDirectory[str] | None = None
        self._locks: dict[object, threading.Lock] = {}

    def __reduce__(self) -> tuple[object, tuple[str, str]]:
        return _shared, (self.root, self._run)

    @contextmanager
    def reaching(self, key: str) -> Iterator[tuple["fs.FileSystem", str]]:
        """Gives the file system, and its own name for the key."""
        bucket = self.root.partition("://")[2].partition("@")[0]
        is_hub = self.root.startswith("hf://")
        try:
            settings = (it for it in os.environ.items() if it[0].startswith("AWS_"))
            # The Hub has no buckets, and its file system is the same for every repository.
            system = _connect("hf://" if is_hub else self.root, os.getpid(), *settings)
            yield system, f"{bucket}/{key}".rstrip("/")
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "no such file", f"{self.root}/{key}") from None
        except (OSError, pa.ArrowException, ImportError) as error:
            raise StoreError(f"{self.root}/{key}: {_without_secrets(str(error))}") from None

    def lock(self, name: object) -> threading.Lock:
        return self._locks.setdefault(name, threading.Lock())

    def local(self, key: str, part: str = "") -> Path:
        """Where this process keeps an object, or a part of it."""
        with self.lock(None):
            self._cache = self._cache or tempfile.TemporaryDirectory(
                prefix="crowdsift-", ignore_cleanup_errors=True
            )
        return Path(self._cache.name, hashlib.sha1(key.encode()).hexdigest() + part)

    def block(self, key: str, size: int, number: int) -> bytes:
        path, start = self.local(key, f".{number}"), number * BLOCK_BYTES
        with self.lock((key, number)):
            if path.exists():
                return path.read_bytes()
            data = self.read(key, size, start, min(BLOCK_BYTES, size - start))
            if shutil.disk_usage(path.parent).free > _LEAST_FREE_BYTES:
                (partial := path.with_name(f"{path.name}.new")).write_bytes(data)
                partial.replace(path)
            return data

    def read(self, key: str, size: int, start: int, length: int) -> bytes:
        for _ in range(_TRIES):
            with self.reaching(key) as (system, name), system.open_input_file(name) as file:
                if file.size() != size:
                    raise StoreError(
                        f"{self.root}/{key}: the object changed while it was being read"
                    )
                if len(data := file.read_at(length, start)) == length:
                    return bytes(data)
        raise StoreError(f"{self.root}/{key}: the server keeps sending fewer bytes than it should")


# A Dask worker gets a copy of the store with each step, and all of those share one cache.
@lru_cache(maxsize=6)
def _shared(root: str, run: str) -> Store:
    return Store(root, run)
