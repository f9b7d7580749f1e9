"""Invented and real crowds of labellers, and naive twins of the methods for labels."""

import numpy as np
import pandas as pd

REAL_SETS = "adult bird cf cf_amt face music product zc_all zc_in zc_us".split()  # noqa: SIM905


def read_real(data_dir, name):
    answers, gold = (
        pd.read_csv(data_dir / "labels" / name / f"{it}.csv") for it in ("answers", "gold")
    )
    return answers, gold.set_index("task")["label"]


def invented_labels(tasks=300, workers=20, labels=4, answers=5, seed=0):
    """Worker w00 is nearly always right, and the last one only guesses."""
    random = np.random.default_rng(seed)
    truth, knows = random.integers(labels, size=tasks), np.linspace(0.97, 0, workers) ** 0.6
    who = np.argsort(random.random((tasks, workers)))[:, :answers].ravel()
    task = np.repeat(np.arange(tasks), answers)
    guess = random.integers(labels, size=len(task))
    given = np.where(random.random(len(task)) < knows[who], truth[task], guess)
    data = pd.DataFrame({"task": task, "worker": who, "label": given}).sample(
        frac=1, random_state=0
    )
    names = {"task": "t{:04}".format, "worker": "w{:02}".format, "label": "kind{}".format}
    data = data.transform(names).reset_index(drop=True)
    return data, pd.Series(truth).rename(names["task"]).map(names["label"])


def naive_dawid_skene(data, rounds, gold=None):
    """Dense tables, without smoothing, as crowd-kit defines the method."""
    (tasks, task_ids), (workers, _), (labels, names) = (
        data[column].factorize(sort=True) for column in ("task", "worker", "label")
    )
    given = np.zeros((tasks.max() + 1, workers.max() + 1, len(names)))
    np.add.at(given, (tasks, workers, labels), 1)

    def held(shares):
        for task, label in ({} if gold is None else gold).items():
            shares[task_ids.get_loc(task)] = names == label
        return shares

    shares, is_used = held(given.sum(1) / given.sum((1, 2))[:, None]), given.any(0)[..., None]
    for _ in range(rounds):
        counts = np.maximum(np.einsum("twl,tk->wlk", given, shares), 1e-10)
        errors = counts / (counts * is_used).sum(1, keepdims=True)
        scores = np.log(shares.mean(0)) + np.einsum("twl,wlk->tk", given, np.log(errors))
        shares = np.exp(scores - scores.max(1, keepdims=True))
        shares = held(shares / shares.sum(1, keepdims=True))
    return pd.DataFrame(shares, task_ids, names)


def naive_alpha(data, distance=lambda a, b: a != b):
    units = [list(labels) for _, labels in data.groupby("task")["label"] if len(labels) > 1]
    pooled = [label for unit in units for label in unit]

    def disagreement(labels):
        return sum(distance(a, b) for a in labels for b in labels) / (len(labels) - 1)

    return 1 - sum(map(disagreement, units)) / disagreement(pooled)


def accuracy_and_log_loss(fitted, gold):
    true = fitted.probas_.stack().reindex(list(gold.items()), fill_value=0)
    return 100 * (fitted.labels_[gold.index] == gold).mean(), -np.log(true.clip(1e-6)).mean()


def thinned(data, answers, seed=0):
    """Random answers of each task. 1.1 means one answer, and two for a tenth of the tasks."""
    data = data.sample(frac=1, random_state=seed)
    tasks, distinct = data["task"].factorize()
    counts = int(answers) + (np.random.default_rng(seed).random(len(distinct)) < answers % 1)
    return data[data.groupby("task").cumcount() < counts[tasks]]


def accuracy_of_vote(data, gold):
    """A tie earns its share."""
    votes = pd.crosstab(data["task"], data["label"]).loc[gold.index]
    leads = votes.eq(votes.max(axis=1), axis=0)
    shares = leads.div(leads.sum(axis=1), axis=0).stack()
    return 100 * shares.reindex(list(gold.items()), fill_value=0).mean()
