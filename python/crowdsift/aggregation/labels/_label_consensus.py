"""LabelConsensus, the default method for labels."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift._data.columns import Codes, Floats
from crowdsift.aggregation._copying import find_leaders, group_numbers, named_groups, warn_of_groups
from crowdsift.aggregation._history import History
from crowdsift.aggregation._learner import Learner
from crowdsift.aggregation._method import Job, Reliability
from crowdsift.aggregation.labels._confusion_model import ConfusionModel
from crowdsift.aggregation.labels._crowd import Crowd
from crowdsift.aggregation.labels._estimator import LabelEstimator, LabelResults
from crowdsift.aggregation.labels._label_history import extended, model_name, past_counts
from crowdsift.aggregation.labels._label_method import Model, ShardView, State
from crowdsift.aggregation.labels._one_task import OneTask
from crowdsift.aggregation.labels._tally import Tally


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
    may also be a list of labels.

    Args:
        worker_weights: A Series or dict that says how much each worker's answers count. A worker
            who is not in it has 1, and 0 leaves a worker out.
        detect_copying: Whether a group of workers who share their mistakes gets only one vote.
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        labels_: The label of each task.
        probas_: For each task, the probability of each label.
        confidence_: For each task, the probability of its own label.
        agreeing_: For each task, how many answers equal its label.
        workers_: By worker: `answers`, the estimated `accuracy`, and the `error_rate` against
            `labels_`. Their most frequent mistake was to give `confused_with` where the label is
            `confused_label`, and `confusions` says how often. `group` has the same number for
            workers who copy each other, and 0 for the others.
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
        n_jobs: int | None = None,
    ) -> None:
        self.worker_weights = worker_weights
        self.detect_copying = detect_copying
        self.n_jobs = n_jobs

    def fit(self, data: Any, true_labels: Any = None) -> Self:
        """Aggregates `data`, which has the columns `task`, `worker` and `label`.

        `true_labels` is the gold: the true labels of some tasks, as a Series or dict. It shows
        which workers to trust, and it is also the result for its own tasks.
        """
        return self._fit(data, true_labels)

    def _fit_batch(self, data: Any, gold: Any, history: History | None) -> Self:
        return self._fit(data, gold, history)

    def _results(self) -> "pd.Series[Any]":
        return self.labels_

    def _one_task(self, history: History) -> OneTask:
        return OneTask(history, self.worker_weights, self.detect_copying)

    def _voters(self, job: Job) -> tuple[Floats | None, Codes | None]:
        weights = job.worker_weights(self.worker_weights)
        leaders = find_leaders(job, False, weights) if self.detect_copying else None
        return None if self.worker_weights is None else weights, leaders

    def learn(self, crowd: Crowd, state: State) -> Model:
        job, name = crowd.job, model_name(state, len(state.models), crowd.job.history)
        past = past_counts(job.history, name, job.worker_names, state) if job.history else None
        fitted = ConfusionModel(crowd, past).fit()
        details = {"answers": crowd.worker_answers}
        return Model(fitted.scores, fitted.accuracies, details, fitted.counts)

    def remember(self, state: State, job: Job) -> History:
        return extended(job.history, job.worker_names, state)

    def probabilities(self, view: ShardView, model: Model) -> Iterator[Floats]:
        # The answers to a task are never quite independent, so n of them count as about √n.
        powers = 1 / np.sqrt(np.maximum(view.judgments.task_weights(), 1))[:, None]
        blocks = zip(view.blocks(), super().probabilities(view, model), strict=True)
        for (start, end), rows in blocks:
            # Far smaller probabilities stand for zero, which a root must not raise.
            np.power(rows, powers[start:end], out=rows, where=rows > 1e-128)
            yield rows / rows.sum(axis=1, keepdims=True)

    def worker_columns(self, state: State, evidence: Any) -> dict[str, NDArray[Any]]:
        columns = super().worker_columns(state, evidence)
        return {"accuracy": columns["skill"]} if columns else {}

    def reliability(self, state: State) -> Reliability | None:
        if not state.models:
            return None
        errors = 1 - np.mean([model.skills for model in state.models], axis=0)
        answers = state.models[0].details["answers"]
        usual = np.average(errors, weights=answers + 1e-9)
        return Reliability(np.log((errors + 0.01) / (usual + 0.01)), answers)

    def _attributes(self, results: LabelResults) -> dict[str, Callable[[], Any]]:
        def workers() -> pd.DataFrame:
            answers = np.bincount(results.workers.codes, minlength=results.workers.count)
            columns = {"answers": answers} | self.worker_columns(results.state, None)
            tally = Tally.of(results.answers, results.values)
            columns |= tally.worker_columns(answers) | {
                "group": group_numbers(leaders, len(answers))
            }
            return pd.DataFrame(columns, results.workers.index)

        leaders, state = results.state.leaders, results.state
        warn_of_groups(named_groups(leaders, results.workers.index))
        skills = self.worker_columns(state, None).get("accuracy", np.zeros(0))
        return {
            "workers_": workers,
            "skills_": lambda: results.by_worker(skills, "skill"),
            "_history": lambda: self.remember(state, results.job),
        }
