"""Dawid and Skene's method (1979), and its variant with one number for each worker."""

import math
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import non_negative, one_of, whole_number
from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._estimator import OnUse
from crowdsift.aggregation.labels._crowd import Crowd, Scores, Sums
from crowdsift.aggregation.labels._estimator import LabelEstimator, LabelResults
from crowdsift.aggregation.labels._label_method import LabelState, Model
from crowdsift.errors import InputError

_LEAST = 1e-10
# Every count starts at the first of these, and a count of right answers has the second too.
# Without them, a worker with few answers looks perfect.
_SMOOTHING, _RIGHT_AT_FIRST = 0.1, 1.0
# The pairs of worker and label that occur, times the labels. A round holds several such tables.
_MOST_CELLS = 200_000_000


class DawidSkene(LabelEstimator):
    """Learns which labels each worker confuses, and weighs the answers by that.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.DawidSkene().fit_predict(answers)["photo-3"]
    'fox'

    It starts from the majority vote, and alternates between estimating the workers' confusions
    and the tasks' labels (Dawid and Skene 1979). Its probabilities are often far too sure.

    Args:
        n_iter: The most rounds.
        tol: It stops once a round raises the log likelihood of an answer by less than this.
        initial_error_strategy: What to do with the `initial_error` given to `fit`. `"assign"`
            starts from it, and `"addition"` adds it to the counts of the first round.
        exact_labels: As for `MajorityVote`.

    Attributes:
        labels_, probas_, confidence_, agreeing_: As for `MajorityVote`, with probabilities.
        skills_: The expected share of each worker's answers that are right.
        priors_: The share of the tasks that have each label.
        errors_: For each worker and label that they gave, a row with the probability that they
            give it, for each true label.
        loss_history_: The measure that `tol` applies to, after each round.
    """

    priors_: "pd.Series[float]"
    errors_: pd.DataFrame
    loss_history_: list[float]
    _initial_error: pd.DataFrame | None = None
    _with_counts = True
    _as_crowdkit = False

    def __init__(
        self,
        n_iter: int = 100,
        tol: float = 1e-5,
        initial_error_strategy: Literal["assign", "addition"] | None = None,
        *,
        exact_labels: bool | None = None,
    ) -> None:
        self.exact_labels = exact_labels
        self.n_iter = n_iter
        self.tol = tol
        self.initial_error_strategy = initial_error_strategy

    def _check(self) -> None:
        whole_number("n_iter", self.n_iter, 0)
        non_negative("tol", abs(self.tol) if self.tol != -math.inf else 0)
        if self.initial_error_strategy is not None:
            one_of("initial_error_strategy", self.initial_error_strategy, ("assign", "addition"))

    @property
    def _tasks_as_met(self) -> bool:  # type: ignore[override]
        return self.n_iter > 0

    def fit(
        self, data: Any, true_labels: Any = None, initial_error: pd.DataFrame | None = None
    ) -> Self:
        """Aggregates `data`, which has `task`, `worker` and `label`. `true_labels` is the gold, as
        a Series or dict by task. `initial_error` is shaped like `errors_`."""
        return self._fit(data, true_labels, _initial_error=initial_error)

    def _first_counts(self, crowd: Crowd, state: LabelState, counts: Floats) -> Floats:
        given, strategy = self._initial_error, self.initial_error_strategy
        if given is None or strategy is None:
            return counts
        if list(getattr(given.index, "names", ())) != ["worker", "label"]:
            raise InputError("the index of initial_error must have the levels worker and label")
        pairs = [crowd.job.worker_ids()[crowd.workers], state.labels[crowd.labels]]
        own = given.reindex(pd.MultiIndex.from_arrays(pairs), columns=state.labels).astype(float)
        if ((own < 0) | (own == math.inf)).any(axis=None):
            raise InputError("initial_error must not be negative or infinite")
        if strategy == "addition":
            return np.asarray(counts + own.fillna(0))
        for pair in own.index[own.isna().any(axis=1)].tolist():
            raise InputError(f"initial_error lacks values for the worker and label {pair!r}")
        if (given <= 1).all(axis=None) and not np.allclose(given.groupby("worker").sum(), 1):
            raise InputError("each worker's probabilities in initial_error must sum to 1 by column")
        return own.to_numpy()

    def _maximise(self, crowd: Crowd, sums: Sums, log_prior: Floats) -> tuple[Scores, float]:
        """The M step. Also gives the expected log probability of the answers."""
        if self._as_crowdkit:
            counts = np.maximum(sums.counts, _LEAST)
        else:
            counts = sums.counts + _SMOOTHING
            counts[np.arange(len(counts)), crowd.labels] += _RIGHT_AT_FIRST
        table, expected = _core.log_shares(crowd.coded_workers, counts.ravel(), crowd.label_count)
        return Scores(log_prior, table.reshape(counts.shape)), expected

    def _prior(self, sums: Sums, first: Sums) -> Floats:
        return np.maximum(sums.states / float(np.add.reduce(sums.states)), _LEAST)

    def learn(self, crowd: Crowd, state: LabelState) -> Model:
        if self._with_counts and len(crowd.keys) * crowd.label_count > _MOST_CELLS:
            raise InputError(
                f"{crowd.label_count:,} labels are too many to learn the confusions of "
                f"{crowd.worker_count:,} workers: use LabelConsensus or OneCoinDawidSkene"
            )
        scores, history = crowd.vote(), [-math.inf]
        first = sums = crowd.sums(scores, self._with_counts)
        start = sums._replace(counts=self._first_counts(crowd, state, sums.counts))
        prior = self._prior(sums, first)
        fitted, _ = self._maximise(crowd, start, np.log(prior))
        for _ in range(self.n_iter):
            scores = fitted
            sums = crowd.sums(scores, self._with_counts)
            prior = self._prior(sums, first)
            fitted, expected = self._maximise(crowd, sums, np.log(prior))
            # crowd-kit counts the prior once for each answer, so its measure can fall.
            counted = sums.by_answers if self._as_crowdkit else sums.states
            bound = expected + float(counted @ fitted.prior) + sums.entropy
            history.append(bound / crowd.total)
            if history[-1] - history[-2] < self.tol:
                break
        pairs = np.arange(len(crowd.keys))
        right = sums.right if sums.right.size else sums.counts[pairs, crowd.labels]
        skills = crowd.by_worker(right) / np.maximum(crowd.worker_answers, _LEAST)
        details = {"priors": prior, "table": fitted.table, "history": history[1:]}
        return Model(scores, skills, details)

    def _errors(
        self, results: LabelResults, workers: NDArray[np.intp], labels: NDArray[np.intp]
    ) -> Floats:
        """By pair: the probability of its label, for each true label."""
        return np.asarray(np.exp(results.model.details["table"]))

    def _attributes(self, results: LabelResults) -> OnUse:
        if results.state.has_sets:
            return {}
        answers, labels, details = results.answers, results.state.labels, results.model.details

        def errors() -> pd.DataFrame:
            if not details:
                return pd.DataFrame()
            keys = results.state.keys[0]
            given = answers.workers[0].astype(np.int64) * len(labels) + answers.values[0].codes
            order, pairs = np.searchsorted(keys, pd.unique(given)), np.divmod(keys, len(labels))
            index = [results.workers.index[pairs[0][order]], labels[pairs[1][order]]]
            rows = self._errors(results, *pairs)[order]
            return pd.DataFrame(rows, pd.MultiIndex.from_arrays(index), labels.rename(None))

        return {
            "priors_": lambda: pd.Series(details.get("priors"), labels, float, "prior"),
            "errors_": errors,
            "loss_history_": lambda: details.get("history", []),
            "skills_": lambda: results.by_worker(results.model.skills, "skill", is_as_met=True),
        }


