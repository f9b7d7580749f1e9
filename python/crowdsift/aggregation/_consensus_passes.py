"""The passes of Consensus over a shard, and the driver of those that build its global state."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, Ids
from crowdsift._data.texts import TextBuffers, from_buffers, to_buffers
from crowdsift._engine.runners import Runner
from crowdsift.aggregation._shard import Answers, Shard, row_of_task
from crowdsift.aggregation._worker_evidence import Evidence, Traits

# A larger job counts words in a sample of its tasks, so that the table stays small enough to
# send to every shard.
_CORPUS_BYTES = 16_000_000


@dataclass(frozen=True)
class State:
    """All that one shard needs to know of the others."""

    traits: Traits
    corpus_share: float
    selects: bool
    corpus: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(1, np.uint64))
    blanks_vote: bool = False


class NativeShard(NamedTuple):
    texts: TextBuffers
    tasks: tuple[Codes, int]
    workers: Codes
    truth_of_task: Codes
    truths: TextBuffers
    profiles: Traits
    corpus_share: float
    selects: bool
    blanks_vote: bool
    threads: int

    @classmethod
    def of(cls, answers: Answers, state: State, threads: int) -> "NativeShard":
        return cls(
            to_buffers(answers.texts(allow_null=True)),
            answers.tasks.coded,
            answers.workers[0],
            row_of_task(answers.truths.tasks, answers.tasks.count),
            to_buffers(answers.truths.texts),
            state.traits.ravel(),
            state.corpus_share,
            state.selects,
            state.blanks_vote,
            threads,
        )


@cache
def fitted_model() -> _core.ConsensusModel:
    file = resources.files("crowdsift.aggregation") / "consensus_model.json"
    return _core.ConsensusModel(file.read_text(encoding="utf-8"))


def survey(
    shard: Shard, state: State, *, threads: int
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    answers = shard.answers()
    with answers.naming("the column 'text'"):
        return _core.consensus_compare(NativeShard.of(answers, state, threads))


def review(shard: Shard, state: State, *, threads: int) -> NDArray[np.int64]:
    return _core.consensus_first_vote(NativeShard.of(shard.answers(), state, threads))


def decide(shard: Shard, state: State, *, threads: int) -> tuple[NDArray[np.int64], Any, Floats]:
    """The workers' evidence against the result, and each task's text and confidence."""
    native = NativeShard.of(shard.answers(), state, threads)
    evidence, texts, confidences = _core.consensus_decide(native, state.corpus, fitted_model())
    return evidence, from_buffers(texts), confidences.astype(np.float64)


def explain(
    workers: Codes, texts: Any, state: State
) -> tuple[
    list[tuple[int, float]], list[tuple[int, int, str, int]], list[tuple[int, str, float, bool]]
]:
    """The lists of the core's `Explanation`, for the answers to one task."""
    task = Ids(np.zeros(len(workers), np.uint32), 1, lambda: pd.RangeIndex(1))
    native = NativeShard.of(Answers(task, (workers, len(state.traits)), texts), state, 1)
    return _core.consensus_explain(native, 0, state.corpus, fitted_model())


def fit_state(
    shards: Sequence[Shard], runner: Runner, priors: Floats, text_bytes: int, selects: bool
) -> State:
    share = min(1.0, _CORPUS_BYTES / max(text_bytes, 1))
    state = State(Evidence.none(len(priors)).traits(priors), share, selects)
    totals: Any = 0
    sightings = []
    for evidence, seen in runner.map(
        survey, [(shard, state) for shard in shards], title="Comparing"
    ):
        totals += evidence
        sightings.append(seen)
    everything = np.concatenate(sightings)
    everything.sort()
    corpus = _core.build_corpus(everything)
    state = replace(state, traits=Evidence(totals).traits(priors))
    totals = sum(runner.map(review, [(shard, state) for shard in shards], title="Aligning"))
    return replace(state, traits=Evidence(totals).traits(priors), corpus=corpus)


def worker_columns(state: State, against_result: Evidence) -> dict[str, NDArray[Any]]:
    """`skill` is the weight of a vote, with 1 for a typical worker."""
    prior, log_error = state.traits[:, :2].astype(np.float64).T
    return {
        "answers": against_result.answers(),
        "skill": prior * np.exp(-log_error),
        "error_rate": against_result.error_rates(),
        "uncertainty": against_result.uncertainties(),
    }
