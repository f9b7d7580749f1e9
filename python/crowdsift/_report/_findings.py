"""What opens an audit's report."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Findings:
    """`accuracies` has rows of `Audit.shortcuts`, and `values` rows of `Audit.shortcut_values`."""

    verdict: str
    baseline: float = 0.0
    accuracies: Sequence[Mapping[Hashable, object]] = ()
    values: Sequence[Mapping[Hashable, object]] = ()
