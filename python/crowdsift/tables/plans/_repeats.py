"""Counts a judgment once, however often it was exported."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift.tables import _cells
from crowdsift.tables._reader import Chunk, Reader, is_blank
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._views import View
from crowdsift.tables.plans._plan import Plan

AnyPlan = TypeVar("AnyPlan", bound=Plan)


class _WithoutRepeatsView(View):
    def __init__(self, inner: Reader, is_repeat: pa.Array) -> None:
        super().__init__(inner)
        self._is_repeat = is_repeat

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        before = 0
        for chunk in self.inner.chunks(columns, summary):
            repeats = self._is_repeat.slice(before, len(chunk))
            before += len(chunk)
            yield chunk.without(repeats, "exported again", summary)

    def split(self, columns: Sequence[int], target_bytes: int, threads: int) -> Sequence[Reader]:
        return [self]


def row_hashes(columns: Sequence[pa.Array]) -> NDArray[np.uint64]:
    """Hash each row of some text columns to 64 bits."""
    frame = pd.DataFrame({n: it.fill_null("").to_numpy(False) for n, it in enumerate(columns)})
    return pd.util.hash_pandas_object(frame, index=False).to_numpy().astype(np.uint64)


def _copies(plan: Plan) -> pd.DataFrame:
    """Describe each row by numbers only, so that all files' rows fit in memory together."""
    layout, roles = plan.layout, plan.roles()
    identity = [
        *layout.identity,
        *([] if layout.renames_workers else layout.worker),
        *(roles.get("task") or layout.task + roles["text"]),
    ]
    needed = sorted({*identity, *layout.version, *layout.dropped})
    parts = []
    for chunk in layout.reader.chunks(needed, ReadSummary()):
        edited = np.zeros(len(chunk), np.int64)
        for column in layout.version:
            times = _cells.texts(chunk, column, "the time").to_pandas()
            times = pd.to_datetime(times, errors="coerce", utc=True, format="ISO8601")
            edited = times.to_numpy("datetime64[us]").view(np.int64)
        has_id = pc.invert(is_blank(_cells.texts(chunk, layout.identity[0], "the id")))
        dropped = layout.is_dropped(chunk, ReadSummary())
        hashes = row_hashes([_cells.texts(chunk, column, "the id") for column in identity])
        columns = {"id": hashes, "has_id": has_id.to_numpy(False)}
        parts.append(pd.DataFrame(columns | {"edited": edited, "dropped": dropped.to_numpy(False)}))
    return pd.concat(parts) if parts else pd.DataFrame()


def without_repeats(plans: Sequence[AnyPlan]) -> list[AnyPlan]:
    """Keep each judgment's last edit, or else the copy that was rejected, or else the last."""
    checked = [n for n, plan in enumerate(plans) if plan.layout.identity]
    # Elsewhere, copies within one file have one worker, who has one vote anyway.
    layouts = (plans[n].layout for n in checked)
    if len(checked) < 2 and not any(it.version or it.renames_workers for it in layouts):
        return list(plans)
    copies = {n: own for n in checked if len(own := _copies(plans[n]))}
    result = list(plans)
    if copies:
        rows = pd.concat(copies.values(), ignore_index=True)
        rows = rows.sort_values(["edited", "dropped"], kind="stable")
        is_repeat = (rows["id"].duplicated(keep="last") & rows["has_id"]).sort_index().to_numpy()
        ends = np.cumsum([len(own) for own in copies.values()])
        for n, marks in zip(copies, np.split(is_repeat, ends[:-1]), strict=True):
            if marks.any():
                view = _WithoutRepeatsView(plans[n].layout.reader, pa.array(marks))
                result[n] = replace(plans[n], layout=replace(plans[n].layout, reader=view))
    return result
