"""Works out how much memory a run on files may use."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from crowdsift._data.checks import thread_count, whole_number
from crowdsift.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)
# Python, pandas and Arrow take about this much before any data is read.
_INTERPRETER = 200_000_000
_LEAST = 256_000_000
_BYTES_PER_THREAD = 100_000_000
# Dask pauses a worker at 80% of its limit.
_SHARE_OF_DASK_LIMIT = 0.7
# For cgroup versions 1 and 2: the file with the limit, and the statistic of the memory in use.
_CGROUP_NAMES = {"memory.limit_in_bytes": "total_rss", "memory.max": "anon", "memory.high": "anon"}


def working_memory(limit: int | str | None) -> int:
    """Returns the number of bytes that are left for data under a limit such as "4GB".

    The default limit is half of the free memory.
    """
    if limit is None:
        return max(_free_memory() // 2, _LEAST) - _INTERPRETER
    total = _parse_size(limit) if isinstance(limit, str) else whole_number("memory_limit", limit, 0)
    if total < _LEAST:
        raise InputError(f"the memory limit must be at least 256MB, not {limit}")
    return total - _INTERPRETER


def threads_within(n_jobs: int | None, memory: int) -> int:
    """Each thread has buffers of its own, and the allocator keeps what it has freed for it."""
    return min(thread_count(n_jobs), max(memory // _BYTES_PER_THREAD, 2))


def limit_on(client: "Client | None", limit: int | str | None) -> int | str | None:
    """Returns `limit`. On a Dask cluster, the default is one that suits every worker's threads."""
    if client is None or limit is not None:
        return limit
    from crowdsift._engine.cluster import worker_limits

    shares = [
        int(_SHARE_OF_DASK_LIMIT * memory - _INTERPRETER) // threads
        for memory, threads in worker_limits(client)
    ]
    return max(min([working_memory(None), *shares]) + _INTERPRETER, _LEAST)


def require_memory(needed: float, memory: float, what: str, advice: str) -> None:
    """Refuses a job if `what` needs more bytes than the working `memory`."""
    if needed > memory:
        raise InputError(
            f"{what} would take about {needed / 1e6:,.0f} MB, where the memory limit leaves "
            f"{memory / 1e6:,.0f} MB: raise the limit, or {advice}"
        )


def release_memory() -> None:
    """Returns freed memory to the system, which would otherwise pile up piece by piece.

    The system's pool is the C library's allocator, which Rust and NumPy use too.
    """
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def _parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip())
    if match is None:
        raise InputError(f"the memory limit must be a size such as 4GB or 512MiB, not {text!r}")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else 1000) ** power)


def _free_memory() -> int:
    import psutil

    # In a container, psutil reports the host's memory.
    return min(
        [int(psutil.virtual_memory().available), *_free_in_cgroups(Path("/")), *_free_in_ulimits()]
    )


def _free_in_ulimits() -> Iterator[int]:
    import psutil

    if sys.platform == "linux":
        used = (process := psutil.Process()).memory_info()
        for kind, size in ((psutil.RLIMIT_DATA, used.data), (psutil.RLIMIT_AS, used.vms)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - size


def _free_in_cgroups(root: Path) -> Iterator[int]:
    """The memory that is left in this process's control group, and in each one above it."""
    if not (groups := root / "proc/self/cgroup").exists():
        return
    for line in groups.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # A container may see its own group at the top, which is the last of the parents.
        for level in (own := Path(group.lstrip("/")), *own.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            for name, statistic in _CGROUP_NAMES.items():
                with suppress(OSError, ValueError):
                    yield int((folder / name).read_text()) - _in_use(folder, statistic)


def _in_use(folder: Path, statistic: str) -> int:
    with suppress(OSError):
        if found := re.search(rf"(?m)^{statistic} (\d+)", (folder / "memory.stat").read_text()):
            return int(found[1])
    return 0
