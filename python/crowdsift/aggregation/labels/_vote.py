"""The majority vote, and the methods that weigh it by each worker's share of right answers."""

import math
from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd

from crowdsift._data.checks import non_negative, one_of, whole_number
from crowdsift._data.columns import Floats, align_by_id
from crowdsift.aggregation.core._estimator import OnUse
from crowdsift.aggregation.labels._crowd import Crowd, Scores
from crowdsift.aggregation.labels._estimator import LabelEstimator, LabelResults
from crowdsift.aggregation.labels._label_method import LabelState, Model
from crowdsift.errors import InputError


def _vote(crowd: Crowd, skills: Floats | None = None) -> Scores:
    return crowd.vote(skills)._replace(holds_gold=False)


def _skills_of(crowd: Crowd, skills: Any, default: float, advice: str) -> Floats:
    """The user's skills by worker code. With NaN as the `default`, a missing one is an error."""
    ids, found = crowd.job.worker_ids(), np.full(crowd.worker_count, default, np.float64)
    codes, given = align_by_id(skills, ids, "skills", expects_match=False)
    found[codes] = [non_negative(f"the skill of {key!r}", it) for key, it in given.items()]
    for worker in ids[np.isnan(found)].tolist():
        raise InputError(f"the worker {worker!r} has no skill: {advice}")
    return found


class MajorityVote(LabelEstimator):
    """Gives each task the label with the most votes. In a tie, the smallest label wins.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "label": ["cat", "cat", "dog"]})
    >>> crowdsift.MajorityVote().fit_predict(answers)[1]
    'cat'
    >>> crowdsift.MajorityVote().fit_predict(answers, {1: 0.2, 2: 0.2, 3: 0.9})[1]
    'dog'

    Args:
        default_skill: The skill of a worker who has none, with `on_missing_skill="value"`.
        on_missing_skill: For a worker who is not in the `skills` given to `fit`. `"error"` refuses,
            `"ignore"` leaves the worker out, and `"value"` uses `default_skill`.
        exact_labels: True compares the labels exactly as they are. By default, "Spam" and "spam"
            are one label and "spam,ads" may be a list, and a doubt such as "a" and "A" is an error.
            False is like the default, but takes "a" and "A" for one label and a doubtful list for
            a name.

    Attributes:
        labels_: The label of each task.
        probas_: For each task, each label's share of the vote.
        confidence_: For each task, its own label's share.
        agreeing_: For each task, how many answers equal its label.
        skills_: The share of each worker's answers that equal `labels_`.
    """

    needs_workers = False
    _skills: Any = None

    def __init__(
        self,
        default_skill: float | None = None,
        on_missing_skill: Literal["error", "ignore", "value"] = "error",
        *,
        exact_labels: bool | None = None,
    ) -> None:
        self.exact_labels = exact_labels
        self.default_skill = default_skill
        self.on_missing_skill = on_missing_skill

    def fit(self, data: Any, skills: "pd.Series[float] | dict[Any, float] | None" = None) -> Self:
        """Votes on `data`, which has `task`, `worker` and `label`. `skills` weigh the votes."""
        return self._fit(data, _skills=skills)

    def _weighted(self, crowd: Crowd) -> Scores:
        mode = one_of("on_missing_skill", self.on_missing_skill, ("error", "ignore", "value"))
        if (mode == "value") != (self.default_skill is not None):
            raise InputError("default_skill and on_missing_skill='value' must be given together")
        default = non_negative("default_skill", self.default_skill or 0)
        advice = "give one, or set on_missing_skill"
        skills = _skills_of(crowd, self._skills, math.nan if mode == "error" else default, advice)
        if mode == "ignore":
            answers = crowd.job.shards[0].answers()
            known = align_by_id(self._skills, crowd.job.worker_ids(), "skills")[0]
            counted = answers.tasks.codes[np.isin(answers.workers[0], known)]
            for task in np.flatnonzero(np.bincount(counted, minlength=crowd.task_count) == 0):
                raise InputError(f"no worker of task {answers.task_name(int(task))} has a skill")
        return _vote(crowd, skills)

    def learn(self, crowd: Crowd, state: LabelState) -> Model:
        scores = _vote(crowd) if self._skills is None else self._weighted(crowd)
        return Model(scores, crowd.agreement(scores))


