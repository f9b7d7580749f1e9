"""Settles what only the whole input can: which spellings are one id or one label, and which of the
gold's empty cells are true answers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.ids import id_keys, merged_spellings, replaced
from crowdsift._engine.runners import Runner
from crowdsift.aggregation.core._empty_gold import EmptyGold, is_contradicted
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.labels._label_sets import joined
from crowdsift.aggregation.labels._spelling import respelled_values
from crowdsift.aggregation.pipeline._row_views import View
from crowdsift.aggregation.spill._partition import HeldRows, Partition, sorted_roster
from crowdsift.aggregation.spill._table_shard import Rows
from crowdsift.tables import Field


class Tidying(NamedTuple):
    """The user's options. `has_separator` says that the labels were split as they were read."""

    exact_labels: bool | None = None
    has_separator: bool = False
    empty_gold: EmptyGold = None


def _with(table: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def _merged_tasks(answers: pa.Table, gold: pa.Table | None) -> tuple[pa.Table, pa.Table | None]:
    """The gold's tasks are spelled as those of the answers are."""
    if (changes := merged_spellings(answers["task"])) is not None:
        answers = _with(answers, "task", replaced(answers["task"], *changes))
    if gold is not None and any(id_keys(it) is not it for it in (gold["task"], answers["task"])):
        tasks = pa.chunked_array([answers["task"].unique()])
        keys = id_keys(tasks).combine_chunks()
        gold = _with(gold, "task", replaced(id_keys(gold["task"]), keys, tasks.combine_chunks()))
    return answers, gold


def _is_empty(gold: pa.Table, key: str) -> pa.ChunkedArray:
    """A task's other rows may have its text."""
    has_text = pc.is_in(gold["task"], gold["task"].filter(pc.not_equal(gold[key], "")))
    return pc.and_not(pc.equal(gold[key], "").fill_null(False), has_text)


def _is_unknown(
    answers: pa.Table, gold: pa.Table, key: str, empty_gold: EmptyGold
) -> pa.ChunkedArray:
    is_empty = _is_empty(gold, key)
    if empty_gold == "unknown" or not pc.any(is_empty).as_py():
        return is_empty
    rows = answers.select(["task", key]).drop_null()
    rows = rows.filter(pc.is_in(rows["task"], gold["task"].filter(is_empty)))
    tasks = rows["task"].combine_chunks().dictionary_encode()
    has_text = pc.not_equal(rows[key], "").to_numpy()
    is_wrong = is_contradicted(tasks.indices.to_numpy(), has_text, ~has_text, len(tasks.dictionary))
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


def _survey(
    rows: Rows, labels: list[str], open_keys: list[str], empty_gold: EmptyGold, *, threads: int
) -> _Survey:
    before = rows.answers(), rows.gold()
    answers, gold = _merged_tasks(*before)
    has_spellings = answers is not before[0] or gold is not before[1]
    given = {key: _counted(answers[key]) for key in labels}
    found = _Survey(has_spellings, given, {}, Counter(), Counter())
    if gold is not None:
        gold = gold.filter(pc.is_in(gold["task"], answers["task"]))
        for key in labels:
            found.true[key] = _counted(gold.group_by(["task", key]).aggregate([])[key])
        for key in open_keys if empty_gold != "nothing" else ():
            marks = _is_empty(gold, key), _is_unknown(answers, gold, key, empty_gold)
            for counts, it in zip((found.empty, found.unknown), marks, strict=True):
                counts[key] = len(gold["task"].filter(it).unique())
    return found


@dataclass(frozen=True)
class _Tidied(View):
    merges_tasks: bool
    # By column: the values to replace, and their replacements.
    changes: dict[str, tuple[pa.Array, pa.Array]]
    unknown_keys: list[str]
    empty_gold: EmptyGold

    def _changed(self, table: pa.Table) -> pa.Table:
        for name in self.changes.keys() & table.column_names:
            table = _with(table, name, replaced(table[name], *self.changes[name]))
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
        for key in self.unknown_keys:
            is_unknown = _is_unknown(answers, gold, key, self.empty_gold)
            gold = _with(gold, key, pc.if_else(is_unknown, None, gold[key]))
        return self._changed(gold)

    def roster(self) -> pa.Array:
        roster = self.rows.roster()
        if "worker" not in self.changes:
            return roster
        return sorted_roster([replaced(roster, *self.changes["worker"])])


class Tidied(NamedTuple):
    parts: Partition
    # By the field's key: the gold's empty cells that are true answers, and those that are unknown.
    true_empty: Counter[str]
    unknown_empty: Counter[str]


def tidied(
    parts: Partition,
    fields: Sequence[Field],
    histories: Mapping[str, History],
    options: Tidying,
    runner: Runner,
) -> Tidied:
    labels = [it.key for it in fields if it.kind == "label"]
    # For a single field of labels, an empty cell was left out, and "" is a list without labels.
    open_keys = [it.key for it in fields if len(fields) > 1 or it.kind != "label"]
    calls = [(it, labels, open_keys, options.empty_gold) for it in parts.shards]
    given, true = ({key: Counter[str]() for key in labels} for _ in range(2))
    merges_tasks, empty, unknown = [], Counter[str](), Counter[str]()
    for found in runner.map(_survey, calls):
        merges_tasks.append(found.has_spellings)
        empty, unknown = empty + found.empty, unknown + found.unknown
        for key in labels:
            given[key].update(found.given[key])
            true[key].update(found.true.get(key, ()))
    changes = {}
    for it in (it for it in fields if it.kind == "label"):
        about = options.exact_labels, histories.get(it.name), options.has_separator
        if changed := respelled_values(given[it.key], true[it.key], *about):
            old, new = (
                pa.array(own, pa.large_string()) for own in (changed, map(joined, changed.values()))
            )
            changes[it.key] = old, new
    if (workers := merged_spellings(pa.chunked_array([parts.roster]))) is not None:
        changes["worker"] = workers
    shards: list[Rows] = []
    for rows, merges in zip(parts.shards, merges_tasks, strict=True):
        view = _Tidied(rows, merges, changes, list(unknown), options.empty_gold)
        if not (merges or changes or unknown):
            shards.append(rows)
        elif isinstance(rows, HeldRows):
            shards.append(HeldRows(view.answers(), view.gold(), view.roster()))
        else:
            shards.append(view)
    roster = parts.roster if workers is None else shards[0].roster()
    return Tidied(replace(parts, shards=shards, roster=roster), empty - unknown, unknown)
