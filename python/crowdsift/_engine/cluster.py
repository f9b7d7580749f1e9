"""Runs the steps of a job on a Dask cluster.

Each step loads its own data, so no data is lost if a Dask worker dies.
"""

import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from tqdm.auto import tqdm

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift.errors import CrowdsiftError, CrowdsiftWarning, InputTypeError

if TYPE_CHECKING:
    from distributed import Client, Future

Result = TypeVar("Result")

_POLL_SECONDS = 2
# Long enough for a worker to be restarted.
_SECONDS_WITHOUT_WORKERS = 120
_RESUME = "With --checkpoint, the same command resumes the run"


class _WarningLog:
    """Collects our warnings on a worker, where the user would not see them.

    `catch_warnings` is not safe across threads, so the steps that run together share one.
    """

    def __init__(self) -> None:
        self._lock, self._catching, self._steps = threading.Lock(), ExitStack(), 0
        self._messages: list[str] = []

    @contextmanager
    def collecting(self) -> Iterator[list[str]]:
        with self._lock:
            if not self._steps:
                self._catching.enter_context(warnings.catch_warnings())
                warnings.simplefilter("always", CrowdsiftWarning)
                self._show_other, warnings.showwarning = warnings.showwarning, self._show
            self._steps += 1
        found: list[str] = []
        try:
            yield found
        finally:
            with self._lock:
                found += [self._messages.pop(0) for _ in range(len(self._messages))]
                self._steps -= 1
                if not self._steps:
                    self._catching.close()

    def _show(
        self, message: Warning | str, category: type[Warning], *where: Any, **more: Any
    ) -> None:
        if issubclass(category, CrowdsiftWarning):
            self._messages.append(str(message))
        else:
            self._show_other(message, category, *where, **more)


_WARNINGS = _WarningLog()


def _run_step(
    step: Callable[..., Result], call: "_Opaque", n_jobs: int | None, version: str
) -> tuple[Result, list[str]]:
    if version != _core.VERSION:
        raise CrowdsiftError(
            f"a worker has crowdsift {_core.VERSION} and the driver {version}: "
            "install the same wheel everywhere"
        )
    # A step gets one thread by default, because Dask already runs a step on each of its threads.
    with _WARNINGS.collecting() as messages:
        result = step(*call.arguments, threads=1 if n_jobs is None else thread_count(n_jobs))
    return result, messages


class _Opaque:
    """Keeps Dask from walking through the arguments in search of keys and futures."""

    def __init__(self, arguments: tuple[object, ...]) -> None:
        self.arguments = arguments


@contextmanager
def _explaining_failures(client: "Client") -> Iterator[None]:
    if not (hasattr(client, "submit") and hasattr(client, "nthreads")):
        raise InputTypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise CrowdsiftError(
            "Dask workers died again and again at one step, perhaps for lack of memory: see their "
            f"logs, or give a lower --memory-limit. {_RESUME}"
        ) from None
    except Exception as error:
        # A client that has lost its scheduler raises errors of many kinds.
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            message = f"the Dask scheduler has stopped, or has cancelled the job. {_RESUME}"
            raise CrowdsiftError(message) from None
        raise


def worker_limits(client: "Client") -> list[tuple[int, int]]:
    """The bytes and threads of each worker that has a memory limit. Waits for the first worker."""
    with _explaining_failures(client):
        client.wait_for_workers(1)
        found = client.run_on_scheduler(
            lambda dask_scheduler: [
                (it.memory_limit, it.nthreads) for it in dask_scheduler.workers.values()
            ]
        )
    return [(memory, threads) for memory, threads in found if memory]


class DaskRunner:
    def __init__(self, client: "Client", n_jobs: int | None, progress: bool) -> None:
        with _explaining_failures(client):
            self._has_had_workers = bool(client.nthreads())
        self._client, self._n_jobs, self._progress = client, n_jobs, progress
        self.threads = thread_count(n_jobs)

    def at_once(self, most: int) -> "DaskRunner":
        return self

    def map(
        self, step: Callable[..., Result], calls: Iterable[tuple[object, ...]], *, title: str = ""
    ) -> Iterator[Result]:
        with _explaining_failures(self._client):
            yield from self._map(step, calls, title)

    def _result(self, future: "Future") -> Any:
        """Dask would wait for ever once the last worker is gone."""
        last_seen = time.monotonic()
        while not future.done():
            # Unlike `result`, this cannot be mistaken for a step that raised `TimeoutError`.
            with suppress(TimeoutError):
                future.exception(_POLL_SECONDS)
                break
            if self._client.nthreads():
                last_seen, self._has_had_workers = time.monotonic(), True
            elif self._has_had_workers and time.monotonic() > last_seen + _SECONDS_WITHOUT_WORKERS:
                raise CrowdsiftError(f"the Dask cluster has lost all its workers. {_RESUME}")
        result, messages = future.result()
        self._has_had_workers = True
        for message in dict.fromkeys(messages):
            warnings.warn(message, CrowdsiftWarning, stacklevel=1)
        return result

    def _map(
        self, step: Callable[..., Result], calls: Iterable[tuple[object, ...]], title: str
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
                    result = self._result(waiting[0])
                    # Dask would run a step again if its result were still wanted, and got lost.
                    waiting.popleft().release()
                    waiting.extend(islice(submitted, 1))
                    bar.update()
                    yield result
        finally:
            if waiting and self._client.status == "running":
                self._client.cancel(list(waiting))
