"""Checks parameters, and adds the names of rows and tasks to the Rust core's errors."""

import math
import numbers
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache

from crowdsift import _core
from crowdsift.errors import InputError, InputTypeError


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < low or (high is not None and int(value) > high):
        bounds = f"at least {low}" if high is None else f"from {low} to {high}"
        raise InputError(f"{name} must be {bounds}, not {value}")
    return int(value)


def non_negative(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be finite and not negative, not {value}")
    return float(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def thread_count(n_jobs: object) -> int:
    """Turns `n_jobs` into a number of threads. None and -1 mean all cores, and -2 all but one."""
    jobs = -1 if n_jobs is None else whole_number("n_jobs", n_jobs, -1024, 1024)
    if jobs == 0:
        raise InputError("n_jobs must not be 0: give a thread count, or None for all cores")
    return jobs if jobs > 0 else max(1, _core_count(int(time.monotonic())) + 1 + jobs)


@lru_cache(maxsize=1)
def _core_count(second: int) -> int:
    """Reading a container's quota takes as long as a small job, so it is read once a second."""
    return _core.core_count()


@contextmanager
def naming(name_row: Callable[[int], str], name_task: Callable[[int], str] = str) -> Iterator[None]:
    """Re-raises the Rust core's errors as `InputError`s that name the row or task.

    The core knows only positions. `name_row` and `name_task` turn a position into words.
    """
    try:
        yield
    except (_core.RowError, _core.TaskError) as error:
        position, problem = error.args
        name = name_row if isinstance(error, _core.RowError) else name_task
        raise InputError(f"{name(position)} {problem}") from None
