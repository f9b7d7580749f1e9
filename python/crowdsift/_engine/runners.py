"""An algorithm consists of a few steps, and a runner applies one step to every shard."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Protocol, TypeVar

from crowdsift._data.checks import thread_count

if TYPE_CHECKING:
    from distributed import Client

Item = TypeVar("Item")
Result = TypeVar("Result")


class Runner(Protocol):
    @property
    def threads(self) -> int:
        """How many threads this process may use between the steps."""

    def map(
        self, step: Callable[..., Result], calls: Iterable[tuple[object, ...]], *, title: str = ""
    ) -> Iterator[Result]:
        """Yields `step(*call, threads=...)` for each call, in order.

        A step may run in another process, and more than once. So the step and its arguments must be
        picklable, and it must write files atomically. If progress was asked for, a long step with a
        `title` shows a progress bar.
        """

    def at_once(self, most: int) -> "Runner":
        """A runner for steps of which so many fit in this process's memory together."""


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map`, with up to `threads` items at a time. No thread outlives the iteration."""
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        submitted = (pool.submit(work, it) for it in items)
        # One more is waiting, so that no thread idles while the caller takes a result.
        started = deque(islice(submitted, threads + 1))
        try:
            while started:
                result = started.popleft().result()
                started.extend(islice(submitted, 1))
                yield result
                del result
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class LocalRunner:
    """Runs up to `most_at_once` shards side by side in this process. They share the threads."""

    n_jobs: int | None = None
    progress: bool = False
    most_at_once: int = 1

    @cached_property
    def threads(self) -> int:
        """Counting the cores reads several files, which is too slow for each round of a method."""
        return thread_count(self.n_jobs)

    def at_once(self, most: int) -> "LocalRunner":
        return replace(self, most_at_once=max(most, 1))

    def map(
        self, step: Callable[..., Result], calls: Iterable[tuple[object, ...]], *, title: str = ""
    ) -> Iterator[Result]:
        threads, width = self.threads, 1
        if self.most_at_once > 1:
            width = max(min(self.most_at_once, threads, len(calls := list(calls))), 1)
        if title and self.progress:
            from tqdm.auto import tqdm

            calls = tqdm(list(calls), desc=title, unit="shard", delay=1, leave=False)
        each = -(-threads // width)
        if width == 1:
            return (step(*call, threads=each) for call in calls)
        return in_threads(lambda call: step(*call, threads=each), calls, width)


def make_runner(client: "Client | None", n_jobs: int | None, progress: bool) -> Runner:
    """Returns a runner that uses the Dask `client`, or a local runner if there is no client."""
    if client is None:
        return LocalRunner(n_jobs, progress)
    from crowdsift._engine.cluster import DaskRunner

    return DaskRunner(client, n_jobs, progress)
