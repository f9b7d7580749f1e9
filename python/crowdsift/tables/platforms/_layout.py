"""Where an annotation platform's export keeps its tasks, workers and answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

# Takes the answer out of a cell that holds JSON, or raises `ValueError` with the cause.
Unpack: TypeAlias = Callable[[str], str | None]


@dataclass(frozen=True)
class Layout:
    """The numbers, from 0, of the columns that could hold the task, worker and answer."""

    task: list[int]
    worker: list[int]
    text: list[int]
    # If true, the task columns together make up the id. Otherwise one of them must be chosen.
    joint_task: bool = False
    status: list[int] = field(default_factory=list)
    # Maps a status, in lower case, to the reason for leaving its row out.
    dropped: dict[str, str] = field(default_factory=dict)
    unpack: Unpack | None = None
