"""The interface that every aggregation method has, and the one driver that runs a method."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift._data.checks import non_negative
from crowdsift._data.columns import Codes, Floats, align_by_id
from crowdsift._data.ids import KnownIds
from crowdsift._engine.runners import Runner
from crowdsift.aggregation.core._groups import Groups
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._shard import Shard

Result = TypeVar("Result")
# Votes are added in single precision, where a weight further below the largest is lost anyway.
WEIGHT_RANGE = 1e-12


class Decisions(NamedTuple):
    """The results of one shard. A method gives `texts`, `winners` or `labels`."""

    texts: Any = None
    # For each task, the row of the answer that was picked.
    winners: Codes | None = None
    confidences: Floats | None = None
    # Figures about the workers. The driver adds up those of all shards.
    evidence: Any = 0
    # Whatever else the method's class needs for its own attributes.
    details: Any = None
    # Each task's place among some labels or sets of labels, and the index of those.
    labels: Any = None
    # The texts with their doubtful words marked.
    marked: Any = None


class Reliability(NamedTuple):
    """By worker: the logarithm of their error rate over the usual one, and how many answers that
    figure is worth."""

    log_errors: Floats
    answers: Floats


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
    # What the other fields of a form show about the workers.
    elsewhere: Reliability | None = None
    # What the batches before this one have taught.
    history: History | None = None
    # The bytes that a method may use for tables about the whole job.
    spare_memory: float = np.inf
    # In a trial, the gold does not correct the confidence.
    is_trial: bool = False

    @cached_property
    def worker_names(self) -> "pd.Index[Any]":
        """A history knows workers by their ids as text, whether those came from frames or files."""
        known = self.history.known_workers if self.history else KnownIds(())
        return pd.Index(list(map(known.name, self.worker_ids())), dtype=object)

    def map(
        self,
        step: Callable[..., Result],
        *more: Any,
        each: Iterable[tuple[Any, ...]] | None = None,
        title: str = "",
    ) -> Iterator[Result]:
        """Yields `step(shard, *own, *more, threads=...)` for each shard, in order. `each` has the
        arguments `own` that differ from shard to shard."""
        shards = zip(self.shards, each or repeat(()), strict=False)
        calls = ((shard, step, (*own, *more)) for shard, own in shards)
        return self.runner.map(_on_shard, calls, title=title)

    def worker_weights(self, given: Any) -> Floats:
        """The user's weight for each worker, from a Series or dict, with the median scaled to 1.
        A worker whom the history bans has 0."""
        weights = np.ones(self.worker_count)
        if given is not None:
            # A batch need not have any of the workers that the weights name.
            own = _weights(given, self.worker_ids(), self.is_from_files, self.history is None)
            weights[: len(own)] = own
        if self.history and self.history.banned:
            banned = map(KnownIds(self.worker_names).name, self.history.banned)
            weights[np.flatnonzero(self.worker_names.isin(list(banned)))] = 0
        return weights


def _weights(given: Any, ids: "pd.Index[Any]", as_text: bool, expects_match: bool) -> Floats:
    weights = np.ones(len(ids))
    codes, values = align_by_id(
        given, ids, "worker_weights", as_text=as_text, expects_match=expects_match
    )
    weights[codes] = [non_negative(f"the weight of {key!r}", it) for key, it in values.items()]
    if not weights.any():
        return weights
    scaled = np.maximum(weights / weights.max(), WEIGHT_RANGE)
    return np.where(weights > 0, scaled / np.median(scaled[weights > 0]), 0)


def known_workers(history: History, given: Any, has_groups: bool) -> tuple[dict[str, int], Floats]:
    """For the workers of a history and of the weights `given`: each one's code, which the members
    of a group share, and by code the weights. The last weight is for any other worker."""
    given = {} if given is None else given
    banned, weighted = (
        list(map(history.known_workers.name, it)) for it in (history.banned, given.keys())
    )
    names = list(dict.fromkeys([*history["workers"], *weighted, *banned]))
    weights = _weights(given, pd.Index([*names, None], dtype=object), True, False)
    codes = {name: code for code, name in enumerate(names)}
    weights[[codes[name] for name in banned]] = 0
    for group in history["groups"] if has_groups else ():
        members = [name for name in group if weights[codes[name]] > 0]
        if members:
            codes |= dict.fromkeys(members, codes[members[0]])
    return codes, weights


def _on_shard(shard: Shard, step: Callable[..., Result], more: Any, *, threads: int) -> Result:
    with closing(shard.opened()) as opened:
        return step(opened, *more, threads=threads)


class Method(Protocol):
    """An algorithm with its parameters. It is pickled, and so is its state, to reach a cluster."""

    kind: ClassVar[Literal["text", "embedding", "label"]] = "text"
    needs_workers: ClassVar[bool] = False
    needs_gold: ClassVar[bool] = False
    # Whether it reads `Answers.weights`.
    takes_weights: ClassVar[bool] = False
    learns: ClassVar[bool] = False
    blanks_vote: bool = False
    # For the memory limit: what the method's state and sums take.
    bytes_per_worker: ClassVar[int] = 150

    def task_growth(self) -> int:
        """For the memory limit: the bytes that a task takes for each byte of its answers."""
        return 4

    def fit_job(self, job: Job) -> Any:
        """Passes over all shards, and gives the state: what one shard must know of the others."""
        return None

    def decide(self, shard: Shard, state: Any, *, threads: int) -> Decisions: ...

    def worker_columns(self, state: Any, evidence: Any) -> dict[str, NDArray[Any]]:
        return {}

    def reliability(self, state: Any) -> Reliability | None:
        """A method that gives this also makes use of `Job.elsewhere`."""
        return None

    def learned(self, state: Any, job: Job) -> dict[str, Any]:
        """The counts of this batch alone. Only a method that `learns` has any."""
        return {}

    def added(self, history: History | None, batch: History, sign: int) -> dict[str, Any]:
        """The counts of a history with those of a batch added, or with the sign -1 taken out."""
        return {}

    def groups(self, state: Any) -> Groups:
        return Groups()

    def calibrated(self, state: Any, confidence: float) -> float:
        """What the gold makes of a confidence from a trial."""
        return confidence


def run(
    method: Method, job: Job, then: Callable[..., Any] | None = None
) -> tuple[Any, Iterator[Any]]:
    """Fits the method, and gives its state and the result of `decide`."""
    state = method.fit_job(job)
    return state, decide(method, job, state, then)


def decide(method: Method, job: Job, state: Any, then: Any = None) -> Iterator[Any]:
    """Each shard's decisions. With `then`, it gives `then(shard, decisions, threads=...)` instead,
    computed while the shard is still loaded."""
    return job.map(_decide, method, state, then, title="Choosing")


def _decide(shard: Shard, method: Method, state: Any, then: Any, *, threads: int) -> Any:
    decisions = method.decide(shard, state, threads=threads)
    return decisions if then is None else then(shard, decisions, threads=threads)
