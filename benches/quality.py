"""Every method's quality and time on the four real answer sets."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from crowdkit import aggregation as crowdkit
from nltk.translate.gleu_score import sentence_gleu

import crowdsift
from benches.aggregation import minilm, read
from benches.harness import median_seconds
from benches.tables import METHOD_TIMES, QUALITY, duration
from crowdsift._data.columns import factorize
from crowdsift.aggregation.core._shard import Answers, MemoryShard
from crowdsift.aggregation.text._plurality import Plurality
from tests.reference.crowds import REAL_SETS, normalised, with_embeddings


def _on_embeddings(method: object, encode: Callable[..., np.ndarray]) -> Callable[..., pd.Series]:
    return lambda data: method.fit_predict(with_embeddings(data, encode(data["text"])))["output"]


def _plurality(data: pd.DataFrame) -> pd.Series:
    """The plurality vote has no public class, so this runs it on a frame as a `fit` would."""
    tasks = factorize(data["task"], "task")
    shard = MemoryShard(Answers.without_workers(tasks, data["text"]))
    return (
        data["text"].iloc[Plurality().decide(shard, None, threads=1).winners].set_axis(tasks.index)
    )


def _quality(name: str, truth: pd.Series, texts: pd.Series) -> str:
    """The word error rate in percent for transcriptions, and GLEU for translations."""
    if name.startswith("dev"):
        rate = crowdsift.word_error_rate(truth, texts, average="tasks", normalize=True)
        return f"{100 * rate:.2f}"
    pairs = ((normalised(truth[task]), normalised(texts[task])) for task in truth.index)
    return f"{np.mean([sentence_gleu([a.split()], b.split()) for a, b in pairs]):.3f}"


def all_methods(quick: bool) -> None:
    sets = {name: read(name, quick) for name in REAL_SETS}
    ngrams = crowdsift.NgramEncoder().encode
    methods = {
        "Plurality (the baseline)": _plurality,
        "Consensus (fitted on the dev sets)": crowdsift.Consensus().fit_predict,
        'Consensus, `mode="select"`': crowdsift.Consensus(mode="select").fit_predict,
        "ROVER": crowdsift.ROVER().fit_predict,
        "ROVER, on normalised text": crowdsift.ROVER(
            lambda text: normalised(text).split()
        ).fit_predict,
        "TextRASA": crowdsift.TextRASA().fit_predict,
        "TextHRRASA": crowdsift.TextHRRASA().fit_predict,
        "Closest to average, n-grams": _on_embeddings(crowdsift.ClosestToAverage(), ngrams),
        "RASA, stored MiniLM": _on_embeddings(crowdsift.RASA(), minilm),
        "HRRASA, stored MiniLM": _on_embeddings(crowdsift.HRRASA(), minilm),
    }
    for work, method in methods.items():
        figures = [_quality(name, truth, method(data)) for name, (data, truth) in sets.items()]
        seconds, _ = median_seconds(partial(method, sets["dev-clean"][0]))
        QUALITY.add(work, *figures)
        METHOD_TIMES.add(work, duration(seconds))
    peer = _on_embeddings(crowdkit.RASA(), minilm)
    figures = [_quality(name, sets[name][1], peer(sets[name][0])) for name in ("T1", "T2")]
    QUALITY.add("crowd-kit's RASA, stored MiniLM", "", "", *figures)
