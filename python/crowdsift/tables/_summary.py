"""Counts the rows that were read, used and left out."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class ReadSummary:
    """How many rows were read, used and left out.

    `left_out` maps each reason to a count. `read` equals `used` plus all of those counts.
    """

    read: int = 0
    used: int = 0
    left_out: dict[str, int] = field(default_factory=dict)

    def __add__(self, other: "ReadSummary") -> "ReadSummary":
        left_out = Counter(self.left_out) + Counter(other.left_out)
        return ReadSummary(self.read + other.read, self.used + other.used, dict(left_out))

    def use(self, rows: int) -> None:
        self.read += rows
        self.used += rows

    def leave_out(self, reason: str, rows: int = 1) -> None:
        if rows:
            self.read += rows
            self.left_out[reason] = self.left_out.get(reason, 0) + rows
