"""Each method as a fit over all shards, and a last step that gives one shard's result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift._data.columns import Floats
from crowdsift._engine.runners import Runner
from crowdsift.aggregation import _consensus_passes as consensus
from crowdsift.aggregation._closest import closest
from crowdsift.aggregation._iteration import LocalSkill, Settings, finish, fit_skills
from crowdsift.aggregation._rover import rover
from crowdsift.aggregation._shard import Answers, MemoryShard
from crowdsift.aggregation.files._table_shard import TableShard

METHODS = ("consensus", "select", "rasa", "hrrasa", "closest", "rover")
ON_EMBEDDINGS = ("rasa", "hrrasa", "closest")
WITHOUT_WORKERS = ("closest", "rover")


class Choice(NamedTuple):
    texts: pa.Array
    confidences: Floats | None = None
    evidence: NDArray[np.int64] | None = None


@dataclass(frozen=True)
class Fitted:
    choose: Callable[[TableShard, Answers, int], Choice]
    skills: Floats | None = None
    state: consensus.State | None = None


def _by_consensus(state: consensus.State, _: TableShard, answers: Answers, threads: int) -> Choice:
    evidence, texts, confidences = consensus.decide(MemoryShard(answers), state, threads=threads)
    return Choice(texts, confidences, evidence)


def _by_skills(skills: Floats, shard: TableShard, answers: Answers, threads: int) -> Choice:
    return Choice(answers.texts().take(finish(shard, skills, threads=threads)[0]))


def _by_closest(shard: TableShard, answers: Answers, threads: int) -> Choice:
    winners = shard.winners(lambda: closest(shard, "cosine", threads=threads)[2])
    return Choice(answers.texts().take(winners))


def _by_rover(_: TableShard, answers: Answers, threads: int) -> Choice:
    return Choice(rover(MemoryShard(answers), threads=threads))


def fit(
    method: str,
    shards: Sequence[TableShard],
    runner: Runner,
    *,
    workers: int,
    text_bytes: int,
    stored_embeddings: bool,
) -> Fitted:
    """With the defaults of the class that does the same in memory."""
    if method in WITHOUT_WORKERS:
        return Fitted(_by_rover if method == "rover" else _by_closest)
    if method in ON_EMBEDDINGS:
        local_skill = LocalSkill() if method == "hrrasa" else None
        settings = Settings(tol=1e-9 if stored_embeddings else 1e-5, local_skill=local_skill)
        skills = fit_skills(shards, runner, settings)
        return Fitted(partial(_by_skills, skills.used), skills.final)
    priors = np.ones(max(workers, 1))
    state = consensus.fit_state(shards, runner, priors, text_bytes, method == "select")
    return Fitted(partial(_by_consensus, state), state=state)
