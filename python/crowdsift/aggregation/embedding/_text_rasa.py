"""The classes TextRASA and TextHRRASA, which take texts and compute their embeddings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift._data.frames import Frame
from crowdsift.aggregation.core._shard import Answers, Truths, read_ids
from crowdsift.aggregation.embedding._encoders import encode_answers
from crowdsift.aggregation.embedding._reliability import HybridEstimator, ReliabilityEstimator
from crowdsift.aggregation.embedding._text_model import with_device


class _OnTexts(ReliabilityEstimator):
    encoder: Any
    device: str | None
    progress: bool

    texts_: "pd.Series[str]"
    _on_use: dict[str, Callable[[], pd.DataFrame | pd.Series]]

    def fit(self, data: Any, true_objects: "pd.Series[str] | None" = None) -> Self:
        """Estimates skills from `data`, which has `task`, `worker` and `text`.

        `true_objects` holds the true texts of some tasks, as a Series or dict. The embedding of
        each is used as that task's centre.
        """
        method, frame = self._method(), Frame(data)
        tasks, workers = read_ids(frame, self.n_jobs)
        answers = Answers(tasks, workers.coded, frame["text"], Truths.read(true_objects, tasks))
        answers = replace(answers, outputs=answers.texts())
        if method.local_skill is not None:
            # Check this before encoding, which may take long.
            with answers.naming("the column 'text'"):
                _core.check_pair_limit(tasks.coded)
        threads, encoder = thread_count(self.n_jobs), with_device(self.encoder, self.device)
        self._fit(answers, workers, *encode_answers(answers, encoder, threads, self.progress))
        winners = self._on_use["embeddings_and_outputs_"]
        self._on_use["texts_"] = lambda: winners()["output"].rename("agg_text")
        return self

    def fit_predict(
        self, data: Any, true_objects: "pd.Series[str] | None" = None
    ) -> "pd.Series[str]":
        """Fits, and returns `texts_`: each task's winning answer."""
        return self.fit(data, true_objects).texts_

    def fit_predict_scores(
        self, data: Any, true_objects: "pd.Series[str] | None" = None
    ) -> pd.DataFrame:
        """Fits, and returns `scores_`."""
        return self.fit(data, true_objects).scores_


class TextRASA(_OnTexts):
    """`RASA` on raw text. An encoder turns each distinct text into an embedding, once.

    >>> answers = crowdsift.read_answers("examples/transcripts.csv")
    >>> crowdsift.TextRASA().fit_predict(answers)["clip-4"]
    'The old bridge is closed for repairs.'

    Args:
        encoder: `None` uses the built-in `NgramEncoder`. A model's name or folder needs the extra
            `encode`. An object with an `encode` method, or that method itself, gets lists of
            texts. Any other function gets one text at a time.
        device: Where a model's name or folder runs, such as "cpu" or "cuda:1". The default is a GPU
            if there is one and the extra `gpu` is installed.
        progress: Whether to show a progress bar while a model or function encodes.

    The other arguments and attributes are `RASA`'s. `texts_` has each task's winning answer.
    """

    def __init__(
        self,
        encoder: Any = None,
        n_iter: int = 100,
        tol: float = 1e-5,
        alpha: float = 0.05,
        *,
        device: str | None = None,
        progress: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.n_iter = n_iter
        self.tol = tol
        self.alpha = alpha
        self.device = device
        self.progress = progress
        self.n_jobs = n_jobs


class TextHRRASA(HybridEstimator, _OnTexts):
    """`HRRASA` on raw text, with `TextRASA`'s `encoder`, `device`, `progress` and `texts_`.

    >>> answers = crowdsift.read_answers("examples/transcripts.csv")
    >>> crowdsift.TextHRRASA().fit(answers).agreeing_["clip-5"].item()
    3
    """

    def __init__(
        self,
        encoder: Any = None,
        n_iter: int = 100,
        tol: float = 1e-5,
        lambda_emb: float = 0.5,
        lambda_out: float = 0.5,
        alpha: float = 0.05,
        calculate_ranks: bool = False,
        output_similarity: Callable[[Any, Any], float] | None = None,
        *,
        device: str | None = None,
        progress: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.n_iter = n_iter
        self.tol = tol
        self.lambda_emb = lambda_emb
        self.lambda_out = lambda_out
        self.alpha = alpha
        self.calculate_ranks = calculate_ranks
        self.output_similarity = output_similarity
        self.device = device
        self.progress = progress
        self.n_jobs = n_jobs
