"""What all methods for labels share: the list of labels, sets of labels, and the decision."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, sorted_ids
from crowdsift._data.label_lists import LabelSet
from crowdsift._data.names import name_among
from crowdsift.aggregation.core._groups import Groups
from crowdsift.aggregation.core._method import Decisions, Job, Method
from crowdsift.aggregation.core._shard import Answers, Shard
from crowdsift.aggregation.labels._calibration import NO_TRIALS, Calibration
from crowdsift.aggregation.labels._checks import check_labels
from crowdsift.aggregation.labels._confusion_model import Counts
from crowdsift.aggregation.labels._crowd import (
    CODED,
    Census,
    Crowd,
    LabelsOfValues,
    Scores,
    Selection,
    pair_keys,
    take_census,
)
from crowdsift.aggregation.labels._kind import LABELS
from crowdsift.aggregation.labels._label_sets import is_set, members, names_of
from crowdsift.aggregation.labels._measurements import MOST_GRADES, as_numbers, check_not_ratings
from crowdsift.errors import InputError

# Probabilities are worked out for this many at a time, so that many labels need little memory.
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Model:
    """What a method has learned. `details` has what its class shows as attributes."""

    scores: Scores
    skills: Floats
    details: dict[str, Any] = field(default_factory=dict)
    # What a later batch can start from. No shard needs it.
    counts: Counts | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self.scores, self.skills, self.details)


class Voters(NamedTuple):
    # By worker, unless all weigh the same.
    weights: Floats | None = None
    groups: Groups = Groups()


@dataclass(frozen=True)
class LabelState:
    """Where answers are sets of labels, each label has a model that says yes (1) or no (0)."""

    labels: pd.Index
    has_sets: bool
    voters: Voters = field(default_factory=Voters)
    gold_tasks: int = 0
    # For each model: the sorted keys of its pairs.
    keys: list[NDArray[np.int64]] = field(default_factory=list)
    models: list[Model] = field(default_factory=list)
    # How the confidence held on this batch's gold, and what follows from all gold so far.
    trials: Floats = field(default_factory=NO_TRIALS.copy)
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def leaders(self) -> Codes | None:
        return self.voters.groups.leaders

    def as_sets(self, chosen: NDArray[np.bool_]) -> tuple[NDArray[np.intp], pd.Index]:
        """Each row's place among some sets, and those. A row marks the labels of one task."""
        distinct, places = np.unique(chosen, axis=0, return_inverse=True)
        sets = [LabelSet(self.labels[row]) for row in distinct]
        return places.ravel(), pd.Index(sets, dtype=object)

    def labels_of(self, values: pd.Index) -> Iterator[LabelsOfValues]:
        """For each model in turn, the label of each value."""
        if self.has_sets:
            sets = [members(value) for value in values]
            for label in self.labels:
                yield np.fromiter((label in it for it in sets), np.uint32, len(sets)), 2
        elif values is self.labels:
            yield np.arange(len(values), dtype=np.uint32), len(values)
        else:
            yield self.labels.get_indexer(values).astype(np.uint32), len(self.labels)


