"""The frames that the embedding methods give, in crowd-kit's shapes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.columns import Codes, Column, Floats, Ids, take
from crowdsift.aggregation._embeddings import Embeddings, Matrix, objects


def text_series(texts: Any, tasks: Ids) -> "pd.Series[Any]":
    """Strings by task, in the type that this pandas gives to strings."""
    values = texts.to_pandas() if isinstance(texts, pa.Array | pa.ChunkedArray) else texts
    series: pd.Series[Any] = pd.Series(values, name="agg_text").set_axis(tasks.index)
    return series


def result_frames(
    tasks: Ids,
    outputs: Column | None,
    embeddings: Embeddings,
    centres: Callable[[], Matrix],
    scores: Floats,
    winners: Codes,
) -> dict[str, Callable[[], Any]]:
    """Builders of the results that RASA, HRRASA and closest-to-average have in common."""

    def frame(rows: Codes, index: "pd.Index[Any]", **middle: Floats) -> pd.DataFrame:
        columns = {"output": take(outputs, rows), **middle, "embedding": embeddings.arrays(rows)}
        result = pd.DataFrame(columns, copy=False)
        result.index = index
        return result

    builders: dict[str, Callable[[], Any]] = {
        "aggregated_embeddings_": lambda: pd.Series(objects(centres()), tasks.index, dtype=object)
    }
    if outputs is not None:
        builders["embeddings_and_outputs_"] = lambda: frame(winners, tasks.index)
        builders["scores_"] = lambda: frame(
            np.arange(len(scores), dtype=np.uint32), tasks.index.take(tasks.codes), score=scores
        )
    return builders


def detached(column: Column) -> Column:
    """The column as it is now, whatever later happens to its frame."""
    return column.copy() if isinstance(column, pd.Series) else column
