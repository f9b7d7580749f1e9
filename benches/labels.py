"""The methods for labels: their speed beside crowd-kit, their accuracy, and their memory."""

from functools import partial

import numpy as np
import pandas as pd
from crowdkit import aggregation as crowdkit

import crowdsift
from benches.harness import DATA, peak_megabytes, side_by_side
from benches.tables import FEW_ANSWERS, LABEL_QUALITY, LABEL_SPEED, MEMORY
from crowdsift.compat import crowdkit as compat
from tests.reference.labels import (
    REAL_SETS,
    accuracy_and_log_loss,
    accuracy_of_vote,
    read_real,
    thinned,
)

_COMPARED = ("MajorityVote", "DawidSkene", "OneCoinDawidSkene", "ZeroBasedSkill", "GLAD", "MACE")
_LARGE_JOB = """
import numpy as np, pandas as pd, crowdsift
random, tasks, labels = np.random.default_rng(0), {answers} // 5, {labels}
data = pd.DataFrame({{"task": np.repeat(np.arange(tasks), 5)}})
data["worker"] = random.integers({workers}, size=len(data))
data["label"] = np.repeat(random.integers(labels, size=tasks), 5)
wrong = random.random(len(data)) < 0.3
data.loc[wrong, "label"] = random.integers(labels, size=wrong.sum())
crowdsift.LabelConsensus().fit_predict(data)
"""


def label_speed(quick: bool) -> None:
    for name in ("adult", "product"):
        data, gold = read_real(DATA, name)
        data = data[data["task"].isin(gold.index[:50])] if quick else data
        for method in _COMPARED:
            ours, peer = getattr(compat, method)(), getattr(crowdkit, method)()
            is_brief = method == "MajorityVote" or (method, name) == ("DawidSkene", "adult")
            calls = partial(ours.fit_predict, data), partial(peer.fit, data)
            seconds, peer_seconds = side_by_side(
                *calls, repeats=15 if is_brief else 1, runs_per_turn=(21, 1)
            )
            found = ours.labels_
            if method == "ZeroBasedSkill":
                # Its own `predict` fails with today's scikit-learn.
                peer = crowdkit.MajorityVote().fit(data, peer.skills_)
            if method in ("GLAD", "MACE"):
                known = gold[gold.index.isin(found.index)]
                right = [(it[known.index] == known).mean() for it in (found, peer.labels_)]
                assert quick or right[0] >= right[1] - 0.005
            else:
                assert found.equals(peer.labels_)
            work = f"{method} on `{name}`, {len(data):,} answers"
            LABEL_SPEED.compare(work, seconds, "crowd-kit", peer_seconds)


def label_quality(quick: bool) -> None:
    sets = [read_real(DATA, name) for name in REAL_SETS[1 : 3 if quick else None] + REAL_SETS[:1]]
    names = ("MajorityVote", "Wawa", *_COMPARED[1:], "LabelConsensus")
    methods = {f"`{name}`": getattr(crowdsift, name) for name in names}
    methods |= {f"`{name}` from `compat`": getattr(compat, name) for name in _COMPARED[1:3]}
    vote = None
    for name, method in methods.items():
        found = np.array([accuracy_and_log_loss(method().fit(data), gold) for data, gold in sets]).T
        vote = found[0] if vote is None else vote
        figures = (
            f"{found[0].mean():.1f}",
            f"{(found[0] - vote).min():+.1f}",
            f"{found[1].mean():.2f}",
        )
        LABEL_QUALITY.add(name, *figures)


def few_answers(quick: bool) -> None:
    sets, seeds = [read_real(DATA, name) for name in REAL_SETS], range(1 if quick else 20)

    def both(data: pd.DataFrame, gold: pd.Series) -> tuple[float, float]:
        fitted = crowdsift.LabelConsensus().fit(data)
        return accuracy_of_vote(data, gold), accuracy_and_log_loss(fitted, gold)[0]

    for answers in (1, 1.1, 2, 3):
        found = [[both(thinned(data, answers, it), gold) for it in seeds] for data, gold in sets]
        vote, ours = np.mean(found, axis=1).T
        worst = f"{(ours - vote).min().round(1) + 0:+.1f}"
        FEW_ANSWERS.add(f"{answers}", f"{vote.mean():.1f}", f"{ours.mean():.1f}", worst)


def label_memory(quick: bool) -> None:
    for answers, labels, workers in [(10_000_000, 5, 100_000), (1_000_000, 1000, 10_000)]:
        answers //= 100 if quick else 1
        peak = peak_megabytes(_LARGE_JOB.format(answers=answers, labels=labels, workers=workers))
        size = f"{answers:,} answers with {labels:,} labels and {workers:,} workers"
        MEMORY.add(f"LabelConsensus on {size}, the whole process", f"{peak:,.0f} MB")
