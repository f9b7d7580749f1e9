"""The ONNX encoder beside sentence-transformers, which needs torch and so its own environment."""

import numpy as np
import pandas as pd
import pytest
from sentence_transformers import SentenceTransformer

from crowdsift import TextRASA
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
