"""The plurality vote, which is the baseline for the other methods."""

from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from crowdsift._data.checks import one_of
from crowdsift._data.columns import factorize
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
        texts = factorize(pc.utf8_trim_whitespace(answers.texts()), "text")
        rows = pd.DataFrame({"task": answers.tasks.codes, "text": texts.codes})
        rows["weight"] = 1 if answers.weights is None else answers.weights
        votes = rows.groupby(["task", "text"])["weight"].transform("sum")
        return Picked(votes.groupby(rows["task"]).idxmax().to_numpy(np.uint32))
