"""What history, the search for copying and the acceptance test achieve on real transcriptions.

The shipped model was fitted on these sets, so the figures show gains, and not what to expect.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd

import crowdsift
from benches.harness import DATA, side_by_side
from benches.tables import BATCHES, OVERHEAD
from crowdsift.aggregation.pipeline._acceptance import lowest_accepted
from tests.reference.crowds import read_real
from tests.reference.labels import read_real as read_labels

_FOLDS = 5


def _rates(truth: pd.Series, texts: pd.Series) -> np.ndarray:
    return np.asarray(
        crowdsift.word_error_rate(truth, texts[truth.index], average=None, normalize=True)
    )


def _in_batches(use: object, data: pd.DataFrame, tasks: pd.Index, size: int) -> pd.Series:
    batches = (tasks[start : start + size] for start in range(0, len(tasks), size))
    return pd.concat([use(data[data["task"].isin(batch)]) for batch in batches])


def _figures(name: str, quick: bool) -> dict[str, str]:
    data, truth = read_real(DATA, name)
    truth = truth.sample(frac=0.1 if quick else 1, random_state=0)
    data, found = data[data["task"].isin(truth.index)], {}
    two, plain = data.groupby("task").head(2), crowdsift.Consensus()
    for fold in range(_FOLDS):
        new = truth.index[fold::_FOLDS]
        taught = crowdsift.Consensus().fit(data[~data["task"].isin(new)], truth.drop(new))
        for answers, rows, tasks, size in [
            (7, data, new, 500),
            (2, two, new, 50),
            (2, two, new[:60], 1),
        ]:
            for history, use in [("without", plain.fit_predict), ("with", taught.predict)]:
                work = f"WER with {answers} answers a task in batches of {size}, {history} history"
                found.setdefault(work, []).extend(
                    _rates(truth[tasks], _in_batches(use, rows, tasks, size))
                )
    hit, five = truth[:300], data.groupby("task").head(5)
    pasted = data.groupby("task", as_index=False).last().query("task in @hit.index")
    honest = five[~five["task"].isin(hit.index) | (five.groupby("task").cumcount() < 2)]
    job = pd.concat([honest, *(pasted.assign(worker=f"copier {number}") for number in range(3))])
    for search in (False, True):
        work = f"WER where 3 of 5 workers paste one text, `detect_copying={search}`"
        found[work] = _rates(hit, crowdsift.Consensus(detect_copying=search).fit_predict(job))
    figures = {work: f"{100 * np.mean(rates):.1f}" for work, rates in found.items()}

    errors = np.minimum(_rates(truth, plain.fit_predict(data)), 1)
    confidences, draws = plain.confidence_[truth.index].to_numpy(), []
    for seed in range(1000):
        gold, rest = np.split(
            np.random.default_rng(seed).permutation(len(truth)), [len(truth) // 5 if quick else 500]
        )
        accepted = confidences[rest] >= lowest_accepted(confidences[gold], errors[gold], 0.05)
        draws.append((accepted.mean(), errors[rest][accepted].sum() > 0.05 * accepted.sum()))
    accepted, missed = np.mean(draws, axis=0)
    figures["Tasks accepted with `--max-error 0.05` and 500 gold tasks"] = f"{accepted:.0%}"
    return figures | {"Draws of that gold, of 1,000, that missed the target": f"{missed:.1%}"}


def daily_batches(quick: bool) -> None:
    with warnings.catch_warnings(action="ignore", category=crowdsift.CrowdsiftWarning):
        clean, other = (_figures(name, quick) for name in ("dev-clean", "dev-other"))
    for work in clean:
        BATCHES.add(work, clean[work], other[work])


def one_task(quick: bool) -> None:
    jobs = [
        (crowdsift.Consensus(), read_real(DATA, "dev-clean")[0], "text"),
        (crowdsift.LabelConsensus(), read_labels(DATA, "adult")[0], "label"),
    ]
    for method, data, column in jobs:
        tasks = [own.set_index("worker")[column].to_dict() for _, own in data.groupby("task")]
        batch, fitted = partial(type(method)().fit_predict, data), method.fit(data)
        singly = partial(lambda use, tasks: list(map(use, tasks)), fitted.predict_one, tasks)
        seconds, batch_seconds = side_by_side(singly, batch, repeats=1 if quick else 5)
        work = f"{type(method).__name__}'s `predict_one` for each of {len(tasks):,} tasks"
        OVERHEAD.compare(work, seconds, "all in one batch", batch_seconds)
