"""Judges a method on the gold tasks, as if their true answers were unknown, for `--max-error`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._hashes import Hashes, mixed
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.core._method import Job, SomeMethod
from crowdsift.aggregation.core._shard import Shard
from crowdsift.aggregation.pipeline._acceptance import SHARES, histogram
from crowdsift.aggregation.pipeline._gold_trials import rows_for, truths_among
from crowdsift.aggregation.pipeline._result_rows import result_table
from crowdsift.aggregation.pipeline._row_views import WithoutGoldFold, task_hashes
from crowdsift.aggregation.spill._table_shard import TableShard

_FOLDS = 5
# Two true texts of so many characters are not the same by chance.
_FEWEST_CHARACTERS = 20


class Trials(NamedTuple):
    """The confidence and the error of each gold task, in a random order."""

    confidences: Floats
    errors: Floats
    # For the gold and for the other tasks: a histogram for each of `SHARES`.
    gold: Floats
    others: Floats
    repeats: int


def _contents(shard: Shard, kind: Kind, threads: int) -> tuple[Hashes, Hashes, Hashes]:
    """A hash of each task's workers and answers, of each answer, and of each truth."""
    answers = shard.answers()
    values, true = (it.astype(np.uint64) for it in kind.fingerprints(answers, threads))
    hashes = np.zeros(answers.tasks.count, np.uint64)
    np.add.at(hashes, answers.tasks.codes, mixed(answers.workers[0], values))
    return hashes, values, true


def _gold_contents(shard: Shard, kind: Kind, *, threads: int) -> pd.DataFrame:
    """A task is known by its true text if that is long, and otherwise by its answers."""
    (hashes, _, true), answers = _contents(shard, kind, threads), shard.answers()
    lengths = pc.utf8_length(kind.keys(answers.truths.values)).to_numpy()
    is_long = kind.is_free_text & (lengths >= _FEWEST_CHARACTERS)
    contents = np.where(is_long & (true != 0), true, hashes[answers.truths.tasks])
    return pd.DataFrame({"task": answers.tasks.index[answers.truths.tasks], "content": contents})


def _other_tasks(shard: Shard, kind: Kind, wanted: Hashes, *, threads: int) -> Floats:
    """How many tasks without gold have each content, and then how many there are."""
    (hashes, values, _), answers = _contents(shard, kind, threads), shard.answers()
    tasks = np.concatenate([np.arange(len(hashes)), answers.tasks.codes])
    places = pd.Index(wanted).get_indexer(pd.Index(np.concatenate([hashes, values])))
    is_counted = (places >= 0) & ~np.isin(tasks, answers.truths.tasks)
    pairs = np.unique(tasks[is_counted] * len(wanted) + places[is_counted])
    counts = np.bincount(pairs % len(wanted), minlength=len(wanted))
    return np.append(counts, len(hashes) - len(answers.truths.tasks)).astype(np.float64)


def _repeated(job: Job, kind: Kind) -> list[str]:
    """The gold tasks that repeat another one under a new id. A small crew gives the same answers
    to many tasks by chance, so a content repeats only if the other tasks have it far less often."""
    gold = pd.concat(job.map(_gold_contents, kind)).sort_values("task")
    counts = gold["content"].value_counts()
    counts = counts[counts > 1]
    if counts.empty:
        return []
    others = np.sum(list(job.map(_other_tasks, kind, counts.index.to_numpy())), axis=0)
    expected = others[:-1] * len(gold) / max(others[-1], 1)
    allowed = counts.where(counts <= expected + 4 * np.sqrt(expected), np.maximum(expected, 1))
    is_repeat = gold.groupby("content").cumcount() >= gold["content"].map(allowed)
    return gold["task"][is_repeat].tolist()


def _histograms(results: pa.Table) -> Floats:
    agreement = results["agreeing"].to_numpy() / results["answers"].to_numpy()
    return np.stack([histogram(it) for it in (results["confidence"].to_numpy(), agreement)])


def _judge(
    shard: TableShard, method: SomeMethod, state: object, *, threads: int
) -> tuple[pd.DataFrame, Floats, Floats]:
    rows = shard.rows
    assert isinstance(rows, WithoutGoldFold)
    results = result_table(shard, method, state, threads=threads)
    results = results.filter(pc.greater(results["answers"], 0))
    found = pd.DataFrame({"order": np.zeros(0, np.uint64), "confidence": 0.0, "error": 0.0})
    if (hidden := rows.hidden()) is None or (gold := rows.rows.gold()) is None:
        return found, _histograms(results[:0]), _histograms(results)
    known = gold["task"].filter(gold[shard.field.key].is_valid())
    others = results.filter(pc.invert(pc.is_in(results["task"], known)))
    own = rows_for(truths := truths_among(hidden, shard.field, results["task"]), results)
    found = pd.DataFrame(
        {"order": task_hashes(own["task"]), "confidence": own["confidence"].to_numpy()}
    )
    found["error"] = np.minimum(method.errors(state, truths["truth"], own["result"], threads), 1)
    return found, _histograms(own), _histograms(others)


def held_out(method: SomeMethod, job: Job) -> Trials:
    """Each fifth of the gold is judged by a fit on the rest of it."""
    repeated = _repeated(job, method.kind)
    parts: list[pd.DataFrame] = []
    gold, others = np.zeros((2, len(SHARES), len(histogram(np.zeros(0)))))
    for fold in range(_FOLDS):
        shards = [
            replace(it, rows=WithoutGoldFold(it.rows, fold, _FOLDS, repeated))
            for it in job.shards
            if isinstance(it, TableShard)
        ]
        trial = replace(job, shards=shards, is_trial=True)
        for rows, own, more in trial.map(_judge, method, method.fit_job(trial), title="Choosing"):
            parts, gold, others = [*parts, rows], gold + own, others + more / _FOLDS
    rows = pd.concat(parts).sort_values("order")
    confidences, errors = (rows[it].to_numpy(np.float64) for it in ("confidence", "error"))
    return Trials(confidences, errors, gold, others, len(repeated))
