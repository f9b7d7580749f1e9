"""The plurality vote, which is the baseline for the other methods."""

from typing import Literal, Self

import numpy as np

from crowdsift import _core
from crowdsift._data.checks import one_of
from crowdsift._data.texts import to_buffers
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._method import Method, Picked
from crowdsift.aggregation.core._shard import Shard
from crowdsift.aggregation.text._kind import TEXT


class Plurality(Estimator, Method[None, Picked]):
    """Picks the text that was typed most often, apart from space at its ends. In a tie, the
    earliest row wins."""

    kind = TEXT
    takes_weights = True

    def __init__(self, *, blanks: Literal["abstain", "vote"] = "abstain") -> None:
        self.blanks = blanks

    def _method(self) -> Self:
        self.blanks_vote = one_of("blanks", self.blanks, ("abstain", "vote")) == "vote"
        return self

    def decide(self, shard: Shard, state: None, *, threads: int) -> Picked:
        answers = shard.answers()
        weights = np.zeros(0) if answers.weights is None else answers.weights
        texts = to_buffers(answers.texts())
        return Picked(_core.plurality_winners(texts, answers.tasks.coded, weights, threads))
