"""LabelConsensus, the default method for labels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsift._data.columns import Floats
from crowdsift._stored.models import Entries
from crowdsift.aggregation.copying._verdicts import find_groups
from crowdsift.aggregation.core._estimator import OnUse
from crowdsift.aggregation.core._groups import Groups
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._learner import Learner
from crowdsift.aggregation.core._method import Job, Reliability
from crowdsift.aggregation.core._shard import Shard
from crowdsift.aggregation.core._totals import Totals
from crowdsift.aggregation.labels import _label_history
from crowdsift.aggregation.labels._calibration import Calibration
from crowdsift.aggregation.labels._confusion_model import (
    ConfusionModel,
    Counts,
    added_counts,
    among_given,
)
from crowdsift.aggregation.labels._crowd import Crowd
from crowdsift.aggregation.labels._estimator import LabelEstimator, LabelResults
from crowdsift.aggregation.labels._gold_trials import gold_trials
from crowdsift.aggregation.labels._label_method import Chosen, LabelState, Model, ShardView, Voters
from crowdsift.aggregation.labels._label_sets import members
from crowdsift.aggregation.labels._one_task import OneTask
from crowdsift.aggregation.labels._tally import LabelTally


class LabelConsensus(LabelEstimator, Learner):
    """Finds each task's label, with a probability that can be trusted.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> found = crowdsift.LabelConsensus().fit(answers)
    >>> found.labels_["photo-3"], found.agreeing_["photo-3"].item()
    ('fox', 3)
    >>> found.workers_.loc["w4", ["confused_label", "confused_with"]].tolist()
    ['fox', 'dog']

    It learns which labels each worker confuses, as `DawidSkene` does. But it treats a worker with
    few answers as an average one, and it allows that workers err together on hard tasks. An answer
    may also be a list of labels. A task's result is always a label that somebody gave to it, or its
    gold.

    Args:
        worker_weights: A Series or dict that says how much each worker's answers count. A worker
            who is not in it has 1, and 0 leaves a worker out.
        detect_copying: Whether a group of workers who share their mistakes gets only one vote.
        exact_labels: As for `MajorityVote`.
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        labels_: The label of each task.
        probas_: For each task, the probability of each label.
        confidence_: For each task, the probability of its own label.
        agreeing_: For each task, how many answers equal its label.
        workers_: By worker: `answers`, the estimated `accuracy`, and the `error_rate` against
            `labels_`. Their most frequent mistake was to give `confused_with` where the label is
            `confused_label`, and `confusions` says how often. `group` has the same number for
            workers who copy each other, and 0 for the others. `nearly_always_agrees` numbers the
            groups that only may, and that keep their votes. `kappa` is the agreement with `labels_`
            beyond chance, which is 0 for a worker who always gives the same label.
        skills_: The same as the column `accuracy`.
    """

    workers_: pd.DataFrame
    learns = True
    _shares_vote = True
    _has_own_probabilities = True

    def __init__(
        self,
        *,
        worker_weights: "pd.Series[float] | dict[Any, float] | None" = None,
        detect_copying: bool = True,
        exact_labels: bool | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.worker_weights = worker_weights
        self.detect_copying = detect_copying
        self.exact_labels = exact_labels
        self.n_jobs = n_jobs

    def fit(self, data: Any, true_labels: Any = None) -> Self:
        """Aggregates `data`, which has the columns `task`, `worker` and `label`.

        `true_labels` is the gold: the true labels of some tasks, as a Series or dict. It shows
        which workers to trust and how far the confidence holds, and it is also the result for its
        own tasks.
        """
        return self._fit(data, true_labels)

    def _fit_batch(self, data: Any, gold: Any, history: History | None) -> Self:
        return self._fit(data, gold, history)

    def _results(self) -> pd.Series:
        return self.labels_

    def _one_task(self, history: History) -> OneTask:
        return OneTask(history, self.worker_weights, self.detect_copying, self.exact_labels)

    def _voters(self, job: Job) -> Voters:
        weights = job.worker_weights(self.worker_weights)
        groups = find_groups(job, self.kind, weights) if self.detect_copying else Groups()
        return Voters(weights if (weights != 1).any() else None, groups)

    def _past(self, job: Job, state: LabelState, number: int) -> Counts | None:
        if job.history is None:
            return None
        name = _label_history.model_name(state, number, job.history)
        return _label_history.past_counts(job.history, name, job.worker_names, state)

    def learn(self, crowd: Crowd, state: LabelState) -> Model:
        fitted = ConfusionModel(crowd, self._past(crowd.job, state, len(state.models))).fit()
        details = {"answers": crowd.worker_answers}
        return Model(fitted.scores, fitted.accuracies, details, fitted.counts)

    def fit_job(self, job: Job) -> LabelState:
        state = super().fit_job(job)
        if job.is_trial or not state.models:
            return state
        if state.gold_tasks:
            pasts = (self._past(job, state, number) for number in range(len(state.models)))
            both = zip((it.counts for it in state.models if it.counts), pasts, strict=True)
            totals = [own if past is None else added_counts(own, past) for own, past in both]
            state = replace(state, trials=gold_trials(self, job, state, totals))
        trials = state.trials + (job.history["trials"] if job.history else 0)
        least = 0 if state.has_sets else 1 / len(state.labels)
        return replace(state, calibration=Calibration.of(trials, least))

    def learned(self, state: LabelState, job: Job) -> Entries:
        return _label_history.learned_counts(job.worker_names.tolist(), state)

    def added(self, history: History | None, batch: History, sign: int) -> Entries:
        return _label_history.added(history, batch, sign)

    def calibrated(self, state: LabelState, confidence: float) -> float:
        return float(state.calibration(np.array([confidence]))[0])

    def probabilities(self, view: ShardView, model: Model) -> Iterator[Floats]:
        """These are not yet corrected by the gold."""
        # The answers to a task are never quite independent, so n of them count as about √n.
        powers = 1 / np.sqrt(np.maximum(view.judgments.task_weights(), 1))[:, None]
        blocks = zip(view.blocks(), super().probabilities(view, model), view.given(), strict=True)
        for (start, end), rows, is_given in blocks:
            # Far smaller probabilities stand for zero, which a root must not raise.
            np.power(rows, powers[start:end], out=rows, where=rows > 1e-128)
            yield among_given(rows, is_given)

    def label_probabilities(self, shard: Shard, state: LabelState, threads: int) -> Floats:
        rows = super().label_probabilities(shard, state, threads)
        is_gold = np.isin(np.arange(len(rows)), shard.answers().truths.tasks)
        return rows if state.has_sets else state.calibration.rows(rows, is_gold)

    def _decide_sets(self, shard: Shard, state: LabelState, threads: int) -> Chosen:
        """A result is empty only if an answer is. Otherwise it gets the likeliest label given."""
        answers = shard.answers()
        values, tasks = answers.values[0], answers.tasks
        chosen = np.zeros((tasks.count, len(state.labels)), bool)
        confidences, best = np.ones(tasks.count), np.full(tasks.count, -1.0)
        likeliest = np.zeros(tasks.count, np.intp)
        for number, (view, model) in enumerate(self.views(shard, state, threads)):
            rows = np.concatenate(list(self.probabilities(view, model)))
            is_given = np.concatenate(list(view.given()))
            chosen[:, number], confidences = rows[:, 1] > rows[:, 0], confidences * rows.max(axis=1)
            is_better = is_given[:, 1] & (rows[:, 1] > best)
            best[is_better], likeliest[is_better] = rows[is_better, 1], number
        is_empty = np.array([not members(it) for it in values.index], bool)
        is_lacking = ~chosen.any(axis=1) & (best >= 0)
        is_lacking[tasks.codes[is_empty[values.codes]]] = False
        chosen[is_lacking, likeliest[is_lacking]] = True
        confidences[is_lacking] *= best[is_lacking] / (1 - best[is_lacking])
        return Chosen(*state.as_sets(chosen), confidences=confidences)

    def decide(self, shard: Shard, state: LabelState, *, threads: int) -> Chosen:
        if state.has_sets:
            found = self._decide_sets(shard, state, threads)
        else:
            found = super().decide(shard, state, threads=threads)
        confidences = state.calibration(np.asarray(found.confidences))
        confidences[shard.answers().truths.tasks] = 1
        return replace(found, confidences=confidences)

    def worker_columns(self, state: LabelState, evidence: object) -> dict[str, np.ndarray]:
        columns = super().worker_columns(state, evidence)
        return {"accuracy": columns["skill"]} if columns else {}

    def reliability(self, state: LabelState) -> Reliability | None:
        if not state.models:
            return None
        errors = 1 - np.mean([model.skills for model in state.models], axis=0)
        answers = state.models[0].details["answers"]
        usual = np.average(errors, weights=answers + 1e-9)
        return Reliability(np.log((errors + 0.01) / (usual + 0.01)), answers)

    def _attributes(self, results: LabelResults) -> OnUse:
        state, count = results.state, results.workers.count

        def workers() -> pd.DataFrame:
            answers = np.bincount(results.workers.codes, minlength=count)
            totals = Totals(answers=answers, tally=LabelTally.of(results.answers, results.values))
            return totals.workers(results.workers.index, self, state)

        state.voters.groups.warn(results.workers.index)
        skills = self.worker_columns(state, None).get("accuracy", np.zeros(0))
        return {
            "workers_": workers,
            "skills_": lambda: results.by_worker(skills, "skill"),
        }
