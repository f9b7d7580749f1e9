"""The classes RASA and HRRASA, which take embeddings that were computed beforehand."""

from collections.abc import Callable
from typing import Any, Self

import pandas as pd

from crowdsift._data.frames import Frame
from crowdsift.aggregation.core._shard import Answers, answer_embeddings, given_centres, read_ids
from crowdsift.aggregation.embedding._reliability import HybridEstimator, ReliabilityEstimator
from crowdsift.aggregation.text._series import detached


class _OnEmbeddings(ReliabilityEstimator):
    def _fit_frame(self, data: Any, truths: Any, embeddings: Any, *, needs_output: bool) -> Self:
        frame = Frame(data)
        needs_output |= self._method().local_skill is not None
        tasks, workers = read_ids(frame, self.n_jobs)
        outputs = detached(frame["output"]) if needs_output or "output" in frame else None
        embedded = answer_embeddings(frame, embeddings)
        given = given_centres(tasks, embedded.vectors.dimensions, true_embeddings=truths)
        answers = Answers(tasks, workers.coded, outputs, output_name="output")
        self._fit(answers, workers, embedded, given)
        return self

    def fit(
        self, data: Any, true_embeddings: pd.Series | None = None, *, embeddings: Any = None
    ) -> Self:
        """Estimates skills from `data`, which has `task`, `worker`, `output` and `embedding`.

        `true_embeddings` is a Series by task. Each of its embeddings is used as that task's centre.

        Instead of the column `embedding`, you can pass `embeddings`, with a row for each answer.
        """
        return self._fit_frame(data, true_embeddings, embeddings, needs_output=False)

    def fit_predict(
        self, data: Any, true_embeddings: pd.Series | None = None, *, embeddings: Any = None
    ) -> pd.DataFrame:
        """Fits, and returns `embeddings_and_outputs_`."""
        self._fit_frame(data, true_embeddings, embeddings, needs_output=True)
        return self.embeddings_and_outputs_

    def fit_predict_scores(
        self, data: Any, true_embeddings: pd.Series | None = None, *, embeddings: Any = None
    ) -> pd.DataFrame:
        """Fits, and returns `scores_`."""
        return self._fit_frame(data, true_embeddings, embeddings, needs_output=True).scores_


class RASA(_OnEmbeddings):
    """Reliability-aware sequence aggregation (Li and Fukumoto 2019, doi:10.18653/v1/D19-5904).

    >>> answers = crowdsift.read_answers("examples/transcripts.csv")
    >>> vectors = crowdsift.NgramEncoder().encode(answers["text"])
    >>> rasa = crowdsift.RASA().fit(answers.rename(columns={"text": "output"}), embeddings=vectors)
    >>> rasa.skills_.idxmin()
    'w4'

    RASA picks one whole answer for each task by its embedding, a list of numbers that stands for
    the answer. It repeats two steps. First, it computes each task's centre: the mean of the task's
    embeddings, weighted by the workers' skills. Then it gives a higher skill to workers whose
    answers lie near the centres: `skill = chi2.isf(alpha / 2, answers) / Σ|embedding - centre|²`.
    In the end, the answer with the least cosine distance to the centre wins.

    Args:
        n_iter: The largest number of iterations.
        tol: Stop once `Σ|centre - previous centre|² / Σ|centre|²` is below this.
        alpha: The significance level of the prior, which favours workers with many answers.
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        embeddings_and_outputs_: The winning `output` and its `embedding`, by task.
        scores_: Every answer's `output`, `score` (its cosine distance) and `embedding`.
        aggregated_embeddings_: The centres, by task.
        agreeing_: By task, how many outputs equal the winner, apart from case and spacing.
        skills_: Each worker's skill.
        prior_skills_: The `chi2.isf` term of each skill, which grows with the worker's answers.
        loss_history_: The value that is compared with `tol`, for each iteration after the first.
        n_iter_: The number of iterations that ran.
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

    >>> answers = crowdsift.read_answers("examples/transcripts.csv")
    >>> frame = answers.rename(columns={"text": "output"})
    >>> frame["embedding"] = list(crowdsift.NgramEncoder().encode(answers["text"]))
    >>> crowdsift.HRRASA().fit_predict(frame)["output"]["clip-5"]
    'Turn left after the second bakery.'

    HRRASA (doi:10.1145/3397271.3401239) is `RASA` with a local skill for each answer, which is
    high when the answer resembles the task's other answers. It is the mean, over those answers, of
    `lambda_emb · exp(-|e - e'|² / (|e|² |e'|²)) + lambda_out · similarity(output, output')`.
    The local skill multiplies the answer's weight, and divides its squared distance.

    Args:
        lambda_emb, lambda_out: The weights of the two terms.
        calculate_ranks: Whether to set `ranks_`. It has no effect on results from files.
        output_similarity: A function of two outputs. `None` is sentence GLEU, the share of
            word sequences that the two texts have in common.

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
