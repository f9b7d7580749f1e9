"""What LabelConsensus keeps from past batches: the counts of its model, by worker and label.

Where answers are sets, each label has a model, whose arrays have the label before their names.
"""

from typing import Any

import numpy as np
import pandas as pd

from crowdsift._data.names import name_among, plain
from crowdsift.aggregation._copying import named_groups
from crowdsift.aggregation._history import History, all_groups, all_workers
from crowdsift.aggregation.labels._confusion_model import Counts, accuracies_of, subtypes_for
from crowdsift.aggregation.labels._label_method import State
from crowdsift.errors import InputError


def model_name(state: State, number: int, history: History | None = None) -> str:
    """The name under which `history` has a model, or under which a new history stores it."""
    known = history.labels if history else ()
    return f"{name_among(known, state.labels[number])}:" if state.has_sets else ":"


def stored_counts(history: History, name: str) -> Counts | None:
    if f"{name}right" not in history:
        return None
    return Counts(*(history[name + field] for field in Counts._fields))


def recoded(
    counts: Counts, workers: Any, worker_count: int, labels: Any, label_count: int
) -> Counts:
    """The same counts under new codes, which `workers` and `labels` give for each old code.
    Workers with the code -1 are dropped, and those with the same code are added up."""
    is_kept, subtypes = workers >= 0, subtypes_for(label_count)
    answers, right = (
        np.bincount(workers[is_kept], it[is_kept], worker_count).astype(np.float64)
        for it in counts[:2]
    )
    confusions, tasks = np.zeros((label_count, label_count)), np.zeros((subtypes, label_count))
    confusions[np.ix_(labels, labels)] = counts.confusions
    tasks[:, labels] = counts.tasks if len(counts.tasks) == subtypes else counts.tasks.sum(axis=0)
    pairs = np.flatnonzero(is_kept[counts.workers[: len(counts.rows) * (subtypes - 1)]])
    rows = np.zeros((len(pairs), subtypes * label_count))
    if len(pairs):
        rows[:, np.concatenate([labels, labels + label_count])] = counts.rows[pairs]
    own = workers[counts.workers[pairs]].astype(np.intp), labels[counts.labels[pairs]]
    return Counts(answers, right, confusions, tasks, *own, rows)


def _label_codes(history: History, state: State) -> tuple[Any, int]:
    if state.has_sets:
        return np.arange(2), 2
    names = pd.Index([name_among(history.labels, it) for it in state.labels], dtype=object)
    return names.get_indexer(history.labels), len(names)


def past_counts(
    history: History, name: str, workers: "pd.Index[Any]", state: State
) -> Counts | None:
    """One model's counts, in the codes of a batch."""
    if (counts := stored_counts(history, name)) is None:
        return None
    if workers.has_duplicates or len(set(map(str, state.labels))) < len(state.labels):
        raise InputError(
            "a model knows workers and labels by their spelling, so it cannot tell 7 from '7': "
            "give each of those columns one type"
        )
    codes = workers.get_indexer(history.workers)
    if state.leaders is not None:
        codes = np.where(codes >= 0, state.leaders[codes].astype(np.intp), -1)
    return recoded(counts, codes, len(workers), *_label_codes(history, state))


def _added(a: Counts, b: Counts) -> Counts:
    labels, both = len(a.confusions), list(zip(a, b, strict=True))
    workers, given, rows = map(np.concatenate, both[4:])
    keys, places = np.unique(workers * labels + given, return_inverse=True)
    totals = np.zeros((len(keys), rows.shape[1]))
    np.add.at(totals, places, rows)
    sums: Any = [first + second for first, second in both[:4]]
    return Counts(*sums, *np.divmod(keys, labels), totals)  # type: ignore[call-arg]


def extended(history: History | None, workers: "pd.Index[Any]", state: State) -> History:
    """The history with one more batch. A group's counts stand under its first member."""
    known, places = all_workers(history, workers)
    found, accuracies = History(), []
    for number, model in enumerate(state.models):
        name, labels = model_name(state, number), len(model.counts.confusions)
        counts = recoded(model.counts, places, len(known), np.arange(labels), labels)
        if history and (past := stored_counts(history, model_name(state, number, history))):
            codes = np.arange(len(past.answers))
            counts = _added(counts, recoded(past, codes, len(known), *_label_codes(history, state)))
        found |= {name + field: it for field, it in counts._asdict().items()}
        # A standard error worse than the estimate, so that a lucky newcomer does not lead.
        accuracies.append(accuracies_of(counts) - 0.4 / np.sqrt(counts.answers + 1))
    found |= {"kind": "label", "workers": known, "labels": list(map(plain, state.labels.tolist()))}
    found |= {
        "has_sets": state.has_sets,
        "skills": np.mean(accuracies or [np.zeros(len(known))], axis=0),
    }
    found["groups"] = all_groups(history, named_groups(state.leaders, workers))
    return found
