"""The model behind LabelConsensus: confusion matrices that are pulled towards a simple one.

A worker's simple matrix has their accuracy on its diagonal, and spreads the rest as the crowd's
mistakes are spread. Each task also has one of two subtypes, disputed or clear, and a worker has a
matrix for each. That idea is from EBCC (Li, Rubinstein and Cohn 2019).
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._method import Reliability
from crowdsift.aggregation.labels._crowd import NONE, Crowd, Scores, Sums

# With more labels, no worker has answers enough for a matrix of their own. All then share the
# crowd's mistakes, and memory no longer grows with the labels times the workers' pairs.
_MOST_LABELS_FOR_OWN_MATRICES = 32
# A worker starts with this many imagined answers of the crowd's accuracy.
_ACCURACY_PRIOR = 5.0
# And each row of their matrix starts with this many that follow the simple matrix.
_MATRIX_PRIOR = 10.0
# The crowd finds some labels harder than others, such as the middle grades of a scale. This power
# of that effect applies to each worker, and it is judged as if with so many average answers more.
_HARDNESS_POWER = 0.75
_HARDNESS_PRIOR = 20.0
_MOST_ROUNDS = 100
# The fit ends once a round moves less than this share of the answers' counts to another label. The
# subtypes keep drifting for long after that, which makes the results on real crowds no better.
_SETTLED = 1e-3
_LEAST = 1e-12
_MOST_FOR_OTHERS = 0.9
# The fields of `Counts` that are not by pair.
_TOTALS = ("answers", "right", "confusions", "tasks")


class Counts(NamedTuple):
    """Expected numbers of answers and tasks: all that the model's parameters follow from."""

    # By worker.
    answers: Floats
    right: Floats
    # By given and then by true label.
    confusions: Floats
    # The tasks by subtype and label.
    tasks: Floats
    # For each pair of worker and label, its answers by subtype and true label. With many labels,
    # there are no such rows.
    workers: NDArray[np.intp]
    labels: NDArray[np.intp]
    rows: Floats


def added_counts(a: Counts, b: Counts, sign: int = 1) -> Counts:
    """Both have the same codes. Rounding must not leave a count below zero."""
    labels = len(a.confusions)
    workers = np.concatenate([it.workers[: len(it.rows)] for it in (a, b)])
    given = np.concatenate([it.labels[: len(it.rows)] for it in (a, b)])
    keys, places = np.unique(workers * labels + given, return_inverse=True)
    width, rows = a.rows.shape[1], np.concatenate([a.rows, sign * b.rows])
    totals = _core.sum_rows((places.astype(np.uint32), len(keys)), rows.ravel(), width)
    sums = (np.maximum(getattr(a, it) + sign * getattr(b, it), 0) for it in _TOTALS)
    rows = np.maximum(totals, 0).reshape(-1, width)
    return Counts._make([*sums, *np.divmod(keys, labels), rows])


def subtypes_for(labels: int) -> int:
    return 2 if labels <= _MOST_LABELS_FOR_OWN_MATRICES else 1


def accuracies_of(counts: Counts, elsewhere: Reliability | None = None) -> Floats:
    usual = (np.trace(counts.confusions) + 1) / (counts.confusions.sum() + 2)
    right, answers = counts.right + _ACCURACY_PRIOR * usual, counts.answers + _ACCURACY_PRIOR
    if elsewhere is not None:
        errors = np.minimum((1 - usual) * np.exp(elsewhere.log_errors), 1)
        right, answers = right + elsewhere.answers * (1 - errors), answers + elsewhere.answers
    accuracies: Floats = right / answers
    return accuracies


def scores_of(
    counts: Counts, accuracies: Floats, totals: Floats, classes: Floats, threads: int = 1
) -> Scores:
    """The scores of the pairs in `counts`. `totals` are the sums of each worker's rows, and
    `classes` are the labels' shares of the vote."""
    shares, labels = 1 + counts.tasks, len(counts.confusions)
    # Halfway to the vote's shares, since left alone one label can take nearly every task.
    prior = np.log(np.sqrt(classes / shares.sum(axis=0)) * shares).ravel()
    mistakes = _shares_of_mistakes(1 + counts.confusions)
    if subtypes_for(labels) == 1:
        np.fill_diagonal(mistakes, 1)
        bonus = np.log(_odds(accuracies))[counts.workers]
        return Scores(prior, np.log(mistakes, out=mistakes), bonus, by_label=True)
    right, tasks = counts.confusions.diagonal(), counts.confusions.sum(axis=0)
    usual = (right.sum() + 1) / (tasks.sum() + 2)
    of_labels = (right + _HARDNESS_PRIOR * usual) / (tasks + _HARDNESS_PRIOR)
    odds = np.outer(_odds(accuracies), (_odds(of_labels) / _odds(usual)) ** _HARDNESS_POWER)
    workers = counts.workers.astype(np.uint32), len(accuracies)
    pairs = workers, (counts.labels.astype(np.uint32), labels)
    simple = 1 / (1 + odds.ravel()), mistakes.ravel()
    table = _core.smoothed_logs(
        pairs, counts.rows.ravel(), simple, totals.ravel(), _MATRIX_PRIOR, threads
    )
    return Scores(prior, table.reshape(-1, 2 * labels))


