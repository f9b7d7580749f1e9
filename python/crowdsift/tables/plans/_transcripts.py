"""Reads NIST's transcripts as its scoring tools do: ids have no case, and "(um)" is optional."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.formats._transcripts import CTM, OPTIONAL_WORD, TRN
from crowdsift.tables.platforms._layout import Layout

_OPTIONAL = re.compile(OPTIONAL_WORD)


def is_nist(layout: Layout) -> bool:
    return layout.reader.title in (TRN, CTM)


def _by_place(*cells: object) -> dict[int, str]:
    return {place: str(it) for place, it in enumerate(cells) if it is not None}


def _respelled(spellings: Mapping[str, str], *cells: object) -> dict[int, str]:
    return {place: spellings.get(it.casefold(), it) for place, it in _by_place(*cells).items()}


def _with_ids(layout: Layout, task: Sequence[int], spellings: Mapping[str, str]) -> Layout:
    view = ParsedView(
        layout.reader, task, partial(_respelled, spellings), {}, replaced=dict(enumerate(task))
    )
    return replace(layout, reader=view)


def with_one_case(layouts: list[Layout]) -> list[Layout]:
    """An id keeps the spelling that it has first."""
    if len(layouts) < 2 or not all(map(is_nist, layouts)):
        return layouts
    rows = (row for it in layouts for row in parsed_records(it.reader, it.task, _by_place))
    ids = dict.fromkeys(part for row in rows for part in row.values())
    spellings = {it.casefold(): it for it in reversed(ids)}
    if len(spellings) == len(ids):
        return layouts
    return [_with_ids(it, it.task, spellings) for it in layouts]


def _chosen(said: Mapping[str, set[str]], task: str, text: str) -> dict[int, str]:
    own = said.get(task.casefold(), set())
    words = (
        it[1:-1] * (it[1:-1].casefold() in own) if _OPTIONAL.fullmatch(it) else it
        for it in text.split()
    )
    return {1: " ".join(filter(None, words))}


def like_the_answers(
    gold: Layout, task: Sequence[int], answers: Iterable[pa.RecordBatch]
) -> Layout:
    """The gold spells its ids as the answers do, and has an optional word if most of them have."""
    optional: dict[str, set[str]] = {}
    if gold.reader.title == TRN:
        for row in parsed_records(gold.reader, [0, 1], _by_place):
            if words := {it[1:-1].casefold() for it in row[1].split() if _OPTIONAL.fullmatch(it)}:
                optional[row[0].casefold()] = words
    spellings: dict[str, str] = {}
    leads: Counter[tuple[str, str]] = Counter()
    for batch in answers:
        for name, text in zip(batch["task"].to_pylist(), batch["text"].to_pylist(), strict=True):
            spellings |= {it.casefold(): it for it in name.split(" | ")}
            for word in optional.get(key := name.casefold(), ()) if isinstance(text, str) else ():
                leads[key, word] += 1 if word in text.casefold().split() else -1
    if optional:
        said = {key: {it for it in words if leads[key, it] > 0} for key, words in optional.items()}
        gold = replace(
            gold,
            reader=ParsedView(gold.reader, [0, 1], partial(_chosen, said), {}, replaced={1: 1}),
        )
    return _with_ids(gold, task, spellings) if spellings else gold
