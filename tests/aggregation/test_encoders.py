import hashlib

import numpy as np
import pandas as pd
import pytest

import crowdsift
from crowdsift import HRRASA, RASA, InputError, NgramEncoder, TextHRRASA, TextRASA
from tests.reference.crowds import invented_answers, read_real, with_embeddings

NGRAMS = NgramEncoder(32)


def test_ngram_vectors_never_change():
    signs = np.sign(NgramEncoder().encode(["The quick brown fox", "Ünïcode 中文 😀", "?"]))
    assert hashlib.sha256(signs.astype(np.int8).tobytes()).hexdigest()[:16] == "3f5ea8231da5875b"


def test_ngrams_fold_case_space_and_punctuation():
    same, other, short, marks, blank = NgramEncoder().encode(
        ["Hello,  World!", "hello world\n", "a", ":)", " "]
    )
    assert np.array_equal(same, other)
    np.testing.assert_allclose(
        np.linalg.norm([same, short, marks, blank], axis=1), [1, 1, 1, 0], 1e-6
    )


@pytest.mark.parametrize(("on_texts", "on_embeddings"), [(TextRASA, RASA), (TextHRRASA, HRRASA)])
def test_text_classes_encode_and_delegate(on_texts, on_embeddings):
    data, truth = invented_answers()
    known = pd.concat([truth[:9], pd.Series({"absent": "x", truth.index[9]: None})])
    fitted = on_texts(NGRAMS).fit(data, known)
    embedded = with_embeddings(data, NGRAMS.encode(data["text"]))
    expected = on_embeddings(tol=1e-5).fit(embedded, truth[:9].map(NGRAMS))
    assert fitted.skills_.equals(expected.skills_)
    assert not fitted.skills_.equals(on_texts(NGRAMS).fit(data).skills_)
    assert fitted.texts_.to_dict() == expected.embeddings_and_outputs_["output"].to_dict()
    assert (fitted.texts_.name, fitted.texts_.index.name) == ("agg_text", "task")


class Model:
    def __init__(self):
        self.calls = []

    def encode(self, texts):
        self.calls.append(texts)
        return NGRAMS.encode(texts)


class OneAtATime:
    def encode(self, text):
        return NGRAMS(text.lower())


def test_each_distinct_text_is_encoded_once_in_sorted_batches(capsys):
    data, _ = invented_answers(tasks=150)
    expected, distinct = TextRASA(NGRAMS).fit(data).skills_, sorted(set(data["text"]))
    for wrap in (lambda model: model, lambda model: model.encode):
        model = Model()
        assert TextRASA(wrap(model)).fit(data).skills_.equals(expected)
        seen = [text for batch in model.calls for text in batch]
        assert sorted(seen) == distinct
        assert 1 < len(model.calls) < 5
        assert list(map(len, seen)) == sorted(map(len, seen))
    assert capsys.readouterr().err == ""
    model = Model()
    assert (
        TextRASA(lambda text: model.encode(text), progress=True).fit(data).skills_.equals(expected)
    )
    assert sorted(model.calls) == distinct
    assert "Encoding" in capsys.readouterr().err
    with pytest.warns(crowdsift.CrowdsiftWarning, match="encode raised AttributeError.*'lower'"):
        assert TextRASA(OneAtATime().encode).fit(data).skills_.equals(expected)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (lambda text: [np.nan], "vector for '.*' holds a NaN"),
        (lambda text: np.ones(len(text)), r"vector for '.*' has \d+ values"),
        (lambda text: text, "expected a flat vector"),
        (5, "encoder must be"),
    ],
)
def test_a_bad_encoder_is_named(encoder, message):
    with pytest.raises(crowdsift.CrowdsiftError, match=message):
        TextRASA(encoder).fit(invented_answers()[0])


@pytest.mark.extras
def test_a_model_sees_meaning_where_words_differ(tmp_path):
    texts = ["The car is very fast.", "That automobile is really quick.", "The cat is very fat."]
    data = pd.DataFrame({"task": 0, "worker": range(3), "text": texts})
    vectors = np.stack(TextRASA("all-MiniLM-L6-v2").fit_predict_scores(data)["embedding"])
    assert vectors.shape == (3, 384)
    assert vectors[0] @ vectors[1] > 0.7 > vectors[0] @ vectors[2]
    with pytest.raises(InputError, match="found no onnx"):
        TextRASA(tmp_path).fit(data)


def test_the_built_in_encoder_is_good_on_transcriptions(data_dir):
    data, truth = read_real(data_dir, "dev-clean")
    texts = TextRASA().fit_predict(data)
    assert crowdsift.word_error_rate(truth, texts, average="tasks", normalize=True) < 0.07
