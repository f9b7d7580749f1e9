"""A shard whose answers are an Arrow table, in memory or spilled to disk."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.columns import Codes, Floats, Ids, factorize, string_ids
from crowdsift._data.lazy import LazyAttribute
from crowdsift._data.texts import text_column
from crowdsift._engine.workspace import load_array, save_array
from crowdsift.aggregation.core._method import WEIGHT_RANGE
from crowdsift.aggregation.core._shard import (
    Answers,
    Given,
    Shard,
    Storage,
    Truths,
    Value,
    row_of_task,
)
from crowdsift.aggregation.core._vectors import Embeddings
from crowdsift.aggregation.spill._codes import without_codes
from crowdsift.errors import InputError
from crowdsift.tables import Field, one_truth_each

# Numbering a shard's ids takes longer than loading it, and most methods load it several times.
_ID_CODES = Storage[Codes](".ids", save_array, load_array)


class ShardRows(Protocol):
    """Where a shard's tables come from."""

    def answers(self) -> pa.Table: ...
    def coded(self, *, with_workers: bool = True) -> pa.Table:
        """The answers, where workers and labels may be Arrow dictionaries. That of the workers is
        sorted, and ends with the roster. Unless it is asked for, that column may be absent."""
        return self.answers()

    def gold(self) -> pa.Table | None: ...
    def roster(self) -> pa.Array:
        """The whole job's worker ids, sorted."""


@dataclass
class CacheBudget:
    """The memory in which all shards of a job may keep values, to save loading them again."""

    left: int = 0

    def take(self, size: int) -> bool:
        """Shards that ask at the same moment may overdraw it by one value each."""
        fits = size <= self.left
        self.left -= size * fits
        return fits


# Gives the embeddings of the answers and of the truths, from those and from the shard's rows.
Embed: TypeAlias = Callable[[Answers, pa.Table, int], tuple[Embeddings, Given]]


@dataclass
class TableShard(Shard):
    """The answers to one `field`. With a `stem`, the shard is on disk, and keeps cached values in
    files of that name."""

    rows: ShardRows
    field: Field
    embed: Embed
    stem: Path | None = None
    budget: CacheBudget = dataclasses.field(default_factory=CacheBudget)
    # One of many shards joins the parts of its rows anew for each step. Memory that is used again
    # and again is faster than new memory for a second copy of all rows.
    is_one_of_many: bool = False
    _kept: dict[str, Any] = dataclasses.field(default_factory=dict)

    def opened(self) -> Self:
        # The copy takes its answers with it when the step ends.
        return replace(self) if self.is_one_of_many else self

    def close(self) -> None:
        if self.is_one_of_many:
            vars(self).pop("_answers", None)

    def answers(self) -> Answers:
        return self._answers

    @LazyAttribute
    def _answers(self) -> Answers:
        has_codes = self.stem is not None and self.stem.with_suffix(_ID_CODES.suffix).exists()
        table, key = self.rows.coded(with_workers=not has_codes), self.field.key
        is_given, roster = is_answered(table, key), self.rows.roster()
        if has_codes and table[key].null_count:
            table = self.rows.coded()
        table = table.select(
            [it for it in table.column_names if it in ("task", "worker", "weight", key)]
        )
        others = table[:0] if pc.all(is_given).as_py() else table.filter(pc.invert(is_given))
        blank_tasks = others["task"]
        table = (table.filter(is_given) if len(blank_tasks) else table).combine_chunks()
        task_codes, codes = self.cached(_ID_CODES, lambda: _id_codes(table, roster))
        one_each = row_of_task(task_codes, int(task_codes.max(initial=0)) + 1)
        tasks = string_ids(table["task"], "task", task_codes, one_each)
        gold = self.rows.gold()
        truths = one_truth_each(without_codes(table[:0]) if gold is None else gold, self.field)
        answers = Answers(
            tasks, (codes, max(len(roster), 1)), table[key], Truths(values=truths["truth"][:0])
        )
        if "weight" in table.column_names:
            answers = replace(answers, weights=_with_mean_one(table["weight"].to_numpy(), tasks))
        if len(truths):
            places = pc.index_in(truths["task"], task_names(tasks))
            known = truths["truth"].filter(places.is_valid())
            answers = replace(answers, truths=Truths(_as_codes(places), known))
        if len(blank_tasks):
            places = pc.index_in(blank_tasks, task_names(tasks))
            names = blank_tasks.filter(places.is_null()).unique()
            true = truths["truth"].take(pc.index_in(names, truths["task"]))
            unanswered = pa.table({"task": names, "truth": true}) or None
            # An answer that was left blank casts doubt on the others, unlike a rejected one.
            is_blank = others[key].is_null()
            if "worker" in others.column_names:
                is_blank = pc.and_(is_blank, pc.not_equal(others["worker"], "").fill_null(True))
            abstentions = _as_codes(places.filter(is_blank))
            answers = replace(answers, abstentions=abstentions, unanswered=unanswered)
        return answers

    def embeddings(self, threads: int) -> tuple[Embeddings, Given]:
        return self.embed(self._answers, self.rows.coded(with_workers=False), threads)

    def cached(self, storage: Storage[Value], build: Callable[[], Value] | None = None) -> Value:
        value: Value
        if storage.suffix in self._kept:
            value = self._kept[storage.suffix]
            return value
        path = self.stem and self.stem.with_suffix(storage.suffix)
        if build is not None and not (path and path.exists()):
            self.store(storage, value := build())
            return value
        try:
            value, size = storage.load(path or Path())
        except (ValueError, EOFError, FileNotFoundError, BadZipFile) as error:
            raise InputError(f"{path} is damaged or out of reach ({error}): remove it") from None
        # While other shards are still being built, they need the memory.
        if build is None and self.budget.take(size):
            self._kept[storage.suffix] = value
        return value

    def store(self, storage: Storage[Value], value: Value) -> None:
        if self.stem is None:
            self._kept[storage.suffix] = value
        else:
            self._kept.pop(storage.suffix, None)
            storage.save(value, self.stem.with_suffix(storage.suffix))


