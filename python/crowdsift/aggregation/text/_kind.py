"""Free text as a kind of answer. Texts are compared word by word."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.columns import Codes, Column, Floats, Integers
from crowdsift._data.texts import text_column, to_buffers
from crowdsift._report import TaskView
from crowdsift.aggregation.core._kind import DoubtfulTask, Kind
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.text._views import against_result
from crowdsift.tables import TextCells


class TextKind(TextCells, Kind):
    is_free_text = True
    confidence_note = "1 minus the share of the result's words that are expected to be wrong."
    agreement_note = "1 minus the answers' mean word error rate against the result."
    tasks_note = (
        "Open one to see where its answers disagree, and check those words against the source. "
        "“Support” shows how strongly the vote favours a disputed word. The number beside a worker "
        "is the weight of that worker’s answer in the vote."
    )

    def errors(self, truths: pa.ChunkedArray, found: pa.ChunkedArray, threads: int) -> Floats:
        """The word error rate, without case and punctuation."""
        with naming(lambda row: f"the text that starts with {found[row].as_py()[:40]!r}"):
            edits, words = _core.word_edits(to_buffers(truths), to_buffers(found), True, threads)
        return edits / np.maximum(words, 1)

    def measures(self, truths: pa.ChunkedArray, results: pa.Table) -> dict[str, float]:
        errors = self.errors(truths, results["result"], 1)
        scores = _core.gleu_scores(to_buffers(truths), to_buffers(results["result"]))
        return {"wer": 100 * errors.mean(), "gleu": 100 * scores.mean()}

    def agreeing(
        self, answers: Answers, results: Column, blanks_vote: bool, threads: int
    ) -> Integers:
        """Case and spacing play no part."""
        texts, found = answers.texts(allow_null=True), text_column(results, "the result")
        columns = to_buffers(texts), answers.tasks.coded, to_buffers(found)
        return _core.count_agreeing(*columns, blanks_vote, threads)

    def fingerprints(
        self, answers: Answers, threads: int, rows: NDArray[np.intp] | None = None
    ) -> tuple[Codes, Codes]:
        """Case, spacing and punctuation play no part, and an empty text has 0."""
        texts = answers.texts(allow_null=True)
        own, true = (texts if rows is None else texts.take(rows)), answers.truths.values
        return _core.text_values(to_buffers(own), threads), _core.text_values(to_buffers(true), 1)

    def view(self, task: DoubtfulTask, workers: pd.DataFrame) -> TaskView:
        return against_result(task, task.names(workers))


TEXT = TextKind()
