"""Reads rankings: lists of items with the best first, in which items may be tied."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.label_lists import LABEL_JOINER
from crowdsift._data.lists import joined, lists_of, offsets_in, rows_of
from crowdsift._data.names import label_text, label_texts
from crowdsift.tables import _cells
from crowdsift.tables._literals import json_value, structure
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import TEXT, Chunk, is_blank
from crowdsift.tables.kinds._base import CellKind
from crowdsift.tables.platforms._layout import Layout

# The rank counts the groups of tied items from 0.
_ITEM = pa.struct({"item": TEXT, "rank": pa.uint32()})


def _by_rank(ranks: Sequence[tuple[object, Any]]) -> list[object]:
    """An item without a rank was not placed."""
    placed = sorted(((float(n), it) for it, n in ranks if n is not None), key=lambda it: it[0])
    if placed and (placed[0][0] > len(ranks) or any(rank % 1 for rank, _ in placed)):
        raise ValueError
    return [[it for _, it in tied] for _, tied in groupby(placed, lambda it: it[0])]


def _places(value: Any, separator: str | None) -> list[Any]:
    """What a cell has at each place: an item, or a list of tied ones."""
    if isinstance(value, str):
        if (spelled := structure(value)) is not None:
            return _places(spelled, None)
        if separator is None and ">" in value:
            return [it.split("=") for it in value.split(">")]
        return value.split(separator or next((it for it in "\n|;," if it in value), "="))
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value if "rank" in value[0] else value[0]
    if isinstance(value, dict):
        if isinstance(lists := value.get("ranker"), dict):
            # Several lists are buckets, which have no order.
            (only,) = lists.values()
            return list(only)
        return _by_rank(list(value.items()))
    if value and all(isinstance(it, dict) for it in value):
        return _by_rank([(it["value" if "value" in it else "item"], it["rank"]) for it in value])
    return list(value)


def _ranked(cell: object, separator: str | None) -> list[dict[str, object]]:
    places = _places(cell if isinstance(cell, str) else json_value(cell), separator)
    if isinstance(cell, str) and separator is None and "=".join(map(str, places)) == cell:
        places = [places]
    groups = [it if isinstance(it, list) else [it] for it in places]
    if any(isinstance(it, list | dict) for group in groups for it in group):
        raise ValueError
    names = (sorted(label_text(it).strip() for it in own if it is not None) for own in groups)
    filled = filter(None, (list(filter(None, it)) for it in names))
    return [{"item": it, "rank": rank} for rank, group in enumerate(filled) for it in group]


def _parsed(chunk: Chunk, cells: pa.Array, separator: str | None) -> pa.Array:
    coded = cells.dictionary_encode() if _cells.is_text(cells) else None
    found = []
    for cell in (coded.dictionary if coded else cells).to_pylist():
        try:
            found.append([] if cell is None else _ranked(cell, separator))
        except (ValueError, KeyError, TypeError, RecursionError):
            row = pc.index(coded.indices, len(found)).as_py() if coded else len(found)
            cause = 'is no ranking; write a list such as ["b", "a"], or b > a = c for a tie'
            raise chunk.error(row, f"{quoted(str(cell))} {cause}") from None
    rankings = pa.array(found, pa.list_(_ITEM))
    if coded and max(map(len, found), default=0) == 1 and len(found) > 1:
        cause = "each ranking has only one item; pass --label-separator for what separates them"
        raise chunk.error(0, cause)
    return rankings.take(coded.indices) if coded else rankings


def assembled(lengths: np.ndarray, items: pa.Array, ranks: np.ndarray) -> pa.Array:
    return lists_of(lengths, pa.StructArray.from_arrays([items, pa.array(ranks)], fields=_ITEM))


def has_ties(rankings: pa.ChunkedArray) -> bool:
    offsets, items = offsets_in(rankings), pc.list_flatten(rankings).combine_chunks()
    places = np.arange(len(items)) - offsets[rows_of(rankings)]
    return bool((items.field("rank").to_numpy() != places).any())


def as_lists(rankings: pa.ChunkedArray, with_ties: bool) -> pa.Array:
    """Lists of items, or `with_ties`, lists of places that each list their items."""
    offsets, flat = offsets_in(rankings), pc.list_flatten(rankings).combine_chunks()
    items, ranks, rows = flat.field("item"), flat.field("rank").to_numpy(), rows_of(rankings)
    if with_ties:
        firsts = np.flatnonzero(np.diff(ranks, prepend=0) | np.diff(rows, prepend=-1))
        items = lists_of(np.diff(firsts, append=len(ranks)), items)
        offsets = np.searchsorted(firsts, offsets).astype(np.uint32)
    return lists_of(np.diff(offsets), items, rankings.is_null().combine_chunks())


class RankingCells(CellKind):
    name = "ranking"
    arrow_type = pa.list_(_ITEM)

    def parse(self, chunk: Chunk, layout: Layout, column: int, separator: str | None) -> pa.Array:
        cells = layout.without_blank_mark(chunk, column).columns[column]
        is_flat = _cells.is_list(cells) and not pa.types.is_nested(cells.type.value_type)
        lists = _cells.text_lists(chunk, cells, "--ranking", trim=True) if is_flat else None
        if lists is not None and not _cells.opens_structure(lists.values).true_count:
            offsets = offsets_in(lists)
            ranks = np.arange(offsets[-1], dtype=np.uint32) - offsets[rows_of(lists)]
            rankings = assembled(np.diff(offsets), label_texts(lists.values), ranks)
        else:
            if not pa.types.is_nested(cells.type):
                cells = _cells.texts(Chunk(chunk.source, {0: cells}, chunk.place), 0, "--ranking")
                cells = pc.if_else(is_blank(cells), None, cells)
            rankings = _parsed(chunk, cells, separator)
        lengths = np.diff(offsets_in(rankings))
        items = rankings.flatten().field("item").dictionary_encode()
        codes = items.indices.to_numpy().astype(np.uint32), len(items.dictionary)
        rows = rows_of(rankings)
        for at in np.flatnonzero(_core.count_same((rows, len(rankings)), codes) > 1)[:1].tolist():
            raise chunk.error(int(rows[at]), f"the ranking has {quoted(items[at].as_py())} twice")
        most = _core.MOST_RANKED
        chunk.raise_for(pa.array(lengths > most), f"a ranking may have at most {most:,} items")
        return lists_of(lengths, rankings.flatten(), pa.array(lengths == 0))

    def keys(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        items = pc.list_flatten(answers).combine_chunks().flatten()
        return joined(answers, [items[1].cast(TEXT), items[0]], LABEL_JOINER)

    def is_one_answer(self, items: Sequence[object]) -> bool:
        return True

    def to_pandas(self, answers: pa.ChunkedArray) -> pd.Series:
        return pd.Series(as_lists(answers, has_ties(answers)).to_pylist(), dtype=object)
