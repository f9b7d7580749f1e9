"""What LabelConsensus keeps from past batches: the counts of its model, by worker and label.

Where answers are sets, each label has a model, whose arrays have the label before their names.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift._data.columns import Floats
from crowdsift._data.label_spelling import case_may_matter, label_key
from crowdsift._data.names import name_among, plain
from crowdsift._stored.models import Entries
from crowdsift.aggregation.core._history import History, all_workers
from crowdsift.aggregation.labels._calibration import NO_TRIALS
from crowdsift.aggregation.labels._confusion_model import (
    Counts,
    accuracies_of,
    added_counts,
    subtypes_for,
)
from crowdsift.aggregation.labels._label_method import LabelState
from crowdsift.errors import InputError


def model_name(state: LabelState, number: int, history: History | None = None) -> str:
    """The name under which `history` has a model, or under which a new history stores it."""
    known = history.labels if history else ()
    return f"{name_among(known, state.labels[number])}:" if state.has_sets else ":"


def stored_counts(history: History, name: str) -> Counts | None:
    if f"{name}right" not in history:
        return None
    return Counts(*(history[name + field] for field in Counts._fields))


def recoded(
    counts: Counts,
    workers: NDArray[np.intp],
    worker_count: int,
    labels: NDArray[np.intp],
    label_count: int,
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


def _label_codes(history: History, state: LabelState) -> tuple[NDArray[np.intp], int]:
    if state.has_sets:
        return np.arange(2), 2
    names = pd.Index([name_among(history.labels, it) for it in state.labels], dtype=object)
    return names.get_indexer(history.labels), len(names)


def past_counts(history: History, name: str, workers: pd.Index, state: LabelState) -> Counts | None:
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


def learned_counts(workers: list[str], state: LabelState) -> Entries:
    """The counts of one batch. A group's counts stand under its first member."""
    found = {"kind": "label", "workers": workers, "has_sets": state.has_sets}
    found |= {"trials": state.trials, "labels": list(map(plain, state.labels.tolist()))}
    for number, model in enumerate(state.models):
        assert model.counts is not None
        labels, name = len(model.counts.confusions), model_name(state, number)
        codes = np.append(np.arange(len(workers)), -1)[: len(model.counts.answers)]
        counts = recoded(model.counts, codes, len(workers), np.arange(labels), labels)
        found |= {name + field: it for field, it in counts._asdict().items()}
    return found


def _ranks(counts: Counts) -> Floats:
    """Each worker's accuracy beyond what giving their labels at random would reach. It is a
    standard error worse than the estimate, so that a lucky newcomer does not lead."""
    shares = (1 + counts.tasks.sum(axis=0)) / (1 + counts.tasks.sum(axis=0)).sum()
    of_pairs = counts.rows.sum(axis=1) * shares[counts.labels]
    lucky = np.bincount(counts.workers, of_pairs, len(counts.answers))
    usual = (lucky.sum() + 1e-9) / (counts.answers.sum() + 1)
    chance = np.minimum((lucky + usual) / (counts.answers + 1), 0.99)
    accuracies = accuracies_of(counts) - 0.4 / np.sqrt(counts.answers + 1)
    ranks: Floats = (accuracies - chance) / (1 - chance)
    return ranks


def added(history: History | None, batch: History, sign: int) -> Entries:
    """The labels are the batch's, followed by any that only the history has."""
    (workers, places), has_sets = all_workers(history, batch["workers"]), batch["has_sets"]
    if history is not None and history["has_sets"] != has_sets and history["labels"]:
        raise InputError("a model cannot hold both single labels and lists of labels")
    before = history.labels if history else pd.Index([], dtype=object)
    names = [name_among(before, it) for it in batch["labels"]]
    # Two runs that started from different models may have chosen different spellings.
    by_key = {label_key(it): it for it in before.difference(names)}
    for place, name in enumerate(names):
        same = None if name in before else by_key.pop(label_key(name), None)
        names[place] = name if same is None or case_may_matter([name, same]) else same
    others = [it for it in (history["labels"] if history else ()) if str(it) not in set(names)]
    labels, names = [*batch["labels"], *others], [*names, *map(str, others)]
    count = 2 if has_sets else len(labels)
    old_codes = np.arange(2) if has_sets else pd.Index(names, dtype=object).get_indexer(before)
    models = zip(labels, names, strict=True) if has_sets else [("", "")][: len(labels)]
    found: Entries = {}
    ranks = []
    for name, old_name in models:
        parts = []
        if history and (past := stored_counts(history, f"{old_name}:")):
            same_workers = np.arange(len(past.answers))
            parts.append(recoded(past, same_workers, len(workers), old_codes, count))
        if own := stored_counts(batch, f"{name}:"):
            parts.append(recoded(own, places, len(workers), np.arange(len(own.confusions)), count))
        counts = added_counts(parts[0], parts[1], sign) if len(parts) == 2 else parts[0]
        found |= {f"{name}:{field}": it for field, it in counts._asdict().items()}
        ranks.append(_ranks(counts))
    trials = (history["trials"] if history else NO_TRIALS) + sign * batch["trials"]
    found |= {"kind": "label", "workers": workers, "labels": labels, "has_sets": has_sets}
    return found | {"trials": trials, "skills": np.mean(ranks or [np.zeros(len(workers))], axis=0)}
