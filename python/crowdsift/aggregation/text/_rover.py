"""ROVER: a vote, word by word, in which every answer counts equally."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.columns import Column, Integers
from crowdsift._data.frames import Frame
from crowdsift._data.texts import from_buffers, text_column, to_buffers
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._method import Decisions, Method, run
from crowdsift.aggregation.core._shard import Answers, MemoryShard, Shard, read_id_column
from crowdsift.aggregation.text._kind import TEXT
from crowdsift.aggregation.text._series import agreeing_series, detached, text_series
from crowdsift.errors import CrowdsiftError, InputError, InputTypeError


def _separator(detokenizer: Callable[[list[str]], str] | None) -> str | None:
    """Returns the separator if the detokenizer is like `" ".join`, which Rust can do itself."""
    if detokenizer is None:
        return " "
    owner = getattr(detokenizer, "__self__", None)
    return owner if type(owner) is str and detokenizer.__name__ == "join" else None


def _tokenize(
    column: Column, tokenizer: Callable[[str], Sequence[str]], silent: bool
) -> tuple[pa.ChunkedArray, Integers]:
    """Calls the user's tokenizer. Returns all tokens, and where each row's tokens start.

    The cells need not be strings, because a user may pass lists of tokens and a tokenizer that
    returns them unchanged.
    """
    from tqdm.auto import tqdm

    nulls = column.isna() if isinstance(column, pd.Series) else column.is_null()
    for null in np.flatnonzero(nulls):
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


@dataclass(frozen=True)
class _Joined(Decisions):
    # What the user's detokenizer gives is checked only if it goes into a table.
    texts: pa.Array | list[str]

    def results(self, answers: Answers) -> pa.ChunkedArray:
        return text_column(self.texts, "the result")


@dataclass(frozen=True)
class _RoverMethod(Method[None, _Joined]):
    kind = TEXT
    tokenizer: Callable[[str], Sequence[str]] | None
    detokenizer: Callable[[list[str]], str] | None
    silent: bool

    def decide(self, shard: Shard, state: None, *, threads: int) -> _Joined:
        answers, separator = shard.answers(), _separator(self.detokenizer)
        if self.tokenizer is None or self.tokenizer is str.split:
            texts, starts = answers.texts(), None
        else:
            texts, starts = _tokenize(answers.outputs, self.tokenizer, self.silent)
        with answers.naming("the column 'text'"):
            tasks = answers.tasks.coded
            voted, counts = _core.rover_vote(to_buffers(texts), starts, tasks, separator, threads)
        if separator is not None or self.detokenizer is None:
            return _Joined(from_buffers(voted))
        words, ends = from_buffers(voted).to_pylist(), pairwise([0, *np.cumsum(counts)])
        return _Joined([self.detokenizer(words[start:end]) for start, end in ends])


class ROVER(Estimator):
    """Aligns each task's answers word by word, and takes the most common word in each place.

    >>> answers = pd.DataFrame({"task": 1, "text": ["a red cat", "a red hat", "the red cat"]})
    >>> crowdsift.ROVER().fit_predict(answers)[1]
    'a red cat'

    The name is short for recogniser output voting error reduction (Fiscus 1997). As in crowd-kit,
    the answers are aligned in row order, words are compared exactly, and every vote is equal.

    Args:
        tokenizer: A function from a text to its tokens. `None` splits at white space.
        detokenizer: A function from tokens to a text. `None` joins them with spaces.
            `str.split` and any string's `join` run in Rust, as the defaults do.
        silent: If false, a Python tokenizer shows its progress.
        n_jobs: Threads to use. `None` is all cores.

    Attributes:
        texts_: The result, by task.
        agreeing_: By task, how many answers equal the result, apart from case and spacing.
    """

    texts_: "pd.Series[str]"
    agreeing_: "pd.Series[int]"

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

    def _method(self) -> _RoverMethod:
        for name in ("tokenizer", "detokenizer"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise InputTypeError(f"{name} must be callable, not {getattr(self, name)!r}")
        return _RoverMethod(self.tokenizer, self.detokenizer, self.silent)

    def fit(self, data: Any, y: None = None) -> Self:
        """Votes on `data`, a frame with the columns `task` and `text`."""
        method, frame = self._method(), Frame(data)
        tasks = read_id_column(frame, "task", self.n_jobs)
        answers = Answers.without_workers(tasks, detached(frame["text"]))
        texts = text_series(run(method, self._job(MemoryShard(answers)))[1].texts, tasks)
        self._fitted({"agreeing_": lambda: agreeing_series(answers, texts)}, texts_=texts)
        return self

    def fit_predict(self, data: Any, y: None = None) -> "pd.Series[str]":
        """Fits, and returns `texts_`."""
        return self.fit(data).texts_
