"""Settles what only the whole input can: which spellings are one id or one label, and which of the
gold's empty cells are true answers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.ids import id_keys, merged_spellings, replaced
from crowdsift._data.label_lists import distinct_lists, is_coded
from crowdsift._engine.runners import Runner
from crowdsift.aggregation.core._empty_gold import EmptyGold, is_contradicted
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._kind import Kind, SpellingOptions
from crowdsift.aggregation.pipeline._inputs import Inputs
from crowdsift.aggregation.pipeline._row_views import View
from crowdsift.aggregation.spill._codes import with_columns
from crowdsift.aggregation.spill._holding import HeldRows
from crowdsift.aggregation.spill._shards import Partition, sorted_roster
from crowdsift.aggregation.spill._table_shard import ShardRows
from crowdsift.tables import Field


def _merged_tasks(answers: pa.Table, gold: pa.Table | None) -> tuple[pa.Table, pa.Table | None]:
    """The gold's tasks are spelled as those of the answers are."""
    if (changes := merged_spellings(answers["task"])) is not None:
        answers = with_columns(answers, {"task": replaced(answers["task"], *changes)})
    if gold is not None and any(id_keys(it) is not it for it in (gold["task"], answers["task"])):
        tasks = pa.chunked_array([answers["task"].unique()])
        keys = id_keys(tasks).combine_chunks()
        gold = with_columns(
            gold, {"task": replaced(id_keys(gold["task"]), keys, tasks.combine_chunks())}
        )
    return answers, gold


def _is_empty(gold: pa.Table, field: Field) -> pa.ChunkedArray:
    """A task's other rows may have its answer."""
    keys = field.kind.keys(gold[field.key])
    has_answer = pc.is_in(gold["task"], gold["task"].filter(pc.not_equal(keys, "")))
    return pc.and_not(pc.equal(keys, "").fill_null(False), has_answer)


def _is_unknown(
    answers: pa.Table, gold: pa.Table, field: Field, empty_gold: EmptyGold
) -> pa.ChunkedArray:
    is_empty = _is_empty(gold, field)
    if empty_gold == "unknown" or not pc.any(is_empty).as_py():
        return is_empty
    rows = answers.select(["task", field.key]).drop_null()
    rows = rows.filter(pc.is_in(rows["task"], gold["task"].filter(is_empty)))
    tasks = rows["task"].combine_chunks().dictionary_encode()
    is_filled = pc.not_equal(field.kind.keys(rows[field.key]), "").to_numpy()
    is_wrong = is_contradicted(
        tasks.indices.to_numpy(), is_filled, ~is_filled, len(tasks.dictionary)
    )
    return pc.and_(is_empty, pc.is_in(gold["task"], tasks.dictionary.filter(is_wrong)))


class _Survey(NamedTuple):
    """What a shard holds. The counts are by field."""

    has_spellings: bool
    given: dict[str, Counter[str]]
    true: dict[str, Counter[str]]
    # The gold's empty cells, and those of them that are taken as unknown.
    empty: Counter[str]
    unknown: Counter[str]


def _counted(column: pa.ChunkedArray) -> Counter[str]:
    counts = column.drop_null().value_counts()
    return Counter(dict(zip(*(it.to_pylist() for it in counts.flatten()), strict=True)))


def _counted_keys(field: Field, column: pa.ChunkedArray) -> Counter[str]:
    if not is_coded(column):
        return _counted(field.kind.keys(column))
    codes, lists = distinct_lists(column.drop_null())
    keys, counts = field.kind.keys(lists).to_pylist(), np.bincount(codes).tolist()
    return Counter(dict(zip(keys, counts, strict=True)))


def _survey(
    rows: ShardRows,
    spelled: list[Field],
    unsettled: list[Field],
    empty_gold: EmptyGold,
    *,
    threads: int,
) -> _Survey:
    before = rows.coded(with_workers=False), rows.gold()
    answers, gold = _merged_tasks(*before)
    has_spellings = answers is not before[0] or gold is not before[1]
    given = {it.key: _counted_keys(it, answers[it.key]) for it in spelled}
    found = _Survey(has_spellings, given, {}, Counter(), Counter())
    if gold is not None:
        gold = gold.filter(pc.is_in(gold["task"], answers["task"]))
        for it in spelled:
            pairs = pa.table({"task": gold["task"], "key": it.kind.keys(gold[it.key])})
            found.true[it.key] = _counted(pairs.group_by(["task", "key"]).aggregate([])["key"])
        for it in unsettled:
            marks = _is_empty(gold, it), _is_unknown(answers, gold, it, empty_gold)
            for counts, own in zip((found.empty, found.unknown), marks, strict=True):
                counts[it.key] = len(gold["task"].filter(own).unique())
    return found


