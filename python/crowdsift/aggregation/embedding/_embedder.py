"""The embeddings of a job on files: a stored column, or those that an encoder gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from crowdsift import _core
from crowdsift.aggregation.core._shard import Answers, Given, row_of_task
from crowdsift.aggregation.core._vectors import Embeddings, read_embeddings
from crowdsift.aggregation.embedding._encoders import NgramEncoder, batch_function, encode_answers
from crowdsift.aggregation.text._kind import TEXT

# A model's width is unknown until it runs.
_MODEL_DIMENSIONS = 1024


@dataclass(frozen=True)
class Embedder:
    """The `encoder` is as for `TextRASA`."""

    encoder: Any = None
    progress: bool = False

    @property
    def dimensions(self) -> int:
        return getattr(self.encoder or NgramEncoder(), "dimensions", _MODEL_DIMENSIONS)

    @property
    def is_slow(self) -> bool:
        return self.encoder is not None and not isinstance(self.encoder, NgramEncoder)

    def check(self, threads: int) -> None:
        """A wrong name should fail before a long read."""
        if self.encoder is not None:
            batch_function(self.encoder, threads)

    def __call__(self, answers: Answers, rows: pa.Table, threads: int) -> tuple[Embeddings, Given]:
        if "embedding" not in rows.column_names:
            return encode_answers(answers, self.encoder, threads, self.progress)
        chunks = [it.drop_null() if it.null_count else it for it in rows["embedding"].chunks]
        found = read_embeddings(pa.chunked_array(chunks, rows["embedding"].type), "the embeddings")
        return found, _embeddings_of_truths(answers, found.vectors, threads)


def _embeddings_of_truths(answers: Answers, vectors: _core.Vectors, threads: int) -> Given:
    """A true text has no stored embedding. It borrows that of the first answer with its words."""
    truths, tasks = answers.truths, answers.tasks
    rows = np.flatnonzero(np.isin(tasks.codes, truths.tasks))
    true_texts = truths.values.take(row_of_task(truths.tasks, tasks.count)[tasks.codes[rows]])
    rows = rows[TEXT.errors(true_texts, answers.texts().take(rows), threads) == 0]
    known, first = np.unique(tasks.codes[rows], return_index=True)
    centres = vectors.select(rows[first].astype(np.uint32)).to_matrix()
    return row_of_task(known, tasks.count), centres.astype(np.float64).ravel()
