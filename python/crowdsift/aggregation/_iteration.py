"""The steps of RASA and HRRASA over a shard, and the loop that drives them over all shards."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, take
from crowdsift._data.texts import to_buffers
from crowdsift._engine.runners import Runner
from crowdsift.aggregation._shard import Answers, Prepared, Shard
from crowdsift.errors import InputError

# The least that a worker's summed distances count for, so that a flawless skill is finite.
_LEAST_DISTANCE = 1e-5


@dataclass(frozen=True)
class LocalSkill:
    """What HRRASA adds to RASA."""

    lambda_emb: float = 0.5
    lambda_out: float = 0.5
    similarity: Callable[[Any, Any], float] | None = None
    against_characters: bool = False


@dataclass(frozen=True)
class Settings:
    n_iter: int = 100
    tol: float = 1e-5
    alpha: float = 0.05
    local_skill: LocalSkill | None = None


@dataclass(frozen=True)
class Skills:
    counts: NDArray[np.int64]
    prior: Floats
    # Those that made the last centres, and those that came from them.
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
    """Reduces the shard to pair distances, and counts each worker's answers."""

    def reduce() -> Prepared:
        answers, terms = shard.answers(), None
        if local is not None:
            terms = (local.lambda_emb, local.lambda_out * _similarities(answers, local, threads))
        vectors, truths = shard.embed(answers, threads)
        with answers.naming("the column 'embedding'"):
            tasks, workers = answers.tasks.coded, answers.workers
            rasa = _core.Rasa.prepare(vectors, tasks, workers, truths, terms, threads)
        return Prepared(rasa, vectors.select(rasa.direct_rows()))

    return shard.prepared(reduce).rasa.answer_counts()


def step(
    shard: Shard, skills: Floats, previous: Floats, *, threads: int
) -> tuple[Floats, float, float]:
    rasa, direct = shard.prepared()
    return rasa.step(direct, skills, previous, threads)


def finish(
    shard: Shard, skills: Floats, with_closeness: bool = False, *, threads: int
) -> tuple[Codes, Floats, Floats]:
    """Each task's winning row, and each row's score and closeness to its centre."""
    rasa, direct = shard.prepared()
    return rasa.finish(direct, skills, with_closeness, threads)


def _prior(counts: NDArray[np.int64], alpha: float) -> Floats:
    # Equal to stats.chi2.isf, and three times faster to import.
    from scipy.special import chdtri

    distinct = np.flatnonzero(np.bincount(counts)[1:]) + 1
    by_count = np.zeros(counts.max(initial=0) + 1)
    by_count[distinct] = chdtri(distinct, alpha / 2)
    return by_count[counts]


def fit_skills(shards: Sequence[Shard], runner: Runner, settings: Settings) -> Skills:
    calls = [(shard, settings.local_skill) for shard in shards]
    counts = np.asarray(sum(runner.map(prepare, calls, title="Measuring")))
    prior, unheard = _prior(counts, settings.alpha), np.flatnonzero(counts == 0)
    used = skills = np.ones(len(counts))
    losses: list[float] = []
    iterations = 0
    while iterations < settings.n_iter and not (losses and losses[-1] < settings.tol):
        parts = runner.map(step, [(shard, skills, used) for shard in shards])
        distances, moved, size = next(parts)
        for more in parts:
            distances, moved, size = distances + more[0], moved + more[1], size + more[2]
        used, skills = skills, prior / np.maximum(distances, _LEAST_DISTANCE)
        skills[unheard] = 1
        if iterations:
            losses.append(moved / size if size > 0 else 0.0)
        iterations += 1
    return Skills(counts, prior, used, skills, losses, iterations)
