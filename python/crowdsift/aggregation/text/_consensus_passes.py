"""The algorithm of Consensus: two passes that learn about the job, and one that decides."""

from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Ids
from crowdsift._data.texts import TextBuffers, from_buffers, to_buffers
from crowdsift.aggregation.copying._verdicts import find_groups
from crowdsift.aggregation.core._groups import Groups
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._method import Decisions, Job, Method, Reliability
from crowdsift.aggregation.core._shard import Answers, Shard, row_of_task
from crowdsift.aggregation.text._consensus_history import NO_TABLE, Past, text_counts
from crowdsift.aggregation.text._gold_lessons import Corrections, Lessons
from crowdsift.aggregation.text._terms import Terms
from crowdsift.aggregation.text._worker_evidence import Evidence, Profiles

# A larger job counts words in a sample of its tasks, so that the table stays small enough to
# send to every shard.
_CORPUS_BYTES = 16_000_000


@dataclass(frozen=True)
class State:
    """All that one shard needs to know about the whole job.

    `corpus` counts the tasks in which each word and pair of words occurs. `corpus_share` is the
    share of the tasks that were counted.
    """

    profiles: Profiles
    corpus_share: float
    selects: bool
    corpus: NDArray[np.uint64] = field(default_factory=NO_TABLE.copy)
    blanks_vote: bool = False
    # The same counts for earlier batches and for the true texts.
    past: NDArray[np.uint64] = field(default_factory=NO_TABLE.copy)
    # If some workers copy: for each worker, the code under which they vote.
    leaders: Codes | None = None
    as_sentence: bool = False
    marks_doubt: bool = False

    @property
    def tables(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        return self.corpus, self.past


@dataclass(frozen=True)
class Fit:
    """The state, what the gold has taught, and what a history needs, which no shard gets."""

    state: State
    corrections: Corrections
    groups: Groups = field(default_factory=Groups)
    learned: dict[str, Any] = field(default_factory=dict)

    def __reduce__(self) -> Any:
        return Fit, (self.state, self.corrections)


class NativeShard(NamedTuple):
    """A shard and the job's state, as the plain arrays that the Rust code takes."""

    texts: TextBuffers
    tasks: tuple[Codes, int]
    workers: Codes
    weights: NDArray[np.float32]
    truth_of_task: Codes
    truths: TextBuffers
    profiles: Profiles
    corpus_share: float
    selects: bool
    blanks_vote: bool
    as_sentence: bool
    marks_doubt: bool
    threads: int

    @classmethod
    def of(cls, answers: Answers, state: State, threads: int) -> "NativeShard":
        texts, tasks, workers = (
            answers.texts(allow_null=True),
            answers.tasks.codes,
            answers.workers[0],
        )
        weights = np.zeros(0) if answers.weights is None else answers.weights
        # Where blanks vote, an abstention is a field that the worker was never asked.
        if not state.blanks_vote and (count := len(answers.abstentions)):
            weights = np.pad(weights, (0, count if len(weights) else 0))
            # Empty answers are added back, because they lower the confidence. It does not matter
            # who gave them, so they all get the worker code 0.
            texts = pa.chunked_array([*texts.chunks, pa.nulls(count, texts.type)])
            tasks, workers = (
                np.concatenate([tasks, answers.abstentions]),
                np.pad(workers, (0, count)),
            )
        return cls(
            to_buffers(texts),
            (tasks, answers.tasks.count),
            workers if state.leaders is None else state.leaders[workers],
            weights.astype(np.float32),
            row_of_task(answers.truths.tasks, answers.tasks.count),
            to_buffers(answers.truths.texts),
            state.profiles.ravel(),
            state.corpus_share,
            state.selects,
            state.blanks_vote,
            state.as_sentence,
            state.marks_doubt,
            threads,
        )


@cache
def fitted_model() -> _core.ConsensusModel:
    file = resources.files("crowdsift.aggregation.text") / "consensus_model.json"
    return _core.ConsensusModel(file.read_text(encoding="utf-8"))


def _compare(
    shard: Shard, state: State, *, threads: int
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    with shard.answers().naming("the column 'text'"):
        return _core.consensus_compare(NativeShard.of(shard.answers(), state, threads))


def _first_vote(shard: Shard, state: State, *, threads: int) -> NDArray[np.int64]:
    return _core.consensus_first_vote(NativeShard.of(shard.answers(), state, threads))


def _try_gold(shard: Shard, state: State, *, threads: int) -> tuple[Any, ...]:
    """Decides the gold tasks without their truths. Gives the results, the truths, the confidences,
    and the terms of the truths."""
    truths = shard.answers().truths.texts
    if len(truths) == 0:
        return [], [], [], np.zeros(0, np.uint64)
    native = NativeShard.of(shard.answers().of_gold(), state, threads)
    _, (texts, _), confidences = _core.consensus_decide(native, state.tables, fitted_model())
    each = Ids(np.arange(len(truths), dtype=np.uint32), len(truths), lambda: pd.RangeIndex(0))
    plain = State(Evidence.none(1).profiles(np.ones(1)), 1.0, selects=False)
    _, terms = _core.consensus_compare(
        NativeShard.of(Answers.without_workers(each, truths), plain, 1)
    )
    return from_buffers(texts).to_pylist(), truths.to_pylist(), confidences.tolist(), terms


def explain(
    workers: Codes, texts: Any, state: State
) -> tuple[
    list[tuple[int, float]], list[tuple[int, int, str, int]], list[tuple[int, str, float, bool]]
]:
    """Votes on one task, and returns the answers, words and candidates of Rust's `Explanation`."""
    task = Ids(np.zeros(len(workers), np.uint32), 1, lambda: pd.RangeIndex(1))
    native = NativeShard.of(Answers(task, (workers, len(state.profiles)), texts), state, 1)
    return _core.consensus_explain(native, 0, state.tables, fitted_model())


@dataclass(frozen=True)
class ConsensusMethod(Method):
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
        groups = find_groups(job, True, priors) if self.detects_copying else Groups()
        leaders = groups.leaders
        before = past.evidence(job.worker_names if job.history else None, len(priors), leaders)

        def profiles(totals: Any) -> Profiles:
            evidence = before.copy()
            evidence.ravel()[: np.size(totals)] += totals
            elsewhere = job.elsewhere and Reliability(*np.pad(job.elsewhere, [(0, 0), (0, 1)]))
            return Evidence(evidence).profiles(np.append(priors, 1), elsewhere)[:-1]

        share = min(1.0, _CORPUS_BYTES / max(job.text_bytes, 1))
        state = State(
            profiles(0), share, self.selects, NO_TABLE, self.blanks_vote, past.table, leaders
        )
        totals: Any = 0
        occurrences = []
        for evidence, seen in job.map(_compare, state, title="Comparing"):
            totals += evidence
            occurrences.append(seen)
        terms = np.concatenate(occurrences)
        terms.sort()
        corpus = _core.build_corpus(terms, np.zeros(0, np.uint32))
        totals = sum(
            job.map(
                _first_vote,
                replace(state, profiles=profiles(totals), past=NO_TABLE),
                title="Aligning",
            )
        )
        state = replace(state, profiles=profiles(totals), corpus=corpus)
        totals = totals.reshape(len(priors), len(_core.EVIDENCE_NAMES))
        learned: Any = {
            "evidence": _shared_out(totals, leaders),
            "terms": [terms],
            "lessons": Lessons(),
        }
        respells = self.respells and not self.selects
        corrections = past.corrections(respells)
        if Evidence(totals).has_gold():
            *gold, of_gold = zip(*job.map(_try_gold, state, title="Checking"), strict=True)
            results, truths, confidences = (list(chain.from_iterable(it)) for it in gold)
            lessons = Lessons.of(results, truths, confidences, past.lessons)
            learned |= {"terms": [terms, *of_gold], "lessons": lessons}
            known = past.terms.added(Terms.of(np.concatenate(of_gold)))
            state = replace(state, past=_core.build_corpus(*known))
            corrections = past.lessons.added(lessons).corrections(respells)
        if job.is_trial:
            corrections = replace(corrections, error_ratio=1.0)
        state = replace(state, as_sentence=self.as_sentence, marks_doubt=self.marks_doubt)
        return Fit(state, corrections, groups, learned)

    def decide(self, shard: Shard, state: Fit, *, threads: int) -> Decisions:
        answers, corrections = shard.answers(), state.corrections
        native = NativeShard.of(answers, state.state, threads)
        evidence, both, confidences = _core.consensus_decide(
            native, state.state.tables, fitted_model()
        )
        texts, marked = (
            answers.with_truths(from_buffers(corrections.respell(it, threads)))
            if corrections.respells and len(it[0]) > 1
            else from_buffers(it)
            for it in both
        )
        recalibrated = corrections.recalibrate(confidences.astype(np.float64))
        return Decisions(
            texts, None, recalibrated, evidence, marked=marked if self.marks_doubt else None
        )

    def reliability(self, state: Fit) -> Reliability:
        return Reliability(
            *_by_member(state.state.profiles, state.state.leaders)[:, [1, 7]].astype(np.float64).T
        )

    def groups(self, state: Fit) -> Groups:
        return state.groups

    def calibrated(self, state: Fit, confidence: float) -> float:
        return float(state.corrections.recalibrate(np.array([confidence]))[0])

    def learned(self, state: Fit, job: Job) -> dict[str, Any]:
        workers, own = job.worker_names.tolist(), state.learned
        terms = Terms.of(np.concatenate(own["terms"]))
        return text_counts(workers, own["evidence"][: len(workers)], terms, own["lessons"])

    def added(self, history: History | None, batch: History, sign: int) -> dict[str, Any]:
        return Past.of(history).added(batch, sign)

    def worker_columns(self, state: Fit, evidence: Any) -> dict[str, NDArray[Any]]:
        """`skill` is the weight of a vote, with 1 for a typical worker."""
        leaders, against_result = state.state.leaders, Evidence(evidence)
        prior, log_error = state.state.profiles[:, :2].astype(np.float64).T
        columns = {
            "skill": prior * np.exp(-log_error),
            "error_rate": against_result.error_rates(),
            "uncertainty": against_result.uncertainties(),
        }
        return {name: _by_member(it, leaders) for name, it in columns.items()}


def _by_member(rows: NDArray[Any], leaders: Codes | None) -> NDArray[Any]:
    """Each member of a group gets the group's row."""
    return rows if leaders is None else rows[leaders]


def _shared_out(totals: NDArray[np.int64], leaders: Codes | None) -> NDArray[np.int64]:
    """Each member of a group gets an equal part of the group's evidence."""
    return totals if leaders is None else totals[leaders] // np.bincount(leaders)[leaders, None]
