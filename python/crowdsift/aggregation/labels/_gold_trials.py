"""Decides the gold tasks as if their labels were unknown, to see how far the confidence holds.

A worker's record rests on the gold too, so a task would vouch for itself. Each fifth of the gold is
therefore taken out of the fitted counts, and is then fitted as a small batch without its labels.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from crowdsift._data.columns import Floats, factorize, take
from crowdsift._engine.runners import LocalRunner
from crowdsift.aggregation.core._hashes import id_hashes
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.core._shard import Answers, MemoryShard, Shard, Truths, row_of_task
from crowdsift.aggregation.labels._calibration import counted_trials
from crowdsift.aggregation.labels._confusion_model import ConfusionModel, Counts, added_counts
from crowdsift.aggregation.labels._crowd import Scores
from crowdsift.aggregation.labels._label_method import LabelMethod, LabelState, Model
from crowdsift.aggregation.labels._label_sets import members

_FOLDS = 5
_MOST_TASKS = 5000
# The other tasks' counts are settled, so a few rounds are enough.
_ROUNDS = 10
_LEAST_STANDARD_ERRORS = 3.0


def _first_tasks(rows: pd.DataFrame) -> pd.DataFrame:
    tasks = np.unique(rows["task"])
    return rows if len(tasks) <= _MOST_TASKS else rows[rows["task"] < tasks[_MOST_TASKS]]


def _gold_rows(
    shard: Shard, method: LabelMethod, state: LabelState, *, threads: int
) -> tuple[pd.DataFrame, Floats]:
    """Also gives the count, sum and squares of the vote's shares, for other tasks and for gold."""
    answers = shard.answers()
    (values, true_values), tasks = answers.values, answers.tasks
    shares, is_gold = np.ones(tasks.count), np.isin(np.arange(tasks.count), answers.truths.tasks)
    for view, _ in method.views(shard, state, threads):
        bonus = np.ones(len(view.judgments.pair_weights()))
        vote = Scores(np.zeros(view.labels[1]), bonus=bonus, is_vote=True, holds_gold=False)
        shares *= view.judgments.winners(view.labels, vote, threads)[1]
    places = row_of_task(answers.truths.tasks, tasks.count)
    rows = np.flatnonzero(is_gold[tasks.codes])
    names, own = pd.Series(values.index, dtype=object), tasks.codes[rows]
    found = {"task": id_hashes(tasks)[own], "worker": answers.workers[0][rows]}
    found["label"] = take(names, values.codes[rows])
    found["truth"] = take(names, true_values[places[own]])
    found["weight"] = np.ones(len(rows)) if answers.weights is None else answers.weights[rows]
    sums = np.stack([np.bincount(is_gold, shares**power, 2) for power in range(3)])
    return _first_tasks(pd.DataFrame(found)), sums.astype(np.float64)


def _is_easier(sums: Floats) -> bool:
    """Whether the workers agree more on the gold than on the other tasks, as on control tasks."""
    means = sums[1] / np.maximum(sums[0], 1)
    variance = sums[2].sum() / sums[0].sum() - (sums[1].sum() / sums[0].sum()) ** 2
    error = np.sqrt(max(variance, 0) * (1 / np.maximum(sums[0], 1)).sum())
    return bool(sums[0, 0] and means[1] - means[0] > _LEAST_STANDARD_ERRORS * error + 1e-9)


def _try_fold(
    method: LabelMethod, job: Job, state: LabelState, totals: list[Counts], rows: pd.DataFrame
) -> tuple[Floats, list[bool]]:
    tasks, workers = factorize(rows["task"], "task"), (rows["worker"].to_numpy(), job.worker_count)
    truths = rows["truth"].iloc[row_of_task(tasks.codes, tasks.count)]
    answers = Answers(tasks, workers, rows["label"], weights=rows["weight"].to_numpy())
    gold = replace(answers, truths=Truths(np.arange(tasks.count, dtype=np.uint32), truths))
    runner = LocalRunner(1)
    small = [replace(job, shards=[MemoryShard(it)], runner=runner) for it in (gold, answers)]
    crowds = (method.crowds(it, state, method.census(it, state.voters)[1]) for it in small)
    trial = replace(state, keys=[], models=[])
    for keys, model, total, known, crowd in zip(
        state.keys, state.models, totals, *crowds, strict=True
    ):
        scores = model.scores.of(np.searchsorted(keys, known.keys))
        own = ConfusionModel(known, None).counts_at(scores)
        fitted = ConfusionModel(crowd, added_counts(total, own, -1)).fit(_ROUNDS)
        trial.keys.append(crowd.keys)
        trial.models.append(Model(fitted.scores, fitted.accuracies))
    found = method.decide(small[1].shards[0], trial, threads=1)
    pairs = zip(found.values.take(found.codes), truths, strict=True)
    return np.asarray(found.confidences), [members(a) == members(b) for a, b in pairs]


def gold_trials(method: LabelMethod, job: Job, state: LabelState, totals: list[Counts]) -> Floats:
    """`totals` are each model's counts, of this batch and the earlier ones."""
    parts = job.map(_gold_rows, method, state, title="Checking")
    rows, sums = next(parts)
    for more, more_sums in parts:
        rows, sums = _first_tasks(pd.concat([rows, more]) if len(more) else rows), sums + more_sums
    folds = (own for _, own in rows.groupby(rows["task"] % _FOLDS))
    found = zip(*(_try_fold(method, job, state, totals, it) for it in folds), strict=True)
    confidences, is_right = map(np.concatenate, found)
    return counted_trials(confidences, is_right, not _is_easier(sums))
