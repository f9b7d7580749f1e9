"""Gives the results the text that they mark, and each span its words."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.lists import rows_of
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.spans._kind import hashes
from crowdsift.errors import InputError
from crowdsift.tables.kinds._spans import TOKEN_MARK, Flat, assembled, lists_in


def _task_texts(answers: Answers) -> pa.Array:
    """Offsets into different texts cannot be compared."""
    texts, tasks = pc.struct_field(answers.outputs, "text").combine_chunks(), answers.tasks
    rows = np.flatnonzero(texts.is_valid().to_numpy(zero_copy_only=False))
    one_each = np.full(tasks.count, -1)
    one_each[tasks.codes[rows]] = rows
    found = texts.take(pa.array(one_each, mask=one_each < 0))
    for row in pc.indices_nonzero(pc.not_equal(found.take(tasks.codes), texts))[:1].to_pylist():
        raise InputError(
            f"the answers to task {answers.task_name(tasks.codes[row])} mark different texts, or "
            "have different numbers of tags, so their spans cannot be compared: check --task"
        )
    return found


def _words(text: str, spans: Sequence[tuple[int, int, str | None]]) -> list[str | None] | None:
    """None if the spans cannot be in this text: they end beyond it, or mostly have other words."""
    tokens = text.split(TOKEN_MARK)[1:] if text.startswith(TOKEN_MARK) else None
    if any(end > len(tokens or text) for _, end, _ in spans):
        return None
    words = [" ".join(tokens[a:b]).strip() if tokens else text[a:b] for a, b, _ in spans]
    matches = [own == it for (*_, own), it in zip(spans, words, strict=True) if own is not None]
    if 2 * sum(matches) < len(matches):
        return None
    return [it or None for it in words]


def with_words(answers: Answers, results: pa.ChunkedArray) -> pa.ChunkedArray:
    """A span's words come from the text, or else from an answer that has the same span."""
    flat, given = (
        pc.list_flatten(lists_in(it)).combine_chunks() for it in (results, answers.outputs)
    )
    starts, ends, labels, confidences, words = flat.flatten()
    if given.field("text").null_count < len(given):
        places = pc.index_in(
            hashes(results), pa.array(hashes(answers.outputs, answers.tasks.codes))
        )
        words = pc.coalesce(given.field("text").take(places), words)
    texts, rows = _task_texts(answers), rows_of(lists_in(results))
    if texts.null_count < len(texts):
        spans = list(zip(*(it.to_pylist() for it in (starts, ends, words)), strict=True))
        known, found = texts.to_pylist(), []
        offsets = np.searchsorted(rows, np.arange(len(known) + 1)).tolist()
        for task, text in enumerate(known):
            own = spans[offsets[task] : offsets[task + 1]]
            if text is None or (cut := _words(text, own)) is None:
                known[task], cut = None, [it[2] for it in own]
            found += cut
        texts, words = (pa.array(it, pa.large_string()) for it in (known, found))
    spans_found = Flat(rows, starts.to_numpy(), ends.to_numpy(), labels, words)
    # Only the gold's spans have no confidence yet.
    return pa.chunked_array([assembled(spans_found, confidences.fill_null(1.0), texts)])
