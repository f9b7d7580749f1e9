"""Measures the word error rate of texts against the true texts."""

from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import naming, one_of, thread_count
from crowdsift._data.columns import align_by_id
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.errors import InputError


@overload
def word_error_rate(
    references: Any,
    hypotheses: Any,
    *,
    average: Literal["words", "tasks"] = ...,
    normalize: bool = ...,
    n_jobs: int | None = ...,
) -> float: ...
@overload
def word_error_rate(
    references: Any,
    hypotheses: Any,
    *,
    average: None,
    normalize: bool = ...,
    n_jobs: int | None = ...,
) -> "pd.Series[float]": ...
def word_error_rate(
    references: Any,
    hypotheses: Any,
    *,
    average: Literal["words", "tasks"] | None = "words",
    normalize: bool = False,
    n_jobs: int | None = None,
) -> "float | pd.Series[float]":
    """The share of words that are wrong, missing or extra in `hypotheses`, the texts to judge,
    compared with `references`, the true texts.

    >>> crowdsift.word_error_rate("The ferry leaves today.", "the ferry leaves", normalize=True)
    0.25

    Two Series are paired by their index, and every reference needs a hypothesis. Other sequences
    are paired by position. An empty reference counts as one word. Texts are split into words at any
    white space, and the result is a fraction, not a percentage.

    Args:
        average: `"words"` divides all edits by all words, as jiwer does. `"tasks"` is the
            mean of the tasks' rates. `None` gives a Series with each task's rate.
        normalize: Ignore case, and all punctuation but apostrophes and the marks that change a
            number, such as its sign. Scripts without spaces, such as Chinese, are then compared
            character by character. A curly apostrophe is the same as a straight one.
    """
    if average is not None:
        one_of("average", average, ("words", "tasks"))
    references = [references] if isinstance(references, str) else references
    hypotheses = [hypotheses] if isinstance(hypotheses, str) else hypotheses
    index = references.index if isinstance(references, pd.Series) else None
    if index is not None and isinstance(hypotheses, pd.Series):
        hypotheses = _paired(hypotheses, index)
    truths, found = text_column(references, "references"), text_column(hypotheses, "hypotheses")
    if len(truths) != len(found):
        raise InputError(f"there are {len(truths)} references and {len(found)} hypotheses")
    with naming(lambda row: f"row {row}"):
        threads = thread_count(n_jobs)
        edits, words = _core.word_edits(to_buffers(truths), to_buffers(found), normalize, threads)
    rates = edits / np.maximum(words, 1)
    if average is None:
        return pd.Series(rates, index, name="wer")
    if len(rates) == 0:
        raise InputError("there are no references")
    return float(rates.mean() if average == "tasks" else edits.sum() / max(words.sum(), 1))


def _paired(hypotheses: pd.Series, index: pd.Index) -> pd.Series:
    if index.equals(hypotheses.index):
        return hypotheses
    tasks = index.to_flat_index()
    if tasks.has_duplicates:
        raise InputError(f"references has {tasks[tasks.duplicated()].tolist()[0]!r} more than once")
    positions, found = align_by_id(hypotheses, tasks, "hypotheses", expects_match=False)
    if len(positions) < len(tasks):
        raise InputError(f"hypotheses has no text for {tasks.delete(positions).tolist()[0]!r}")
    return found.iloc[np.argsort(positions)]
