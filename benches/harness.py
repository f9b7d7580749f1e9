"""Timing, memory and the printed table."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CROWDSIFT_DATA", ROOT.parent / "shared" / "data"))
Result = TypeVar("Result")

# A child's own high-water mark: its ru_maxrss would start from its parent's.
_PRINT_PEAK = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def median_seconds(call: Callable[[], Result], repeats: int = 5) -> tuple[float, Result]:
    times = []
    for _ in range(repeats):
        result = None
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def peak_megabytes(code: str) -> float:
    """The most resident memory that a fresh interpreter has while it runs `code`."""
    command = [sys.executable, "-c", code + _PRINT_PEAK]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return int(done.stdout.split()[-1]) * 1024 / 1e6


def row(work: str, figure: str, target: str = "") -> None:
    print(f"| {work} | {figure} | {target} |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"
