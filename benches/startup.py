"""Whole processes beside an import of pandas."""

import subprocess
import sys
import tempfile
from functools import partial

from benches.harness import DATA, side_by_side
from benches.tables import OVERHEAD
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
        pandas, imported, whole = side_by_side(*runs, repeats=3 if quick else 15)
    OVERHEAD.compare("`import crowdsift`", imported, "`import pandas`", pandas)
    work = "`crowdsift aggregate` on dev-clean, the whole process"
    OVERHEAD.compare(work, whole, "`import pandas`", pandas)
