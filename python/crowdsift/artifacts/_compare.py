"""Artifacts across data sets."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdsift.artifacts._audit import Audit
from crowdsift.errors import InputError, InputTypeError


def compare_audits(
    audits: Iterable[Audit] | Mapping[object, Audit], *, label: object = None
) -> pd.DataFrame:
    """The mean and standard deviation of each score over several data sets.

    As in Ramponi and Tonelli 2022, a pair that an audit's table lacks scores 0, and the deviation
    divides by the number of audits. The columns are `label`, `token`, `mean`, `std` and
    `n_datasets`, the audits that have the pair; the rows go by label, the highest mean first.
    """
    given = audits.values() if isinstance(audits, Mapping) else audits
    listed = list(given) if isinstance(given, Iterable) else [None]
    if not all(isinstance(audit, Audit) for audit in listed):
        raise InputTypeError("audits must be a sequence or a mapping of Audit objects")
    if not listed:
        raise InputError("audits is empty")
    tables = []
    for audit in listed:
        # A threshold may well differ with a data set's size, and changes no score.
        like = replace(listed[0]._settings, min_count=audit._settings.min_count)
        like.require_same(audit._settings, "compare")
        table = audit.table[["label", "token", "score"]]
        tables.append(table if label is None else table[table["label"] == audit._label(label)])
    rows = pd.concat(tables, ignore_index=True)
    groups = rows.groupby(["label", "token"])
    pair, scores = groups.ngroup().to_numpy(), rows["score"].to_numpy()
    result = groups.size().to_frame("n_datasets")
    mean = np.bincount(pair, scores) / len(listed)
    absent = len(listed) - result["n_datasets"].to_numpy()
    squares = np.bincount(pair, (scores - mean[pair]) ** 2) + absent * mean**2
    result = result.assign(mean=mean, std=np.sqrt(squares / len(listed))).reset_index()
    result = result.sort_values(["label", "mean"], ascending=[True, False], ignore_index=True)
    return result[["label", "token", "mean", "std", "n_datasets"]]
