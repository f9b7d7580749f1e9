"""The data that a report is made from. Text is passed unchanged, and is escaped on rendering."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd


@dataclass(frozen=True)
class Slot:
    """The winning word at one position of the aligned answers. It is empty if no word wins."""

    word: str
    probability: float


@dataclass(frozen=True)
class AnswerView:
    """One worker's answer.

    Each cell is (slot index, the word as it was written, whether it agrees with the result). A slot
    where the answer has no word has no cell.
    """

    worker: str
    weight: float
    cells: list[tuple[int, str, bool]]


@dataclass(frozen=True)
class TaskView:
    """One task's result, and the answers aligned with it."""

    task: str
    text: str
    certainty: float
    slots: list[Slot]
    answers: list[AnswerView]
    # Only a part of the answers was aligned.
    is_excerpt: bool = False


class Mark(NamedTuple):
    start: int
    end: int
    label: str
    words: str | None

    def __str__(self) -> str:
        return f"{self.words or f'{self.start}–{self.end}'} ({self.label})".removesuffix(" ()")


@dataclass(frozen=True)
class MarkedTask:
    """One task's spans, and each worker's. `units` are the characters or tokens that the offsets
    count, and are empty if the text is not known."""

    task: str
    text: str
    certainty: float
    units: Sequence[str]
    result: list[Mark]
    answers: list[tuple[str, list[Mark]]]


@dataclass(frozen=True)
class AggregationReport:
    """An aggregation run.

    `histogram` counts tasks in equal bins of certainty over 0..1. `workers` has the columns
    `worker`, `answers` and `error_rate`, and may have `uncertainty` (a standard error) and
    `skill`. `tasks` starts with the least certain.
    """

    sources: list[str]
    method: str
    facts: list[tuple[str, str]]
    certainty_name: str
    certainty_note: str
    histogram: list[int]
    workers: pd.DataFrame
    tasks: Sequence[TaskView | MarkedTask]
    tasks_note: str = ""
    # Whether the tasks show answers that were aligned word by word.
    has_words: bool = True
    # For labels: a result, another answer, how often it was given, and its share of the answers.
    confusions: list[tuple[str, str, int, float]] | None = None
    # The mean error with 1, 2, 3... answers a task, and whether gold has shown it.
    error_by_answers: tuple[list[float], bool] = ([], False)
    # What workers typed, how the gold spells it, and in how many gold tasks it does.
    spellings: list[tuple[str, str, int]] = field(default_factory=list)
    are_spellings_applied: bool = False


@dataclass(frozen=True)
class FieldView:
    """One field of one form. Each answer is a worker and what they typed."""

    name: str
    text: str
    certainty: float
    agreeing: int
    answers: list[tuple[str, str]]


@dataclass(frozen=True)
class FormView:
    task: str
    fields: list[FieldView]


@dataclass(frozen=True)
class FieldSummary:
    """The shares of the forms in which a field is empty, unanimous and doubtful."""

    name: str
    kind: str
    empty: float
    unanimous: float
    doubtful: float


@dataclass(frozen=True)
class FormReport:
    """A run with several fields. `forms` starts with the most doubtful."""

    sources: list[str]
    method: str
    facts: list[tuple[str, str]]
    fields: list[FieldSummary]
    workers: pd.DataFrame
    forms: list[FormView]


@dataclass(frozen=True)
class Example:
    """A text whose match is `text[start:end]`."""

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class ArtifactView:
    """A token's link to a label. It is in `token_count` texts, and `count` have the label."""

    token: str
    value: float
    count: int
    token_count: int
    npmi: float
    log_odds_z: float
    q_value: float
    examples: list[Example]


@dataclass(frozen=True)
class LabelView:
    """A label and its artifacts, strongest first."""

    label: str
    texts: int
    artifacts: list[ArtifactView]
    # The share of all texts that have the label.
    base_rate: float | None = None


@dataclass(frozen=True)
class AuditReport:
    """An audit, ranked by the column `measure`.

    `predictability` is (held-out accuracy, majority baseline, held-out texts). `labels` may be
    fewer than `total_labels`.
    """

    sources: list[str]
    facts: list[tuple[str, str]]
    measure: str
    predictability: tuple[float, float, int] | None
    total_labels: int
    labels: list[LabelView]


@dataclass(frozen=True)
class Findings:
    """What opens an audit's report.

    `accuracies` has rows of `Audit.shortcuts`, and `values` rows of `Audit.shortcut_values`.
    """

    verdict: str
    baseline: float = 0.0
    accuracies: Sequence[Mapping[Hashable, object]] = ()
    values: Sequence[Mapping[Hashable, object]] = ()
    recalls: Sequence[tuple[str, float]] = ()
    # Rows of `Audit.wrong_labels`, each with its texts under `shown`.
    wrong_labels: Sequence[Mapping[Hashable, object]] = ()
    is_choice: bool = False
