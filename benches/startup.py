"""Whole processes beside an import of pandas."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import pandas as pd

from benches.harness import DATA, side_by_side
from benches.tables import OVERHEAD
from tests.reference.corpora import all_corpora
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


def write_corpora(folder: str) -> str:
    """Writes the corpora with four labels into a CSV file, and gives its path."""
    texts, labels = map(pd.Series, all_corpora(DATA))
    labels = labels.where(labels.isin(["positive", "negative", "neutral"]), "other")
    pd.DataFrame({"text": texts, "label": labels}).to_csv(path := f"{folder}/in.csv", index=False)
    return path


def whole_audits(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str, is_first: bool = False) -> None:
            cache = tempfile.mkdtemp(dir=folder) if is_first else folder
            environment = os.environ | {"HF_ASSETS_CACHE": cache}
            command = [sys.executable, *arguments]
            subprocess.run(command, check=True, capture_output=True, env=environment)

        audit = partial(
            run,
            "-m",
            "crowdsift",
            "audit",
            write_corpora(folder),
            "--tokenizer",
            "bert-base-uncased",
        )
        runs = {
            "`crowdsift audit --quiet` on the corpora, the whole process": partial(audit, "-q"),
            "The same, the first time that its tokenizer is used": partial(
                audit, "-q", is_first=True
            ),
            "`crowdsift audit` on the corpora, with the shortcut model and its verdict": audit,
        }
        audit("-q")
        only_import = partial(run, "-c", "import pandas")
        pandas, *spent = side_by_side(only_import, *runs.values(), repeats=1 if quick else 7)
    for work, seconds in zip(runs, spent, strict=True):
        OVERHEAD.compare(work, seconds, "`import pandas`", pandas)
