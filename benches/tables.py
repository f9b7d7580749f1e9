"""The tables that the benchmarks fill. They are printed as the docs show them, ready to paste."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2f}×"


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _line(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


class Table:
    """`place` is the page and the heading under which the table stands, or else a title."""

    def __init__(self, place: str, *columns: str) -> None:
        self.place, self.columns = place, columns
        self.is_in_docs = ".md#" in place
        self.header = f"{_line(columns)}\n{'|---' * len(columns)}|"
        self.rows: list[str] = []
        TABLES.append(self)

    def add(self, *cells: str) -> None:
        assert len(cells) == len(self.columns)
        self.rows.append(_line(cells))
        # A whole run takes long, so each row is also shown as soon as it is measured.
        print(self.rows[-1], file=sys.stderr, flush=True)

    def compare(self, work: str, seconds: float, other: str, other_seconds: float) -> None:
        ratio = other_seconds / seconds if "Speed-up" in self.columns else seconds / other_seconds
        self.add(work, duration(seconds), f"{other}: {duration(other_seconds)}", times(ratio))


TABLES: list[Table] = []
_AGAINST_A_PEER = ("Input", "crowdsift", "Peer", "Speed-up")
SPEED = Table("performance.md#small-inputs", *_AGAINST_A_PEER)
DUMPS = Table(
    "performance.md#large-files", "Work", "crowdsift", "DuckDB", "Times as long", "Within 1 GB"
)
CORES = Table(
    "performance.md#more-cores", "Work", "One thread", "All cores", "Speed-up", "Serial share"
)
GROWTH = Table("performance.md#growth", "Method", "Inputs", "Ten times the input takes")
SCALE = Table(
    "performance.md#larger-than-memory",
    *("Input", "Time", "Peak memory", "Only reading the files", "Growth"),
)
MEMORY = Table("performance.md#memory", "Input", "Memory")
THREADS = Table("Threads", "Input", "Two threads", "Speed-up over one thread")
MORE_SPEED = Table("More comparisons", *_AGAINST_A_PEER)
OVERHEAD = Table("Against simpler work", "Work", "crowdsift", "Simpler work", "Times as long")
SHAPES = Table("Unusual inputs", "Input", "crowdsift", "Growth", "Peer's input", "Speed-up")
METHOD_TIMES = Table("Each method on dev-clean", "Method", "Time")
SHORTCUT_MODEL = Table(
    "performance.md#the-shortcut-model",
    *("Input", "Accuracy", "scikit-learn's", "Time", "scikit-learn's"),
    *("Speed-up", "With the audit's counting"),
)
REMEDIES = Table(
    "audit-walkthrough.md#what-the-remedies-achieve",
    *("Data", "Remedy", "Rows kept", "Shortcut model", "Ordinary test", "Hard test"),
)
CHECKS = Table("performance.md#how-the-figures-were-measured", "Check", "Result")
QUALITY = Table("methods.md#quality", "Method", "dev-clean", "dev-other", "T1", "T2")
LABEL_SPEED = Table("performance.md#labels", *_AGAINST_A_PEER)
LABEL_QUALITY = Table(
    "labels.md#which-method-to-use", "Method", "Accuracy", "Worst set", "Log loss"
)
FEW_ANSWERS = Table(
    "labels.md#with-few-answers", "Answers a task", "Vote", "`LabelConsensus`", "Worst set"
)
KIND_SPEED = Table("performance.md#spans", *_AGAINST_A_PEER)
KIND_QUALITY = Table(
    "kinds.md#how-good-the-results-are", "Data", "Measure", "crowdsift", "Baseline"
)
NEAR_COPIES = Table("performance.md#near-copies", *_AGAINST_A_PEER)
COMPARISONS = Table("performance.md#comparisons", *_AGAINST_A_PEER)
OBJECT_STORAGE = Table(
    "performance.md#object-storage", "Work", "From the disk", "From S3", "With 20 ms a request"
)
ENCODERS = Table("performance.md#neural-encoders", *_AGAINST_A_PEER)
ENCODER_CORES = Table(
    "performance.md#neural-encoders", "Model", "Two threads", "All cores", "Speed-up"
)
BATCHES = Table("batches.md#what-it-gains", "Measure", "dev-clean", "dev-other")


def add_growth(method: str, growths: list[float]) -> None:
    """Sums up a method's rows of `SHAPES`."""
    spread = f"{min(growths):.1f} to {max(growths):.1f} times as long"
    GROWTH.add(method, str(len(growths)), spread)


@contextmanager
def printing_tables() -> Iterator[None]:
    """Prints the tables at the end, even if a benchmark fails or is interrupted."""
    try:
        yield
    finally:
        for table in TABLES:
            if table.rows:
                print(f"\n{table.place}\n", table.header, *table.rows, sep="\n")
