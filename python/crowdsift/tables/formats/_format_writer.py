"""What the writers of all file formats share."""

import json
import math
from abc import ABC, abstractmethod

import pyarrow as pa

_encode_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class FormatWriter(ABC):
    """Writes tables to an open file. `guarded` counts formula-like cells given an apostrophe."""

    guarded = 0

    @abstractmethod
    def write(self, table: pa.Table) -> None:
        """Add rows. The first table, even an empty one, sets the columns."""

    def finish(self) -> None:  # noqa: B027 (text formats have no footer)
        """Complete the file."""


def _replace_non_finite(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    return list(map(_replace_non_finite, value)) if isinstance(value, list) else value


def to_json(value: object) -> str:
    """Encode a value as JSON, with `null` for NaN and infinity, which JSON does not have."""
    return _encode_json(_replace_non_finite(value))
