"""The aggregators beside crowd-kit on CrowdSpeech, frame in to frame out."""

import hashlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from crowdkit import aggregation as crowdkit
from scipy.spatial.distance import cosine

import crowdsift
from benches.harness import DATA, ROOT, duration, median_seconds, row
from benches.numpy_rasa import numpy_rasa
from crowdsift._data.checks import thread_count
from crowdsift._data.texts import text_column
from crowdsift.aggregation.embedding._encoders import encode_distinct
from crowdsift.compat import crowdkit as compat
from tests.reference.crowds import (
    REAL_SETS,
    assert_same_skills,
    assert_same_winners,
    normalised,
    read_real,
    with_embeddings,
)

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def read(name: str, quick: bool) -> tuple[pd.DataFrame, pd.Series]:
    data, truth = read_real(DATA, name)
    truth = truth[:50] if quick else truth
    return data[data["task"].isin(truth.index)].reset_index(drop=True), truth


def minilm(texts: pd.Series) -> np.ndarray:
    digest = hashlib.sha256("\0".join([MODEL, *texts]).encode()).hexdigest()[:16]
    path = ROOT / ".cache" / f"minilm-{digest}.npy"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        column = text_column(texts, "texts").combine_chunks()
        np.save(path, encode_distinct(column, MODEL, thread_count(None), progress=True))
    return np.load(path)


def race(
    work: str, ours: Any, peer: Any, data: pd.DataFrame, target: str = ""
) -> tuple[float, float]:
    seconds, _ = median_seconds(partial(ours.fit_predict, data), 31)
    peer_seconds, _ = median_seconds(partial(peer.fit_predict, data), 1)
    times = f"{duration(seconds)} against {duration(peer_seconds)}"
    row(work, f"{peer_seconds / seconds:,.0f}× crowd-kit ({times})", target)
    return seconds, peer_seconds


def embedding_methods(quick: bool) -> None:
    texts, _ = read("dev-clean", quick)
    data = with_embeddings(texts, minilm(texts["text"]))
    ours, peer = crowdsift.RASA(), crowdkit.RASA()
    seconds, _ = race("RASA, dev-clean, MiniLM embeddings", ours, peer, data, "1,000×")
    assert_same_skills(ours, peer, 1e-4)
    assert_same_winners(ours, peer, 1e-6)
    numpy_seconds, (skills, _) = median_seconds(partial(numpy_rasa, data))
    np.testing.assert_allclose(skills, ours.skills_, rtol=1e-3)
    figure = f"{numpy_seconds / seconds:,.0f}× vectorised NumPy ({duration(numpy_seconds)})"
    row("RASA, the same", figure, "100×")

    ours, peer = compat.HRRASA(), crowdkit.HRRASA()
    _, peer_seconds = race("HRRASA, with crowd-kit's similarity", ours, peer, data, "1,500×")
    assert_same_skills(ours, peer, 1e-4)
    assert_same_winners(ours, peer, 1e-6)
    seconds, _ = median_seconds(partial(crowdsift.HRRASA().fit_predict, data), 31)
    figure = f"{peer_seconds / seconds:,.0f}× that run of crowd-kit ({duration(seconds)})"
    row("HRRASA, with word GLEU", figure, "1,500×")

    ours, peer = crowdsift.ClosestToAverage(cosine), crowdkit.ClosestToAverage(cosine)
    race("Closest to average", ours, peer, data, "25×")
    assert_same_winners(ours, peer, 1e-6)


def text_methods(quick: bool) -> None:
    data, _ = read("dev-clean", quick)
    ours, peer = (module.ROVER(str.split, " ".join) for module in (crowdsift, crowdkit))
    _, peer_seconds = race(
        'ROVER, dev-clean, `str.split` and `" ".join`', ours, peer, data, "1,000×"
    )
    assert ours.texts_.equals(peer.texts_)
    in_python = crowdsift.ROVER(lambda text: text.split(), lambda words: " ".join(words))
    for work, method, target in [
        ("ROVER, with Python functions for both", in_python, ""),
        ("Consensus, dev-clean", crowdsift.Consensus(), "100×"),
    ]:
        seconds, _ = median_seconds(partial(method.fit_predict, data), 11)
        row(work, f"{peer_seconds / seconds:,.0f}× crowd-kit's ROVER ({duration(seconds)})", target)
    differing = tasks = 0
    for name in REAL_SETS:
        data, _ = read(name, quick)
        data["text"] = data["text"].map(normalised)
        differing += (ours.fit_predict(data) != peer.fit_predict(data)).sum()
        tasks += len(ours.texts_)
    row("ROVER, all four sets, normalised", f"{differing} of {tasks:,} strings differ", "0")
    assert differing == 0
