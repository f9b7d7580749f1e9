"""GLAD: labels from the workers' abilities and the tasks' difficulties."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from crowdsift._data.checks import non_negative, whole_number
from crowdsift._data.columns import Floats, align_by_id
from crowdsift.aggregation.core._estimator import OnUse
from crowdsift.aggregation.core._shard import Shard
from crowdsift.aggregation.labels._crowd import CODED, Crowd, LabelsOfValues, Scores
from crowdsift.aggregation.labels._estimator import LabelEstimator, LabelResults, as_met
from crowdsift.aggregation.labels._label_method import LabelState, Model, ShardView
from crowdsift.errors import InputError


def _means(given: Any, ids: Callable[[], pd.Index], count: int, name: str) -> Floats:
    means = np.ones(count)
    if given is not None:
        codes, values = align_by_id(given, ids(), name, expects_match=False)
        means[codes] = values.to_numpy(np.float64)
    if not np.isfinite(means).all():
        raise InputError(f"{name} must be finite")
    return means


def _pass(
    shard: Shard,
    labels: LabelsOfValues,
    abilities: Floats,
    log_priors: Floats,
    betas: Any,
    kept: tuple[int, int] | None = None,
    *,
    threads: int,
) -> tuple[float, list[Floats]]:
    judgments = shard.cached(CODED).judgments
    means = _means(betas, lambda: shard.answers().tasks.index, judgments.tasks, "betas_priors_mean")
    return judgments.glad(labels, [log_priors, abilities, means], kept, threads)


class GLAD(LabelEstimator):
    """Learns how able each worker is, and how hard each task is (Whitehill et al. 2009).

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.GLAD().fit(answers).alphas_.idxmin()
    'w4'

    An answer is right with the probability `1 / (1 + exp(-alpha * exp(beta)))`, where `alpha` is
    its worker's ability, and `beta` is larger for an easier task.

    Args:
        n_iter: The most rounds.
        tol: It stops once a round raises the measure in `loss_history_` by less than this.
        labels_priors: A Series with the share of the tasks that have each label. The default is
            equal shares.
        alphas_priors_mean, betas_priors_mean: Series with the values to expect. The default is 1.
        silent, m_step_max_iter, m_step_tol: Accepted for crowd-kit's sake, and without effect.
        exact_labels: As for `MajorityVote`.

    Attributes:
        labels_, probas_, confidence_, agreeing_: As for `MajorityVote`, with probabilities.
        alphas_, betas_: By worker, and by task. `skills_` are the alphas, sorted by worker.
        priors_: The labels' priors.
        loss_history_: After each round, the log posterior density for each answer and label.
    """

    alphas_: "pd.Series[float]"
    betas_: "pd.Series[float]"
    priors_: "pd.Series[float]"
    loss_history_: list[float]
    _has_own_probabilities = True

    def __init__(
        self,
        n_iter: int = 100,
        tol: float = 1e-5,
        silent: bool = True,
        labels_priors: "pd.Series[float] | None" = None,
        alphas_priors_mean: "pd.Series[float] | None" = None,
        betas_priors_mean: "pd.Series[float] | None" = None,
        m_step_max_iter: int = 25,
        m_step_tol: float = 0.01,
        *,
        exact_labels: bool | None = None,
    ) -> None:
        self.exact_labels = exact_labels
        self.n_iter = n_iter
        self.tol = tol
        self.silent = silent
        self.labels_priors = labels_priors
        self.alphas_priors_mean = alphas_priors_mean
        self.betas_priors_mean = betas_priors_mean
        self.m_step_max_iter = m_step_max_iter
        self.m_step_tol = m_step_tol

    def _check(self) -> None:
        whole_number("n_iter", self.n_iter, 0)
        non_negative("tol", self.tol)

    def _needs_task_ids(self) -> bool:
        return self.betas_priors_mean is not None

    def _priors(self, crowd: Crowd, state: LabelState) -> Floats:
        priors = np.ones(crowd.label_count)
        if self.labels_priors is not None and not state.has_sets:
            labels, as_text = state.labels, crowd.job.is_from_files
            codes, given = align_by_id(self.labels_priors, labels, "labels_priors", as_text=as_text)
            for label in labels.delete(codes.tolist()).tolist():
                raise InputError(f"labels_priors lacks the label {label!r}")
            priors[codes] = [non_negative("a label's prior", it) + 1e-300 for it in given]
        return priors / float(priors.sum())

    def learn(self, crowd: Crowd, state: LabelState) -> Model:
        priors, history = self._priors(crowd, state), [-math.inf]
        means = _means(
            self.alphas_priors_mean, crowd.job.worker_ids, crowd.worker_count, "alphas_priors_mean"
        )
        alphas = means.copy()
        for _ in range(self.n_iter):
            more = np.log(priors), self.betas_priors_mean
            found = list(crowd.map(_pass, alphas[crowd.workers].__getitem__, *more))
            slopes, curvatures = map(crowd.by_worker, crowd.by_pair(it[1][:2] for it in found))
            density = sum(it[0] for it in found) - 0.5 * float(((alphas - means) ** 2).sum())
            history.append(density / (crowd.total * crowd.label_count))
            # One Newton step, kept short because the curvature changes quickly.
            alphas += np.clip((slopes - (alphas - means)) / (curvatures + 1), -0.5, 0.5)
            if history[-1] - history[-2] < self.tol:
                break
        details = {"abilities": alphas[crowd.workers], "priors": priors, "history": history[1:]}
        return Model(Scores(priors), alphas, details)

    def _of_tasks(self, view: ShardView, model: Model) -> Iterator[list[Floats]]:
        abilities, priors = model.details["abilities"][view.pairs], np.log(model.details["priors"])
        for block in view.blocks():
            arguments = view.labels, abilities, priors, self.betas_priors_mean, block
            yield _pass(view.shard, *arguments, threads=view.threads)[1][2:]

    def probabilities(self, view: ShardView, model: Model) -> Iterator[Floats]:
        return (rows.reshape(-1, view.labels[1]) for _, rows in self._of_tasks(view, model))

    def _attributes(self, results: LabelResults) -> OnUse:
        if results.state.has_sets:
            return {}
        model, labels = results.model, results.state.labels

        def betas() -> pd.Series:
            views = self.views(results.shard, results.state, 1)
            found = [betas for view in views for betas, _ in self._of_tasks(*view)]
            series = results.by_task(np.concatenate(found or [np.zeros(0)]), "beta")
            return series.iloc[as_met(results.answers.tasks.coded)]

        return {
            "alphas_": lambda: results.by_worker(model.skills, "alpha", is_as_met=True),
            "betas_": betas,
            "priors_": lambda: pd.Series(model.details.get("priors"), labels, float),
            "loss_history_": lambda: model.details.get("history", []),
        }
