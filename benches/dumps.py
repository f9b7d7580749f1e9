"""Times the whole command on large shuffled files, against a plain vote or count in DuckDB.

python -m benches.dumps [--share 0.1] [--folder DIR] [ROW ...]
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benches.harness import DATA, median_seconds, peak_megabytes
from benches.invented import ids
from benches.tables import DUMPS, duration, printing_tables, times
from tests.reference.corpora import all_corpora
from tests.reference.crowds import read_real

VOTE = "select task, mode({0}) as {0}, count(*) as answers from '{1}' group by task order by task"
MEAN = VOTE.replace("mode", "avg")
COUNT = (
    "select label, word, count(*) from (select label, unnest(list_distinct("
    r"regexp_extract_all(lower({0}), '[\pL\pN]+'))) as word from '{1}') group by all order by all"
)


def transcripts(count: int) -> pa.Table:
    """dev-clean's tasks again and again, under new ids and from new workers."""
    data, _ = read_real(DATA, "dev-clean")
    tasks, workers = pd.factorize(data["task"])[0], pd.factorize(data["worker"])[0]
    copy, source = np.divmod(np.random.default_rng(0).permutation(count), len(data))
    columns = {
        "task": ids("task-", copy * len(data) + tasks[source]),
        "worker": ids("worker-", copy % 50 * 1000 + workers[source]),
        "text": pa.array(data["text"].to_numpy(), pa.large_string()).take(source),
    }
    return pa.table(columns)


def labels(count: int) -> pa.Table:
    """Five answers a task, with five labels, from 50,000 workers of all grades of skill."""
    random = np.random.default_rng(0)
    tasks, workers = random.permutation(count) // 5, random.integers(50_000, size=count)
    is_right = random.random(count) < random.uniform(0.4, 0.95, 50_000)[workers]
    truths, guesses = random.integers(5, size=count // 5 + 1), random.integers(5, size=count)
    names = pa.array(["spam", "news", "question", "complaint", "praise"])
    given = names.take(np.where(is_right, truths[tasks], guesses))
    return pa.table(
        {"task": ids("task-", tasks), "worker": ids("worker-", workers), "label": given}
    )


def ratings(count: int) -> pa.Table:
    """Five answers a task, from 50,000 workers who differ in their noise."""
    random = np.random.default_rng(0)
    tasks, workers = random.permutation(count) // 5, random.integers(50_000, size=count)
    noise = random.normal(size=count) * random.uniform(1, 15, 50_000)[workers]
    given = np.round(random.uniform(0, 100, count // 5 + 1)[tasks] + noise, 1)
    return pa.table(
        {"task": ids("task-", tasks), "worker": ids("worker-", workers), "rating": given}
    )


def labelled_texts(size: int) -> pa.Table:
    """Pairs of real texts, so that nearly every text is distinct."""
    texts, names = (pa.array(column, pa.large_string()) for column in all_corpora(DATA))
    count = int(size / (2 * pc.binary_length(texts).to_numpy().mean() + 12))
    first, second = np.random.default_rng(0).integers(len(texts), size=(2, count))
    space = pa.scalar(" ", texts.type)
    joined = pc.binary_join_element_wise(texts.take(first), texts.take(second), space)
    # DuckDB's query does not split lists, so each text keeps only its first label.
    single = pc.list_element(pc.split_pattern(names, ","), 0)
    return pa.table({"text": joined, "label": single.take(first)})


def _written(path: Path, make: Callable[[], pa.Table]) -> Path:
    if not path.exists():
        duckdb.connect().register("rows", make()).execute(f"copy rows to '{path}'")
    return path


def _timed(code: str) -> tuple[float, float]:
    return median_seconds(partial(peak_megabytes, code), 1)


def measure(work: str, path: Path, arguments: list[str], column: str) -> None:
    ours, limited, theirs = (path.with_name(f"{it}.parquet") for it in ("ours", "limited", "peer"))
    vote = MEAN if column == "rating" else VOTE
    query = (COUNT if arguments[0] == "audit" else vote).format(column, path)
    copy = f"set enable_progress_bar = false; copy ({query}) to '{theirs}'"
    peer, _ = _timed(f"import duckdb\nduckdb.execute({copy!r})")

    def command(output: Path, *more: str) -> tuple[float, float]:
        places = [str(path), "-o", str(output), "--temp-dir", str(path.parent), "--quiet"]
        whole = [*arguments, *places, *more]
        return _timed(f"from crowdsift.cli import main\nassert main({whole!r}) == 0")

    (seconds, _), (within, peak) = command(ours), command(limited, "--memory-limit", "1GB")
    found, expected = pq.read_table(ours), pq.read_table(theirs)
    exact = [it.name for it in found.schema if not pa.types.is_floating(it.type)]
    assert found.select(exact).equals(pq.read_table(limited, columns=exact))
    if arguments[0] == "aggregate":
        assert found["task"].cast(pa.string()).equals(expected["task"])
        assert found["answers"].equals(expected["answers"])
    ratio, limit = times(seconds / peer), f"{duration(within)}, {peak:,.0f} MB"
    DUMPS.add(work, duration(seconds), duration(peer), ratio, limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, help="their numbers from 1; all by default")
    parser.add_argument("--share", type=float, default=1.0, help="of the full sizes")
    parser.add_argument("--folder", help="keeps the data, which takes 4 GB, for the next run")
    options = parser.parse_args()
    texts, answers, size = (int(options.share * it) for it in (5e6, 3e7, 1e9))
    of_texts, of_labels = f"{texts / 1e6:g} million texts", f"{answers / 1e6:g} million labels"
    of_ratings = of_texts.replace("texts", "ratings")
    formats = {"csv": "CSV", "jsonl": "JSON Lines", "parquet": "Parquet"}
    jobs = [
        *((f"Plurality on {of_texts}", transcripts, texts, it, "plurality") for it in formats),
        (f"Consensus on {of_texts}", transcripts, texts, "csv", "consensus"),
        (f"RASA with the built-in encoder on {of_texts}", transcripts, texts, "parquet", "rasa"),
        (f"Majority vote on {of_labels}", labels, answers, "csv", "majority-vote"),
        (f"LabelConsensus on {of_labels}", labels, answers, "csv", "label-consensus"),
        (f"RatingConsensus on {of_ratings}", ratings, texts, "csv", "rating-consensus"),
        (f"Audit of {size / 1e9:g} GB by words", labelled_texts, size, "csv", None),
    ]
    with printing_tables(), tempfile.TemporaryDirectory() as temporary:
        for number in options.rows or range(1, len(jobs) + 1):
            work, make, count, suffix, method = jobs[number - 1]
            path = Path(options.folder or temporary, f"{make.__name__}-{count}.{suffix}")
            arguments = (
                ["aggregate", "--method", method] if method else ["audit", "--tokenizer", "words"]
            )
            column = {labels: "label", ratings: "rating"}.get(make, "text")
            measure(
                f"{work}, from {formats[suffix]}",
                _written(path, partial(make, count)),
                arguments,
                column,
            )


if __name__ == "__main__":
    main()
