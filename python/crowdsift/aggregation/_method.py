"""The interface that every aggregation method has, and the one driver that runs a method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

import pandas as pd
from numpy.typing import NDArray

from crowdsift._data.columns import Codes, Floats
from crowdsift._engine.runners import Runner
from crowdsift.aggregation._shard import Shard

Result = TypeVar("Result")


class Decisions(NamedTuple):
    """The results of one shard. A method gives either `texts` or `winners`."""

    texts: Any = None
    # For each task, the row of the answer that was picked.
    winners: Codes | None = None
    confidences: Floats | None = None
    # Figures about the workers. The driver adds up those of all shards.
    evidence: Any = 0
    # Whatever else the method's class needs for its own attributes.
    details: Any = None


@dataclass(frozen=True)
class Job:
    """All the answers to aggregate, in shards. A frame in memory is a job of one shard."""

    shards: Sequence[Shard]
    runner: Runner
    worker_count: int
    # A function, because most methods never need the ids.
    worker_ids: Callable[[], "pd.Index[Any]"]
    text_bytes: int = 0
    is_from_files: bool = False

    def map(self, step: Callable[..., Result], *more: Any, title: str = "") -> Iterator[Result]:
        """Yields `step(shard, *more, threads=...)` for each shard, in order."""
        return self.runner.map(_on_shard, [(it, step, more) for it in self.shards], title=title)


def _on_shard(shard: Shard, step: Callable[..., Result], more: Any, *, threads: int) -> Result:
    return step(shard.opened(), *more, threads=threads)


class Method(Protocol):
    """An algorithm with its parameters. It is pickled, and so is its state, to reach a cluster."""

    kind: ClassVar[Literal["text", "embedding"]] = "text"
    needs_workers: ClassVar[bool] = False
    blanks_vote: bool = False

    def fit(self, job: Job) -> Any:
        """Passes over all shards, and gives the state: what one shard must know of the others."""
        return None

    def decide(self, shard: Shard, state: Any, *, threads: int) -> Decisions: ...

    def worker_columns(self, state: Any, evidence: Any) -> dict[str, NDArray[Any]]:
        return {}


def run(
    method: Method, job: Job, then: Callable[..., Any] | None = None
) -> tuple[Any, Iterator[Any]]:
    """Fits the method, and gives its state and each shard's decisions. With `then`, it gives
    `then(shard, decisions, threads=...)` instead, computed while the shard is still loaded."""
    state = method.fit(job)
    return state, job.map(_decide, method, state, then, title="Choosing")


def _decide(shard: Shard, method: Method, state: Any, then: Any, *, threads: int) -> Any:
    decisions = method.decide(shard, state, threads=threads)
    return decisions if then is None else then(shard, decisions, threads=threads)
