"""Measures time and memory."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CROWDSIFT_DATA", ROOT.parent / "shared" / "data"))
Result = TypeVar("Result")

# The child reads its own peak from /proc, because its ru_maxrss would start from its parent's.
_PRINT_PEAK = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def median_seconds(call: Callable[[], Result], repeats: int = 5) -> tuple[float, Result]:
    spent = []
    for _ in range(repeats):
        result = None
        started = time.perf_counter()
        result = call()
        spent.append(time.perf_counter() - started)
    return statistics.median(spent), result


def side_by_side(
    *calls: Callable[[], object], repeats: int = 7, runs_per_turn: Sequence[int] = ()
) -> list[float]:
    """Each call's median. They take turns, so that a drift in the machine's speed hits all."""
    turns = list(zip(calls, runs_per_turn or [1] * len(calls), strict=True))
    rounds = [[median_seconds(*turn)[0] for turn in turns] for _ in range(repeats)]
    return [statistics.median(spent) for spent in zip(*rounds, strict=True)]


def peak_megabytes(code: str) -> float:
    """The most resident memory that a fresh interpreter has while it runs `code`."""
    command = [sys.executable, "-c", code + _PRINT_PEAK]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return int(done.stdout.split()[-1]) * 1024 / 1e6
