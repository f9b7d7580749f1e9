"""Models by name beside sentence-transformers, which needs torch and so its own environment."""

import os
import platform
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sentence_transformers import SentenceTransformer

from crowdsift import InputError, TextRASA
from crowdsift.aggregation.embedding._text_model import TextModel
from tests.reference.crowds import read_real

NAME = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize("form", [NAME, "Xenova/all-MiniLM-L6-v2", "object", "method"])
def test_vectors_are_equal(data_dir, form):
    texts = read_real(data_dir, "dev-other")[0]["text"][:300].tolist()
    texts += ["", " padded ", "中文 😀", " ".join(texts[:10]), " ".join(texts[:60])]
    model = SentenceTransformer(NAME, device="cpu")
    encoder = {"object": model, "method": model.encode}.get(form, form)
    data = pd.DataFrame({"task": 0, "worker": 0, "text": texts})
    vectors = np.stack(TextRASA(encoder).fit_predict_scores(data)["embedding"])
    np.testing.assert_allclose(vectors, model.encode(texts), rtol=0, atol=1e-5)


def test_too_little_memory_gives_smaller_batches(data_dir, monkeypatch):
    texts = read_real(data_dir, "dev-other")[0]["text"][:200].tolist()
    model = TextModel(NAME, 1, "cpu")
    expected, forward, sizes = model.encode(texts), model._backend._model.forward, []

    def limited(input_ids, **others):
        sizes.append(input_ids.numel())
        if sizes[-1] > 300:
            raise torch.OutOfMemoryError
        return forward(input_ids, **others)

    monkeypatch.setattr(model._backend._model, "forward", limited)
    np.testing.assert_allclose(model.encode(texts), expected, rtol=0, atol=1e-5)
    assert 0 < sum(it > 300 for it in sizes) < 4


def as_on_a_gpu(monkeypatch, factor):
    """A model that tries half precision, and in it multiplies its tokens' vectors by `factor`."""
    monkeypatch.setattr(platform, "machine", lambda: "one without oneDNN")
    model = TextModel(NAME, 1, "cpu")

    def scale(layer, given, made):
        return made * factor(made) if made.dtype == torch.float16 else made

    model._backend._model.embeddings.register_forward_hook(scale)
    model._try_half_precision()
    return model


@pytest.mark.parametrize(
    ("factor", "is_half_at_first", "is_half_at_last"),
    [
        (lambda _: 1, True, True),
        (lambda _: 3, False, False),
        (lambda made: np.inf if len(made) > 2 else 1, True, False),
    ],
)
def test_half_precision_is_used_only_while_it_keeps_the_vectors(
    data_dir, monkeypatch, factor, is_half_at_first, is_half_at_last
):
    texts = read_real(data_dir, "dev-other")[0]["text"][:50].tolist()
    expected, model = TextModel(NAME, 1, "cpu").encode(texts), as_on_a_gpu(monkeypatch, factor)
    assert model._backend._is_half == is_half_at_first
    assert (model.encode(texts) * expected).sum(axis=1).min() > 0.999
    assert model._backend._is_half == is_half_at_last


def test_the_threads_of_torch_are_left_as_they_were():
    torch.set_num_threads(3)
    TextModel(NAME, 2, "cpu").encode(["a", "b"])
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("name", [NAME, "Xenova/all-MiniLM-L6-v2"])
def test_a_model_that_ran_once_runs_offline(name):
    command = [sys.executable, "-m", "crowdsift", "aggregate", "examples/transcripts.csv"]
    command += ["--method", "rasa", "--encoder", name]
    online, offline = (
        subprocess.run(command, env=os.environ | more, capture_output=True, check=True).stdout
        for more in ({}, {"HF_HUB_OFFLINE": "1"})
    )
    assert online == offline


def test_a_device_that_is_not_there_is_an_error():
    data = pd.DataFrame({"task": 0, "worker": 0, "text": ["a"]})
    with pytest.raises(InputError, match="cannot be loaded on the device 'cuda:99'"):
        TextRASA(NAME, device="cuda:99").fit(data)
