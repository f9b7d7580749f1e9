"""Times the command on files larger than the memory limit. It generates them, and removes them.

python -m benches.scale [--quick] [--folder DIR] [rasa] [consensus] [audit]
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import crowdsift
from benches.harness import DATA, median_seconds, peak_megabytes
from benches.invented import embedded_answers, ids
from benches.tables import OVERHEAD, SCALE, duration, printing_tables
from tests.reference.corpora import all_corpora
from tests.reference.crowds import read_real

FILES = 20
LIMIT = "1GB"


def _shuffled_rows(count: int) -> list[np.ndarray]:
    return np.array_split(np.random.default_rng(0).permutation(count), FILES)


def _write_embeddings(folder: Path, count: int) -> None:
    for number, rows in enumerate(_shuffled_rows(count)):
        table = embedded_answers(len(rows), tasks=rows // 7, seed=number)
        pq.write_table(table, folder / f"{number:02}.parquet", 50_000, use_dictionary=False)


def _write_answers(folder: Path, count: int) -> None:
    """dev-clean's tasks again and again, under new ids and from new workers."""
    data, _ = read_real(DATA, "dev-clean")
    tasks, workers = pd.factorize(data["task"])[0], pd.factorize(data["worker"])[0]
    for number, rows in enumerate(_shuffled_rows(count)):
        copy, source = np.divmod(rows, len(data))
        columns = {
            "task": ids("task-", copy * len(data) + tasks[source]),
            "worker": ids("worker-", copy % 50 * 1000 + workers[source]),
            "text": pa.array(data["text"].to_numpy()).take(source),
        }
        pq.write_table(pa.table(columns), folder / f"{number:02}.parquet", 50_000)


def _write_texts(folder: Path, size: int) -> None:
    """Pairs of real texts, so that nearly every text is distinct."""
    texts, labels = (pa.array(column) for column in all_corpora(DATA))
    random, count = (
        np.random.default_rng(0),
        int(size / FILES / (2 * pc.binary_length(texts).to_numpy().mean() + 1)),
    )
    for number in range(FILES):
        first, second = random.integers(len(texts), size=(2, count + 1))
        joined = pc.binary_join_element_wise(texts.take(first), texts.take(second), " ")
        table = pa.table({"text": joined, "label": labels.take(first)})
        pq.write_table(table, folder / f"{number:02}.parquet", 100_000)


def _read_once(folder: Path) -> None:
    for path in sorted(folder.iterdir()):
        pq.read_table(path)


def _command(arguments: list[str], folder: Path) -> tuple[float, float]:
    places = [str(folder / "in"), "--temp-dir", str(folder), "-o", str(folder / "out.parquet")]
    whole = [*arguments, *places, "--memory-limit", LIMIT, "--quiet"]
    code = f"from crowdsift.cli import main\nassert main({whole!r}) == 0"
    return median_seconds(partial(peak_megabytes, code), 1)


def _beside_a_frame(work: str, seconds: float, answers: pa.Table) -> None:
    in_memory, _ = median_seconds(partial(crowdsift.Consensus().fit_predict, answers), 1)
    OVERHEAD.compare(f"{work} in files, under a memory limit", seconds, "in a frame", in_memory)


def measure(
    work: str, write: Callable[[Path, int], None], size: int, arguments: list[str], root: str | None
) -> None:
    times = []
    for part in (size // 10, size):
        with tempfile.TemporaryDirectory(dir=root) as name:
            folder = Path(name)
            (folder / "in").mkdir()
            write(folder / "in", part)
            read_seconds, _ = median_seconds(partial(_read_once, folder / "in"), 1)
            seconds, peak = _command(arguments, folder)
            times.append(seconds)
            if write is _write_answers and part == size:
                _beside_a_frame(work, seconds, pq.read_table(folder / "in"))
            result = pq.read_table(folder / "out.parquet")
            if arguments[0] == "aggregate":
                assert pc.sum(result["answers"]).as_py() == part
                assert pc.count_distinct(result["task"]).as_py() == len(result)
            else:
                assert len(result) > 0
    growth = f"{times[1] / times[0]:.1f}×"
    SCALE.add(work, duration(seconds), f"{peak:,.0f} MB", duration(read_seconds), growth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["rasa", "consensus", "audit"])
    parser.add_argument("--quick", action="store_true", help="a hundredth of the size")
    parser.add_argument("--folder", help="for the data, which takes up to 17 GB")
    options = parser.parse_args()
    answers, size = (50_000, 20_000_000) if options.quick else (5_000_000, 2_000_000_000)
    rasa = ["aggregate", "--method", "rasa", "--text", "output", "--embedding", "embedding"]
    jobs = {
        "rasa": (f"RASA on {answers:,} answers with embeddings", _write_embeddings, answers, rasa),
        "consensus": (
            f"Consensus on {answers:,} answers",
            _write_answers,
            answers,
            ["aggregate"],
        ),
        "audit": (
            f"Audit of {size / 1e9:g} GB of texts, BERT",
            _write_texts,
            size,
            ["audit", "--tokenizer", "bert-base-uncased"],
        ),
    }
    with printing_tables():
        for job in options.jobs:
            measure(*jobs[job], options.folder)


if __name__ == "__main__":
    main()
