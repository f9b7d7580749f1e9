"""Finds chosen tokens in texts, to show examples of them or to replace them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.texts import from_buffers, is_arrow, text_column, to_buffers
from crowdsift.artifacts.counting._corpus import Corpus, rows_per_call
from crowdsift.artifacts.tokenizers._tokenizers import Tokenizer
from crowdsift.artifacts.tokenizers._word_lists import word_set
from crowdsift.errors import InputError, InputTypeError

# Most examples are found early, so the search starts with a small batch and doubles it.
_FIRST_ROWS, _MOST_ROWS = 1 << 11, 1 << 16
_EXAMPLE_COLUMNS = ["token", "label", "row", "text", "start", "end"]


def find_examples(
    parts: Iterable[Corpus],
    pairs: Sequence[tuple[str, str]],
    k: int,
    tokenizer: Tokenizer,
    threads: int,
) -> pd.DataFrame:
    """Returns the first `k` texts for each (token, label) pair, sorted by pair and then by row."""
    found: dict[tuple[str, str], list[tuple[object, ...]]] = {pair: [] for pair in pairs}
    wanted, rules = list(found) if k else [], tokenizer.rules()
    for batch in _growing_batches(parts, tokenizer) if wanted else ():
        for pair, *example in _first_matches(batch, wanted, k, tokenizer, rules, threads):
            found[pair].append((*pair, *example))
        if not (wanted := [pair for pair in wanted if len(found[pair]) < k]):
            break
    rows = [example for examples in found.values() for example in examples[:k]]
    frame = pd.DataFrame(rows, columns=_EXAMPLE_COLUMNS)
    return frame.astype({"row": np.int64, "start": np.int64, "end": np.int64})


def _growing_batches(parts: Iterable[Corpus], tokenizer: Tokenizer) -> Iterator[Corpus]:
    size, most_rows = _FIRST_ROWS, min(_MOST_ROWS, rows_per_call(tokenizer))
    for part in parts:
        start = 0
        while start < len(part):
            yield part.slice(start, start + size)
            start, size = start + size, min(2 * size, most_rows)


def _first_matches(
    batch: Corpus,
    pairs: Sequence[tuple[str, str]],
    k: int,
    tokenizer: Tokenizer,
    rules: _core.TokenRules,
    threads: int,
) -> Iterator[tuple[tuple[str, str], int, str, int, int]]:
    tokens = text_column([token for token, _ in pairs], "token").chunk(0).dictionary_encode()
    codes = {name: code for code, name in enumerate(batch.labels.names.to_pylist())}
    labels = np.array([codes.get(label, -1) for _, label in pairs])
    wanted = pd.DataFrame({"token": tokens.indices.to_numpy(), "label": labels}).reset_index()
    is_wanted = np.isin(batch.labels.codes, labels)
    batch = batch.filter(np.logical_or.reduceat(is_wanted, batch.labels.offsets[:-1]))
    texts, given = to_buffers(batch.texts), tokenizer.tokens(batch.texts, batch.name_row)
    with naming(batch.name_row):
        fields = _core.find_tokens(texts, given, rules, to_buffers(tokens.dictionary), threads)
    matches = pd.DataFrame(fields.reshape(-1, 4), columns=["at", "token", "start", "end"])
    owners = np.repeat(np.arange(len(batch)), batch.labels.lengths())
    labelled = pd.DataFrame({"at": owners, "label": batch.labels.codes.astype(np.int64)})
    hits = matches.merge(labelled.drop_duplicates(), on="at").merge(wanted, on=["token", "label"])
    first = hits.sort_values("at").groupby("index").head(k)
    for pair, at, start, end in first[["index", "at", "start", "end"]].to_numpy().tolist():
        yield pairs[pair], int(batch.rows[at]), batch.texts[at].as_py(), start, end


def replace_tokens(
    texts: object, tokens: object, replacement: str, tokenizer: Tokenizer, threads: int
) -> pd.Series | pa.ChunkedArray | list[str | None]:
    """Implements `Audit.mask`. The result is the same kind of column as `texts`, or a list."""
    if not isinstance(replacement, str):
        raise InputTypeError(f"replacement must be a string, not {replacement!r}")
    text_column([replacement], "replacement")
    if isinstance(tokens, pd.DataFrame):
        if "token" not in tokens.columns:
            raise InputError("tokens is a DataFrame, so it must have a column named 'token'")
        tokens = tokens["token"]
    wanted = to_buffers(pa.array(word_set("tokens", tokens), pa.large_string()))
    column, rules = text_column(texts, "texts", allow_null=True), tokenizer.rules()
    chunks, size = [], rows_per_call(tokenizer)
    for start in range(0, len(column), size):
        batch = column[start : start + size]

        def name_row(row: int, start: int = start) -> str:
            return f"texts, row {start + row}"

        given = tokenizer.tokens(batch, name_row)
        with naming(name_row):
            new = _core.replace_tokens(
                to_buffers(batch), given, rules, wanted, replacement, threads
            )
        chunks.append(from_buffers(new))
    edited = pa.chunked_array(chunks, pa.large_string())
    if column.null_count:
        edited = edited.take(pa.array(np.arange(len(column)), mask=column.is_null().to_numpy()))
    if isinstance(texts, pd.Series):
        dtype = texts.dtype if pd.api.types.is_string_dtype(texts.dtype) else None
        values = edited.to_numpy(zero_copy_only=False)
        return pd.Series(values, index=texts.index, name=texts.name, dtype=dtype)
    return edited if is_arrow(texts) else edited.to_pylist()
