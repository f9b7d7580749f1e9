"""Runs the steps of a job on a Dask cluster.

Each step loads its own data, so no data is lost if a Dask worker dies.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from tqdm.auto import tqdm

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift.errors import CrowdsiftError, InputTypeError

Result = TypeVar("Result")


def _run_step(
    step: Callable[..., Result], call: "_Opaque", n_jobs: int | None, version: str
) -> Result:
    if version != _core.VERSION:
        raise CrowdsiftError(
            f"a worker has crowdsift {_core.VERSION} and the driver {version}: "
            "install the same wheel everywhere"
        )
    # A step gets one thread by default, because Dask already runs a step on each of its threads.
    return step(*call.arguments, threads=1 if n_jobs is None else thread_count(n_jobs))


class _Opaque:
    """Keeps Dask from walking through the arguments in search of keys and futures."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


class DaskRunner:
    def __init__(self, client: Any, n_jobs: int | None, progress: bool) -> None:
        if not (hasattr(client, "submit") and hasattr(client, "nthreads")):
            kind = type(client).__name__
            raise InputTypeError(f"client must be a distributed.Client, not {kind}")
        self._client, self._n_jobs, self._progress = client, n_jobs, progress

    def map(
        self, step: Callable[..., Result], calls: Iterable[tuple[Any, ...]], *, title: str = ""
    ) -> Iterator[Result]:
        submitted = (
            self._client.submit(
                _run_step, step, _Opaque(call), self._n_jobs, _core.VERSION, pure=False
            )
            for call in calls
        )
        # At most four steps for each thread are submitted at a time. That keeps the threads busy,
        # and finished results do not pile up in memory.
        window = 4 * max(1, sum(self._client.nthreads().values()))
        waiting = deque(islice(submitted, window))
        hidden = not (title and self._progress)
        try:
            with tqdm(desc=title, unit="shard", delay=1, leave=False, disable=hidden) as bar:
                while waiting:
                    result = waiting[0].result()
                    waiting.popleft()
                    waiting.extend(islice(submitted, 1))
                    bar.update()
                    yield result
        finally:
            if waiting:
                self._client.cancel(list(waiting))
