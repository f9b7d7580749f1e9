"""Whole processes beside an import of pandas."""

import statistics
import subprocess
import sys
import tempfile
from functools import partial

from benches.harness import DATA, duration, median_seconds, row
from tests.reference.crowds import real_files


def whole_processes(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        answers = real_files(DATA, "dev-clean")[0]
        commands = [
            ["-c", "import pandas"],
            ["-c", "import crowdsift"],
            ["-m", "crowdsift", "aggregate", answers, "--quiet", "-o", f"{folder}/out.csv"],
        ]
        runs = [partial(subprocess.run, [sys.executable, *it], check=True) for it in commands]
        # Interleaved, so that a drift in the machine's speed touches all three alike.
        rounds = [[median_seconds(run, 1)[0] for run in runs] for _ in range(2 if quick else 15)]
    pandas, imported, whole = map(statistics.median, zip(*rounds, strict=True))
    for work, seconds, target in [
        ("`import crowdsift`", imported, "at most 1.2×"),
        ("`crowdsift aggregate`, dev-clean, the whole process", whole, "under 4×"),
    ]:
        row(work, f"{seconds / pandas:.2f}× `import pandas` ({duration(seconds)})", target)
