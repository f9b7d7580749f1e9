"""The class Consensus, which is the default method. Its algorithm is in `_consensus_passes`."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from crowdsift._data.checks import one_of, thread_count
from crowdsift._data.columns import Ids
from crowdsift._data.frames import Frame
from crowdsift._data.texts import text_bytes, text_column
from crowdsift._engine.workspace import StrPath
from crowdsift._report import MOST_TASKS, render_aggregation
from crowdsift._stored.models import Entries
from crowdsift.aggregation.core._batches import Batch
from crowdsift.aggregation.core._empty_gold import EmptyGold, check_empty_gold, is_contradicted
from crowdsift.aggregation.core._estimator import OnUse
from crowdsift.aggregation.core._field_report import field_report
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._learner import Learner
from crowdsift.aggregation.core._method import run
from crowdsift.aggregation.core._shard import Answers, MemoryShard, Truths, read_ids
from crowdsift.aggregation.core._totals import Totals
from crowdsift.aggregation.text._consensus_passes import ConsensusMethod, Fit
from crowdsift.aggregation.text._gold_lessons import Corrections
from crowdsift.aggregation.text._kind import TEXT
from crowdsift.aggregation.text._native import State, explain
from crowdsift.aggregation.text._one_task import OneTask
from crowdsift.aggregation.text._series import text_series
from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables import atomic_path, is_blank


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


def _with_known_truths(answers: Answers, blanks_vote: bool, empty_gold: EmptyGold) -> Answers:
    """Leaves out the empty gold texts that were just not filled in."""
    check_empty_gold(empty_gold)
    truths, tasks = answers.truths, answers.tasks
    is_unknown = is_blank(truths.values).to_numpy()
    if empty_gold == "nothing" or not is_unknown.any():
        return answers
    if empty_gold is None:
        blanks = is_blank(answers.texts(allow_null=True)).to_numpy()
        is_wrong = is_contradicted(tasks.codes, ~blanks, blanks & blanks_vote, tasks.count)
        is_unknown = is_unknown & is_wrong[truths.tasks]
        if is_unknown.any():
            message = (
                f"{is_unknown.sum():,} empty gold texts are taken as unknown, because the workers "
                "typed a text there. If they mean that nothing is there, pass empty_gold='nothing'"
            )
            warnings.warn(message, CrowdsiftWarning, stacklevel=4)
    known = Truths(truths.tasks[~is_unknown], truths.values.filter(~is_unknown))
    return replace(answers, truths=known)


class Consensus(Learner):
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
        style: `"typed"` keeps case and punctuation as most workers typed them. `"sentence"` takes
            them from the workers who wrote a sentence, however few those are.
        respell: Whether to apply the spellings that the gold has taught, such as "mister" for "Mr".
            They then replace a word even where every worker typed it.
        detect_copying: Whether a group of workers who share their mistakes gets only one vote.
        mark_doubt: Whether to give `marked_`, and in files the column `marked`.
        n_jobs: Threads to use. `None` is all cores. Results do not depend on it.

    Attributes:
        texts_: The result, by task.
        confidence_: By task, 1 minus the expected word error rate: 0.95 means about one wrong
            word in twenty.
        agreeing_: By task, how many answers equal the result, apart from case and spacing.
        skills_: The weight of each worker's vote. A typical worker has 1.
        workers_: By worker: `answers`, `skill`, `error_rate` and its standard error, `uncertainty`.
            `group` has the same number for workers who copy each other, and 0 for the others.
            `nearly_always_agrees` numbers the groups that only may, and that keep their votes.
        spellings_: What `respell` applies, or would apply: the `typed` word, its `spelling`, the
            gold `tasks` that changed it so, and the number of gold tasks in which it was `seen`.
        marked_: The results with their doubtful words in double brackets.
    """

    agreeing_: "pd.Series[int]"
    texts_: "pd.Series[str]"
    confidence_: "pd.Series[float]"
    skills_: "pd.Series[float]"
    workers_: pd.DataFrame
    spellings_: pd.DataFrame
    marked_: "pd.Series[str]"
    # These are pickled, so they hold only plain values and arrays, and none of our private classes.
    _rows: Entries
    _state: Entries

    def __init__(
        self,
        *,
        mode: Literal["vote", "select"] = "vote",
        worker_weights: "pd.Series[float] | dict[Any, float] | None" = None,
        blanks: Literal["abstain", "vote"] = "abstain",
        style: Literal["typed", "sentence"] = "typed",
        respell: bool = False,
        detect_copying: bool = True,
        mark_doubt: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.worker_weights = worker_weights
        self.blanks = blanks
        self.style = style
        self.respell = respell
        self.detect_copying = detect_copying
        self.mark_doubt = mark_doubt
        self.n_jobs = n_jobs

    def _method(self) -> ConsensusMethod:
        selects = one_of("mode", self.mode, ("vote", "select")) == "select"
        blanks_vote = one_of("blanks", self.blanks, ("abstain", "vote")) == "vote"
        as_sentence = one_of("style", self.style, ("typed", "sentence")) == "sentence"
        if selects and (as_sentence or self.mark_doubt):
            raise InputError("style and mark_doubt need the vote by word, and the mode is 'select'")
        switches = (self.respell, self.detect_copying, as_sentence, self.mark_doubt)
        return ConsensusMethod(selects, blanks_vote, self.worker_weights, *map(bool, switches))

    def fit(
        self,
        data: Any,
        true_objects: "pd.Series[str] | None" = None,
        *,
        empty_gold: EmptyGold = None,
    ) -> Self:
        """Votes on `data`, which has `task`, `worker` and `text`.

        `true_objects` is the gold: the true texts of some tasks, as a Series or dict. It shows
        which workers to trust, and it is also the result for its own tasks.

        `empty_gold` says what an empty text in the gold means: `"nothing"` is there, or the text is
        `"unknown"`. By default it is unknown wherever most of those who answered typed a text.
        """
        return self._fit_batch(data, true_objects, None, empty_gold=empty_gold)

    def _results(self) -> "pd.Series[str]":
        return self.texts_

    def _one_task(self, history: History) -> OneTask:
        return OneTask(self._method(), history)

    def _fit_batch(
        self, data: Any, gold: Any, history: History | None, *, empty_gold: EmptyGold = None
    ) -> Self:
        method, frame = self._method(), Frame(data)
        tasks, workers = read_ids(frame, self.n_jobs)
        texts = text_column(frame["text"], "the column 'text'", allow_null=True).combine_chunks()
        answers = Answers(tasks, workers.coded, texts, Truths.read(gold, tasks))
        answers = _with_known_truths(answers, method.blanks_vote, empty_gold)
        job = self._job(MemoryShard(answers), workers, text_bytes(texts), history=history)
        job = (batch := Batch(method, job)).starting(job)
        fit, found = run(method, job)
        agreeing = partial(TEXT.agreeing, answers, found.values, method.blanks_vote)
        threads = thread_count(self.n_jobs)
        fit.groups.warn(workers.index)

        def worker_table() -> pd.DataFrame:
            is_counted = method.blanks_vote | ~is_blank(texts).to_numpy(zero_copy_only=False)
            counts = np.bincount(workers.codes[is_counted], minlength=workers.count)
            totals = Totals(answers=counts, evidence=found.evidence)
            return totals.workers(workers.index, method, fit)

        on_use: OnUse = {
            "confidence_": lambda: pd.Series(found.confidences, tasks.index, name="confidence"),
            "agreeing_": lambda: pd.Series(agreeing(threads), tasks.index, name="agreeing"),
            "workers_": worker_table,
            "skills_": lambda: worker_table()["skill"].rename(None),
            "spellings_": method.spellings(fit).frame,
            "_history": lambda: batch.remembered(fit, job),
        }
        if found.marked is not None:
            on_use["marked_"] = lambda: text_series(found.marked, tasks)
        rows = {"tasks": tasks.codes, "workers": workers.codes, "texts": texts}
        state = vars(fit.state)
        self._fitted(on_use, texts_=text_series(found.values, tasks), _rows=rows, _state=state)
        return self

    def fit_predict(
        self,
        data: Any,
        true_objects: "pd.Series[str] | None" = None,
        *,
        empty_gold: EmptyGold = None,
    ) -> "pd.Series[str]":
        """Fits, and returns `texts_`."""
        return self.fit(data, true_objects, empty_gold=empty_gold).texts_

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
        tasks, rows = self.texts_.index, self._rows
        ids = Ids(rows["tasks"], len(tasks), lambda: tasks)
        answers = Answers(ids, (rows["workers"], len(self.workers_)), rows["texts"])
        totals, results = Totals(len(tasks), with_confidence=1), text_column(self.texts_, "texts_")
        totals.keep_doubtful(TEXT, answers, results, np.asarray(self.confidence_), MOST_TASKS)
        fit = Fit(State(**self._state), Corrections())
        name = "select" if fit.state.selects else "consensus"
        page = render_aggregation(field_report(name, self._method(), fit, totals, self.workers_))
        if path is not None:
            with atomic_path(path) as partial_file:
                partial_file.write_text(page, encoding="utf-8")
        return page

    def __setstate__(self, state: Entries) -> None:
        super().__setstate__(state)
        if "_rows" in vars(self) and "_history" not in vars(self):
            self._on_use = {"_history": self._history_of_rows}

    def _history_of_rows(self) -> History:
        """Version 1 kept no history, but it kept the answers."""
        rows = self._rows
        data = {"task": rows["tasks"], "worker": self.workers_.index[rows["workers"]]}
        data["text"] = rows["texts"].to_pandas()
        return Consensus(**self.get_params()).fit(pd.DataFrame(data))._history
