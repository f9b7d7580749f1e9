"""The algorithm of Consensus: two passes that learn about the job, and one that decides."""

from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Ids
from crowdsift._data.texts import TextBuffers, from_buffers, to_buffers
from crowdsift.aggregation._method import Decisions, Job, Method, Reliability
from crowdsift.aggregation._shard import Answers, Shard, row_of_task
from crowdsift.aggregation.text._worker_evidence import Evidence, Profiles

# A larger job counts words in a sample of its tasks, so that the table stays small enough to
# send to every shard.
_CORPUS_BYTES = 16_000_000


@dataclass(frozen=True)
class State:
    """All that one shard needs to know about the whole job.

    `corpus` counts the tasks in which each word and pair of words occurs. `corpus_share` is the
    share of the tasks that were counted.
    """

    profiles: Profiles
    corpus_share: float
    selects: bool
    corpus: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(1, np.uint64))
    blanks_vote: bool = False


class NativeShard(NamedTuple):
    """A shard and the job's state, as the plain arrays that the Rust code takes."""

    texts: TextBuffers
    tasks: tuple[Codes, int]
    workers: Codes
    weights: NDArray[np.float32]
    truth_of_task: Codes
    truths: TextBuffers
    profiles: Profiles
    corpus_share: float
    selects: bool
    blanks_vote: bool
    threads: int

    @classmethod
    def of(cls, answers: Answers, state: State, threads: int) -> "NativeShard":
        texts, tasks, workers = (
            answers.texts(allow_null=True),
            answers.tasks.codes,
            answers.workers[0],
        )
        weights = np.zeros(0) if answers.weights is None else answers.weights
        if count := len(answers.abstentions):
            weights = np.pad(weights, (0, count if len(weights) else 0))
            # Empty answers are added back, because they lower the confidence. It does not matter
            # who gave them, so they all get the worker code 0.
            texts = pa.chunked_array([*texts.chunks, pa.nulls(count, texts.type)])
            tasks, workers = (
                np.concatenate([tasks, answers.abstentions]),
                np.pad(workers, (0, count)),
            )
        return cls(
            to_buffers(texts),
            (tasks, answers.tasks.count),
            workers,
            weights.astype(np.float32),
            row_of_task(answers.truths.tasks, answers.tasks.count),
            to_buffers(answers.truths.texts),
            state.profiles.ravel(),
            state.corpus_share,
            state.selects,
            state.blanks_vote,
            threads,
        )


@cache
def fitted_model() -> _core.ConsensusModel:
    file = resources.files("crowdsift.aggregation.text") / "consensus_model.json"
    return _core.ConsensusModel(file.read_text(encoding="utf-8"))


def _compare(
    shard: Shard, state: State, *, threads: int
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    with shard.answers().naming("the column 'text'"):
        return _core.consensus_compare(NativeShard.of(shard.answers(), state, threads))


def _first_vote(shard: Shard, state: State, *, threads: int) -> NDArray[np.int64]:
    return _core.consensus_first_vote(NativeShard.of(shard.answers(), state, threads))


def explain(
    workers: Codes, texts: Any, state: State
) -> tuple[
    list[tuple[int, float]], list[tuple[int, int, str, int]], list[tuple[int, str, float, bool]]
]:
    """Votes on one task, and returns the answers, words and candidates of Rust's `Explanation`."""
    task = Ids(np.zeros(len(workers), np.uint32), 1, lambda: pd.RangeIndex(1))
    native = NativeShard.of(Answers(task, (workers, len(state.profiles)), texts), state, 1)
    return _core.consensus_explain(native, 0, state.corpus, fitted_model())


@dataclass(frozen=True)
class ConsensusMethod(Method):
    needs_workers = True
    takes_weights = True
    bytes_per_worker = 600
    selects: bool = False
    blanks_vote: bool = False
    worker_weights: Any = None

    def task_growth(self) -> int:
        return 20

    def fit_job(self, job: Job) -> State:
        priors = job.worker_weights(self.worker_weights)
        share = min(1.0, _CORPUS_BYTES / max(job.text_bytes, 1))
        profiles = Evidence.none(len(priors)).profiles(priors, job.elsewhere)
        state = State(profiles, share, self.selects, blanks_vote=self.blanks_vote)
        totals: Any = 0
        occurrences = []
        for evidence, seen in job.map(_compare, state, title="Comparing"):
            totals += evidence
            occurrences.append(seen)
        everything = np.concatenate(occurrences)
        everything.sort()
        corpus = _core.build_corpus(everything)
        state = replace(state, profiles=Evidence(totals).profiles(priors, job.elsewhere))
        totals = sum(job.map(_first_vote, state, title="Aligning"))
        return replace(
            state, profiles=Evidence(totals).profiles(priors, job.elsewhere), corpus=corpus
        )

    def decide(self, shard: Shard, state: State, *, threads: int) -> Decisions:
        native = NativeShard.of(shard.answers(), state, threads)
        evidence, texts, confidences = _core.consensus_decide(native, state.corpus, fitted_model())
        return Decisions(from_buffers(texts), None, confidences.astype(np.float64), evidence)

    def reliability(self, state: State) -> Reliability:
        return Reliability(*state.profiles[:, [1, 7]].astype(np.float64).T)

    def worker_columns(self, state: State, evidence: Any) -> dict[str, NDArray[Any]]:
        """`skill` is the weight of a vote, with 1 for a typical worker."""
        prior, log_error = state.profiles[:, :2].astype(np.float64).T
        against_result = Evidence(evidence)
        return {
            "answers": against_result.answers(),
            "skill": prior * np.exp(-log_error),
            "error_rate": against_result.error_rates(),
            "uncertainty": against_result.uncertainties(),
        }
