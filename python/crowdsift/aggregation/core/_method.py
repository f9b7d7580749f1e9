"""The interface that every aggregation method has, and the job that it runs on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.checks import non_negative
from crowdsift._data.columns import Codes, Floats, align_by_id
from crowdsift._data.ids import KnownIds
from crowdsift._engine.runners import Runner
from crowdsift._report import MarkedTask, TaskView
from crowdsift._stored.models import Entries
from crowdsift.aggregation.core._groups import Groups
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._kind import DoubtfulTask, Kind
from crowdsift.aggregation.core._shard import Answers, Shard

Result = TypeVar("Result")
State = TypeVar("State")
Decided = TypeVar("Decided", bound="Decisions", covariant=True)
# Figures about the workers, or 0 for none.
Evidence: TypeAlias = np.ndarray | int
# Votes are added in single precision, where a weight further below the largest is lost anyway.
WEIGHT_RANGE = 1e-12


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """What a method has decided for one shard's tasks, in the order of their codes."""

    confidences: Floats | None = None
    # The driver adds up that of all shards.
    evidence: Evidence = 0

    def results(self, answers: Answers) -> pa.ChunkedArray:
        """Each task's answer, in the Arrow type of its kind."""
        raise NotImplementedError

    def with_truths(self, answers: Answers) -> pa.ChunkedArray:
        """The results, with the true ones in place of the gold tasks' own."""
        return answers.with_truths(self.results(answers))

    def confidences_with_gold(self, answers: Answers) -> Floats:
        confidences = np.array(self.confidences)
        confidences[answers.truths.tasks] = 1
        return confidences

    def further_columns(self) -> dict[str, pa.Array]:
        """A task without answers has a null in each column of numbers, and else its result."""
        return {}


@dataclass(frozen=True)
class Picked(Decisions):
    """For each task, the row of the answer that was picked."""

    winners: Codes

    def results(self, answers: Answers) -> pa.ChunkedArray:
        return answers.outputs.take(self.winners)


@dataclass(frozen=True)
class Composed(Decisions):
    """Each task's result, which need not be any one of its answers."""

    values: pa.Array

    def results(self, answers: Answers) -> pa.ChunkedArray:
        return pa.chunked_array([self.values])


class Spellings(NamedTuple):
    """What the gold has taught: a word, its spelling, and the gold tasks that have each."""

    rules: Sequence[tuple[str, str, int, int]] = ()
    are_applied: bool = False

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rules, columns=["typed", "spelling", "tasks", "seen"])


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
    worker_ids: Callable[[], pd.Index]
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
    # It is known only for files.
    answer_count: int = 0

    @cached_property
    def worker_names(self) -> pd.Index:
        """A history knows workers by their ids as text, whether those came from frames or files."""
        known = self.history.known_workers if self.history else KnownIds(())
        return pd.Index(list(map(known.name, self.worker_ids())), dtype=object)

    def map(
        self,
        step: Callable[..., Result],
        *more: object,
        each: Iterable[tuple[object, ...]] | None = None,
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


def _weights(given: Any, ids: pd.Index, as_text: bool, expects_match: bool) -> Floats:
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


def _on_shard(
    shard: Shard, step: Callable[..., Result], more: tuple[object, ...], *, threads: int
) -> Result:
    with closing(shard.opened()) as opened:
        return step(opened, *more, threads=threads)


class Method(Generic[State, Decided]):
    """An algorithm with its parameters. It is pickled, and so is its state, to reach a cluster."""

    kind: ClassVar[Kind]
    needs_workers: ClassVar[bool] = False
    needs_gold: ClassVar[bool] = False
    needs_embeddings: ClassVar[bool] = False
    # Whether it reads `Answers.weights`.
    takes_weights: ClassVar[bool] = False
    # Whether its kind's empty answer is to it like any other.
    takes_blanks: ClassVar[bool] = False
    learns: ClassVar[bool] = False
    # Whether its confidence is 1 minus the error that it expects, which `--max-error` relies on.
    has_confidence: ClassVar[bool] = False
    blanks_vote: bool = False
    # For the memory limit: what the method's state and sums take.
    bytes_per_worker: ClassVar[int] = 150
    # What it adds to each answer while it works on a shard.
    bytes_per_answer: ClassVar[int] = 400
    # What a checkpoint calls the job, if nothing that it holds depends on the method.
    checkpoint_name: ClassVar[str | None] = None

    def task_growth(self) -> int:
        """For the memory limit: the bytes that a task takes for each byte of its answers."""
        return 4

    def fit_job(self, job: Job) -> State:
        """Passes over all shards, and gives the state: what one shard must know of the others."""
        return cast(State, None)

    def decide(self, shard: Shard, state: State, *, threads: int) -> Decided:
        raise NotImplementedError

    def finished(self, state: State, results: pa.ChunkedArray) -> pa.ChunkedArray:
        """The column of results as users get it."""
        return results

    def worker_columns(self, state: State, evidence: Evidence) -> dict[str, np.ndarray]:
        return {} if (skills := self.skills(state)) is None else {"skill": skills}

    def skills(self, state: State) -> Floats | None:
        """By worker, for a method that has no history to rank them by."""
        return None

    def errors(
        self, state: State, truths: pa.ChunkedArray, found: pa.ChunkedArray, threads: int
    ) -> Floats:
        """The kind's errors, on a scale on which 1 is a result of no use."""
        return self.kind.errors(truths, found, threads)

    def probability_table(self, shard: Shard, state: State, threads: int) -> pd.DataFrame | None:
        """A row for each task and a column for each label, if the kind has labels."""
        return None

    def view(
        self, state: State, task: DoubtfulTask, workers: pd.DataFrame
    ) -> TaskView | MarkedTask:
        """How the report shows a task."""
        return self.kind.view(task, workers)

    def reliability(self, state: State) -> Reliability | None:
        """A method that gives this also makes use of `Job.elsewhere`."""
        return None

    def learned(self, state: State, job: Job) -> Entries:
        """The counts of this batch alone. Only a method that `learns` has any."""
        return {}

    def added(self, history: History | None, batch: History, sign: int) -> Entries:
        """The counts of a history with those of a batch added, or with the sign -1 taken out."""
        return {}

    def groups(self, state: State) -> Groups:
        return Groups()

    def spellings(self, state: State) -> Spellings:
        return Spellings()

    def calibrated(self, state: State, confidence: float) -> float:
        """What the gold makes of a confidence from a trial."""
        return confidence


# For code that only hands a method's state back to it.
SomeMethod: TypeAlias = Method[Any, Decisions]


def run(method: Method[State, Decided], job: Job) -> tuple[State, Decided]:
    """Fits the method to a job of one shard, and decides that."""
    state = method.fit_job(job)
    (decisions,) = job.map(method.decide, state)
    return state, decisions
