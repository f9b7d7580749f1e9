"""The class Consensus, which is the default method. Its algorithm is in `_consensus_passes`."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from crowdsift._data.checks import one_of, thread_count
from crowdsift._data.columns import Frame, Ids
from crowdsift._data.lookalikes import warn_of_spaced_ids
from crowdsift._data.texts import text_bytes, text_column
from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation._estimator import Estimator
from crowdsift.aggregation._series import text_series
from crowdsift.aggregation._shard import Answers, MemoryShard, Truths, read_ids
from crowdsift.aggregation._totals import Totals
from crowdsift.aggregation.text._consensus_passes import ConsensusMethod, State, explain
from crowdsift.errors import InputError
from crowdsift.tables import atomic_path


@dataclass(frozen=True)
class Alignment:
    """One task's answers, lined up word under word, as `Consensus.alignment` gives them.

    >>> answers = crowdsift.read_answers("examples/transcripts.csv")
    >>> crowdsift.Consensus().fit(answers).alignment("clip-4").answers[2].tolist()
    ['bridge', 'fridge', 'bridge', 'bridge']

    A slot is one place in the text. Its candidates are the words that the answers have there,
    and the gap if some answer has no word there.

    Attributes:
        answers: A row for each answer that voted, by worker, and a column for each slot. A cell
            has the word as written, or `""` for a gap.
        candidates: A row for each candidate of each slot: `slot`, `word` (`""` is the gap),
            `probability`, and whether it was `chosen`.
    """

    answers: pd.DataFrame
    candidates: pd.DataFrame


class Consensus(Estimator):
    """Finds each task's text by a vote, word by word, in which reliable workers count for more.

    >>> answers = pd.DataFrame({"task": "t", "worker": ["ann", "bo", "cy"]})
    >>> answers["text"] = ["the qiuck brown fox", "the quick brwn fox", "the quick brown fxo"]
    >>> consensus = crowdsift.Consensus().fit(answers)
    >>> consensus.texts_["t"], consensus.agreeing_["t"].item()
    ('the quick brown fox', 0)

    It lines up a task's answers, and scores each disputed word by who wrote it and by how the
    other tasks use it. A text that more than half of the workers typed always wins, and answers
    that are unrelated are never mixed. The order of the rows plays no part.

    Args:
        mode: `"vote"`, or `"select"` to always return one worker's whole answer.
        worker_weights: A Series or dict that says how much each worker's vote counts. A worker
            who is not in it has 1, and 0 leaves a worker out.
        blanks: What a null or empty answer means. With `"abstain"` the worker did not answer.
            With `"vote"` the worker says that there is nothing to write.
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        texts_: The result, by task.
        confidence_: By task, 1 minus the expected word error rate: 0.95 means about one wrong
            word in twenty.
        agreeing_: By task, how many answers equal the result, apart from case and spacing.
        skills_: The weight of each worker's vote. A typical worker has 1.
        workers_: By worker: `answers`, `skill`, `error_rate` and its standard error, `uncertainty`.
    """

    agreeing_: "pd.Series[int]"
    texts_: "pd.Series[str]"
    confidence_: "pd.Series[float]"
    skills_: "pd.Series[float]"
    workers_: pd.DataFrame
    # These are pickled, so they hold only plain values and arrays, and none of our private classes.
    _rows: dict[str, Any]
    _state: dict[str, Any]

    def __init__(
        self,
        *,
        mode: Literal["vote", "select"] = "vote",
        worker_weights: "pd.Series[float] | dict[Any, float] | None" = None,
        blanks: Literal["abstain", "vote"] = "abstain",
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.worker_weights = worker_weights
        self.blanks = blanks
        self.n_jobs = n_jobs

    def _method(self) -> ConsensusMethod:
        selects = one_of("mode", self.mode, ("vote", "select")) == "select"
        blanks_vote = one_of("blanks", self.blanks, ("abstain", "vote")) == "vote"
        return ConsensusMethod(selects, blanks_vote, self.worker_weights)

    def fit(self, data: Any, true_objects: "pd.Series[str] | None" = None) -> Self:
        """Votes on `data`, which has `task`, `worker` and `text`.

        `true_objects` is the gold: the true texts of some tasks, as a Series or dict. It shows
        which workers to trust, and it is also the result for its own tasks.
        """
        method, frame = self._method(), Frame(data)
        tasks, workers = read_ids(frame)
        for name, ids in (("task", tasks), ("worker", workers)):
            warn_of_spaced_ids(ids.index, name)
        texts = text_column(frame["text"], "the column 'text'", allow_null=True).combine_chunks()
        answers = Answers(tasks, workers.coded, texts, Truths.read(true_objects, tasks))
        state, found = self._run(method, MemoryShard(answers), workers, text_bytes(texts))
        agreeing = partial(answers.agreeing, found.texts, method.blanks_vote)
        columns = partial(method.worker_columns, state, found.evidence)
        threads = thread_count(self.n_jobs)
        on_use: dict[str, Any] = {
            "confidence_": lambda: pd.Series(found.confidences, tasks.index, name="confidence"),
            "agreeing_": lambda: pd.Series(agreeing(threads), tasks.index, name="agreeing"),
            "workers_": lambda: pd.DataFrame(columns(), workers.index),
            "skills_": lambda: pd.Series(columns()["skill"], workers.index),
        }
        rows = {"tasks": tasks.codes, "workers": workers.codes, "texts": texts}
        self._fitted(on_use, texts_=text_series(found.texts, tasks), _rows=rows, _state=vars(state))
        return self

    def fit_predict(
        self, data: Any, true_objects: "pd.Series[str] | None" = None
    ) -> "pd.Series[str]":
        """Fits, and returns `texts_`."""
        return self.fit(data, true_objects).texts_

    def alignment(self, task: Any) -> Alignment:
        """Returns the answers to `task` lined up word under word, with each word's probability."""
        code = self.texts_.index.get_indexer(pd.Index([task], tupleize_cols=False))[0]
        if code < 0:
            raise InputError(f"there is no task {task!r}")
        rows = np.flatnonzero(self._rows["tasks"] == code)
        workers = self._rows["workers"][rows]
        texts = self._rows["texts"].take(rows)
        answers, words, candidates = explain(workers, texts, State(**self._state))
        cells = np.full((len(answers), candidates[-1][0] + 1 if candidates else 0), "", object)
        for answer, slot, spelling, _ in words:
            cells[answer, slot] = spelling
        voters = np.array([row for row, _ in answers], np.intp)
        order = np.argsort(workers[voters], kind="stable")
        index = self.workers_.index.take(workers[voters][order])
        return Alignment(
            pd.DataFrame(cells[order], index, dtype=object).rename_axis(columns="slot"),
            pd.DataFrame(candidates, columns=["slot", "word", "probability", "chosen"]),
        )

    def report(self, path: StrPath | None = None) -> str:
        """Gives an HTML page on the workers and the least certain tasks, and writes it to `path`
        if one is given. It needs the extra `report`.

        >>> answers = crowdsift.read_answers("examples/transcripts.csv")
        >>> page = crowdsift.Consensus().fit(answers).report("report.html")
        """
        from crowdsift.aggregation._report_views import MOST_TASKS, render

        tasks, rows = self.texts_.index, self._rows
        ids = Ids(rows["tasks"], len(tasks), lambda: tasks)
        answers = Answers(ids, (rows["workers"], len(self.workers_)), rows["texts"])
        totals, results = Totals(len(tasks)), text_column(self.texts_, "texts_")
        totals.keep_doubtful(answers, results, np.asarray(self.confidence_, np.float64), MOST_TASKS)
        state = State(**self._state)
        page = render([], "select" if state.selects else "consensus", state, totals, self.workers_)
        if path is not None:
            with atomic_path(path) as partial_file:
                partial_file.write_text(page, encoding="utf-8")
        return page

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state["version"] == 1 and "_state" in vars(self):
            # In version 1, "profiles" was named "traits", and it lacked the last two columns.
            self._state["profiles"] = np.pad(self._state.pop("traits"), [(0, 0), (0, 2)])
