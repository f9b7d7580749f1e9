"""Works out how much memory a run on files may use."""

import re
from pathlib import Path

from crowdsift._data.checks import whole_number
from crowdsift.errors import InputError

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)
# Python, pandas and Arrow take about this much before any data is read.
_INTERPRETER = 200_000_000
_LEAST = 256_000_000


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


def _parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip())
    if match is None:
        raise InputError(f"the memory limit must be a size such as 4GB or 512MiB, not {text!r}")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else 1000) ** power)


def _free_memory() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    # In a container, psutil reports the host's memory, so the container's limit is checked too.
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        return min(free, int(limit))
    return free
