"""Today's code beside the first release, which `make bench` builds into `.cache`."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benches.aggregation import minilm, read
from benches.harness import ROOT, side_by_side
from benches.startup import write_corpora
from benches.tables import MORE_SPEED

_PEER = "the first release"
_PACKAGES = ROOT / "python", ROOT / ".cache" / "first-release"


def _run(arguments: list[str], package: Path) -> bytes:
    assert (package / "crowdsift").is_dir(), "run this with `make bench`"
    environment = os.environ | {"PYTHONPATH": str(package)}
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, check=True, capture_output=True, env=environment).stdout


def against_the_first_release(quick: bool) -> None:
    answers, _ = read("dev-clean", quick)
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/answers.parquet", f"{folder}/embeddings.npy"]
        answers.to_parquet(paths[0])
        np.save(paths[1], minilm(answers["text"]))
        fits = partial(_run, ["benches.timed_fits", *paths])
        rounds = [[json.loads(fits(it)) for it in _PACKAGES] for _ in range(1 if quick else 15)]
        for name in rounds[0][0]:
            assert rounds[0][0][name][1] == rounds[0][1][name][1]
            now, then = (
                statistics.median(it[name][0] for it in own) for own in zip(*rounds, strict=True)
            )
            MORE_SPEED.compare(f"{name} on {len(answers):,} answers", now, _PEER, then)

        corpora = write_corpora(folder)
        for flags in ([], ["--quiet"]):
            audit = ["crowdsift", "audit", corpora, *flags]
            runs = [partial(_run, audit, it) for it in _PACKAGES]
            now, then = side_by_side(*runs, repeats=1 if quick else 7)
            work = f"`{' '.join([*audit[:2], *flags])}` on the corpora, the whole process"
            MORE_SPEED.compare(work, now, _PEER, then)
