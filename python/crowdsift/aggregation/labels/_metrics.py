"""Measures of how much the workers agree, with crowd-kit's names and arguments."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd

from crowdsift._data.checks import one_of, whole_number
from crowdsift._data.columns import Column, Floats, Ids, align_by_id, factorize, merged_ids
from crowdsift._data.frames import Frame
from crowdsift._data.label_spelling import label_key
from crowdsift._data.names import AS_TYPED, label_places
from crowdsift.aggregation.core._agreement import IntervalAlpha, NominalAlpha, alpha
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.labels._label_sets import with_sets
from crowdsift.aggregation.labels._spelling import respelled
from crowdsift.aggregation.labels._vote import MajorityVote
from crowdsift.errors import CrowdsiftWarning, InputError, InputTypeError, MissingSkillError
from crowdsift.tables import frame_column
from crowdsift.tables.kinds import RatingCells

_VOTE = MajorityVote()
_DISTANCES = ("nominal", "ordinal", "interval")


def _ids(answers: Any, *names: str, exact: bool | None = None) -> list[Ids]:
    frame = Frame(answers)
    return [
        _labels(frame[it], exact) if it == "label" else merged_ids(frame[it], it) for it in names
    ]


def _labels(column: Column, exact: bool | None) -> Ids:
    labels = factorize(column := with_sets(column, "the column 'label'"), "label")
    if AS_TYPED.get():
        return labels
    return respelled(Answers.without_workers(labels, column), exact, None).values[0]


def _fitted(aggregator: Any, answers: Any, exact: bool | None) -> Any:
    """The default is shared by all callers, so it is never fitted itself."""
    return (MajorityVote(exact_labels=exact) if aggregator is _VOTE else aggregator).fit(answers)


def _masses(answers: Any, skills: Any, labels: int) -> tuple[Floats, Floats]:
    """For each answer: the probability that it gives to its own label, and to each other one."""
    (workers,) = _ids(answers, "worker")
    own = np.ones(workers.count)
    if skills is not None:
        codes, given = align_by_id(skills, workers.index, "workers_skills", expects_match=False)
        for worker in workers.index.delete(codes.tolist()).tolist():
            raise MissingSkillError(f"the worker {worker!r} has no skill")
        own[codes] = given.to_numpy(np.float64)
    if not ((own >= 0) & (own <= 1)).all():
        raise InputError("skills must be probabilities, from 0 to 1")
    return own[workers.codes], (1 - own[workers.codes]) / max(labels - 1, 1)


def _cells(groups: Ids, labels: Ids) -> tuple[np.ndarray, ...]:
    """The pairs of group and label that occur: each row's pair, and each pair's group and label."""
    of_rows = groups.codes.astype(np.int64) * labels.count + labels.codes
    keys, rows = np.unique(of_rows, return_inverse=True)
    return rows, *np.divmod(keys, max(labels.count, 1))


def _alpha_by_distance(tasks: Ids, labels: Ids, distance: Callable[[Any, Any], float]) -> float:
    from scipy import sparse

    sizes, names = np.bincount(tasks.codes), labels.index.tolist()
    weights = np.where(sizes > 1, 1 / np.maximum(sizes - 1, 1), 0)[tasks.codes]
    plain, weighted = (
        sparse.csr_array((it, (tasks.codes, labels.codes)), (len(sizes), len(names)))
        for it in (np.ones(len(weights)), weights)
    )
    # An answer is not paired with itself.
    pairs = (weighted.T @ plain).toarray() - np.diag(np.bincount(labels.codes, weights, len(names)))
    table = np.array([[distance(a, b) for b in names] for a in names], np.float64)
    totals = pairs.sum(axis=0)
    return alpha(totals.sum(), (pairs * table).sum(), totals @ table @ totals)


def _alpha_of_numbers(answers: Any, column: str, is_ordinal: bool) -> float:
    values: np.ndarray
    cells, (tasks,) = Frame(answers)[column], _ids(answers, "task")
    if is_ordinal and isinstance(cells, pd.Series) and getattr(cells.dtype, "ordered", False):
        values = cells.cat.codes.where(cells.notna()).to_numpy(np.float64)
    else:
        values = frame_column(answers, column, RatingCells()).to_numpy()
    for row in np.flatnonzero(np.isnan(values))[:1]:
        raise InputError(f"the column {column!r} is empty in row {row}: drop such rows")
    if is_ordinal:
        # Krippendorff's ordinal distance is the difference of the values' mean ranks.
        codes = np.unique(values, return_inverse=True)[1]
        counts = np.bincount(codes, np.bincount(tasks.codes)[tasks.codes] > 1)
        values = (counts.cumsum() - counts / 2)[codes]
    return IntervalAlpha.of("", tasks.codes, values.astype(float)).value


def alpha_krippendorff(
    answers: Any,
    distance: Literal["nominal", "ordinal", "interval"] | Callable[[Any, Any], float] | None = None,
    *,
    exact_labels: bool | None = None,
) -> float:
    """Krippendorff's alpha: 1 if the workers always agree, and 0 if only as often as by chance.

    >>> answers = pd.DataFrame({"task": [1, 1, 2, 2], "label": [1, 2, 5, 5]})
    >>> round(crowdsift.alpha_krippendorff(answers), 2)
    0.4
    >>> round(crowdsift.alpha_krippendorff(answers, "interval"), 2)
    0.94

    Args:
        answers: A frame with `task`, and `label` or `rating`. Tasks with one answer play no part.
        distance: How far apart two answers are. With `"nominal"`, they are equal or not. With
            `"ordinal"`, only the order of the numbers counts, or that of an ordered categorical.
            With `"interval"`, their difference counts. You may also give a function of two labels.
            The default is nominal for `label`, and interval for `rating`.
        exact_labels: As for `MajorityVote`, here and in the other measures.
    """
    column = "rating" if "rating" in (frame := Frame(answers)) and "label" not in frame else "label"
    if distance is None:
        distance = "interval" if column == "rating" else "nominal"
    if callable(distance) or one_of("distance", distance, _DISTANCES) == "nominal":
        tasks, labels = _ids(answers, "task", column, exact=exact_labels)
        if labels.count == 1:
            return 1.0
        if callable(distance):
            found = _alpha_by_distance(tasks, labels, distance)
        else:
            found = NominalAlpha.of(tasks, labels).value
    else:
        found = _alpha_of_numbers(answers, column, distance == "ordinal")
    if np.isnan(found):
        raise InputError("alpha needs a task with at least two answers")
    return found


def consistency(
    answers: Any,
    workers_skills: Any = None,
    aggregator: Any = _VOTE,
    by_task: bool = False,
    *,
    exact_labels: bool | None = None,
) -> "float | pd.Series[float]":
    """The probability that the aggregated label is right, if each worker is right as often as
    their skill says. It is the mean over the tasks, or with `by_task` a Series.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "label": ["cat", "cat", "dog"]})
    >>> round(crowdsift.consistency(answers, {1: 0.8, 2: 0.8, 3: 0.8}), 2)
    0.8

    `aggregator` gives the labels, and the skills unless `workers_skills` are given.
    """
    tasks, labels = _ids(answers, "task", "label", exact=exact_labels)
    fitted = _fitted(aggregator, answers, exact_labels)
    skills = fitted.skills_ if workers_skills is None else workers_skills
    # Zero has no logarithm. This stands for it, and is far below any real sum of logarithms.
    zero = -1e7
    masses = np.array(_masses(answers, skills, labels.count))
    own, other = np.log(masses, out=np.full(masses.shape, zero), where=masses > 0)
    rows, cell_tasks, cell_labels = _cells(tasks, labels)
    # The log probability of a label that nobody gave, and that of each label that somebody gave.
    absent = np.bincount(tasks.codes, other, tasks.count)
    present = absent[cell_tasks] + np.bincount(rows, own - other)
    absentees = labels.count - np.bincount(cell_tasks, minlength=tasks.count)
    top = np.where(absentees > 0, absent, -np.inf)
    np.maximum.at(top, cell_tasks, present)
    present, absent = np.exp(present - top[cell_tasks]), np.exp(np.minimum(absent - top, 0))
    winners = labels.index.get_indexer(pd.Index(fitted.labels_.reindex(tasks.index)))
    won, is_winner = absent.copy(), cell_labels == winners[cell_tasks]
    won[cell_tasks[is_winner]] = present[is_winner]
    shares = won / (np.bincount(cell_tasks, present, tasks.count) + absentees * absent)
    found = pd.Series(np.where(top > zero / 2, shares, 0.0), tasks.index)
    return found if by_task else float(found.mean())


def uncertainty(
    answers: Any,
    workers_skills: Any = None,
    aggregator: Any = None,
    compute_by: str = "task",
    aggregate: bool = True,
    *,
    exact_labels: bool | None = None,
) -> "float | pd.Series[float]":
    """The entropy of the labels in nats: 0 if they are all the same, and more the more they vary.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2], "label": ["cat", "dog"]})
    >>> round(crowdsift.uncertainty(answers), 3)
    0.693

    Args:
        workers_skills, aggregator: Either gives skills. An answer then counts for its own label as
            much as its worker's skill, and the rest is spread over the other labels.
        compute_by: The column to group the answers by, such as `"worker"`.
        aggregate: True gives the mean over the groups, and False a Series.
    """
    from scipy.special import entr

    groups, labels = _ids(answers, compute_by, "label", exact=exact_labels)
    if workers_skills is None and aggregator is not None:
        workers_skills = _fitted(aggregator, answers, exact_labels).skills_
    own, other = _masses(answers, workers_skills, labels.count)
    rows, cell_groups, _ = _cells(groups, labels)
    absent = np.bincount(groups.codes, other, groups.count)
    present = np.maximum(absent[cell_groups] + np.bincount(rows, own - other), 0)
    absentees = labels.count - np.bincount(cell_groups, minlength=groups.count)
    totals = np.bincount(cell_groups, present, groups.count) + absentees * absent
    totals = np.maximum(totals, 1e-300)
    entropy = np.bincount(cell_groups, entr(present / totals[cell_groups]), groups.count)
    found = pd.Series(entropy + absentees * entr(absent / totals), groups.index)
    return float(found.mean()) if aggregate else found


def accuracy_on_aggregates(
    answers: pd.DataFrame,
    aggregator: Any = _VOTE,
    aggregates: Any = None,
    by: Any = None,
    *,
    exact_labels: bool | None = None,
) -> "float | pd.Series[float]":
    """The share of the answers that equal their task's label. A repeated answer counts once.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "label": ["cat", "cat", "dog"]})
    >>> crowdsift.accuracy_on_aggregates(answers, by="worker").to_dict()
    {1: 1.0, 2: 1.0, 3: 0.0}

    Args:
        answers: A pandas frame with `task`, `worker` and `label`, and perhaps `weight`.
        aggregator, aggregates: The labels by task, or else the method that finds them.
        by: A column to group the answers by. The result is then a Series.
    """
    _require_pandas(answers)
    if aggregates is None and aggregator is None:
        raise InputError("give an aggregator or aggregates")
    tasks, workers, labels = _ids(answers, "task", "worker", "label", exact=exact_labels)
    if aggregates is None:
        aggregates = _fitted(aggregator, answers, exact_labels).labels_
    codes, known = align_by_id(aggregates, tasks.index, "aggregates")
    reference = np.full(tasks.count, -2)
    given = factorize(with_sets(known, "aggregates"), "aggregates")
    places = label_places(labels.index, given.index)
    if not (exact_labels or AS_TYPED.get()):
        by_key = {label_key(label): place for place, label in enumerate(labels.index.tolist())}
        places[places < 0] = [by_key.get(label_key(it), -1) for it in given.index[places < 0]]
    reference[codes] = places[given.codes]
    rows = pd.DataFrame({"task": tasks.codes, "worker": workers.codes, "label": labels.codes})
    kept = (reference[tasks.codes] > -2) & ~rows.duplicated(keep="last").to_numpy()
    weights = answers["weight"].to_numpy(np.float64) if "weight" in answers else np.ones(len(rows))
    right = weights * (reference[tasks.codes] == labels.codes)
    if by is None:
        return float(right[kept].sum() / weights[kept].sum()) if kept.any() else float("nan")
    sums = answers.assign(_right=right, _weight=weights)[kept].groupby(by, observed=True)
    return (sums["_right"].sum() / sums["_weight"].sum()).rename(None)


def entropy_threshold(
    answers: pd.DataFrame,
    workers_skills: Any = None,
    percentile: float = 10,
    min_answers: int = 2,
    *,
    exact_labels: bool | None = None,
) -> pd.DataFrame:
    """Removes the answers of the workers whose labels vary least, such as those who always tick
    the first box. It returns the other rows.

    >>> answers = pd.DataFrame({"task": [1, 2] * 3, "worker": [1, 1, 2, 2, 3, 3]})
    >>> answers["label"] = ["cat", "dog", "cat", "dog", "cat", "cat"]
    >>> crowdsift.entropy_threshold(answers)["worker"].unique().tolist()
    [1, 2]

    Args:
        workers_skills: As for `uncertainty`, by which the workers are ranked.
        percentile: Workers at or below this percentile go, but never those who vary most.
        min_answers: Workers with fewer answers are kept without being judged.
    """
    _require_pandas(answers)
    (workers,) = _ids(answers, "worker")
    is_judged = np.bincount(workers.codes) >= whole_number("min_answers", min_answers, 0)
    if not is_judged.any():
        return answers.copy()
    judged = answers[is_judged[workers.codes]]
    found = uncertainty(judged, workers_skills, None, "worker", False, exact_labels=exact_labels)
    entropy = np.asarray(found)
    is_removed = is_judged.copy()
    # Equal entropies may differ by rounding.
    is_low = entropy <= np.percentile(entropy, percentile) + 1e-12
    is_removed[is_judged] = is_low & (entropy < entropy.max() - 1e-12)
    kept = answers[~is_removed[workers.codes]]
    if len(kept) <= len(answers) // 2:
        message = f"only {len(kept):,} of {len(answers):,} answers are left: lower the percentile"
        warnings.warn(message, CrowdsiftWarning, stacklevel=2)
    return kept


def _require_pandas(answers: object) -> None:
    if not isinstance(answers, pd.DataFrame):
        raise InputTypeError(f"answers must be a pandas frame, not {type(answers).__name__}")
