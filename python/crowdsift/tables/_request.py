"""The columns that the user asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from crowdsift._data.names import label_text
from crowdsift.errors import InputError, InputTypeError

Column: TypeAlias = str | int
Columns: TypeAlias = Column | Sequence[Column]
Blanks: TypeAlias = Literal["abstain", "vote"]


@dataclass(frozen=True)
class Request:
    """The columns for each role. A role without any is left to be recognised."""

    task: Sequence[Column] = ()
    worker: Sequence[Column] = ()
    # Each column of answers, after the name of its kind. None asks for the recognised column.
    answers: Sequence[tuple[str, Column | None]] = ()
    # In an audit, the texts that were labelled.
    text: Sequence[Column] = ()
    # In an audit of choices, the two sides of a pair, or else the options.
    chosen: Sequence[Column] = ()
    rejected: Sequence[Column] = ()
    options: Sequence[Column] = ()
    # In the gold, the true answers.
    truth: Sequence[Column] = ()
    keep: Sequence[Column] = ()
    weight: Sequence[Column] = ()
    embedding: Sequence[Column] = ()
    label_separator: str | None = None
    worker_from_file: bool = False
    blanks: Blanks | None = None
    na_values: Sequence[str] = ()
    # Whether the user has said that lists are sets of labels, whatever their order shows.
    exact_labels: bool = False
    is_audit: bool = False
    # The labels of a test split play no part in the search for its texts.
    needs_labels: bool = True
    has_several_files: bool = False

    @classmethod
    def of(
        cls,
        answers: Mapping[str, Columns | None],
        label_separator: str | None = None,
        worker_from_file: bool = False,
        na_values: object = None,
        **roles: Columns | None,
    ) -> "Request":
        """From what the user passed. `answers` has the columns by the name of their kind."""
        separator = label_separator
        if separator is not None and not (isinstance(separator, str) and separator):
            raise InputError(f"--label-separator must be some text, not {separator!r}")
        columns: dict[str, Any] = {role: _as_tuple(role, given) for role, given in roles.items()}
        columns["answers"] = [
            (it, n) for it, given in answers.items() for n in _as_tuple(it, given)
        ]
        marks = na_values if isinstance(na_values, list | tuple | set) else [na_values]
        columns["na_values"] = [label_text(it).strip() for it in marks if it is not None]
        if worker_from_file and columns.get("worker"):
            raise InputError("give either --worker or --worker-from-file, not both")
        request = cls(**columns, label_separator=separator, worker_from_file=worker_from_file)
        require_single("--weight", request.weight)
        require_single("--embedding", request.embedding)
        return request

    @property
    def answer_columns(self) -> list[Column]:
        return [column for _, column in self.answers if column is not None]

    @property
    def columns(self) -> list[Column]:
        before = [*self.task, *self.worker, *self.text, *self.truth, *self.answer_columns]
        before += [*self.chosen, *self.rejected, *self.options]
        return [*before, *self.keep, *self.weight, *self.embedding]


def require_single(flag: str, columns: Sequence[Column]) -> None:
    if len(columns) > 1:
        raise InputError(f"{flag} takes one column, not {len(columns)}")


def _as_tuple(role: str, given: Columns | None) -> tuple[Column, ...]:
    if given is None:
        return ()
    columns = tuple(given) if isinstance(given, list | tuple) else (given,)
    for column in columns:
        if isinstance(column, bool) or not isinstance(column, str | int):
            raise InputTypeError(f"{role} must be a column's name or number, not {column!r}")
    return columns
