"""An algorithm consists of a few steps, and a runner applies one step to every shard."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeVar

from crowdsift._data.checks import thread_count

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")


class Runner(Protocol):
    def map(
        self, step: Callable[..., Result], calls: Iterable[tuple[object, ...]], *, title: str = ""
    ) -> Iterator[Result]:
        """Yields `step(*call, threads=...)` for each call, in order.

        A step may run in another process, and more than once. So the step and its arguments must be
        picklable, and it must write files atomically. If progress was asked for, a long step with a
        `title` shows a progress bar.
        """


@dataclass(frozen=True)
class LocalRunner:
    """Runs one shard at a time in this process, and gives each shard all the threads."""

    n_jobs: int | None = None
    progress: bool = False

    @cached_property
    def _threads(self) -> int:
        """Counting the cores reads several files, which is too slow for each round of a method."""
        return thread_count(self.n_jobs)

    def map(
        self, step: Callable[..., Result], calls: Iterable[tuple[object, ...]], *, title: str = ""
    ) -> Iterator[Result]:
        threads = self._threads
        if title and self.progress:
            from tqdm.auto import tqdm

            calls = tqdm(list(calls), desc=title, unit="shard", delay=1, leave=False)
        return (step(*call, threads=threads) for call in calls)


def make_runner(client: "Client | None", n_jobs: int | None, progress: bool) -> Runner:
    """Returns a runner that uses the Dask `client`, or a local runner if there is no client."""
    if client is None:
        return LocalRunner(n_jobs, progress)
    from crowdsift._engine.cluster import DaskRunner

    return DaskRunner(client, n_jobs, progress)