def _sums_by_worker(counts: Counts) -> Floats:
    (pairs, width), count = counts.rows.shape, len(counts.answers)
    workers = counts.workers[:pairs].astype(np.uint32), count
    return _core.sum_rows(workers, counts.rows.ravel(), width).reshape(count, width)


class ConfusionModel:
    """Fits the model to one batch. `past` has the counts of earlier ones, in this batch's codes."""

    scores: Scores
    accuracies: Floats
    counts: Counts

    def __init__(self, crowd: Crowd, past: Counts | None) -> None:
        self._crowd, self._answers = crowd, crowd.worker_answers
        self._subtypes = subtypes_for(crowd.label_count)
        self._threads = crowd.job.runner.threads
        self._past, self._past_totals = past, 0 if past is None else _sums_by_worker(past)
        if past is not None:
            rows = np.zeros((len(crowd.keys) * (self._subtypes - 1), past.rows.shape[1]))
            keys = past.workers * crowd.label_count + past.labels
            is_present = np.isin(keys, crowd.keys)
            np.add.at(rows, np.searchsorted(crowd.keys, keys[is_present]), past.rows[is_present])
            self._past = past._replace(rows=rows)

    def counts_at(self, scores: Scores) -> Counts:
        return self._counts(self._crowd.sums(scores, with_counts=True))[0]

    def fit(self, rounds: int = _MOST_ROUNDS) -> Self:
        crowd, past = self._crowd, self._past
        start = crowd.vote(subtypes=self._subtypes)._replace(by_label=self._subtypes == 1)
        self.counts = self.counts_at(start)
        classes = 1 + self.counts.tasks.sum(axis=0) + (past.tasks.sum(axis=0) if past else 0)
        for _ in range(rounds):
            counts = self.counts
            totals = crowd.by_worker(counts.rows) + self._past_totals if len(counts.rows) else NONE
            if past is not None:
                both = {it: getattr(counts, it) + getattr(past, it) for it in (*_TOTALS, "rows")}
                counts = counts._replace(**both)
            self.accuracies = accuracies_of(counts, crowd.job.elsewhere)
            self.scores = scores_of(counts, self.accuracies, totals, classes, self._threads)
            sums = crowd.sums(self.scores, with_counts=True)
            self.counts, moved = self._counts(sums, self.counts)
            if moved <= _SETTLED * self._answers.sum():
                break
        return self

    def _counts(self, sums: Sums, before: Counts | None = None) -> tuple[Counts, float]:
        """Also gives how many answers count for another label than they did `before`."""
        crowd, labels = self._crowd, self._crowd.label_count
        if self._subtypes == 2:
            rows, given = sums.counts, (crowd.labels.astype(np.uint32), labels)
            both = rows.ravel(), (before.rows if before else rows).ravel()
            right, confusions, moved = _core.summed_subtypes(given, *both, self._threads)
            confusions = confusions.reshape(labels, labels)
        else:
            right, confusions, rows = sums.right, sums.counts, np.zeros((0, labels))
            moved = np.abs(before.confusions - confusions).sum() if before else 0
        tasks, right = sums.states.reshape(self._subtypes, labels), crowd.by_worker(right)
        pairs = crowd.workers, crowd.labels, rows
        return Counts(self._answers, right, confusions, tasks, *pairs), moved


def _odds(probabilities: Floats) -> Floats:
    return probabilities / (1 - probabilities)


def _shares_of_mistakes(counts: Floats) -> Floats:
    """By given and then by true label: the share of the wrong answers to tasks with that truth."""
    np.fill_diagonal(counts, 0)
    shares: Floats = counts / np.maximum(counts.sum(axis=0), _LEAST)
    return shares


def among_given(odds: Floats, is_given: NDArray[np.bool_]) -> Floats:
    """Turns rows of odds into probabilities, in which no other label is as likely as the best one
    that was given. With few answers, the model cannot tell a rare label from a slip, and would
    turn it into the common one. The other labels keep a share, or a lone answer would look
    certain."""
    given = (odds + 1e-300) * is_given
    odds = np.maximum(given, np.minimum(odds, _MOST_FOR_OTHERS * given.max(axis=-1, keepdims=True)))
    shares: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return shares
