"""A shard whose answers are an Arrow table, in memory or spilled to disk."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import Codes, factorize
from crowdsift._data.texts import to_buffers
from crowdsift._engine.workspace import publishing
from crowdsift.aggregation._embeddings import from_matrices, read_embeddings
from crowdsift.aggregation._encoders import encode_answers
from crowdsift.aggregation._shard import Answers, Given, MemoryShard, Prepared, Truths, row_of_task
from crowdsift.errors import InputError
from crowdsift.tables import one_text_each


class Rows(Protocol):
    """Where a shard's tables come from."""

    def answers(self) -> pa.Table: ...
    def gold(self) -> pa.Table | None: ...
    def roster(self) -> pa.Array:
        """The whole job's worker ids, sorted."""


@dataclass
class Allowance:
    """The memory in which a job's shards may keep their pair distances between iterations."""

    left: int = 0

    def take(self, size: int) -> bool:
        fits = size <= self.left
        self.left -= size * fits
        return fits


@dataclass
class TableShard:
    """With a `stem`, it keeps what was costly in files of that name."""

    rows: Rows
    encoder: Any
    stem: Path | None = None
    progress: bool = False
    allowance: Allowance = field(default_factory=Allowance)
    _kept: Prepared | None = None

    def answers(self) -> Answers:
        return self._read_answers() if self.stem else self._in_memory.answers()

    @cached_property
    def _in_memory(self) -> MemoryShard:
        return MemoryShard(self._read_answers())

    def _read_answers(self) -> Answers:
        table, roster = self.rows.answers(), self.rows.roster()
        table = table.select([name for name in table.column_names if name != "embedding"])
        table = table.drop_null() if table["text"].null_count else table
        tasks = factorize(table["task"], "task")
        if "worker" in table.column_names:
            codes = pc.index_in(table["worker"], roster).to_numpy().astype(np.uint32)
        else:
            codes = np.zeros(len(table), np.uint32)
        truths = Truths()
        if (gold := self.rows.gold()) is not None:
            texts = one_text_each(gold).to_pandas().set_index("task")["text"]
            truths = Truths.read(texts, tasks, is_whole_job=False)
        return Answers(tasks, (codes, max(len(roster), 1)), table["text"], truths)

    def unanswered(self) -> pa.Array:
        """The tasks whose answers are all empty."""
        table = self.rows.answers()
        tasks, is_empty = table["task"], table["text"].is_null()
        marked = pc.unique(tasks.filter(is_empty))
        if len(marked) == 0:
            return marked
        return marked.filter(pc.invert(pc.is_in(marked, tasks.filter(pc.invert(is_empty)))))

    def embed(self, answers: Answers, threads: int) -> tuple[_core.Vectors, Given]:
        table = self.rows.answers()
        if "embedding" not in table.column_names:
            embeddings, given = encode_answers(answers, self.encoder, threads, self.progress)
            return embeddings.vectors, given
        chunks = [it.drop_null() if it.null_count else it for it in table["embedding"].chunks]
        column = pa.chunked_array(chunks, table["embedding"].type)
        vectors = read_embeddings(column, "the embeddings").vectors
        return vectors, _embeddings_of_truths(answers, vectors, threads)

    def prepared(self, prepare: Callable[[], Prepared] | None = None) -> Prepared:
        if self.stem is None:
            return self._in_memory.prepared(prepare)
        if self._kept is not None:
            return self._kept
        pairs, vectors = self.stem.with_suffix(".pairs"), self.stem.with_suffix(".npy")
        if prepare is not None and not pairs.exists():
            prepared = prepare()
            _save_array(vectors, prepared.direct.to_matrix())
            with publishing(pairs) as partial:
                partial.write_bytes(prepared.rasa.to_bytes())
            return prepared
        try:
            direct = from_matrices([np.load(vectors, mmap_mode="r")]).vectors
            prepared = Prepared(_core.Rasa.from_bytes(pairs.read_bytes()), direct)
        except (ValueError, EOFError, FileNotFoundError) as error:
            raise InputError(f"{pairs} is damaged or out of reach ({error}): remove it") from None
        # Preparing needs the memory for embeddings. In a file, small integers take less room.
        if prepare is None and self.allowance.take(
            pairs.stat().st_size * 3 // 2 + vectors.stat().st_size
        ):
            self._kept = prepared
        return prepared

    def winners(self, choose: Callable[[], Codes]) -> Codes:
        """The result of `choose`, which is called only if no earlier run has kept one."""
        if self.stem is None:
            return choose()
        if not (path := self.stem.with_suffix(".winners")).exists():
            _save_array(path, choose())
        return np.asarray(np.load(path))


def _save_array(path: Path, array: Any) -> None:
    with publishing(path) as partial, partial.open("wb") as file:
        np.save(file, array)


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
