"""Labels as a kind of answer. An answer is one label or a set of them, and is right or wrong."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift._data.columns import Codes, Integers
from crowdsift._data.label_lists import LABEL_JOINER, value_of_key
from crowdsift._data.texts import text_column
from crowdsift.aggregation.core._agreement import NominalAlpha
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._kind import Kind, SpellingOptions, fingerprints_of
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.labels._checks import are_unrelated
from crowdsift.aggregation.labels._label_sets import names_of
from crowdsift.aggregation.labels._spelling import respelled_values
from crowdsift.aggregation.labels._tally import LabelTally, count_agreeing
from crowdsift.tables import LabelCells


class LabelKind(LabelCells, Kind):
    has_spellings = True
    has_probabilities = True
    confidence_note = "The confidence is the probability that a task's label is right."

    def agreeing(
        self, answers: Answers, results: pa.ChunkedArray, blanks_vote: bool, threads: int
    ) -> Integers:
        return count_agreeing(answers, results)

    def tally(self, answers: Answers, results: pa.ChunkedArray) -> LabelTally:
        return LabelTally.of(answers, results)

    def agreement(self, answers: Answers) -> NominalAlpha:
        return NominalAlpha.of(answers.tasks, answers.values[0])

    def fingerprints(
        self, answers: Answers, threads: int, rows: NDArray[np.intp] | None = None
    ) -> tuple[Codes, Codes]:
        given, true = answers.values
        keys = [LABEL_JOINER.join(names_of(it)) for it in given.index.tolist()]
        numbers = fingerprints_of(text_column(keys, "label"))
        return numbers[given.codes if rows is None else given.codes[rows]], numbers[true]

    def respellings(
        self,
        given: Mapping[str, int],
        true: Mapping[str, int],
        history: History | None,
        options: SpellingOptions,
    ) -> dict[str, list[str]]:
        answers, gold = ({value_of_key(key): n for key, n in it.items()} for it in (given, true))
        changed = respelled_values(answers, gold, options.exact, history, options.has_separator)
        return {LABEL_JOINER.join(names_of(old)): names_of(new) for old, new in changed.items()}

    def is_same_question(self, one: History, other: History) -> bool:
        labels = one["labels"], other["labels"]
        return not (all(labels) and are_unrelated(*labels))

    def shown(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.replace_substring(self.keys(answers), LABEL_JOINER, ", ")


LABELS = LabelKind()
