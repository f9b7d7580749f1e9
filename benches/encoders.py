"""The whole of TextRASA with a neural model, against sentence-transformers' `encode` alone."""

import sys
from functools import partial

import torch
from sentence_transformers import SentenceTransformer

import crowdsift
from benches.harness import DATA, side_by_side
from benches.tables import ENCODERS, printing_tables
from tests.reference.crowds import read_real

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    has_gpu = torch.cuda.is_available()
    count = int(sys.argv[1]) if sys.argv[1:] else None if has_gpu else 1500
    data, model = read_real(DATA, "dev-other")[0][:count], SentenceTransformer(NAME)
    model = model.half() if has_gpu else model
    encoders = {"Its own weights, on torch": NAME, "A `SentenceTransformer` that you pass": model}
    encoders |= {} if has_gpu else {"Its ONNX export": "Xenova/all-MiniLM-L6-v2"}
    calls = [partial(crowdsift.TextRASA(it).fit_predict, data) for it in encoders.values()]
    sizes = (256, 1024) if has_gpu else (32, 128)
    calls += [partial(model.encode, data["text"].tolist(), batch_size=it) for it in sizes]
    seconds = side_by_side(*calls, repeats=3)
    with printing_tables():
        for name, own in zip(encoders, seconds, strict=False):
            ENCODERS.compare(name, own, "sentence-transformers", min(seconds[-len(sizes) :]))


if __name__ == "__main__":
    main()
