"""Gathers the gold that an export holds beside its answers."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.errors import InputError
from crowdsift.tables import _cells
from crowdsift.tables._printable import listed
from crowdsift.tables._reader import Chunk
from crowdsift.tables._sources import warn
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.plans._answers import AnswersPlan
from crowdsift.tables.plans._plan import Plan, field_cells
from crowdsift.tables.platforms._layout import TRUE


class StoredPlan(Plan):
    """Hands on a table of gold that is ready as it is."""

    def roles(self) -> dict[str, list[int]]:
        return {"task": [0], "text": list(range(1, len(self.layout.reader.names)))}

    def convert(self, chunk: Chunk, schema: Any, summary: ReadSummary) -> list[Any]:
        summary.use(len(chunk))
        return list(chunk.columns.values())


def _is_flagged(plan: AnswersPlan, chunk: Chunk) -> Any:
    return pc.is_in(_cells.folded(chunk, plan.layout.gold_flag[0]), pa.array(TRUE))


def _flagged(plan: AnswersPlan, chunk: Chunk) -> tuple[Chunk, dict[str, Any]]:
    """Read the answers that are marked as true."""
    chunk = plan.answered(chunk.where(_is_flagged(plan, chunk)))
    return chunk, plan.answers(chunk)[0]


def _beside(plan: AnswersPlan, chunk: Chunk) -> tuple[Chunk, dict[str, Any]]:
    """Read the columns of true answers that stand beside the fields."""
    truths = {}
    for field in (it for it in plan.fields if it.kind != "keep"):
        column = plan.layout.gold.get(plan.field_columns.get(field.key, -1))
        cells = field_cells(chunk, plan.layout, field, column, plan.separator)
        # Several lines can be several acceptable answers, of which none is the one truth.
        truths[field.key] = pc.if_else(pc.match_substring(cells, "\n"), None, cells)
    return chunk, truths


def _tables(plan: AnswersPlan) -> Iterator[Any]:
    layout = plan.layout
    beside = [layout.gold[n] for n in plan.field_columns.values() if n in layout.gold]
    # Most exports flag nothing, which the flags alone show without parsing any answer.
    flags = layout.reader.chunks(layout.gold_flag, ReadSummary()) if layout.gold_flag else ()
    if not beside and not any(_is_flagged(plan, chunk).true_count for chunk in flags):
        return
    columns = sorted({*plan.columns(), *beside, *layout.gold_flag})
    for chunk in layout.reader.chunks(columns, ReadSummary()):
        chunk = chunk.where(pc.invert(_cells.lacks_id(chunk, plan.task)))
        chunk, truths = (_beside if beside else _flagged)(plan, chunk)
        table = pa.table({"task": _cells.ids(chunk, plan.task, "--task"), **truths})
        yield _known(table).group_by(table.column_names, use_threads=False).aggregate([])


def _known(table: Any) -> Any:
    return table.filter(reduce(pc.or_, map(pc.is_valid, table.columns[1:])))


def own_gold(plans: Sequence[AnswersPlan]) -> Any:
    """Return a table with a row for each task that has gold, or `None` if none has."""
    tables = [table for plan in plans for table in _tables(plan) if len(table)]
    if not tables:
        return None
    keys = tables[0].column_names[1:]
    wanted = [(key, how) for key in keys for how in ("min", "max")]
    rows = pa.concat_tables(tables).group_by("task", use_threads=False).aggregate(wanted)
    gold = {"task": rows["task"]}
    for key in keys:
        differ = pc.not_equal(rows[f"{key}_min"], rows[f"{key}_max"])
        if tasks := rows["task"].filter(differ).to_pylist():
            cause = f"the export has two different true answers for {listed(tasks)}"
            warn(InputError(f"{cause}, so neither is used as gold"))
        gold[key] = pc.if_else(differ, None, rows[f"{key}_min"])
    return _known(pa.table(gold)) or None
