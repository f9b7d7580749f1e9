"""Times the aggregators and crowd-kit on CrowdSpeech, from a pandas frame to a pandas frame."""

import hashlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from crowdkit import aggregation as crowdkit
from scipy.spatial.distance import cosine

import crowdsift
from benches.harness import DATA, ROOT, median_seconds
from benches.numpy_rasa import numpy_rasa
from benches.tables import CHECKS, MORE_SPEED, SPEED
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


def race(work: str, ours: Any, peer: Any, data: pd.DataFrame) -> tuple[float, float]:
    seconds, _ = median_seconds(partial(ours.fit_predict, data), 31)
    peer_seconds, _ = median_seconds(partial(peer.fit_predict, data), 1)
    SPEED.compare(f"{work} on {len(data):,} answers", seconds, "crowd-kit", peer_seconds)
    return seconds, peer_seconds


def embedding_methods(quick: bool) -> None:
    texts, _ = read("dev-clean", quick)
    data, size = with_embeddings(texts, minilm(texts["text"])), f"{len(texts):,} answers"
    ours, peer = crowdsift.RASA(), crowdkit.RASA()
    seconds, _ = race("RASA", ours, peer, data)
    assert_same_skills(ours, peer, 1e-4)
    assert_same_winners(ours, peer, 1e-6)
    numpy_seconds, (skills, _) = median_seconds(partial(numpy_rasa, data))
    np.testing.assert_allclose(skills, ours.skills_, rtol=1e-3)
    MORE_SPEED.compare(f"RASA on {size}", seconds, "vectorised NumPy", numpy_seconds)

    ours, peer = compat.HRRASA(), crowdkit.HRRASA()
    _, peer_seconds = race("HRRASA", ours, peer, data)
    assert_same_skills(ours, peer, 1e-4)
    assert_same_winners(ours, peer, 1e-6)
    seconds, _ = median_seconds(partial(crowdsift.HRRASA().fit_predict, data), 31)
    work = f"HRRASA on {size}, with crowdsift's default similarity"
    MORE_SPEED.compare(work, seconds, "crowd-kit", peer_seconds)

    ours, peer = crowdsift.ClosestToAverage(cosine), crowdkit.ClosestToAverage(cosine)
    race("Closest to average", ours, peer, data)
    assert_same_winners(ours, peer, 1e-6)


def text_methods(quick: bool) -> None:
    data, _ = read("dev-clean", quick)
    ours, peer = (module.ROVER(str.split, " ".join) for module in (crowdsift, crowdkit))
    _, peer_seconds = race("ROVER", ours, peer, data)
    assert ours.texts_.equals(peer.texts_)
    in_python = crowdsift.ROVER(lambda text: text.split(), lambda words: " ".join(words))
    size = f"{len(data):,} answers"
    for table, work, method in [
        (MORE_SPEED, f"ROVER on {size}, with Python functions to split and join", in_python),
        (SPEED, f"Consensus on {size}", crowdsift.Consensus()),
    ]:
        seconds, _ = median_seconds(partial(method.fit_predict, data), 11)
        table.compare(work, seconds, "crowd-kit's ROVER", peer_seconds)
    differing = tasks = 0
    for name in REAL_SETS:
        data, _ = read(name, quick)
        data["text"] = data["text"].map(normalised)
        differing += (ours.fit_predict(data) != peer.fit_predict(data)).sum()
        tasks += len(ours.texts_)
    work = "ROVER against crowd-kit's, on the normalised texts of CrowdSpeech and CrowdWSA"
    CHECKS.add(work, f"{differing} of {tasks:,} results differ")
    assert differing == 0
