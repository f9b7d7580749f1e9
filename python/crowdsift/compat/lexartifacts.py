"""A replacement for the lexartifacts package.

It is the same as `crowdsift.lexical_artifacts`, except that `compute` leaves out English stop words
by default, as lexartifacts does.
"""

from collections.abc import Collection
from typing import Any

import pandas as pd

from crowdsift import lexical_artifacts
from crowdsift.artifacts.tokenizers._tokenizers import DEFAULT_TOKENIZER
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
    """Scores every token, from 0 to 1, by how strongly it points to one label.

    The arguments and the result are those of `crowdsift.lexical_artifacts.compute`, but English
    stop words are left out by default.

    Example:
        >>> from crowdsift.compat import lexartifacts
        >>> texts, labels = ["The superb film", "A dull film"] * 60, ["good", "bad"] * 60
        >>> lexartifacts.compute(texts, labels, "good", pretrained_tokenizer="words")
                good
        superb   1.0
        dull     0.0
        film     0.0
    """
    options = (method, special_tokens, add_emojis, stopwords, pretrained_tokenizer)
    return lexical_artifacts.compute(texts, labels, label_of_interest, *options, n_jobs=n_jobs)
