"""What opens an audit's report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Findings:
    """`accuracies` has rows of `Audit.shortcuts`, and `values` rows of `Audit.shortcut_values`."""

    verdict: str
    baseline: float = 0.0
    accuracies: Sequence[Mapping[Any, Any]] = ()
    values: Sequence[Mapping[Any, Any]] = ()
