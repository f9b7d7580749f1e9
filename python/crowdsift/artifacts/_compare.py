"""Compares the artifacts of several data sets."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdsift.artifacts._audit import Audit
from crowdsift.errors import InputError, InputTypeError


def compare_audits(
    audits: Iterable[Audit] | Mapping[object, Audit], *, label: object = None
) -> pd.DataFrame:
    """Averages each token's score over the audits of several data sets.

    A high mean with a low standard deviation marks an artifact that the data sets share. As in
    Ramponi and Tonelli 2022, a token scores 0 in an audit whose table lacks it for that label, and
    the standard deviation divides by the number of audits.

    Args:
        audits: A sequence or mapping of audits. They must have the same tokenizer and options,
            except for `min_count`.
        label: The one label to compare. By default, all labels are compared.

    Returns:
        The columns `label`, `token`, `mean`, `std` and `n_datasets`, which is the number of audits
        that have the token with the label. Rows are sorted by label, with the highest mean first.
        Audits of several fields are compared field by field, and add the column `field`.

    Example:
        >>> labels = ["good", "good", "bad", "bad"] * 5
        >>> films = ["Great film", "Great cast", "Dull film", "Dull plot"] * 5
        >>> books = ["Great book", "Great prose", "Slow book", "Slow start"] * 5
        >>> audits = [crowdsift.audit(texts, labels) for texts in (films, books)]
        >>> crowdsift.compare_audits(audits, label="good").head(1)
          label  token  mean  std  n_datasets
        0  good  great   1.0  0.0           2
    """
    given = audits.values() if isinstance(audits, Mapping) else audits
    listed = list(given) if isinstance(given, Iterable) else [None]
    if not all(isinstance(audit, Audit) for audit in listed):
        raise InputTypeError("audits must be a sequence or a mapping of Audit objects")
    if not listed:
        raise InputError("audits is empty: give at least one audit")
    tables, field = [], ["field"] if listed[0]._counts.settings.fields else []
    keys = [*field, "label", "token"]
    for audit in listed:
        # `min_count` may differ: it often depends on a data set's size, and changes no score.
        like = replace(listed[0]._counts.settings, min_count=audit._counts.settings.min_count)
        like = replace(like, metadata=audit._counts.settings.metadata)
        like.require_same(audit._counts.settings, "compare")
        table = audit.table[[*keys, "score"]]
        name = None if label is None else audit._counts.label(label)
        tables.append(table if name is None else table[table["label"] == name])
    rows = pd.concat(tables, ignore_index=True)
    groups = rows.groupby(keys)
    pair, scores = groups.ngroup().to_numpy(), rows["score"].to_numpy()
    result = groups.size().to_frame("n_datasets")
    mean = np.bincount(pair, scores) / len(listed)
    absent = len(listed) - result["n_datasets"].to_numpy()
    squares = np.bincount(pair, (scores - mean[pair]) ** 2) + absent * mean**2
    result = result.assign(mean=mean, std=np.sqrt(squares / len(listed))).reset_index()
    result = result.sort_values(
        [*keys[:-1], "mean"], ascending=[*(True for _ in keys[:-1]), False], ignore_index=True
    )
    return result[["label", "token", "mean", "std", "n_datasets", *field]]
