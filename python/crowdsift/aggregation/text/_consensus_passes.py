"""The algorithm of Consensus: two passes that learn about the job, and one that decides."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Ids, Integers
from crowdsift._data.texts import TextBuffers, from_buffers
from crowdsift._report import TaskView
from crowdsift._stored.models import Entries
from crowdsift.aggregation.copying._verdicts import find_groups
from crowdsift.aggregation.core._groups import Groups
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._kind import DoubtfulTask
from crowdsift.aggregation.core._method import Composed, Job, Method, Reliability, Spellings
from crowdsift.aggregation.core._shard import Answers, Shard
from crowdsift.aggregation.text._consensus_history import NO_TABLE, Past, text_counts
from crowdsift.aggregation.text._gold_lessons import Corrections, Lessons
from crowdsift.aggregation.text._kind import TEXT
from crowdsift.aggregation.text._native import NativeShard, State, fitted_model
from crowdsift.aggregation.text._terms import Table, Terms
from crowdsift.aggregation.text._views import as_voted
from crowdsift.aggregation.text._worker_evidence import Evidence, Profiles

# A larger job counts words in a sample of its tasks, so that the table stays small enough to
# send to every shard.
_CORPUS_BYTES = 16_000_000


@dataclass(frozen=True)
class Fit:
    """The state, what the gold has taught, and what a history needs, which no shard gets."""

    state: State
    corrections: Corrections
    groups: Groups = field(default_factory=Groups)
    # This batch's evidence by worker, the terms that occur in it, and its gold's lessons.
    evidence: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    terms: Sequence[Table] = ()
    lessons: Lessons = field(default_factory=Lessons)

    def __reduce__(self) -> tuple[type, tuple[State, Corrections]]:
        return Fit, (self.state, self.corrections)


@dataclass(frozen=True)
class Voted(Composed):
    # The texts with their doubtful words marked.
    marked: pa.Array | None

    def further_columns(self) -> dict[str, pa.Array]:
        return {} if self.marked is None else {"marked": self.marked}


def _compare(
    shard: Shard, state: State, *, threads: int
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    with shard.answers().naming("the column 'text'"):
        return _core.consensus_compare(NativeShard.of(shard.answers(), state, threads))


def _first_vote(shard: Shard, state: State, *, threads: int) -> NDArray[np.int64]:
    return _core.consensus_first_vote(NativeShard.of(shard.answers(), state, threads))


def _try_gold(
    shard: Shard, state: State, *, threads: int
) -> tuple[list[str], list[str], list[float], Table]:
    """Decides the gold tasks without their truths. Gives the results, the truths, the confidences,
    and the terms of the truths."""
    truths = shard.answers().truths.values
    if len(truths) == 0:
        return [], [], [], np.zeros(0, np.uint64)
    native = NativeShard.of(shard.answers().of_gold(), state, threads)
    _, (texts, _), confidences = _core.consensus_decide(native, state.tables, fitted_model())
    each = Ids(np.arange(len(truths), dtype=np.uint32), len(truths), lambda: pd.RangeIndex(0))
    plain = State(Evidence.none(1).profiles(np.ones(1)), 1.0, selects=False)
    as_answers = NativeShard.of(Answers.without_workers(each, truths), plain, 1)
    _, terms = _core.consensus_compare(as_answers)
    return from_buffers(texts).to_pylist(), truths.to_pylist(), confidences.tolist(), terms


@dataclass(frozen=True)
class ConsensusMethod(Method[Fit, Voted]):
    kind = TEXT
    needs_workers = True
    takes_weights = True
    learns = True
    bytes_per_worker = 900
    selects: bool = False
    blanks_vote: bool = False
    worker_weights: Any = None
    respells: bool = False
    detects_copying: bool = True
    as_sentence: bool = False
    marks_doubt: bool = False

    def task_growth(self) -> int:
        return 20

    def fit_job(self, job: Job) -> Fit:
        priors, past = job.worker_weights(self.worker_weights), Past.of(job.history)
        groups = find_groups(job, TEXT, priors) if self.detects_copying else Groups()
        leaders = groups.leaders
        before = past.evidence(job.worker_names if job.history else None, len(priors), leaders)

        def profiles(totals: Integers | int) -> Profiles:
            evidence = before.copy()
            evidence.ravel()[: np.size(totals)] += totals
            elsewhere = job.elsewhere and Reliability(*np.pad(job.elsewhere, [(0, 0), (0, 1)]))
            return Evidence(evidence).profiles(np.append(priors, 1), elsewhere)[:-1]

        share = min(1.0, _CORPUS_BYTES / max(job.text_bytes, 1))
        state = State(
            profiles(0), share, self.selects, NO_TABLE, self.blanks_vote, past.table, leaders
        )
        totals: Integers = np.zeros(before[:-1].size, np.int64)
        occurrences = []
        for evidence, seen in job.map(_compare, state, title="Comparing"):
            totals += evidence
            occurrences.append(seen)
        terms = np.concatenate(occurrences)
        terms.sort()
        corpus = _core.build_corpus(terms, np.zeros(0, np.uint32))
        compared = replace(state, profiles=profiles(totals), past=NO_TABLE)
        totals = np.asarray(sum(job.map(_first_vote, compared, title="Aligning")))
        state = replace(state, profiles=profiles(totals), corpus=corpus)
        totals = totals.reshape(len(priors), len(_core.EVIDENCE_NAMES))
        all_terms, lessons = [terms], Lessons()
        respells = self.respells and not self.selects
        corrections = past.corrections(respells)
        if Evidence(totals).has_gold():
            *gold, of_gold = zip(*job.map(_try_gold, state, title="Checking"), strict=True)
            results, truths, confidences = (list(chain.from_iterable(it)) for it in gold)
            lessons = Lessons.of(results, truths, confidences, past.lessons)
            all_terms += of_gold
            known = past.terms.added(Terms.of(np.concatenate(of_gold)))
            state = replace(state, past=_core.build_corpus(*known))
            corrections = past.lessons.added(lessons).corrections(respells)
        if job.is_trial:
            corrections = replace(corrections, error_ratio=1.0)
        state = replace(state, as_sentence=self.as_sentence, marks_doubt=self.marks_doubt)
        return Fit(state, corrections, groups, _shared_out(totals, leaders), all_terms, lessons)

    def decide(self, shard: Shard, state: Fit, *, threads: int) -> Voted:
        answers, corrections = shard.answers(), state.corrections
        native, tables = NativeShard.of(answers, state.state, threads), state.state.tables
        evidence, both, confidences = _core.consensus_decide(native, tables, fitted_model())

        def finished(texts: TextBuffers) -> pa.Array:
            if not (corrections.respells and len(texts[0]) > 1):
                return from_buffers(texts)
            respelled = pa.chunked_array([from_buffers(corrections.respell(texts, threads))])
            return answers.with_truths(respelled).combine_chunks()

        texts, marked = map(finished, both)
        recalibrated = corrections.recalibrate(confidences.astype(np.float64))
        marked = marked if self.marks_doubt else None
        return Voted(texts, marked, confidences=recalibrated, evidence=evidence)

    def view(self, state: Fit, task: DoubtfulTask, workers: pd.DataFrame) -> TaskView:
        if state.state.selects:
            return self.kind.view(task, workers)
        return as_voted(task, state.state, task.names(workers))

    def spellings(self, state: Fit) -> Spellings:
        return Spellings(state.corrections.rules, state.corrections.respells)

    def reliability(self, state: Fit) -> Reliability:
        profiles = _by_member(state.state.profiles, state.state.leaders)
        return Reliability(*profiles[:, [1, 7]].astype(np.float64).T)

    def groups(self, state: Fit) -> Groups:
        return state.groups

    def calibrated(self, state: Fit, confidence: float) -> float:
        return float(state.corrections.recalibrate(np.array([confidence]))[0])

    def learned(self, state: Fit, job: Job) -> Entries:
        workers, terms = job.worker_names.tolist(), Terms.of(np.concatenate(state.terms))
        return text_counts(workers, state.evidence[: len(workers)], terms, state.lessons)

    def added(self, history: History | None, batch: History, sign: int) -> Entries:
        return Past.of(history).added(batch, sign)

    def worker_columns(self, state: Fit, evidence: Integers | int) -> dict[str, np.ndarray]:
        """`skill` is the weight of a vote, with 1 for a typical worker."""
        leaders, against_result = state.state.leaders, Evidence(np.asarray(evidence))
        prior, log_error = state.state.profiles[:, :2].astype(np.float64).T
        columns = {
            "skill": prior * np.exp(-log_error),
            "error_rate": against_result.error_rates(),
            "uncertainty": against_result.uncertainties(),
        }
        return {name: _by_member(it, leaders) for name, it in columns.items()}


def _by_member(rows: NDArray[np.floating], leaders: Codes | None) -> NDArray[np.floating]:
    """Each member of a group gets the group's row."""
    return rows if leaders is None else rows[leaders]


def _shared_out(totals: NDArray[np.int64], leaders: Codes | None) -> NDArray[np.int64]:
    """Each member of a group gets an equal part of the group's evidence."""
    return totals if leaders is None else totals[leaders] // np.bincount(leaders)[leaders, None]
