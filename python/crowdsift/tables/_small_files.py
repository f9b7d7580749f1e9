"""Reads many small files of one shape together, because each batch has a fixed cost."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import pyarrow as pa

from crowdsift.errors import InputError
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.plans._plan import Plan

# Fewer files are quick enough one by one, and their warnings can then name the very file.
_FEWEST_FILES = 16
_MOST_FILES = 64


def _shape(plan: Plan) -> object:
    if (key := plan.layout.reader.batch_key) is None:
        return object()
    return key, vars(plan) | {"layout": vars(plan.layout) | {"reader": None}}


def groups(plans: Sequence[Plan]) -> Iterator[Sequence[Plan]]:
    """Yield the plans in order, either alone or with neighbours that `read_together` can take."""
    for _, alike in groupby(plans, _shape):
        own = list(alike)
        size = _MOST_FILES if len(own) >= _FEWEST_FILES else 1
        yield from (own[start : start + size] for start in range(0, len(own), size))


def read_together(
    plans: Sequence[Plan], schema: pa.Schema, summary: ReadSummary
) -> list[pa.Array] | None:
    """Return the converted arrays, or `None` if the files must be read one by one. That is so
    after any error, whose message needs the file and line."""
    first, own = plans[0], ReadSummary()
    sources = [plan.layout.reader.source for plan in plans]
    with suppress(InputError):
        if (
            chunk := first.layout.reader.chunk_of_all(sources, first.columns_to_read(), own)
        ) is not None:
            arrays = first.convert(chunk, schema, own)
            summary.use(own.used)
            for reason, rows in own.left_out.items():
                summary.leave_out(reason, rows)
            return arrays
    return None
