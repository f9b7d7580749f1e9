"""Hands a shard and the state of Consensus to the Rust code."""

from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Column, Ids
from crowdsift._data.texts import TextBuffers, to_buffers
from crowdsift.aggregation.core._shard import Answers, row_of_task
from crowdsift.aggregation.text._consensus_history import NO_TABLE
from crowdsift.aggregation.text._worker_evidence import Profiles


@dataclass(frozen=True)
class State:
    """All that one shard needs to know about the whole job.

    `corpus` counts the tasks in which each word and pair of words occurs. `corpus_share` is the
    share of the tasks that were counted.
    """

    profiles: Profiles
    corpus_share: float
    selects: bool
    corpus: NDArray[np.uint64] = field(default_factory=NO_TABLE.copy)
    blanks_vote: bool = False
    # The same counts for earlier batches and for the true texts.
    past: NDArray[np.uint64] = field(default_factory=NO_TABLE.copy)
    # If some workers copy: for each worker, the code under which they vote.
    leaders: Codes | None = None
    as_sentence: bool = False
    marks_doubt: bool = False

    @property
    def tables(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        return self.corpus, self.past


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
    as_sentence: bool
    marks_doubt: bool
    threads: int

    @classmethod
    def of(cls, answers: Answers, state: State, threads: int) -> "NativeShard":
        texts = answers.texts(allow_null=True)
        tasks, workers = answers.tasks.codes, answers.workers[0]
        weights = np.zeros(0) if answers.weights is None else answers.weights
        # Where blanks vote, an abstention is a field that the worker was never asked.
        if not state.blanks_vote and (count := len(answers.abstentions)):
            weights = np.pad(weights, (0, count if len(weights) else 0))
            # Empty answers are added back, because they lower the confidence. It does not matter
            # who gave them, so they all get the worker code 0.
            texts = pa.chunked_array([*texts.chunks, pa.nulls(count, texts.type)])
            tasks = np.concatenate([tasks, answers.abstentions])
            workers = np.pad(workers, (0, count))
        return cls(
            to_buffers(texts),
            (tasks, answers.tasks.count),
            workers if state.leaders is None else state.leaders[workers],
            weights.astype(np.float32),
            row_of_task(answers.truths.tasks, answers.tasks.count),
            to_buffers(answers.truths.values),
            state.profiles.ravel(),
            state.corpus_share,
            state.selects,
            state.blanks_vote,
            state.as_sentence,
            state.marks_doubt,
            threads,
        )


@cache
def fitted_model() -> _core.ConsensusModel:
    file = resources.files("crowdsift.aggregation.text") / "consensus_model.json"
    return _core.ConsensusModel(file.read_text(encoding="utf-8"))


def explain(
    workers: Codes, texts: Column, state: State
) -> tuple[
    list[tuple[int, float]], list[tuple[int, int, str, int]], list[tuple[int, str, float, bool]]
]:
    """Votes on one task, and returns the answers, words and candidates of Rust's `Explanation`."""
    task = Ids(np.zeros(len(workers), np.uint32), 1, lambda: pd.RangeIndex(1))
    native = NativeShard.of(Answers(task, (workers, len(state.profiles)), texts), state, 1)
    return _core.consensus_explain(native, 0, state.tables, fitted_model())
