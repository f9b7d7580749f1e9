"""SpanConsensus, and the vote on whole spans that is its baseline."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._method import Composed, Job
from crowdsift.aggregation.core._shard import Answers, Shard
from crowdsift.aggregation.core._weighing import (
    ARRAYS,
    ListRows,
    WeighingMethod,
    core_lists,
    with_gold,
)
from crowdsift.aggregation.spans._kind import SPANS
from crowdsift.aggregation.spans._model import CELLS, Census, Model
from crowdsift.aggregation.spans._words import with_words
from crowdsift.tables.kinds._spans import Flat, assembled, lists_in

_ROUNDS = 8
_LEAST_DOUBT = 1e-4


class SpanState(NamedTuple):
    labels: pa.Array
    model: Model | None


@dataclass(frozen=True)
class Marked(Composed):
    def with_truths(self, answers: Answers) -> pa.ChunkedArray:
        return with_words(answers, super().with_truths(answers))


def _arrays(answers: Answers, labels: pa.Array | None) -> tuple[tuple[Any, ...], pa.Array]:
    """The codes follow `labels`, or else the shard's own labels, which are returned too."""
    lists = lists_in(with_gold(answers))
    starts, ends, names, *_ = pc.list_flatten(lists).combine_chunks().flatten()
    labels = names.unique() if labels is None else labels
    numbers = (it.to_numpy().astype(np.uint32) for it in (pc.index_in(names, labels), starts, ends))
    return (*ListRows.of(answers, lists), *numbers), labels


def _counted(values: np.ndarray) -> dict[int, int]:
    return dict(zip(*(it.tolist() for it in np.unique(values, return_counts=True)), strict=True))


def _census(shard: Shard, *, threads: int) -> Census:
    arrays, labels = _arrays(shard.answers(), None)
    codes, names = arrays[4], labels.to_pylist()
    pairs = _core.overlapping_labels(core_lists(arrays)).astype(np.int64)
    overlaps = _counted(pairs[::2] * len(names) + pairs[1::2]).items()
    return Census(
        Counter({names[code]: count for code, count in _counted(codes).items()}),
        Counter({(names[it // len(names)], names[it % len(names)]): n for it, n in overlaps}),
    )


def _count(shard: Shard, model: Model, labels: pa.Array | None, *, threads: int) -> Floats:
    """Only the first round gets the `labels`."""
    if labels is not None:
        shard.store(ARRAYS, _arrays(shard.answers(), labels)[0])
    try:
        return _core.count_spans(core_lists(shard.cached(ARRAYS)), model, threads)
    except _core.TaskError:
        with shard.answers().naming("spans"):
            raise


class SpanConsensus(WeighingMethod[SpanState, Marked]):
    """Finds the labelled parts of each text, such as the names in it.

    >>> answers = pd.DataFrame({"task": 1, "worker": ["a", "b", "c"], "text": "Ann met Bob"})
    >>> ann, bob = [0, 3, "PER"], [8, 11, "PER"]
    >>> answers["spans"] = [[ann, bob], [ann], [ann, bob]]
    >>> spans = crowdsift.SpanConsensus().fit_predict(answers)[1]
    >>> [(span["start"], span["end"], span["label"], span["text"]) for span in spans]
    [(0, 3, 'PER', 'Ann'), (8, 11, 'PER', 'Bob')]

    It learns what each worker misses, adds and cuts short. A span that everyone marked is kept, and
    nothing is marked where nobody marked anything. `fit` takes a frame with the columns `task`,
    `worker` and `spans`, and perhaps `text` or `tokens`. An answer is a list of spans or of BIO
    tags, and an empty list says that there are none.

    Args:
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        spans_: Each task's list of spans, with the keys `start`, `end`, `label`, `confidence` and
            `text`. The last is None if the text is not known.
        confidence_: The F1 that a task's spans are expected to have against the true ones.
        agreeing_: For each task, how many answers have exactly its spans.
        workers_: By worker: `answers`, and their `precision` and `recall` against the results. The
            `error_rate` is 1 minus their F1, and the `skill` is their chance to notice a span.
        agreement_: The F1 of one worker's spans against another's.
    """

    kind = SPANS
    has_confidence = True
    bytes_per_worker = 150 + 6 * 8 * 2 * CELLS
    _results_name = "spans_"
    spans_: pd.Series

    def fit_job(self, job: Job) -> SpanState:
        census = reduce(add, job.map(_census, title="Counting"))
        names = sorted(census.labels, key=lambda it: (-census.labels[it], it))
        labels = pa.array(names, pa.large_string())
        if not self.has_confidence:
            return SpanState(labels, None)
        model = Model.at_first(census, names, job.worker_count)
        for round_ in range(_ROUNDS):
            model = model.fitted(reduce(add, job.map(_count, model, None if round_ else labels)))
        return SpanState(labels, model)

    def decide(self, shard: Shard, state: SpanState, *, threads: int) -> Marked:
        answers, (labels, model) = shard.answers(), state
        with answers.naming("spans"):
            (lengths, codes, starts, ends), (chances, expected) = _core.mark_spans(
                core_lists(_arrays(answers, labels)[0]), model, threads
            )
        tasks, count = np.repeat(np.arange(len(lengths)), lengths), len(lengths)
        if model is not None:
            # The answers to a task are never quite independent, so n of them count as about √n.
            powers = 1 / np.sqrt(np.bincount(answers.tasks.codes)[tasks])
            odds = (chances / (1 - chances).clip(_LEAST_DOUBT)) ** powers
            chances = odds / (1 + odds)
        spans = Flat(tasks, starts, ends, labels.take(codes), pa.nulls(len(codes), labels.type))
        results = assembled(spans, pa.array(chances), pa.nulls(count, labels.type))
        if model is None:
            return Marked(results)
        # The spans that nobody marked are not among the expected ones.
        misses = np.log1p(-model.recalls())[answers.workers[0]]
        noticed = -np.expm1(np.bincount(answers.tasks.codes, misses, count))
        right = np.bincount(tasks, chances, count)
        f1 = 2 * right / np.maximum(lengths + expected / noticed, 1e-9)
        return Marked(results, confidences=np.where(lengths > 0, f1, noticed * np.exp(-expected)))

    def finished(self, state: SpanState, results: pa.ChunkedArray) -> pa.ChunkedArray:
        return lists_in(results)

    def skills(self, state: SpanState) -> Floats | None:
        return state.model.recalls() if state.model else None


class SpanVote(SpanConsensus):
    """Keeps the spans that at least half of the workers marked exactly."""

    has_confidence = False
