"""The plan for comparisons: a left item, a right item, and which of them won."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables import _cells
from crowdsift.tables._inputs import open_layouts
from crowdsift.tables._names import WORKER, choose, named, require_distinct, simplified
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import TEXT, Chunk, Format, is_blank
from crowdsift.tables._request import Column, Request
from crowdsift.tables._scan import Scan
from crowdsift.tables._sources import INPUT_FLAGS
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.plans._plan import Plan
from crowdsift.tables.plans._repeats import without_repeats
from crowdsift.tables.platforms._layout import Layout

_SIDES = (
    *(("left", "right"), ("modela", "modelb"), ("itema", "itemb"), ("systema", "systemb")),
    *(("model1", "model2"), ("item1", "item2"), ("system1", "system2"), ("first", "second")),
    *(("a", "b"), ("winner", "loser")),
)
_TIES = (
    "tie",
    "tie(bothbad)",
    "bothbad",
    "bothgood",
    "both",
    "neither",
    "draw",
    "equal",
    "same",
    "=",
)
_WINNER = ("winner", "label", "selected", "choice", "preferred", "preference", "result", "vote")
# Label Studio's CSV keeps the side in JSON.
_SELECTED = r"""^\W*selected\W+(\w+)\W*$"""


@dataclass(frozen=True)
class ComparisonsPlan(Plan):
    # By role. Without a winner, either the left item always won, or `flags` say which did.
    found: Mapping[str, int]
    # For the left item, a tie and the right item, a column that is 1 if that was the outcome.
    flags: list[int]

    @classmethod
    def of(cls, layout: Layout, asked: Mapping[str, Column | None]) -> "ComparisonsPlan":
        reader = layout.reader
        pairs = (
            [named(reader, [it, f"data.{it}", f"input.{it}", f"input:{it}"]) for it in own]
            for own in _SIDES
        )
        sides: list[list[int]] = next(filter(all, pairs), [[], []])
        found = {
            it: choose(reader, f"--{it}", asked[it], own)
            for it, own in zip(("left", "right"), sides, strict=True)
        }
        left, right = (simplified(reader.names[it]) for it in found.values())
        flags = [n for it in (left, "tie", right) for n in named(reader, [f"winner{it}"])]
        flags = flags if len(flags) == 3 and asked["winner"] is None else []
        if asked["winner"] is not None or not (flags or left == "winner"):
            winners = (
                named(reader, *([it] for it in _WINNER)) or layout.label or list(layout.answers)
            )
            found["winner"] = choose(reader, "--winner", asked["winner"], winners)
        workers = layout.worker or named(reader, WORKER, ["judge", "user", "userid", "voter"])
        tasks = layout.task or named(reader, ["prompt", "question"])
        for role, own in (("worker", workers), ("task", tasks[:1])):
            if asked[role] is not None or own:
                found[role] = choose(reader, f"--{role}", asked[role], own)
        taken: dict[int, str] = {}
        for role, column in found.items():
            require_distinct(reader, taken, f"--{role}", [column])
        return cls(layout, found, flags)

    def roles(self) -> dict[str, list[int]]:
        return {"winner": self.flags} | {role: [column] for role, column in self.found.items()}

    def _wins(self, chunk: Chunk, left: pa.Array, right: pa.Array) -> np.ndarray:
        """The left item's share of each win, or NaN where nobody chose."""
        if self.flags:
            marks = (
                pc.is_in(_cells.folded(chunk, it), pa.array(["1", "1.0", "true"], TEXT))
                for it in self.flags
            )
            return np.select([np.asarray(it) for it in marks], [1, 0.5, 0], np.nan)
        if "winner" not in self.found:
            return np.ones(len(chunk))
        cells = pc.utf8_trim_whitespace(self.layout.texts(chunk, self.found["winner"])).fill_null(
            ""
        )
        coded = cells.dictionary_encode()
        words = pc.replace_substring_regex(coded.dictionary, _SELECTED, r"\1").to_pylist()
        names = [
            (it, simplified(self.layout.reader.names[self.found[it]])) for it in ("left", "right")
        ]
        shares = dict.fromkeys(_TIES, 0.5) | dict.fromkeys((*names[0], "a", "modela", "first"), 1.0)
        shares |= dict.fromkeys((*names[1], "b", "modelb", "second"), 0.0)
        by_side = np.array([shares.get(simplified(it), np.nan) for it in words])[coded.indices]
        by_item = np.select(
            [np.asarray(pc.equal(cells, it)) for it in (left, right)], [1, 0], np.nan
        )
        is_given = ~np.asarray(is_blank(cells))
        # Items may be named like sides, as A and B often are, so the other rows must settle that.
        are_items, are_sides = (
            not (np.isnan(it) & is_given & (by_side != 0.5)).any() for it in (by_item, by_side)
        )
        wins = np.where(np.isnan(by_item) | (are_sides and not are_items), by_side, by_item)
        if are_items == are_sides:
            cause = "the winner may be an item or a side; write the sides as left and right"
            chunk.raise_for(pa.array(by_side + by_item == 1), cause)
        for row in np.flatnonzero(np.isnan(wins) & is_given)[:1].tolist():
            raise chunk.error(
                row,
                f"the winner {quoted(cells[row].as_py())} is neither of the two items, nor left, "
                "right or tie",
            )
        return wins

    def convert(self, chunk: Chunk, schema: pa.Schema, summary: ReadSummary) -> list[pa.Array]:
        chunk = chunk.where(pc.invert(self.layout.is_dropped(chunk, summary)))
        ids = {it: _cells.ids(chunk, [self.found[it]], f"--{it}") for it in schema.names[:-1]}
        left, right = (pc.utf8_trim_whitespace(ids[it]) for it in ("left", "right"))
        columns = [left, right, *list(ids.values())[2:], pa.array(self._wins(chunk, left, right))]
        chunk = Chunk(chunk.source, dict(enumerate(columns)), chunk.place)
        chunk = chunk.without(pc.is_nan(columns[-1]), "empty answer", summary)
        chunk = chunk.without(
            pc.equal(chunk.columns[0], chunk.columns[1]), "one item on both sides", summary
        )
        summary.use(len(chunk))
        return list(chunk.columns.values())


def scan_comparisons(sources: Any, asked: Mapping[str, Column | None], saved_as: Format) -> Scan:
    """Scan `left`, `right`, perhaps `worker` and `task`, and the left item's share of the
    `wins`."""
    request = Request.of({}, keep=[it for it in asked.values() if it is not None])
    layouts = open_layouts(sources, replace(request, is_audit=True), saved_as, INPUT_FLAGS)
    plans = [ComparisonsPlan.of(it, asked) for it in layouts]
    roles = [
        it for it in ("left", "right", "worker", "task") if all(it in own.found for own in plans)
    ]
    schema = pa.schema(dict.fromkeys(roles, TEXT) | {"wins": pa.float64()})
    return Scan(without_repeats(plans), schema, [])
