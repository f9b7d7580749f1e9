"""The base classes of RASA, HRRASA and their text versions, which check parameters and fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from crowdsift._data.checks import non_negative, thread_count, whole_number
from crowdsift._data.columns import Floats, Ids, take
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._method import run
from crowdsift.aggregation.core._shard import Answers, Given, MemoryShard
from crowdsift.aggregation.core._vectors import Embeddings
from crowdsift.aggregation.embedding._iteration import PREPARED, LocalSkill, RasaMethod, Skills
from crowdsift.aggregation.embedding._result_frames import result_frames
from crowdsift.errors import InputError, InputTypeError


class ReliabilityEstimator(Estimator):
    n_iter: int
    tol: float
    alpha: float

    embeddings_and_outputs_: pd.DataFrame
    scores_: pd.DataFrame
    agreeing_: "pd.Series[int]"
    aggregated_embeddings_: pd.Series
    skills_: "pd.Series[float]"
    prior_skills_: "pd.Series[float]"
    loss_history_: list[float]
    n_iter_: int

    def _method(self) -> RasaMethod:
        if not 0 < non_negative("alpha", self.alpha) <= 1:
            raise InputError(f"alpha must be above 0 and at most 1, not {self.alpha}")
        n_iter = whole_number("n_iter", self.n_iter, 0)
        return RasaMethod(n_iter, non_negative("tol", self.tol), float(self.alpha))

    def _fit(self, answers: Answers, workers: Ids, embeddings: Embeddings, truths: Given) -> None:
        method, shard = self._method(), MemoryShard(answers, embeddings, truths)
        skills, decisions = run(method, self._job(shard))
        rasa = shard.cached(PREPARED).rasa
        threads = thread_count(self.n_jobs)
        centres = partial(rasa.centres, embeddings.vectors, truths, skills.used, threads)

        tasks, local_skills = answers.tasks, rasa.local_skills()
        on_use = result_frames(answers, embeddings, centres, decisions.scores, decisions.winners)
        on_use["skills_"] = lambda: pd.Series(skills.final, workers.index)
        on_use["prior_skills_"] = lambda: _prior_series(skills, workers)
        if method.local_skill is not None:
            on_use["weights_"] = lambda: _weights(tasks, workers, skills.final, local_skills)
        if method.with_ranks:
            ranks = skills.final[workers.codes] * decisions.closeness + local_skills
            on_use["ranks_"] = lambda: _ranks(answers, ranks)
        self._fitted(on_use, loss_history_=skills.losses, n_iter_=skills.iterations)


class HybridEstimator(ReliabilityEstimator):
    lambda_emb: float
    lambda_out: float
    calculate_ranks: bool
    output_similarity: Callable[[Any, Any], float] | None
    _gleu_against_characters: ClassVar[bool] = False

    weights_: pd.DataFrame
    ranks_: pd.DataFrame

    def _method(self) -> RasaMethod:
        similarity = self.output_similarity
        if not (similarity is None or callable(similarity)):
            raise InputTypeError(f"output_similarity must be callable, not {similarity!r}")
        local_skill = LocalSkill(
            non_negative("lambda_emb", self.lambda_emb),
            non_negative("lambda_out", self.lambda_out),
            similarity,
            self._gleu_against_characters,
        )
        with_ranks = bool(self.calculate_ranks)
        return replace(super()._method(), local_skill=local_skill, with_ranks=with_ranks)


def _prior_series(skills: Skills, workers: Ids) -> "pd.Series[float]":
    # Workers with equally many answers stay in the order of value_counts, as in crowd-kit.
    order = pd.Series(workers.codes).value_counts().index.to_numpy()
    order = order[np.argsort(-skills.counts[order], kind="stable")]
    return pd.Series(skills.prior[order], workers.index.take(order), name="count")


def _weights(tasks: Ids, workers: Ids, skills: Floats, local_skills: Floats) -> pd.DataFrame:
    levels: list[Any] = [tasks.index, workers.index]
    codes: list[Any] = [tasks.codes, workers.codes]
    index = pd.MultiIndex(levels, codes, names=["task", "worker"], verify_integrity=False)
    return pd.DataFrame({"weight": skills[workers.codes] * local_skills}, index)


def _ranks(answers: Answers, ranks: Floats) -> pd.DataFrame:
    outputs = take(answers.outputs, np.arange(len(ranks), dtype=np.uint32))
    tasks = answers.tasks.index.take(answers.tasks.codes)
    return pd.DataFrame({"task": tasks, "output": outputs, "rank": ranks})