class OneCoinDawidSkene(DawidSkene):
    """`DawidSkene` with one number for each worker: how often they are right.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.OneCoinDawidSkene().fit(answers).skills_.idxmin()
    'w4'

    It has the same parameters and attributes, but `initial_error_strategy` has no effect. The
    labels' priors stay at their shares of the vote, since one label can otherwise take all tasks.
    """

    _with_counts = False

    def fit(self, data: Any, true_labels: Any = None) -> Self:  # type: ignore[override]
        """Aggregates `data`. `true_labels` is the gold, as a Series or dict by task."""
        return self._fit(data, true_labels)

    def _prior(self, sums: Sums, first: Sums) -> Floats:
        return super()._prior(sums if self._as_crowdkit else first, first)

    def _maximise(self, crowd: Crowd, sums: Sums, log_prior: Floats) -> tuple[Scores, float]:
        right, answers = crowd.by_worker(sums.right), crowd.worker_answers
        logs = np.log(_coin(right / np.maximum(answers, _LEAST), crowd.label_count))
        bonus = logs[0] - logs[1]
        expected = float(np.add.reduce(right * bonus + answers * logs[1]))
        return Scores(log_prior, bonus=bonus[crowd.workers]), expected

    def _errors(
        self, results: LabelResults, workers: NDArray[np.intp], labels: NDArray[np.intp]
    ) -> Floats:
        count = len(results.state.labels)
        hit, miss = _coin(results.model.skills[workers, None], count)
        return np.asarray(np.where(labels[:, None] == np.arange(count), hit, miss))


def _coin(skills: Floats, labels: int) -> Floats:
    """The probability of the true label, and that of each other label."""
    both = np.array([skills, (1 - skills) / max(labels - 1, 1)])
    np.minimum(np.maximum(both, _LEAST, out=both), 1 - _LEAST, out=both)
    return both
