"""Gathers the gold that an export holds beside its answers."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.ids import shared_keys
from crowdsift.errors import InputError
from crowdsift.tables import _cells
from crowdsift.tables._fields import Field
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

    def convert(self, chunk: Chunk, schema: pa.Schema, summary: ReadSummary) -> list[pa.Array]:
        summary.use(len(chunk))
        return list(chunk.columns.values())


def _is_flagged(plan: AnswersPlan, chunk: Chunk) -> pa.Array:
    return pc.is_in(_cells.folded(chunk, plan.layout.gold_flag[0]), pa.array(TRUE))


def _flagged(plan: AnswersPlan, chunk: Chunk) -> tuple[Chunk, dict[str, pa.Array]]:
    """Read the answers that are marked as true."""
    chunk = plan.answered(chunk.where(_is_flagged(plan, chunk)))
    return chunk, plan.answers(chunk)[0]


def _beside(plan: AnswersPlan, chunk: Chunk) -> tuple[Chunk, dict[str, pa.Array]]:
    """Read the columns of true answers that stand beside the fields."""
    truths = {}
    for field in plan.fields:
        column = plan.layout.gold.get(plan.field_columns.get(field.key, -1))
        cells = field_cells(chunk, plan.layout, field, column, plan.separator)
        # Several lines can be several acceptable answers, of which none is the one truth.
        truths[field.key] = pc.if_else(
            pc.match_substring(field.kind.keys(cells), "\n"), None, cells
        )
    return chunk, truths


def _tables(plan: AnswersPlan) -> Iterator[pa.Table]:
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
        yield _distinct(_known(table), plan.fields)


def _distinct(table: pa.Table, fields: Sequence[Field]) -> pa.Table:
    """The first of the rows that agree in the task and in these fields."""
    keys = {"task": table["task"]} | {it.key: it.kind.keys(table[it.key]) for it in fields}
    groups = pa.table(keys | {"row": np.arange(len(table))}).group_by(list(keys), use_threads=False)
    return table.take(groups.aggregate([("row", "min")])["row_min"])


def _known(table: pa.Table) -> pa.Table:
    return table.filter(reduce(pc.or_, map(pc.is_valid, table.columns[1:])))


def own_gold(plans: Sequence[AnswersPlan]) -> pa.Table | None:
    """Return a table with a row for each task that has gold, or `None` if none has."""
    tables = [table for plan in plans for table in _tables(plan) if len(table)]
    if not tables:
        return None
    rows = pa.concat_tables(tables)
    gold = {"task": rows["task"].unique()}
    for field in plans[0].fields:
        own = _distinct(rows.filter(rows[field.key].is_valid()), [field])
        is_single = pc.invert(shared_keys(own["task"]))
        if tasks := own["task"].filter(pc.invert(is_single)).unique().to_pylist():
            cause = f"the export has two different true answers for {listed(tasks)}"
            warn(InputError(f"{cause}, so neither is used as gold"))
        own = own.filter(is_single)
        gold[field.key] = own[field.key].take(pc.index_in(gold["task"], own["task"]))
    return _known(pa.table(gold)) or None
