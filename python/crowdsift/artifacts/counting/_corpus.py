"""Holds labelled texts, and passes them to the Rust counter in batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.texts import offsets_of, text_column, to_buffers
from crowdsift.artifacts.counting._labels import Labels, label_column
from crowdsift.artifacts.counting._settings import Settings
from crowdsift.artifacts.tokenizers._tokenizers import Tokenizer
from crowdsift.errors import InputError

_ROWS_PER_CALL = 1 << 19
# A Python tokenizer makes an object for each token, so smaller batches keep the memory low.
_PYTHON_ROWS_PER_CALL = 1 << 12


@dataclass(frozen=True)
class Corpus:
    """Texts with their labels. `rows` has each text's position in the caller's input.

    `texts` is the first field. `more` has the other fields, and then the metadata.
    """

    texts: pa.ChunkedArray
    labels: Labels
    rows: NDArray[np.int64]
    more: tuple[pa.ChunkedArray, ...] = ()

    @property
    def columns(self) -> tuple[pa.ChunkedArray, ...]:
        return self.texts, *self.more

    def field(self, number: int) -> "Corpus":
        return Corpus(self.columns[number], self.labels, self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def name_row(self, position: int) -> str:
        return f"texts, row {self.rows[position]}"

    def slice(self, start: int, stop: int) -> "Corpus":
        texts, *more = (column[start:stop] for column in self.columns)
        return Corpus(texts, self.labels.slice(start, stop), self.rows[start:stop], tuple(more))

    def batches(self, size: int) -> Iterator["Corpus"]:
        return (self.slice(start, start + size) for start in range(0, len(self), size))

    def filter(self, keep: NDArray[np.bool_]) -> "Corpus":
        if keep.all():
            return self
        texts, *more = (column.filter(pa.array(keep)) for column in self.columns)
        return Corpus(texts, self.labels.filter(keep), self.rows[keep], tuple(more))

    def with_rows(self, numbers: NDArray[np.int64]) -> "Corpus":
        """`numbers` are sorted."""
        if not len(self):
            return self
        ends = np.searchsorted(numbers, [self.rows[0], self.rows[-1] + 1])
        own = self.filter(np.isin(self.rows, numbers[slice(*ends)]))
        return replace(own, labels=own.labels.tidied())


def concatenated(parts: Sequence[Corpus]) -> Corpus:
    if len(parts) == 1:
        return parts[0]
    names = pa.concat_arrays([part.labels.names for part in parts]).dictionary_encode()
    starts = offsets_of(np.array([len(part.labels.names) for part in parts]))
    codes = np.concatenate([it.labels.codes + at for it, at in zip(parts, starts, strict=False)])
    offsets = offsets_of(np.concatenate([part.labels.lengths() for part in parts]))
    labels = Labels(names.dictionary, offsets, names.indices.to_numpy()[codes].astype(np.uint32))
    texts, *more = (
        pa.chunked_array([chunk for column in own for chunk in column.chunks], pa.large_string())
        for own in zip(*(part.columns for part in parts), strict=True)
    )
    return Corpus(texts, labels, np.concatenate([part.rows for part in parts]), tuple(more))


def joined_fields(fields: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One text for each row, which is equal only where all the fields are."""
    if len(fields) == 1:
        return fields[0]
    # The lengths come first, because any separator could also occur in a text.
    lengths = [pc.binary_length(field).cast(pa.large_string()) for field in fields[:-1]]
    return pc.binary_join_element_wise(*lengths, *fields, pa.scalar(" ", pa.large_string()))


def corpus_of(
    texts: object,
    labels: object,
    *,
    drop_missing: bool = False,
    as_variationist: bool = False,
    more: Sequence[pa.ChunkedArray] = (),
) -> tuple[Corpus, int]:
    """Returns the rows that have both a text and a label, and the number of rows dropped."""
    column = text_column(texts, "texts", allow_null=drop_missing)
    coded = label_column(labels, as_variationist=as_variationist)
    coded = coded if as_variationist else coded.with_plain_numbers()
    if len(column) != len(coded):
        raise InputError(f"texts has {len(column)} rows and labels has {len(coded)}")
    usable = coded.lengths() > 0
    if not (drop_missing or usable.all()):
        raise InputError(f"labels, row {int(np.argmin(usable))} is null or empty")
    if column.null_count:
        usable &= column.is_valid().to_numpy()
    rows = np.arange(len(column), dtype=np.int64)
    corpus = Corpus(column, coded, rows, tuple(more)).filter(usable)
    return corpus, len(column) - len(corpus)


def rows_per_call(tokenizer: Tokenizer) -> int:
    return _ROWS_PER_CALL if tokenizer.function is None else _PYTHON_ROWS_PER_CALL


def _count_batch(
    counter: _core.TokenCounter, batch: Corpus, tokenizer: Tokenizer, threads: int
) -> NDArray[np.uint64]:
    """Returns the texts' fingerprints."""
    tokens = tokenizer.tokens(batch.texts, batch.name_row)
    with naming(batch.name_row):
        return counter.add(to_buffers(batch.texts), tokens, batch.labels.buffers(), threads)


def count_tokens(
    corpus: Corpus, tokenizer: Tokenizer, rules: _core.TokenRules, ngrams: int, threads: int
) -> _core.TokenCounts:
    """Counts the first field, without holding any texts out."""
    counter = _core.TokenCounter(rules, ngrams, False)
    for batch in corpus.batches(rows_per_call(tokenizer)):
        _count_batch(counter, batch, tokenizer, threads)
    return counter.finish(threads)


def count_fields(
    corpus: Corpus, settings: Settings, tokenizer: Tokenizer, threads: int
) -> list[_core.TokenCounts]:
    rules = tokenizer.rules(settings.stopwords)
    fields = map(corpus.field, range(len(settings.field_names)))
    return [count_tokens(it, tokenizer, rules, settings.ngrams, threads) for it in fields]


class FieldCounters:
    """Counts each field's tokens apart, and takes the fingerprints of whole rows."""

    def __init__(self, settings: Settings, tokenizer: Tokenizer, threads: int) -> None:
        self._tokenizer, self._threads = tokenizer, threads
        self._rules = rules = tokenizer.rules(settings.stopwords)
        self._counters = [
            _core.TokenCounter(rules, settings.ngrams, True) for _ in settings.field_names
        ]

    @property
    def nbytes(self) -> int:
        return sum(counter.nbytes for counter in self._counters)

    def count(
        self, parts: Iterable[Corpus], most_rows: int = _ROWS_PER_CALL
    ) -> Iterator[NDArray[np.uint64]]:
        """Counts the rows batch by batch as it is iterated, and yields their fingerprints."""
        size = min(most_rows, rows_per_call(self._tokenizer))
        for batch in (batch for part in parts for batch in part.batches(size)):
            for number, counter in enumerate(self._counters):
                prints = _count_batch(counter, batch.field(number), self._tokenizer, self._threads)
            yield prints if len(self._counters) == 1 else self._of_whole_rows(batch)

    def _of_whole_rows(self, batch: Corpus) -> NDArray[np.uint64]:
        rows = to_buffers(joined_fields(batch.columns[: len(self._counters)]))
        no_tokens = np.zeros(len(batch) + 1, np.int64), to_buffers(batch.texts[:0])
        counter = _core.TokenCounter(self._rules, 1, True)
        return counter.add(rows, no_tokens, batch.labels.buffers(), self._threads)

    def finish(self) -> list[_core.TokenCounts]:
        return [counter.finish(self._threads) for counter in self._counters]
