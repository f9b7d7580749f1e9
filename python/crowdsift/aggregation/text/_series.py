"""Results by task as pandas Series, for the aggregators' attributes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.columns import Column, Ids, take
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.text._kind import TEXT


def text_series(texts: pa.Array | list[str], tasks: Ids) -> pd.Series:
    """Strings by task, in the type that the installed pandas gives to strings."""
    values = texts if isinstance(texts, list) else texts.to_pandas(deduplicate_objects=False)
    series: pd.Series = pd.Series(values, name="agg_text").set_axis(tasks.index)
    return series


def agreeing_series(answers: Answers, results: pd.Series) -> "pd.Series[int]":
    """Outputs that are not text are compared by how they print."""
    outputs = take(answers.outputs, np.arange(len(answers.tasks.codes), dtype=np.uint32))
    texts, found = (list(map(str, column)) for column in (outputs, results))
    counts = TEXT.agreeing(replace(answers, outputs=texts), found, True, 1)
    return pd.Series(counts, answers.tasks.index, name="agreeing")


def detached(column: Column) -> Column:
    """The column as it is now, whatever later happens to its frame."""
    return column.copy() if isinstance(column, pd.Series) else column
