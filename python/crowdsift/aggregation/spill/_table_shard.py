"""A shard whose answers are an Arrow table, in memory or spilled to disk."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, Ids, factorize, string_ids
from crowdsift._data.texts import to_buffers
from crowdsift._engine.workspace import save_array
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
from crowdsift.aggregation.core._vectors import Embeddings, read_embeddings
from crowdsift.aggregation.embedding._encoders import encode_answers
from crowdsift.errors import InputError
from crowdsift.tables import one_text_each

# Numbering a shard's ids takes longer than loading it, and most methods load it several times.
_ID_CODES = Storage[Codes](".ids", save_array, lambda path: (np.load(path), path.stat().st_size))


class Rows(Protocol):
    """Where a shard's tables come from."""

    def answers(self) -> pa.Table: ...
    def gold(self) -> pa.Table | None: ...
    def roster(self) -> pa.Array:
        """The whole job's worker ids, sorted."""


@dataclass
class CacheBudget:
    """The memory in which all shards of a job may keep values, to save loading them again."""

    left: int = 0

    def take(self, size: int) -> bool:
        fits = size <= self.left
        self.left -= size * fits
        return fits


@dataclass
class TableShard(Shard):
    """With a `stem`, the shard is on disk, and keeps cached values in files of that name. The
    answers are those in the column `key`, which is one field of a form."""

    rows: Rows
    encoder: Any
    stem: Path | None = None
    progress: bool = False
    budget: CacheBudget = field(default_factory=CacheBudget)
    key: str = "text"
    _kept: dict[str, Any] = field(default_factory=dict)

    def opened(self) -> Self:
        # The copy takes its answers with it when the step ends.
        return self if self.stem is None else replace(self)

    def close(self) -> None:
        if self.stem is not None:
            vars(self).pop("_answers", None)

    def answers(self) -> Answers:
        return self._answers

    @cached_property
    def _answers(self) -> Answers:
        table, roster = self.rows.answers(), self.rows.roster()
        is_given = self.is_given(table, self.key)
        blank_tasks = table["task"].filter(pc.invert(is_given)).to_pandas()
        # Only an answer that was left blank casts doubt on the others, not one that was rejected.
        is_blank = table[self.key].is_null()
        if "worker" in table.column_names:
            is_blank = pc.and_(is_blank, pc.not_equal(table["worker"], "").fill_null(True))
        is_blank = is_blank.filter(pc.invert(is_given)).to_numpy()
        wanted = ("task", "worker", "weight", self.key)
        table = table.select([name for name in table.column_names if name in wanted])
        table = table.filter(is_given) if len(blank_tasks) else table
        task_codes, codes = self.cached(_ID_CODES, lambda: _id_codes(table, roster))
        one_each = row_of_task(task_codes, int(task_codes.max(initial=0)) + 1)
        tasks = string_ids(table["task"], "task", task_codes, one_each)
        truths, gold = Truths(), self._gold()
        if gold is not None:
            truths = Truths.read(gold, tasks, is_whole_job=False)
        answers = Answers(tasks, (codes, max(len(roster), 1)), table[self.key], truths)
        if "weight" in table.column_names:
            answers = replace(answers, weights=_with_mean_one(table["weight"].to_numpy(), tasks))
        if len(blank_tasks) == 0:
            return answers
        found = tasks.index.get_indexer(blank_tasks)
        unanswered = dict.fromkeys(blank_tasks[found < 0].tolist())
        if gold is not None:
            unanswered |= gold[gold.index.isin(list(unanswered))].to_dict()
        abstentions = found[(found >= 0) & is_blank].astype(np.uint32)
        return replace(answers, abstentions=abstentions, unanswered=unanswered)

    @staticmethod
    def is_given(table: pa.Table, key: str) -> Any:
        """An answer with the weight 0 counts as none."""
        is_given = table[key].is_valid()
        if "weight" not in table.column_names:
            return is_given
        return pc.and_kleene(is_given, pc.greater(table["weight"], 0))

    def _gold(self) -> "pd.Series[str] | None":
        if (gold := self.rows.gold()) is None:
            return None
        own = pa.table({"task": gold["task"], "text": gold[self.key]}).drop_null()
        texts: pd.Series[str] = one_text_each(own).to_pandas().set_index("task")["text"]
        return texts

    def embeddings(self, threads: int) -> tuple[Embeddings, Given]:
        table = self.rows.answers()
        if "embedding" not in table.column_names:
            return encode_answers(self._answers, self.encoder, threads, self.progress)
        chunks = [it.drop_null() if it.null_count else it for it in table["embedding"].chunks]
        found = read_embeddings(pa.chunked_array(chunks, table["embedding"].type), "the embeddings")
        return found, _embeddings_of_truths(self._answers, found.vectors, threads)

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
            value, size = storage.load(Path(path or ""))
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
    if len(roster) <= len(workers):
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


def _embeddings_of_truths(answers: Answers, vectors: _core.Vectors, threads: int) -> Given:
    """A true text has no stored embedding. It borrows that of the first answer with its words."""
    truths, tasks = answers.truths, answers.tasks
    rows = np.flatnonzero(np.isin(tasks.codes, truths.tasks))
    true_texts = truths.texts.take(row_of_task(truths.tasks, tasks.count)[tasks.codes[rows]])
    texts = answers.texts().take(rows)
    with answers.naming("the column 'text'"):
        edits, _ = _core.word_edits(to_buffers(true_texts), to_buffers(texts), True, threads)
    rows = rows[edits == 0]
    known, first = np.unique(tasks.codes[rows], return_index=True)
    centres = vectors.select(rows[first].astype(np.uint32)).to_matrix()
    return row_of_task(known, tasks.count), centres.astype(np.float64).ravel()
