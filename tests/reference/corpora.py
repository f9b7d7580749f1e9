"""The public labelled corpora, for tests and benchmarks."""

import csv
from functools import cache

CORPORA = {
    "banking77": "banking77/train.csv",
    "goemotions": "goemotions/train.tsv",
    "hausa": "afrisenti/hau-train.tsv",
    "portuguese": "afrisenti/por-train.tsv",
}


@cache
def read_corpus(data_dir, name):
    """The texts and their labels. GoEmotions joins a text's labels with commas."""
    path = data_dir / CORPORA[name]
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t"))
    rows = rows if name == "goemotions" else rows[1:]
    return [row[0] for row in rows], [row[1] for row in rows]


def all_corpora(data_dir):
    parts = [read_corpus(data_dir, name) for name in CORPORA]
    return [t for texts, _ in parts for t in texts], [x for _, labels in parts for x in labels]
