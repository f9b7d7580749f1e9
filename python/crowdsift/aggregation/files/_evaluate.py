"""Every method's word error rate and time on answers whose truth is known."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from crowdsift._engine.runners import LocalRunner
from crowdsift.aggregation._error_rate import word_error_rate
from crowdsift.aggregation.files._job import run
from crowdsift.aggregation.files._methods import ON_EMBEDDINGS
from crowdsift.aggregation.files._partition import Partition
from crowdsift.aggregation.files._table_shard import TableShard
from crowdsift.errors import InputError


def evaluate(
    held: Partition,
    truth: "pd.Series[str]",
    methods: Sequence[str],
    encoder: Any,
    runner: LocalRunner,
) -> Iterator[dict[str, Any]]:
    """A row for each method. None of them sees the truth."""
    (rows,) = held.shards
    truth = truth[truth.index.isin(rows.answers()["task"].unique().to_pandas())]
    if truth.empty:
        raise InputError("no task of the gold is among the answers: check --gold-task and --task")
    # Loading SciPy is not a method's time.
    import scipy.special  # noqa: F401

    for method in methods:
        started = time.perf_counter()
        stored = method in ON_EMBEDDINGS and "embedding" in rows.answers().column_names
        shard = TableShard(rows, encoder, progress=runner.progress)
        ((table, _),) = run(method, held, [shard], runner, stored)[1]
        seconds = time.perf_counter() - started
        texts = table.to_pandas().set_index("task")["text"]
        rate = word_error_rate(truth, texts, average="tasks", normalize=True, n_jobs=runner.n_jobs)
        yield {"method": method, "wer": 100 * rate, "seconds": seconds, "tasks": len(truth)}
