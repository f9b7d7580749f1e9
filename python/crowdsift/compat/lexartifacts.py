"""`crowdsift.lexical_artifacts` with the default of lexartifacts: English stop words left out."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from crowdsift import lexical_artifacts
from crowdsift.artifacts._tokenizers import DEFAULT_TOKENIZER
from crowdsift.lexical_artifacts import compute_pmi, get_counts, make_report, normalize_pmi

__all__ = ["compute", "compute_pmi", "get_counts", "make_report", "normalize_pmi"]


def compute(
    texts: Any,
    labels: Any,
    label_of_interest: object,
    method: str = "pmi",
    special_tokens: Collection[str] = (),
    add_emojis: bool = True,
    stopwords: str | Collection[str] | None = "en",
    pretrained_tokenizer: Any = DEFAULT_TOKENIZER,
    *,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """See `crowdsift.lexical_artifacts.compute`."""
    options = (method, special_tokens, add_emojis, stopwords, pretrained_tokenizer)
    return lexical_artifacts.compute(texts, labels, label_of_interest, *options, n_jobs=n_jobs)
