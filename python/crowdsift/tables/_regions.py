"""Puts Label Studio's regions in reading order. Its exports list them as they were drawn."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple


class _Place(NamedTuple):
    top: float
    bottom: float
    left: float


def _place(region: Any) -> _Place | None:
    """Return where a region lies. A span of time or text counts as a box without height."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        if "y" in region:
            top = float(region["y"])
            return _Place(top, top + float(region.get("height", 0)), float(region["x"]))
        if "points" in region:
            xs, ys = zip(*(map(float, point) for point in region["points"]), strict=True)
            return _Place(min(ys), max(ys), min(xs))
        start = float(region.get("globalOffsets", region)["start"])
        return _Place(start, start, float(region.get("startOffset", 0)))
    return None


def is_region(value: object) -> bool:
    return isinstance(value, dict) and _place(value) is not None


def reading_order(regions: Sequence[object]) -> list[int]:
    """Return the regions' indices from top to bottom, and from left to right within a line."""
    places = [_place(it) or _Place(0, 0, 0) for it in regions]
    lines: list[list[int]] = []
    for index in sorted(range(len(places)), key=lambda index: places[index].top):
        top, bottom, _ = places[index]
        first = places[lines[-1][0]] if lines else None
        # Boxes share a line if each reaches the other's middle.
        if first and (top + bottom) / 2 <= first.bottom and top <= (first.top + first.bottom) / 2:
            lines[-1].append(index)
        else:
            lines.append([index])
    return [index for line in lines for index in sorted(line, key=lambda it: places[it].left)]
