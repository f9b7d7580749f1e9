"""The options that say where a job on files runs, and with how much."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from crowdsift._data.checks import thread_count
from crowdsift._engine.memory import limit_on, threads_within, working_memory
from crowdsift._engine.workspace import StrPath, check_temp_dir

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Running:
    n_jobs: int | None = None
    memory_limit: int | str | None = None
    temp_dir: StrPath | None = None
    checkpoint: StrPath | None = None
    client: "Client | None" = None
    progress: bool = False

    def __post_init__(self) -> None:
        thread_count(self.n_jobs)
        check_temp_dir(self.temp_dir)

    @cached_property
    def memory(self) -> int:
        """The bytes that are left for data."""
        return working_memory(limit_on(self.client, self.memory_limit))

    @cached_property
    def threads(self) -> int:
        """Those of this process."""
        return threads_within(self.n_jobs, self.memory)
