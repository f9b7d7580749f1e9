"""MACE: labels from how often each worker only guesses."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np

from crowdsift._data.checks import non_negative, one_of, whole_number
from crowdsift._data.columns import Floats
from crowdsift.aggregation.core._estimator import OnUse
from crowdsift.aggregation.labels._crowd import Crowd, Scores
from crowdsift.aggregation.labels._estimator import LabelEstimator, LabelResults, as_met
from crowdsift.aggregation.labels._label_method import LabelState, Model

# The prior count of each label among a worker's guesses.
_GUESS_PRIOR = 10.0
# Each start gets this many rounds, and only the likeliest goes on.
_TRIAL_ROUNDS = 2
# It ends once a round changes the log likelihood of an answer by less than this.
_SETTLED = 1e-6


class MACE(LabelEstimator):
    """Learns how often each worker guesses, and what they then answer (Hovy et al. 2013).

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.MACE().fit(answers).skills_.idxmin()
    'w4'

    Args:
        n_restarts: How many random starts to try. After two rounds, the likeliest goes on.
        n_iter: The most rounds.
        method: `"vb"` for variational Bayes, or `"em"` for plain expectation maximisation.
        smoothing: With `"em"`, this over ten times the number of labels is added to every count.
        default_noise: How much the random starts differ.
        alpha, beta: With `"vb"`, the prior counts of guessed and of known answers.
        random_state: The seed of the starts.
        verbose: Accepted for crowd-kit's sake, and without effect.
        exact_labels: As for `MajorityVote`.

    Attributes:
        labels_, probas_, confidence_, agreeing_: As for `MajorityVote`, with probabilities.
        skills_: By worker, the probability that they know the answer.
        spamming_: An array with a row for each worker, in the order of their first answers. It
            has the probabilities that they guess, and that they know.
        thetas_: With the same rows, the probability of each label of `probas_` as a guess.
    """

    spamming_: Floats
    thetas_: Floats
    _tasks_as_met = True

    def __init__(
        self,
        n_restarts: int = 10,
        n_iter: int = 50,
        method: Literal["vb", "em"] = "vb",
        smoothing: float = 0.1,
        default_noise: float = 0.5,
        alpha: float = 0.5,
        beta: float = 0.5,
        random_state: int = 0,
        verbose: int = 0,
        *,
        exact_labels: bool | None = None,
    ) -> None:
        self.exact_labels = exact_labels
        self.n_restarts = n_restarts
        self.n_iter = n_iter
        self.method = method
        self.smoothing = smoothing
        self.default_noise = default_noise
        self.alpha = alpha
        self.beta = beta
        self.random_state = random_state
        self.verbose = verbose

    def _check(self) -> None:
        whole_number("n_restarts", self.n_restarts, 1)
        whole_number("n_iter", self.n_iter, 0)
        one_of("method", self.method, ("vb", "em"))
        for name in ("smoothing", "default_noise", "alpha", "beta"):
            non_negative(name, getattr(self, name))

    def _estimate(
        self, count: Floats, total: Floats, prior: float, priors: float, labels: int
    ) -> Floats:
        """The probability of an outcome that was seen `count` times in `total`."""
        from scipy.special import digamma

        if self.method == "vb":
            share = np.exp(digamma(count + prior + 1e-9) - digamma(total + priors + 1e-9))
        else:
            added = self.smoothing / (10 * labels) + 1e-9
            share = (count + added) / (total + added * priors / prior)
        return np.maximum(share, 1e-100)

    def _rounds(self, crowd: Crowd, random: np.random.Generator) -> Iterator[tuple[float, Model]]:
        """The log likelihood and the model from one random start, and then after each round."""
        labels, workers = crowd.label_count, crowd.workers
        answers, prior = crowd.worker_answers, np.zeros(labels)
        spamming = random.uniform(1, 2 + self.default_noise, (2, crowd.worker_count))
        (guesses, knows), guessed = spamming / spamming.sum(axis=0), np.zeros(len(workers))
        thetas = random.uniform(1, 2 + self.default_noise, len(workers))
        thetas /= labels * (1.5 + self.default_noise / 2)
        both = (self.alpha, self.beta) if self.method == "vb" else (1.0, 1.0)
        while True:
            by_guess, by_knowing = guesses[workers] * thetas, knows[workers]
            scores = Scores(prior, bonus=np.log1p(by_knowing / by_guess))
            sums = crowd.sums(scores)
            likelihood = sums.log_likelihood + float((crowd.answers * np.log(by_guess)).sum())
            yield likelihood, Model(scores, knows, {"guesses": guesses, "guessed": guessed})
            guessed = crowd.answers - sums.right * by_knowing / (by_guess + by_knowing)
            all_guessed = crowd.by_worker(guessed)
            guesses = self._estimate(all_guessed, answers, both[0], sum(both), labels)
            knows = self._estimate(answers - all_guessed, answers, both[1], sum(both), labels)
            thetas = self._thetas(guessed, all_guessed[workers], labels)

    def _thetas(self, guessed: Floats, all_guessed: Floats, labels: int) -> Floats:
        return self._estimate(guessed, all_guessed, _GUESS_PRIOR, _GUESS_PRIOR * labels, labels)

    def learn(self, crowd: Crowd, state: LabelState) -> Model:
        random = np.random.default_rng(self.random_state)
        trial = min(_TRIAL_ROUNDS, self.n_iter)
        starts = (self._rounds(crowd, random) for _ in range(self.n_restarts))
        tried = ((*next(islice(rounds, trial, None)), rounds) for rounds in starts)
        likelihood, model, rounds = max(tried, key=lambda it: it[0])
        for better, model in islice(rounds, self.n_iter - trial):  # noqa: B007
            if abs(better - likelihood) < _SETTLED * crowd.total:
                break
            likelihood = better
        return model

    def _attributes(self, results: LabelResults) -> OnUse:
        model, state = results.model, results.state
        if not model.details or state.has_sets:
            return {}

        def thetas() -> Floats:
            guessed = np.zeros((results.workers.count, len(state.labels)))
            guessed.ravel()[state.keys[0]] = model.details["guessed"]
            rows = self._thetas(guessed, guessed.sum(axis=1, keepdims=True), len(state.labels))
            return rows[as_met(results.answers.workers)]

        def spamming() -> Floats:
            rows = np.stack([model.details["guesses"], model.skills], 1)
            return rows[as_met(results.answers.workers)]

        return {"spamming_": spamming, "thetas_": thetas}