class _VoteBySkill(LabelEstimator):
    """`fit` estimates the skills, and `predict` weighs a vote by them, also on new tasks."""

    def __init__(self, *, exact_labels: bool | None = None) -> None:
        self.exact_labels = exact_labels

    def _skills(self, crowd: Crowd) -> Floats:
        raise NotImplementedError

    def learn(self, crowd: Crowd, state: LabelState) -> Model:
        skills = self._skills(crowd)
        return Model(_vote(crowd, skills), skills)

    def _weighted_vote(self) -> MajorityVote:
        return MajorityVote(exact_labels=self.exact_labels)

    def _predicted(self, data: Any, name: str) -> Any:
        """The result is the very object that the attribute then has, unless a thread replaces
        it."""
        vote = self._weighted_vote().fit(data, skills := self.skills_)
        self._adopt(vote, skills_=skills, **{name: (found := getattr(vote, name))})
        return found

    def predict(self, data: Any) -> pd.Series:
        """Sets and returns `labels_` for `data`, whose workers `fit` must have seen."""
        return cast(pd.Series, self._predicted(data, "labels_"))

    def predict_proba(self, data: Any) -> pd.DataFrame:
        """Like `predict`, but returns `probas_`."""
        return cast(pd.DataFrame, self._predicted(data, "probas_"))


class Wawa(_VoteBySkill):
    """A vote in which each worker weighs as much as they agree with the plain majority vote.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.Wawa().fit(answers).skills_.idxmin()
    'w4'

    The name is short for "worker agreement with aggregate". It has `MajorityVote`'s attributes.
    """

    def _skills(self, crowd: Crowd) -> Floats:
        return crowd.agreement(_vote(crowd))


class GoldMajorityVote(_VoteBySkill):
    """A vote in which each worker weighs as much as their share of right answers on the gold.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> gold = {"photo-1": "cat", "photo-2": "dog"}
    >>> crowdsift.GoldMajorityVote().fit_predict(answers, gold)["photo-3"]
    'fox'

    It has `MajorityVote`'s attributes. Gold tasks are voted on like the others. A worker who met
    no gold task is not in `skills_`, and votes with the mean skill of those who did.
    """

    needs_gold = True

    def fit(self, data: Any, true_labels: Any) -> Self:  # type: ignore[override]
        """`true_labels` is the gold: the true labels of some tasks, as a Series or dict."""
        return self._fit(data, true_labels)

    def learn(self, crowd: Crowd, state: LabelState) -> Model:
        skills = crowd.agreement(None)
        if np.isnan(skills).all():
            raise InputError("this method needs gold for some of the tasks")
        return Model(_vote(crowd, np.where(np.isnan(skills), np.nanmean(skills), skills)), skills)

    def _attributes(self, results: LabelResults) -> OnUse:
        return {"skills_": lambda: results.by_worker(results.model.skills, "skill").dropna()}

    def _weighted_vote(self) -> MajorityVote:
        return MajorityVote(self.skills_.mean(), "value", exact_labels=self.exact_labels)


class ZeroBasedSkill(_VoteBySkill):
    """Repeats a weighted vote, and moves each skill towards the worker's agreement with it.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.ZeroBasedSkill().fit_predict(answers)["photo-3"]
    'fox'

    It has `MajorityVote`'s attributes.

    Args:
        n_iter: The number of rounds.
        lr_init: The share of the way that a skill moves in a round, at first.
        lr_steps_to_reduce, lr_reduce_factor: Every so many rounds, it is multiplied by the factor.
        eps: Every skill starts this much above the chance of a right guess.
        exact_labels: As for `MajorityVote`.
    """

    def __init__(
        self,
        n_iter: int = 100,
        lr_init: float = 1.0,
        lr_steps_to_reduce: int = 20,
        lr_reduce_factor: float = 0.5,
        eps: float = 1e-5,
        *,
        exact_labels: bool | None = None,
    ) -> None:
        self.exact_labels = exact_labels
        self.n_iter = n_iter
        self.lr_init = lr_init
        self.lr_steps_to_reduce = lr_steps_to_reduce
        self.lr_reduce_factor = lr_reduce_factor
        self.eps = eps

    def _check(self) -> None:
        whole_number("n_iter", self.n_iter, 0)
        whole_number("lr_steps_to_reduce", self.lr_steps_to_reduce, 1)
        for name in ("lr_init", "lr_reduce_factor", "eps"):
            non_negative(name, getattr(self, name))

    def _skills(self, crowd: Crowd) -> Floats:
        skills, rate = np.full(crowd.worker_count, 1 / crowd.label_count + self.eps), self.lr_init
        for step in range(1, self.n_iter + 1):
            rate *= 1 if step % self.lr_steps_to_reduce else self.lr_reduce_factor
            gaps = np.nan_to_num(crowd.agreement(_vote(crowd, skills)) - skills)
            if not gaps.any():
                # No later round would change anything.
                break
            skills = skills + rate * gaps
        return skills
