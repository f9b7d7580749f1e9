"""The model behind LabelConsensus: confusion matrices that are pulled towards a simple one.

A worker's simple matrix has their accuracy on its diagonal, and spreads the rest as the crowd's
mistakes are spread. Each task also has one of two subtypes, disputed or clear, and a worker has a
matrix for each. That idea is from EBCC (Li, Rubinstein and Cohn 2019).
"""

from typing import Any, Self

import numpy as np

from crowdsift._data.columns import Floats
from crowdsift.aggregation.labels._crowd import Crowd, Scores, Sums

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
# The fit ends once a round moves less than this share of the answers' counts.
_SETTLED = 1e-4
_LEAST = 1e-12


class ConfusionModel:
    scores: Scores
    accuracies: Floats

    def __init__(self, crowd: Crowd) -> None:
        self.crowd, self.answers = crowd, crowd.by_worker(crowd.answers)
        self.is_shared = crowd.label_count > _MOST_LABELS_FOR_OWN_MATRICES
        self.subtypes = 1 if self.is_shared else 2

    def fit(self) -> Self:
        crowd = self.crowd
        start = crowd.vote(subtypes=self.subtypes)._replace(by_label=self.is_shared)
        sums = crowd.sums(start, with_counts=True)
        first = 1 + sums.states.reshape(self.subtypes, -1).sum(axis=0)
        for _ in range(_MOST_ROUNDS):
            shares = 1 + sums.states.reshape(self.subtypes, -1)
            # Halfway to the vote's shares, since left alone one label can take nearly every task.
            classes = np.sqrt(first * shares.sum(axis=0))
            prior = np.log(classes * shares / shares.sum(axis=0)).ravel()
            self.scores, before = self._maximise(sums, prior), sums.counts
            sums = crowd.sums(self.scores, with_counts=True)
            before -= sums.counts
            if np.abs(before, out=before).sum() <= _SETTLED * self.answers.sum():
                break
        return self

    def _estimate_accuracies(self, right: Floats) -> None:
        usual = (right.sum() + 1) / (self.answers.sum() + 2)
        right, answers = self.crowd.by_worker(right) + _ACCURACY_PRIOR * usual, self.answers
        if (elsewhere := self.crowd.job.elsewhere) is not None:
            errors = np.minimum((1 - usual) * np.exp(elsewhere.log_errors), 1)
            right, answers = right + elsewhere.answers * (1 - errors), answers + elsewhere.answers
        self.accuracies = right / (answers + _ACCURACY_PRIOR)

    def _accuracies_by_label(self, counts: Floats) -> Floats:
        """By worker and true label. `counts` are the crowd's, by given and then by true label."""
        usual = (np.trace(counts) + 1) / (counts.sum() + 2)
        own = (counts.diagonal() + _HARDNESS_PRIOR * usual) / (counts.sum(0) + _HARDNESS_PRIOR)
        odds = np.outer(_odds(self.accuracies), (_odds(own) / _odds(usual)) ** _HARDNESS_POWER)
        return odds / (1 + odds)

    def _maximise(self, sums: Sums, prior: Floats) -> Scores:
        crowd, labels = self.crowd, self.crowd.label_count
        if self.is_shared:
            self._estimate_accuracies(sums.right)
            # With so many labels, one imagined mistake of each kind would drown the real ones.
            mistakes = _shares_of_mistakes(sums.counts + _MOST_LABELS_FOR_OWN_MATRICES / labels)
            np.fill_diagonal(mistakes, 1)
            bonus = np.log(_odds(self.accuracies))[crowd.workers]
            return Scores(prior, np.log(mistakes), bonus, by_label=True)
        counts = sums.counts.reshape(len(crowd.keys), self.subtypes, labels)
        pooled, own = counts.sum(axis=1), (np.arange(len(crowd.keys)), crowd.labels)
        self._estimate_accuracies(pooled[own])
        by_label: Any = np.stack([np.bincount(crowd.labels, it, labels) for it in pooled.T], 1)
        accuracies = self._accuracies_by_label(by_label)[crowd.workers]
        simple = _shares_of_mistakes(1 + by_label)[crowd.labels] * (1 - accuracies)
        simple[own] = accuracies[own]
        table = (counts + _MATRIX_PRIOR * simple[:, None]).reshape(sums.counts.shape)
        table /= (crowd.by_worker(sums.counts) + _MATRIX_PRIOR)[crowd.workers]
        return Scores(prior, np.log(np.maximum(table, _LEAST, out=table), out=table))


def _odds(probabilities: Floats) -> Floats:
    return probabilities / (1 - probabilities)


def _shares_of_mistakes(counts: Floats) -> Floats:
    """By given and then by true label: the share of the wrong answers to tasks with that truth."""
    np.fill_diagonal(counts, 0)
    shares: Floats = counts / np.maximum(counts.sum(axis=0), _LEAST)
    return shares