def is_answered(table: pa.Table, key: str) -> pa.ChunkedArray:
    """An answer with the weight 0 counts as none."""
    is_given = table[key].is_valid()
    if "weight" not in table.column_names:
        return is_given
    return pc.and_kleene(is_given, pc.greater(table["weight"], 0))


def task_names(tasks: Ids) -> pa.ChunkedArray:
    return tasks.as_arrow() if tasks.as_arrow else text_column(tasks.index, "task")


def _as_codes(places: pa.ChunkedArray) -> Codes:
    return np.asarray(places.drop_null().to_numpy(), np.uint32)


def _id_codes(table: pa.Table, roster: pa.Array) -> Codes:
    """Two rows, with each answer's task and its worker."""
    codes = np.zeros((2, len(table)), np.uint32)
    codes[0] = factorize(table["task"], "task").codes
    if "worker" in table.column_names:
        codes[1] = _places(table["worker"], roster)
    return codes


def _places(workers: pa.ChunkedArray, roster: pa.Array) -> Codes:
    """Each worker's place in the roster. The shorter of the two is put into a hash table."""
    codes: Codes
    if pa.types.is_dictionary(workers.type):
        whole = workers.combine_chunks()
        codes = whole.indices.to_numpy() - max(len(whole.dictionary) - len(roster), 0)
    elif len(roster) <= len(workers):
        codes = pc.index_in(workers, roster).to_numpy()
    else:
        own = roster.filter(is_own := pc.is_in(roster, workers))
        codes = pc.indices_nonzero(is_own).take(pc.index_in(workers, own)).to_numpy()
    return codes.astype(np.uint32, copy=False)


def _with_mean_one(weights: Floats, tasks: Ids) -> Floats:
    """Only the ratios within a task count, so that a scale from 0 to 100 works as one to 1 does."""
    largest = np.zeros(tasks.count)
    np.maximum.at(largest, tasks.codes, weights)
    weights = np.maximum(weights / largest[tasks.codes], WEIGHT_RANGE)
    means = np.bincount(tasks.codes, weights) / np.bincount(tasks.codes)
    scaled: Floats = weights / means[tasks.codes]
    return scaled
