"""Results by task as pandas Series, for the aggregators' attributes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.columns import Column, Ids, take
from crowdsift.aggregation.core._shard import Answers


def text_series(texts: Any, tasks: Ids) -> "pd.Series[Any]":
    """Strings by task, in the type that the installed pandas gives to strings."""
    is_arrow = isinstance(texts, pa.Array | pa.ChunkedArray)
    values = texts.to_pandas(deduplicate_objects=False) if is_arrow else texts
    series: pd.Series[Any] = pd.Series(values, name="agg_text").set_axis(tasks.index)
    return series


def agreeing_series(answers: Answers, results: Any) -> "pd.Series[int]":
    """Outputs that are not text are compared by how they print."""
    outputs = take(answers.outputs, np.arange(len(answers.tasks.codes), dtype=np.uint32))
    texts, results = (list(map(str, column)) for column in (outputs, results))
    counts = replace(answers, outputs=texts).agreeing(results, True, threads=1)
    return pd.Series(counts, answers.tasks.index, name="agreeing")


def detached(column: Column) -> Column:
    """The column as it is now, whatever later happens to its frame."""
    return column.copy() if isinstance(column, pd.Series) else column
