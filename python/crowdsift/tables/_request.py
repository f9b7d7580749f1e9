"""The columns that the user asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from crowdsift.errors import InputError, InputTypeError

Column: TypeAlias = str | int
Columns: TypeAlias = Column | Sequence[Column]


@dataclass(frozen=True)
class Request:
    """The columns for each role. A role without any is left to be recognised."""

    task: Sequence[Column] = ()
    worker: Sequence[Column] = ()
    text: Sequence[Column] = ()
    label: Sequence[Column] = ()
    keep: Sequence[Column] = ()
    weight: Sequence[Column] = ()
    embedding: Sequence[Column] = ()
    label_separator: str | None = None
    worker_from_file: bool = False
    blanks: str | None = None
    # In an audit, `text` is the text that was labelled and not an answer.
    is_audit: bool = False

    @classmethod
    def of(
        cls,
        label_separator: str | None = None,
        worker_from_file: bool = False,
        **roles: Columns | None,
    ) -> "Request":
        separator = label_separator
        if separator is not None and not (isinstance(separator, str) and separator):
            raise InputError(f"--label-separator must be some text, not {separator!r}")
        columns: dict[str, Any] = {role: _as_tuple(role, given) for role, given in roles.items()}
        if worker_from_file and columns.get("worker"):
            raise InputError("give either --worker or --worker-from-file, not both")
        request = cls(**columns, label_separator=separator, worker_from_file=worker_from_file)
        request.require_single("weight", "embedding")
        return request

    def require_single(self, *roles: str) -> None:
        for role in roles:
            if len(getattr(self, role)) > 1:
                raise InputError(f"--{role} takes one column, not {len(getattr(self, role))}")

    @property
    def columns(self) -> list[Column]:
        return [c for given in vars(self).values() if isinstance(given, tuple) for c in given]


def _as_tuple(role: str, given: Columns | None) -> tuple[Column, ...]:
    if given is None:
        return ()
    columns = tuple(given) if isinstance(given, list | tuple) else (given,)
    for column in columns:
        if isinstance(column, bool) or not isinstance(column, str | int):
            raise InputTypeError(f"{role} must be a column's name or number, not {column!r}")
    return columns
