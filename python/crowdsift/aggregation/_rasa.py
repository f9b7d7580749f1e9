"""RASA and HRRASA on embeddings."""

from collections.abc import Callable
from typing import Any, Self

import pandas as pd

from crowdsift._data.columns import Frame
from crowdsift.aggregation._reliability import HybridEstimator, ReliabilityEstimator
from crowdsift.aggregation._results import detached
from crowdsift.aggregation._shard import Answers, answer_embeddings, given_centres, read_ids


class _OnEmbeddings(ReliabilityEstimator):
    def _fit_frame(self, data: Any, truths: Any, embeddings: Any, *, needs_output: bool) -> Self:
        frame = Frame(data)
        needs_output |= self._settings().local_skill is not None
        tasks, workers = read_ids(frame)
        outputs = detached(frame["output"]) if needs_output or "output" in frame else None
        embedded = answer_embeddings(frame, embeddings)
        given = given_centres(tasks, embedded.vectors.dimensions, true_embeddings=truths)
        self._fit(
            Answers(tasks, workers.coded, outputs, output_name="output"), workers, embedded, given
        )
        return self

    def fit(
        self, data: Any, true_embeddings: "pd.Series[Any] | None" = None, *, embeddings: Any = None
    ) -> Self:
        """Estimates skills from `data`, which has `task`, `worker`, `output` and `embedding`.

        `true_embeddings`, by task, fix those tasks' centres. `embeddings`, with a row for each
        answer, replaces the column.
        """
        return self._fit_frame(data, true_embeddings, embeddings, needs_output=False)

    def fit_predict(
        self, data: Any, true_embeddings: "pd.Series[Any] | None" = None, *, embeddings: Any = None
    ) -> pd.DataFrame:
        """Fits, and returns `embeddings_and_outputs_`."""
        self._fit_frame(data, true_embeddings, embeddings, needs_output=True)
        return self.embeddings_and_outputs_

    def fit_predict_scores(
        self, data: Any, true_embeddings: "pd.Series[Any] | None" = None, *, embeddings: Any = None
    ) -> pd.DataFrame:
        """Fits, and returns `scores_`."""
        return self._fit_frame(data, true_embeddings, embeddings, needs_output=True).scores_


class RASA(_OnEmbeddings):
    """Reliability-aware sequence aggregation (Li and Fukumoto 2019, doi:10.18653/v1/D19-5904).

    It alternates two steps. A task's centre is the skill-weighted mean of its embeddings, and
    `skill = chi2.isf(alpha / 2, answers) / Σ|embedding - centre|²`. The answer with the least
    cosine distance to the centre wins.

    Args:
        n_iter: The most iterations.
        tol: Stop once `Σ|centre - previous centre|² / Σ|centre|²` is below this.
        alpha: The significance level of the prior, which favours workers with many answers.
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        embeddings_and_outputs_: The winning `output` and its `embedding`, by task.
        scores_: Every answer's `output`, `score` (its cosine distance) and `embedding`.
        aggregated_embeddings_: The centres, by task.
        skills_, prior_skills_: By worker.
        loss_history_, n_iter_: The loss from the second iteration on, and the iterations run.
    """

    def __init__(
        self,
        n_iter: int = 100,
        tol: float = 1e-9,
        alpha: float = 0.05,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.n_iter = n_iter
        self.tol = tol
        self.alpha = alpha
        self.n_jobs = n_jobs


class HRRASA(HybridEstimator, _OnEmbeddings):
    """Hybrid reliability and representation aware aggregation (Li 2020).

    doi:10.1145/3397271.3401239. It is `RASA` with a local skill for each answer: the mean, over
    the other workers' answers, of
    `lambda_emb · exp(-|e - e'|² / (|e|² |e'|²)) + lambda_out · similarity(output, output')`.
    It multiplies the answer's weight, and divides its squared distance.

    Args:
        lambda_emb, lambda_out: The weights of the two terms.
        calculate_ranks: Whether to set `ranks_`.
        output_similarity: A function of two outputs. `None` is native sentence GLEU on words.

    Attributes:
        weights_: Skill times local skill, by task and worker.
        ranks_: `skill · exp(-|e - centre|² / (|e|² |centre|²)) + local skill` for every answer.

    The other arguments and attributes are `RASA`'s.
    """

    def __init__(
        self,
        n_iter: int = 100,
        tol: float = 1e-9,
        lambda_emb: float = 0.5,
        lambda_out: float = 0.5,
        alpha: float = 0.05,
        calculate_ranks: bool = False,
        output_similarity: Callable[[Any, Any], float] | None = None,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.n_iter = n_iter
        self.tol = tol
        self.lambda_emb = lambda_emb
        self.lambda_out = lambda_out
        self.alpha = alpha
        self.calculate_ranks = calculate_ranks
        self.output_similarity = output_similarity
        self.n_jobs = n_jobs
