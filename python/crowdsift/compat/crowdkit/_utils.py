"""The public functions of `crowdkit.aggregation.utils`."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from crowdsift._data.checks import one_of
from crowdsift.errors import InputError

__all__ = [
    "add_skills_to_data",
    "clone_aggregator",
    "evaluate",
    "evaluate_equal",
    "evaluate_in",
    "factorize",
    "get_accuracy",
    "get_most_probable_labels",
    "manage_data",
    "named_series_attrib",
    "normalize_rows",
]
_Aggregator = TypeVar("_Aggregator")


def clone_aggregator(aggregator: _Aggregator) -> _Aggregator:
    """A new aggregator with the same parameters, and without results."""
    if hasattr(aggregator, "get_params"):
        return type(aggregator)(**aggregator.get_params())
    own = {name: it for name, it in vars(aggregator).items() if "_" not in (name[0], name[-1])}
    return type(aggregator)(**own)


def evaluate_in(row: pd.Series) -> int:
    return int(row["label_pred"] in row["label_true"])


def evaluate_equal(row: pd.Series) -> int:
    return int(row["label_pred"] == row["label_true"])


def evaluate(
    df_true: pd.DataFrame,
    df_pred: pd.DataFrame,
    evaluate_func: Callable[[pd.Series], int] = evaluate_in,
) -> float:
    """The share of the tasks whose predicted label is right. Both frames have `task` and
    `label`."""
    both = df_true.merge(df_pred, on="task", suffixes=("_true", "_pred"))
    if len(both) != len(df_true):
        raise InputError(
            f"{len(df_true):,} tasks have a true label, but {len(both):,} a prediction"
        )
    return float(np.mean([evaluate_func(row) for _, row in both.iterrows()]))


def factorize(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted values, and an array of the same shape with their codes."""
    values, codes = np.unique(data, return_inverse=True)
    return values, codes.reshape(data.shape)


def get_most_probable_labels(proba: pd.DataFrame) -> pd.Series:
    return proba.idxmax(axis="columns") if proba.size else pd.Series([], dtype=object)


def normalize_rows(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.div(scores.sum(axis="columns"), axis="index")


def manage_data(
    data: pd.DataFrame, weights: pd.Series | None = None, skills: pd.Series | None = None
) -> pd.DataFrame:
    """The answers with each task's `weight` and each worker's `skill`, which are 1 by default."""
    return data[["task", "worker", "label"]].assign(
        weight=1 if weights is None else data["task"].map(weights),
        skill=1 if skills is None else data["worker"].map(skills),
    )


def get_accuracy(data: pd.DataFrame, true_labels: pd.Series, by: str | None = None) -> Any:
    """The share of right answers, in all or `by` a column. A task may have several true labels."""
    columns = ["task", "worker", "label", *({"weight"} & set(data))]
    rows = (
        data[columns]
        .reset_index(drop=True)
        .join(true_labels.dropna().rename("true_label"), "task", "inner")
    )
    weights = rows.get("weight", 1)
    rows = rows.assign(weight=weights, score=weights * (rows["label"] == rows["true_label"]))
    rows = rows.sort_values("score", kind="stable").drop_duplicates(
        ["task", "worker", "label"], keep="last"
    )
    sums = (rows if by is None else rows.groupby(by))[["score", "weight"]].sum()
    share = sums["score"] / sums["weight"]
    return share if by is None else share.rename(None)


def add_skills_to_data(
    data: pd.DataFrame, skills: pd.Series, on_missing_skill: str, default_skill: float | None
) -> pd.DataFrame:
    """The answers with each worker's `skill`. The other arguments are those of `MajorityVote`."""
    mode = one_of("on_missing_skill", on_missing_skill, ("error", "ignore", "value"))
    if (mode == "value") != (default_skill is not None):
        raise InputError("default_skill and on_missing_skill='value' must be given together")
    rows = data.assign(skill=data["worker"].map(skills))
    if default_skill is not None:
        return rows.fillna({"skill": default_skill})
    known = rows.dropna(subset="skill")
    if mode == "error" and len(known) < len(rows):
        raise InputError(f"{len(rows) - len(known):,} answers are from workers who have no skill")
    for task in rows["task"][~rows["task"].isin(known["task"])][:1]:
        raise InputError(f"no worker of task {task!r} has a skill")
    return known


def named_series_attrib(name: str) -> Any:
    """For a class of the package attrs: an attribute that gives its Series this name."""
    import attr  # type: ignore[import-not-found, unused-ignore]

    return attr.ib(
        init=False, converter=lambda it: it.rename(name), on_setattr=attr.setters.convert
    )