@dataclass(frozen=True)
class _Tidied(View):
    merges_tasks: bool
    # The spellings of workers to replace, and their replacements.
    workers: tuple[pa.Array, pa.Array] | None
    # The same for the keys of some fields.
    changes: list[tuple[Field, pa.Array, pa.Array]]
    with_unknown: list[Field]
    empty_gold: EmptyGold

    def _changed(self, table: pa.Table) -> pa.Table:
        if self.workers and "worker" in table.column_names:
            table = with_columns(table, {"worker": replaced(table["worker"], *self.workers)})
        for field, old, new in self.changes:
            places = pc.index_in(field.kind.keys(table[field.key]), old)
            table = with_columns(
                table, {field.key: pc.coalesce(new.take(places), table[field.key])}
            )
        return table

    def answers(self) -> pa.Table:
        answers = self.rows.answers()
        return self._changed(_merged_tasks(answers, None)[0] if self.merges_tasks else answers)

    def gold(self) -> pa.Table | None:
        answers, gold = self.rows.answers(), self.rows.gold()
        if self.merges_tasks:
            answers, gold = _merged_tasks(answers, gold)
        if gold is None:
            return None
        for it in self.with_unknown:
            is_unknown = _is_unknown(answers, gold, it, self.empty_gold)
            gold = with_columns(gold, {it.key: pc.if_else(is_unknown, None, gold[it.key])})
        return self._changed(gold)

    def roster(self) -> pa.Array:
        roster = self.rows.roster()
        return sorted_roster([replaced(roster, *self.workers)]) if self.workers else roster


def _held(rows: ShardRows, *, threads: int) -> ShardRows:
    """Changes rows that are in memory once, and not at each step."""
    return (
        HeldRows(rows.answers(), rows.gold(), rows.roster()) if isinstance(rows, _Tidied) else rows
    )


class Tidied(NamedTuple):
    parts: Partition
    # By the field's key: the gold's empty cells that are true answers, and those that are unknown.
    true_empty: Counter[str]
    unknown_empty: Counter[str]


def tidied(
    parts: Partition,
    inputs: Inputs,
    kinds: Sequence[Kind],
    histories: Mapping[str, History],
    runner: Runner,
) -> Tidied:
    """`kinds` has that of each field."""
    fields, reading, empty_gold = inputs.answers.fields, inputs.reading, inputs.reading.empty_gold
    spelled = {it: kind for it, kind in zip(fields, kinds, strict=True) if kind.has_spellings}
    # Elsewhere, the reader has already left out the gold's empty cells.
    unsettled = [it for it in fields if len(fields) > 1 or it.kind.has_empty_truths]
    unsettled = [] if empty_gold == "nothing" else unsettled
    calls = [(it, list(spelled), unsettled, empty_gold) for it in parts.shards]
    given, true = ({it.key: Counter[str]() for it in spelled} for _ in range(2))
    merges_tasks, empty, unknown = [], Counter[str](), Counter[str]()
    for found in runner.map(_survey, calls):
        merges_tasks.append(found.has_spellings)
        empty, unknown = empty + found.empty, unknown + found.unknown
        for key in given:
            given[key].update(found.given[key])
            true[key].update(found.true.get(key, ()))
    options = SpellingOptions(reading.exact_labels, bool(reading.answers.request.label_separator))
    changes = []
    for it, kind in spelled.items():
        if changed := kind.respellings(
            given[it.key], true[it.key], histories.get(it.name), options
        ):
            old = pa.array(changed.keys(), pa.large_string())
            changes.append((it, old, pa.array(changed.values(), kind.arrow_type)))
    workers = merged_spellings(pa.chunked_array([parts.roster]))
    with_unknown = [it for it in fields if it.key in unknown]
    shards: list[ShardRows] = [
        _Tidied(rows, merges, workers, changes, with_unknown, empty_gold)
        if merges or workers or changes or unknown
        else rows
        for rows, merges in zip(parts.shards, merges_tasks, strict=True)
    ]
    if parts.folder is None:
        shards = list(runner.map(_held, [(it,) for it in shards]))
    roster = parts.roster if workers is None else shards[0].roster()
    return Tidied(replace(parts, shards=shards, roster=roster), empty - unknown, unknown)
