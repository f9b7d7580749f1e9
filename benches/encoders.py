"""The whole of TextRASA with a neural model, against sentence-transformers' `encode` alone."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

import crowdsift
from benches.harness import DATA, median_seconds, side_by_side
from benches.tables import ENCODER_CORES, ENCODERS, printing_tables, times
from tests.reference.crowds import read_real

_WEIGHTS, _EXPORT = "Its own weights, on torch", "Its ONNX export"


def against_the_peer(data: pd.DataFrame, weights: str, export: str) -> None:
    has_gpu, texts = torch.cuda.is_available(), data["text"].tolist()
    model = SentenceTransformer(weights).float()
    alone = data.assign(task=range(len(data)))
    ours = np.stack(crowdsift.TextRASA(weights).fit_predict_scores(alone)["embedding"])
    cosine = (ours * model.encode(texts, batch_size=256)).sum(axis=1).min()
    assert cosine >= 0.999
    print(f"The lowest cosine with the peer's vectors in full precision is {cosine:.6f}.")
    model = model.half() if has_gpu else model
    encoders = {_WEIGHTS: weights, "A `SentenceTransformer` that you pass": model}
    encoders |= {} if has_gpu else {_EXPORT: export}
    calls = [partial(crowdsift.TextRASA(it).fit_predict, data) for it in encoders.values()]
    sizes = (256, 1024) if has_gpu else (32, 128)
    calls += [partial(model.encode, texts, batch_size=it) for it in sizes]
    seconds = side_by_side(*calls, repeats=3)
    for name, own in zip(encoders, seconds, strict=False):
        ENCODERS.compare(name, own, "sentence-transformers", min(seconds[-len(sizes) :]))


def with_more_threads(data: pd.DataFrame, name: str, encoder: str, cores: int) -> None:
    rates = []
    for threads in (2, cores):
        method = crowdsift.TextRASA(encoder, device="cpu", n_jobs=threads).fit(data[:200])
        rows = data.sample(400 * threads, random_state=0)
        rates.append(len(rows) / median_seconds(partial(method.fit_predict, rows), 1)[0])
    ENCODER_CORES.add(name, *(f"{it:,.0f}" for it in rates), times(rates[1] / rates[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--export", default="Xenova/all-MiniLM-L6-v2")
    options, data = parser.parse_args(), read_real(DATA, "dev-other")[0]
    with printing_tables():
        against_the_peer(data[: None if torch.cuda.is_available() else 1000], **vars(options))
        if (cores := crowdsift._core.core_count()) > 2:
            with_more_threads(data, _WEIGHTS, options.weights, cores)
            with_more_threads(data, _EXPORT, options.export, cores)


if __name__ == "__main__":
    main()
