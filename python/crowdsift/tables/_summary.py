"""Says how the input was read: its layout, the columns used, and the rows used and left out."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class ReadSummary:
    """How many rows were read, used and left out.

    `left_out` maps each reason to a count. `read` equals `used` plus all of those counts.
    `layout` says what kind of table was recognised, such as "a Mechanical Turk batch", and
    `columns` maps each role, such as "task", to the names of the columns that were used for it.
    `unused` says of each other column that may hold something of a worker's why it was not used.
    """

    read: int = 0
    used: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    layout: str = field(default="", compare=False, repr=False)
    columns: dict[str, list[str]] = field(default_factory=dict, compare=False, repr=False)
    unused: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    def __add__(self, other: "ReadSummary") -> "ReadSummary":
        left_out = dict(Counter(self.left_out) + Counter(other.left_out))
        layouts = dict.fromkeys(self.layout.split(" and ") + other.layout.split(" and "))
        columns = {
            role: list(dict.fromkeys(self.columns.get(role, []) + other.columns.get(role, [])))
            for role in self.columns | other.columns
        }
        layout = " and ".join(filter(None, layouts))
        rows = self.read + other.read, self.used + other.used
        return ReadSummary(*rows, left_out, layout, columns, self.unused | other.unused)

    def use(self, rows: int) -> None:
        self.read += rows
        self.used += rows

    def leave_out(self, reason: str, rows: int = 1) -> None:
        if rows:
            self.read += rows
            self.left_out[reason] = self.left_out.get(reason, 0) + rows
