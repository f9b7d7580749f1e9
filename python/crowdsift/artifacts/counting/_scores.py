"""Labels that are numbers. Their texts are counted as high or low, and keep their scores too."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift.artifacts.counting._corpus import Corpus
from crowdsift.artifacts.counting._labels import Labels
from crowdsift.errors import InputError

# A scale from 0 to 10 is still a few grades.
_MOST_GRADES = 11
_NAMES = re.compile("score|rating|similarity|toxicity", re.IGNORECASE)


def as_numbers(labels: pa.Array | pa.ChunkedArray) -> np.ndarray:
    numbers = pd.to_numeric(labels.to_pandas().str.replace(",", "."), errors="coerce")
    return np.asarray(numbers.replace([np.inf, -np.inf], np.nan), np.float64)


def median_of(
    texts: Mapping[str, int], n_texts: int, column: str, numeric: bool | None
) -> float | None:
    """The score above which a text is high, or None if the labels are classes. `texts` is by label.

    The numbers of classes are whole, and leave few gaps.
    """
    counts = np.array(list(texts.values()), np.int64)
    if numeric is False or (len(counts) <= _MOST_GRADES and not numeric):
        return None
    numbers = as_numbers(pa.array(list(texts), pa.large_string()))
    is_number, has_lists = ~np.isnan(numbers), counts.sum() > n_texts
    known = np.unique(numbers[is_number])
    if not numeric:
        if has_lists or counts[is_number].sum() < 0.9 * n_texts or len(known) <= _MOST_GRADES:
            return None
        is_dense = len(known) > 0.9 * (np.ptp(known) + 1)
        # Codes, such as those of products or districts, are whole and large.
        is_code = known[-1] > 100 and np.median(counts) >= 3
        if not ((known % 1).any() or _NAMES.search(column) or not (is_dense or is_code)):
            return None
    if has_lists or not is_number.all():
        what = (
            "some texts have several"
            if has_lists
            else f"one is {list(texts)[is_number.argmin()]!r}"
        )
        raise InputError(
            f"the labels are taken for scores, but {what}. If that means no label, pass --na-value "
            "and --missing drop. If the labels are classes, pass --no-numeric (numeric=False)"
        )
    if len(known) < 2:
        return None
    below = np.bincount(np.searchsorted(known, numbers), counts).cumsum()[:-1]
    return float(known[np.abs(below - n_texts / 2).argmin()])


def split_at(corpus: Corpus, median: float | None) -> Corpus:
    """The scores become the last column."""
    if median is None:
        return corpus
    names, codes = corpus.labels.names, corpus.labels.codes
    labels = Labels.one_each(["high", "low"], ~(as_numbers(names) > median)[codes])
    return replace(
        corpus, labels=labels, more=(*corpus.more, pa.chunked_array([names.take(codes)]))
    )
