"""The options of a job on files, as a few records. Each checks what it can on its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crowdsift import tables
from crowdsift._data.label_spelling import check_exact
from crowdsift._engine.workspace import StrPath
from crowdsift._report import require_jinja
from crowdsift.aggregation.core._empty_gold import EmptyGold, check_empty_gold


@dataclass(frozen=True)
class Source:
    """Files or a frame, the columns to read, and how the files were saved."""

    data: object = None
    request: tables.Request = field(default_factory=tables.Request)
    saved_as: tables.Format = field(default_factory=tables.Format)


@dataclass(frozen=True)
class Reading:
    answers: Source
    gold: Source = field(default_factory=Source)
    exact_labels: bool | None = None
    empty_gold: EmptyGold = None

    def __post_init__(self) -> None:
        check_exact(self.exact_labels)
        check_empty_gold(self.empty_gold)


@dataclass(frozen=True)
class Outputs:
    # "-" is standard output.
    results: StrPath | None = None
    workers: StrPath | None = None
    report: StrPath | None = None
    raw: bool = False
    probabilities: bool = False

    def __post_init__(self) -> None:
        for path in (self.results_file, self.workers):
            tables.check_table_path(path)
        if self.report is not None:
            require_jinja()

    @property
    def results_file(self) -> StrPath | None:
        return None if self.results == "-" else self.results

    def check(self, inputs: Sequence[Path], model: StrPath | None, saved: StrPath | None) -> None:
        """Only the model that is `saved` may replace the one that is read."""
        files = [self.results_file, self.workers, self.report]
        tables.check_outputs([*files, saved], inputs)
        tables.check_outputs(files, [model])
