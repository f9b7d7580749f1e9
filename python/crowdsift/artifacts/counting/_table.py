"""Builds the audit's table from counts, and ranks its rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.texts import from_buffers
from crowdsift.artifacts.counting._settings import Settings

RANKING_COLUMNS = ("count", "token_count", *_core.ARTIFACT_MEASURES)
SIGNIFICANCE = 0.05
_MOST_ROWS = 2**32
# What a row takes while it is built, ranked and written.
_BYTES_PER_ROW = 400


def table_of(
    counts: _core.TokenCounts,
    settings: Settings,
    k: int | None,
    threads: int,
    most_p: float = 1.0,
    only: tuple[int, int] | None = None,
) -> pd.DataFrame:
    """Each label's first `k` rows by score. Rows with a p-value above `most_p` are never built,
    nor are those of labels whose numbers are outside the range `only`.
    """
    names, label_counts = counts.labels()
    names = from_buffers(names)
    reference = None if settings.reference is None else names.index(settings.reference).as_py()
    if reference == -1:
        # A sample may lack the reference, and then there is nothing to compare with.
        reference, k = None, 0
    table = counts.table(
        settings.min_count, k and min(k, _MOST_ROWS), threads, reference, most_p, only
    )
    labels, tokens, both, token_counts, measures = table
    columns = {
        "label": names.to_pandas().values.take(labels),
        "token": from_buffers(tokens).to_pandas(deduplicate_objects=False).values,
        "count": both,
        "token_count": token_counts,
        "label_count": label_counts[labels],
    }
    measured = measures.reshape(len(_core.ARTIFACT_MEASURES), len(labels))
    columns |= zip(_core.ARTIFACT_MEASURES, measured, strict=True)
    return pd.DataFrame(columns, copy=False)


def in_parts(
    counts: _core.TokenCounts, settings: Settings, k: int | None, by: str, threads: int, memory: int
) -> Iterator[pd.DataFrame]:
    """Yields each label's best `k` rows, for as many labels at a time as fit the memory."""
    built = k if by == "score" else None
    sizes = np.minimum(
        np.array(counts.rows_by_label(), np.int64), min(built or _MOST_ROWS, _MOST_ROWS)
    )
    ends = np.flatnonzero(np.diff(sizes.cumsum() * _BYTES_PER_ROW // memory)) + 1
    for only in pairwise([0, *ends.tolist(), len(sizes)]):
        rows = table_of(counts, settings, built, threads, only=only)
        yield rows if by == "score" else top_by(rows, k, by)


def table_of_fields(
    counts: list[_core.TokenCounts],
    settings: Settings,
    k: int | None,
    threads: int,
    most_p: float = 1.0,
) -> pd.DataFrame:
    """Joins the fields' tables. With several fields, a last column says which a row is about."""
    tables = [table_of(it, settings, k, threads, most_p) for it in counts]
    if not settings.fields:
        return tables[0]
    named = [it.assign(field=field) for it, field in zip(tables, settings.fields, strict=True)]
    return pd.concat(named, ignore_index=True)


def top_by(rows: pd.DataFrame, k: int | None, by: str) -> pd.DataFrame:
    """The best `k` rows of each label, within each field."""
    values, groups = rows[by].to_numpy(), pd.factorize(rows["label"])[0]
    if "field" in rows:
        groups = pd.factorize(rows["field"])[0] * len(rows) + groups
    # The smallest p-values round to zero, so G² breaks their ties.
    keys = (-rows["g2"].to_numpy(), values) if by in ("p_value", "q_value") else (-values,)
    order = np.lexsort((*keys, groups))
    if k is not None:
        order = order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < k]
    return rows.iloc[order].reset_index(drop=True)


def significant(counts: list[_core.TokenCounts], settings: Settings, threads: int) -> pd.DataFrame:
    rows = table_of_fields(counts, settings, None, threads, SIGNIFICANCE)
    return rows[rows["q_value"] < SIGNIFICANCE]
