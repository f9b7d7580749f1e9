"""A shard whose answers are an Arrow table, in memory or spilled to disk."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import factorize
from crowdsift._data.texts import to_buffers
from crowdsift.aggregation._shard import Answers, Given, Shard, Storage, Truths, Value, row_of_task
from crowdsift.aggregation.embedding._encoders import encode_answers
from crowdsift.aggregation.embedding._vectors import Embeddings, read_embeddings
from crowdsift.errors import InputError
from crowdsift.tables import one_text_each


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
    """With a `stem`, the shard is on disk, and keeps cached values in files of that name."""

    rows: Rows
    encoder: Any
    stem: Path | None = None
    progress: bool = False
    budget: CacheBudget = field(default_factory=CacheBudget)
    _kept: dict[str, Any] = field(default_factory=dict)

    def opened(self) -> Self:
        # The copy takes its answers with it when the step ends.
        return self if self.stem is None else replace(self)

    def answers(self) -> Answers:
        return self._answers

    @cached_property
    def _answers(self) -> Answers:
        table, roster = self.rows.answers(), self.rows.roster()
        table = table.select([name for name in table.column_names if name != "embedding"])
        blank_tasks = table["task"].filter(table["text"].is_null()).to_pandas()
        table = table.drop_null() if len(blank_tasks) else table
        tasks = factorize(table["task"], "task")
        if "worker" in table.column_names:
            codes = pc.index_in(table["worker"], roster).to_numpy().astype(np.uint32)
        else:
            codes = np.zeros(len(table), np.uint32)
        truths = Truths()
        if (gold := self.rows.gold()) is not None:
            texts = one_text_each(gold).to_pandas().set_index("task")["text"]
            truths = Truths.read(texts, tasks, is_whole_job=False)
        answers = Answers(tasks, (codes, max(len(roster), 1)), table["text"], truths)
        if len(blank_tasks) == 0:
            return answers
        found = tasks.index.get_indexer(blank_tasks)
        abstentions, unanswered = found[found >= 0].astype(np.uint32), blank_tasks[found < 0]
        return replace(answers, abstentions=abstentions, unanswered=unanswered.unique().tolist())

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
            value = build()
            storage.save(value, path) if path else self._kept.update({storage.suffix: value})
            return value
        try:
            value, size = storage.load(Path(path or ""))
        except (ValueError, EOFError, FileNotFoundError) as error:
            raise InputError(f"{path} is damaged or out of reach ({error}): remove it") from None
        # While other shards are still being built, they need the memory.
        if build is None and self.budget.take(size):
            self._kept[storage.suffix] = value
        return value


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
