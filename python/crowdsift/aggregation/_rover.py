"""ROVER."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift._data.columns import Column, Frame, factorize
from crowdsift._data.texts import from_buffers, text_column, to_buffers
from crowdsift.aggregation._estimator import Estimator
from crowdsift.aggregation._results import text_series
from crowdsift.aggregation._shard import Answers, MemoryShard, Shard
from crowdsift.errors import CrowdsiftError, InputError, InputTypeError


def _separator(detokenizer: Any) -> str | None:
    """The string whose `join` the detokenizer is, if it is one."""
    if detokenizer is None:
        return " "
    owner = getattr(detokenizer, "__self__", None)
    return owner if type(owner) is str and detokenizer.__name__ == "join" else None


def _tokenize(column: Column, tokenizer: Callable[[Any], Sequence[str]], silent: bool) -> Any:
    """The tokenizer decides what a text is: it may well be a list of tokens already."""
    from tqdm.auto import tqdm

    for null in np.flatnonzero(
        column.isna() if isinstance(column, pd.Series) else column.is_null()
    ):
        raise InputError(f"the column 'text', row {null} is null")
    texts = column.tolist() if isinstance(column, pd.Series) else column.to_pylist()
    rows = [tokenizer(text) for text in (texts if silent else tqdm(texts, desc="Tokenizing"))]
    rows = [row if type(row) is list else list(row) for row in rows]
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    try:
        return text_column(list(chain.from_iterable(rows)), "tokens"), starts
    except CrowdsiftError:
        for row, tokens in enumerate(rows):
            text_column(tokens, f"the tokens of row {row}")
        raise


def rover(
    shard: Shard,
    tokenizer: Any = None,
    detokenizer: Any = None,
    silent: bool = True,
    *,
    threads: int,
) -> Any:
    """The one step: each task's text."""
    answers, separator = shard.answers(), _separator(detokenizer)
    if tokenizer is None or tokenizer is str.split:
        texts, starts = answers.texts(), None
    else:
        texts, starts = _tokenize(answers.outputs, tokenizer, silent)
    with answers.naming("the column 'text'"):
        tasks = answers.tasks.coded
        voted, counts = _core.rover_vote(to_buffers(texts), starts, tasks, separator, threads)
    if separator is not None:
        return from_buffers(voted)
    words = from_buffers(voted).to_pylist()
    return [detokenizer(words[start:end]) for start, end in pairwise([0, *np.cumsum(counts)])]


class ROVER(Estimator):
    """Recogniser output voting error reduction (Fiscus 1997): align the answers, vote by word.

    Answers are aligned in row order and every vote is equal, exactly as in crowd-kit.

    Args:
        tokenizer: A function from a text to its tokens. `None` splits at white space.
        detokenizer: A function from tokens to a text. `None` joins them with spaces.
            `str.split` and any string's `join` run natively too.
        silent: If false, a Python tokenizer shows its progress.
        n_jobs: Threads to use. `None` is all cores.

    Attributes:
        texts_: The result, by task.
    """

    texts_: "pd.Series[str]"

    def __init__(
        self,
        tokenizer: Callable[[str], Sequence[str]] | None = None,
        detokenizer: Callable[[list[str]], str] | None = None,
        silent: bool = True,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.detokenizer = detokenizer
        self.silent = silent
        self.n_jobs = n_jobs

    def fit(self, data: Any) -> Self:
        """Votes on `data`, which has `task` and `text`."""
        for name in ("tokenizer", "detokenizer"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise InputTypeError(f"{name} must be callable, not {getattr(self, name)!r}")
        frame, threads = Frame(data), thread_count(self.n_jobs)
        tasks = factorize(frame["task"], "task")
        shard = MemoryShard(Answers.without_workers(tasks, frame["text"]))
        texts = rover(shard, self.tokenizer, self.detokenizer, self.silent, threads=threads)
        self._fitted({}, texts_=text_series(texts, tasks))
        return self

    def fit_predict(self, data: Any) -> "pd.Series[str]":
        """Fits, and returns `texts_`."""
        return self.fit(data).texts_