@dataclass(frozen=True)
class ShardView:
    """One shard, as one model sees it. `pairs` are the places of its pairs among the model's."""

    shard: Shard
    judgments: _core.Judgments
    labels: LabelsOfValues
    pairs: Selection
    threads: int

    def blocks(self) -> list[tuple[int, int]]:
        count, size = self.judgments.tasks, max(_BLOCK // self.labels[1], 1)
        return [(start, min(start + size, count)) for start in range(0, max(count, 1), size)]

    def given(self) -> Iterator[NDArray[np.bool_]]:
        """For each block: which labels each task's answers have, or else its gold."""
        for block in self.blocks():
            yield self.judgments.given(self.labels, block).reshape(-1, self.labels[1])


@dataclass(frozen=True)
class Chosen(Decisions):
    """Each task's place among some `values`, which are labels or sets of labels."""

    codes: NDArray[np.integer]
    values: pd.Index

    def results(self, answers: Answers) -> pa.ChunkedArray:
        lists = pa.array(list(map(names_of, self.values)), LABELS.arrow_type)
        return pa.chunked_array([lists.take(self.codes)])


class LabelMethod(Method[LabelState, Chosen]):
    """A method for labels implements `learn`."""

    kind = LABELS
    checkpoint_name = "labels"
    bytes_per_answer = 150
    takes_blanks = True
    needs_workers: ClassVar[bool] = True
    takes_weights = True
    # Whether a worker who answered a task several times has one vote in all.
    _shares_vote: ClassVar[bool] = False
    # Whether `probabilities` gives something other than what the scores do.
    _has_own_probabilities: ClassVar[bool] = False
    _checks_labels: ClassVar[bool] = True
    exact_labels: bool | None = None

    def learn(self, crowd: Crowd, state: LabelState) -> Model:
        raise NotImplementedError

    def _voters(self, job: Job) -> Voters:
        return Voters()

    def probabilities(self, view: ShardView, model: Model) -> Iterator[Floats]:
        """A row for each task, in blocks."""
        scores = model.scores.flat(view.pairs)
        for block in view.blocks():
            rows = view.judgments.probabilities(view.labels, scores, block, view.threads)
            yield rows.reshape(-1, view.labels[1])

    def winners(self, view: ShardView, model: Model) -> tuple[Codes, Floats]:
        """Each task's likeliest label, the first in a tie, and its probability."""
        if not self._has_own_probabilities:
            return view.judgments.winners(view.labels, model.scores.flat(view.pairs), view.threads)
        best = [(rows.argmax(1), rows.max(1)) for rows in self.probabilities(view, model)]
        codes, chances = map(np.concatenate, zip(*best, strict=True))
        return codes, chances

    def census(self, job: Job, voters: Voters) -> tuple[Job, list[Census]]:
        settings = voters.weights, voters.groups.leaders, self._shares_vote
        return take_census(job, *settings, may_pool=not self._needs_task_ids())

    def _needs_task_ids(self) -> bool:
        return False

    def crowds(self, job: Job, state: LabelState, shards: Sequence[Census]) -> Iterator[Crowd]:
        """The answers as each model sees them."""
        each = zip(*(state.labels_of(shard.values) for shard in shards), strict=True)
        return (Crowd(job, shards, own) for own in each if len(state.labels))

    def fit_job(self, job: Job) -> LabelState:
        first = replace(job, shards=job.shards[:1])
        job, shards = self.census(job, voters := self._voters(job))
        values = shards[0].values
        if len(shards) > 1:
            values = sorted_ids(reduce(pd.Index.append, (it.values for it in shards)), "label")
        has_sets = values.dtype.kind == "O" and any(map(is_set, values))
        has_sets |= bool(job.history and job.history["has_sets"])
        labels = values
        if has_sets:
            labels = sorted_ids([label for it in values for label in members(it)], "label")
        if job.history:
            if has_sets and not job.history["has_sets"]:
                raise InputError(
                    "some answers have several labels, and the model has learned single ones"
                )
            # A small batch may lack some of the labels. Those from files are always text.
            given = {name_among(job.history.labels, label) for label in labels}
            past = job.history["labels"]
            past = [str(it) if job.is_from_files else it for it in past if str(it) not in given]
            labels = sorted_ids([*labels.tolist(), *past], "label") if past else labels
        if self._checks_labels:
            check_labels(labels, values, sum(shard.tasks for shard in shards))
            may_be_ratings = len(labels) > MOST_GRADES and not (has_sets or self.exact_labels)
            if may_be_ratings and as_numbers(labels).notna().mean() > 0.9:
                list(first.map(check_not_ratings))
        state = LabelState(labels, has_sets, voters, sum(shard.gold_tasks for shard in shards))
        for crowd in self.crowds(job, state, shards):
            state.keys.append(crowd.keys)
            state.models.append(self.learn(crowd, state))
        return state

    def views(
        self, shard: Shard, state: LabelState, threads: int
    ) -> Iterator[tuple[ShardView, Model]]:
        judgments = shard.cached(CODED).judgments
        of_values = state.labels_of(shard.answers().values[0].index)
        for keys, model, labels in zip(state.keys, state.models, of_values, strict=False):
            own = pair_keys(*judgments.pairs(), labels)
            pairs = slice(None) if np.array_equal(own, keys) else np.searchsorted(keys, own)
            yield ShardView(shard, judgments, labels, pairs, threads), model

    def decide(self, shard: Shard, state: LabelState, *, threads: int) -> Chosen:
        """The confidence in a set is the probability that every label is decided rightly."""
        confidences, winners = np.ones(shard.answers().tasks.count), []
        for view, model in self.views(shard, state, threads):
            codes, probabilities = self.winners(view, model)
            confidences *= probabilities
            winners.append(codes.astype(bool) if state.has_sets else codes)
        if state.has_sets:
            chosen = np.stack(winners, 1) if winners else np.zeros((len(confidences), 0), bool)
            return Chosen(*state.as_sets(chosen), confidences=confidences)
        codes = winners[0] if winners else np.zeros(0, np.uint32)
        return Chosen(codes, state.labels, confidences=confidences)

    def label_probabilities(self, shard: Shard, state: LabelState, threads: int) -> Floats:
        """By task and label. For sets, it is the probability that the label applies."""
        views = self.views(shard, state, threads)
        rows = [np.concatenate(list(self.probabilities(*view))) for view in views]
        if rows and not state.has_sets:
            return rows[0]
        return np.reshape([it[:, 1] for it in rows], (len(rows), shard.answers().tasks.count)).T

    def probability_table(self, shard: Shard, state: LabelState, threads: int) -> pd.DataFrame:
        """Not every method holds on to the gold, which in files is always the result."""
        rows, answers = self.label_probabilities(shard, state, threads), shard.answers()
        values, true = answers.values
        sets = [members(it) for it in values.index[true]]
        for column, label in enumerate(state.labels):
            rows[answers.truths.tasks, column] = [label in it for it in sets]
        return pd.DataFrame(rows, columns=state.labels, copy=False)

    def finished(self, state: LabelState, results: pa.ChunkedArray) -> pa.ChunkedArray:
        return results if state.has_sets else LABELS.keys(results)

    def worker_columns(self, state: LabelState, evidence: object) -> dict[str, np.ndarray]:
        skills = [model.skills for model in state.models]
        rows = slice(None) if state.leaders is None else state.leaders
        return {"skill": np.mean(skills, axis=0)[rows]} if skills else {}

    def groups(self, state: LabelState) -> Groups:
        return state.voters.groups
