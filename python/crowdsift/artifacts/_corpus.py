"""Holds labelled texts, and passes them to the Rust counter in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.artifacts._labels import Labels, label_column
from crowdsift.artifacts._tokenizers import Tokenizer
from crowdsift.errors import InputError

_ROWS_PER_CALL = 1 << 19
# A Python tokenizer makes an object for each token, so smaller batches keep the memory low.
_PYTHON_ROWS_PER_CALL = 1 << 12


@dataclass(frozen=True)
class Corpus:
    """Texts with their labels. `rows` has each text's position in the caller's input."""

    texts: pa.ChunkedArray
    labels: Labels
    rows: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.rows)

    def to_arrays(self) -> tuple[Any, ...]:
        """Returns the content as plain arrays, which is the form that pickles hold."""
        return self.texts, self.rows, self.labels.names, self.labels.offsets, self.labels.codes

    @classmethod
    def from_arrays(cls, texts: pa.ChunkedArray, rows: NDArray[np.int64], *labels: Any) -> "Corpus":
        return cls(texts, Labels(*labels), rows)

    def name_row(self, position: int) -> str:
        return f"texts, row {self.rows[position]}"

    def slice(self, start: int, stop: int) -> "Corpus":
        return Corpus(self.texts[start:stop], self.labels.slice(start, stop), self.rows[start:stop])

    def filter(self, keep: NDArray[np.bool_]) -> "Corpus":
        if keep.all():
            return self
        return Corpus(self.texts.filter(pa.array(keep)), self.labels.filter(keep), self.rows[keep])


def corpus_of(
    texts: Any, labels: Any, *, drop_missing: bool = False, as_variationist: bool = False
) -> tuple[Corpus, int]:
    """Returns the rows that have both a text and a label, and the number of rows dropped."""
    column = text_column(texts, "texts", allow_null=drop_missing)
    coded = label_column(labels, as_variationist=as_variationist)
    if len(column) != len(coded):
        raise InputError(f"texts has {len(column)} rows and labels has {len(coded)}")
    usable = coded.lengths() > 0
    if not (drop_missing or usable.all()):
        raise InputError(f"labels, row {int(np.argmin(usable))} is null or empty")
    if column.null_count:
        usable &= column.is_valid().to_numpy()
    corpus = Corpus(column, coded, np.arange(len(column), dtype=np.int64)).filter(usable)
    return corpus, len(column) - len(corpus)


def rows_per_call(tokenizer: Tokenizer) -> int:
    return _ROWS_PER_CALL if tokenizer.function is None else _PYTHON_ROWS_PER_CALL


def count_into(
    counter: _core.TokenCounter,
    parts: Iterable[Corpus],
    tokenizer: Tokenizer,
    threads: int,
    most_rows: int = _ROWS_PER_CALL,
) -> Iterator[NDArray[np.uint64]]:
    """Counts the texts batch by batch as it is iterated, and yields each batch's fingerprints."""
    size = min(most_rows, rows_per_call(tokenizer))
    for part in parts:
        for start in range(0, len(part), size):
            batch = part.slice(start, start + size)
            tokens = tokenizer.tokens(batch.texts, batch.name_row)
            with naming(batch.name_row):
                prints = counter.add(
                    to_buffers(batch.texts), tokens, batch.labels.buffers(), threads
                )
            yield prints
