"""Builds the result frames of the embedding methods, in the shapes that crowd-kit gives them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from crowdsift._data.columns import Codes, Floats, take
from crowdsift.aggregation.core._estimator import OnUse
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.core._vectors import Embeddings, Matrix, objects
from crowdsift.aggregation.text._series import agreeing_series


def result_frames(
    answers: Answers,
    embeddings: Embeddings,
    centres: Callable[[], Matrix],
    scores: Floats,
    winners: Codes,
) -> OnUse:
    """Returns a function for each attribute that these methods share, which builds it on demand."""
    tasks, outputs = answers.tasks, answers.outputs

    def frame(rows: Codes, index: pd.Index, **middle: Floats) -> pd.DataFrame:
        columns = {"output": take(outputs, rows), **middle, "embedding": embeddings.arrays(rows)}
        result = pd.DataFrame(columns, copy=False)
        result.index = index
        return result

    builders: OnUse = {
        "aggregated_embeddings_": lambda: pd.Series(objects(centres()), tasks.index, dtype=object)
    }
    if outputs is not None:
        builders["embeddings_and_outputs_"] = lambda: frame(winners, tasks.index)
        builders["agreeing_"] = lambda: agreeing_series(answers, take(outputs, winners))
        builders["scores_"] = lambda: frame(
            np.arange(len(scores), dtype=np.uint32), tasks.index.take(tasks.codes), score=scores
        )
    return builders
