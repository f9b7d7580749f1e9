"""The algorithm of RASA and HRRASA: the steps for one shard, and the loop over all shards."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Floats, take
from crowdsift._data.texts import to_buffers
from crowdsift._engine.workspace import load_array, publishing, save_array
from crowdsift.aggregation.core._method import Job, Method, Picked
from crowdsift.aggregation.core._shard import Answers, Shard, Storage
from crowdsift.aggregation.core._vectors import from_matrices
from crowdsift.aggregation.embedding._zeros import warn_of_zeros
from crowdsift.aggregation.text._kind import TEXT
from crowdsift.errors import InputError

# Each worker's prior, the most iterations, and the loss below which they stop.
Iteration: TypeAlias = tuple[Floats, int, float]


@dataclass(frozen=True)
class LocalSkill:
    """The parameters of HRRASA's local skill: how much an answer resembles its task's others."""

    lambda_emb: float = 0.5
    lambda_out: float = 0.5
    similarity: Callable[[Any, Any], float] | None = None
    against_characters: bool = False


class Prepared(NamedTuple):
    """All that the iterations need to know about a shard.

    `rasa` holds the distances between each task's answers. A task with very many answers would
    have too many distances, so its embeddings are kept in `direct` instead.
    """

    rasa: _core.Rasa
    direct: _core.Vectors

    def save(self, path: Path) -> None:
        save_array(self.direct.to_matrix(), path.with_suffix(".npy"))
        with publishing(path) as unfinished:
            unfinished.write_bytes(self.rasa.to_bytes())


def _load(path: Path) -> tuple[Prepared, int]:
    # Not mapped, because the value may outlive the folder, and Windows cannot remove mapped files.
    matrix, stored = load_array(path.with_suffix(".npy"))[0], path.read_bytes()
    prepared = Prepared(_core.Rasa.from_bytes(stored), from_matrices([matrix]).vectors)
    # Small integers take less room in the file than in memory, so the size is scaled up.
    return prepared, len(stored) * 3 // 2 + matrix.nbytes


PREPARED = Storage(".pairs", Prepared.save, _load)


@dataclass(frozen=True)
class Skills:
    counts: NDArray[np.int64]
    prior: Floats
    # The last centres were computed with the skills in `used`, and `final` follows from them.
    used: Floats
    final: Floats
    losses: list[float]
    iterations: int


def _call_similarity(similarity: Callable[[Any, Any], float], answers: Answers) -> Floats:
    tasks, (workers, _) = answers.tasks.codes, answers.workers
    outputs = take(answers.outputs, np.arange(len(tasks), dtype=np.uint32)).tolist()
    means, worker_of = np.zeros(len(tasks)), workers.tolist()
    for part in np.split(np.argsort(tasks, kind="stable"), np.cumsum(np.bincount(tasks))[:-1]):
        rows = part.tolist()
        for row in rows:
            others = (other for other in rows if worker_of[other] != worker_of[row])
            values = [similarity(outputs[row], outputs[other]) for other in others]
            try:
                means[row] = math.fsum(values) / max(len(values), 1)
            except (TypeError, ValueError):
                means[row] = math.nan
            if not math.isfinite(means[row]):
                raise InputError(
                    f"output_similarity must give finite numbers, unlike for row {row}"
                )
    return means


def _similarities(answers: Answers, local: LocalSkill, threads: int) -> Floats:
    with answers.naming(f"the column {answers.output_name!r}"):
        _core.check_pair_limit(answers.tasks.coded)
        if local.lambda_out == 0:
            return np.zeros(len(answers.tasks.codes))
        if local.similarity is None:
            texts, tasks = to_buffers(answers.texts()), answers.tasks.coded
            return _core.mean_gleu(texts, tasks, answers.workers, local.against_characters, threads)
    return _call_similarity(local.similarity, answers)


def prepare(shard: Shard, local: LocalSkill | None, *, threads: int) -> NDArray[np.int64]:
    """Computes and keeps the distances between answers. Returns each worker's count of answers."""

    def reduce() -> Prepared:
        answers, terms = shard.answers(), None
        if local is not None:
            terms = (local.lambda_emb, local.lambda_out * _similarities(answers, local, threads))
        embeddings, truths = shard.embeddings(threads)
        vectors = embeddings.vectors
        with answers.naming("the column 'embedding'"):
            tasks, workers = answers.tasks.coded, answers.workers
            rasa, has_zeros = _core.Rasa.prepare(vectors, tasks, workers, truths, terms, threads)
        if has_zeros:
            warn_of_zeros(answers, vectors)
        return Prepared(rasa, vectors.select(rasa.direct_rows()))

    return shard.cached(PREPARED, reduce).rasa.answer_counts()


def step(
    shard: Shard, skills: Floats, previous: Floats, *, threads: int
) -> tuple[Floats, float, float]:
    rasa, direct = shard.cached(PREPARED)
    return rasa.step(direct, skills, previous, threads)


def _step_all(job: Job, skills: Floats, previous: Floats) -> tuple[Floats, float, float]:
    parts = job.map(step, skills, previous)
    distances, moved, size = next(parts)
    for more in parts:
        distances, moved, size = distances + more[0], moved + more[1], size + more[2]
    return distances, moved, size


def _iterate(
    shard: Shard, iteration: Iteration, *, threads: int
) -> tuple[list[Floats], list[float]]:
    """All steps of a job with one shard, which need not return to Python between them."""
    rasa, direct = shard.cached(PREPARED)
    return rasa.iterate(direct, iteration, threads)


def _prior(counts: NDArray[np.int64], alpha: float) -> Floats:
    # This equals scipy.stats.chi2.isf, and its module is three times faster to import.
    from scipy.special import chdtri

    distinct = np.flatnonzero(np.bincount(counts)[1:]) + 1
    by_count = np.zeros(counts.max(initial=0) + 1)
    by_count[distinct] = chdtri(distinct, alpha / 2)
    return by_count[counts]


@dataclass(frozen=True)
class Scored(Picked):
    # By answer: its cosine distance to the centre, and the term that HRRASA ranks it by.
    scores: Floats
    closeness: Floats


@dataclass(frozen=True)
class RasaMethod(Method[Skills, Scored]):
    """The algorithm of RASA. With a `local_skill`, it is HRRASA."""

    kind = TEXT
    needs_embeddings = True
    needs_workers = True
    n_iter: int
    tol: float
    alpha: float
    local_skill: LocalSkill | None = None
    with_ranks: bool = False

    def task_growth(self) -> int:
        return 4 if self.local_skill is None else 20

    def fit_job(self, job: Job) -> Skills:
        counts = np.asarray(sum(job.map(prepare, self.local_skill, title="Measuring")))
        prior = _prior(counts, self.alpha)
        iteration = prior, min(self.n_iter, sys.maxsize), self.tol
        if len(job.shards) == 1:
            (((skills, used), losses),) = job.map(_iterate, iteration)
        else:
            (skills, used), losses = _core.iterate_skills(iteration, partial(_step_all, job))
        return Skills(counts, prior, used, skills, losses, min(self.n_iter, len(losses) + 1))

    def decide(self, shard: Shard, state: Skills, *, threads: int) -> Scored:
        rasa, direct = shard.cached(PREPARED)
        return Scored(*rasa.finish(direct, state.used, self.with_ranks, threads))

    def worker_columns(self, state: Skills, evidence: object) -> dict[str, np.ndarray]:
        return {"skill": state.final}
