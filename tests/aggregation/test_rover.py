import jiwer
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdsift import ROVER, InputError, InputTypeError, word_error_rate
from tests.reference import aggregation as naive
from tests.reference.crowds import normalised

texts = st.lists(st.sampled_from(["a", "b", "c", "bb", "éé", "xyz"]), max_size=7).map(" ".join)


@settings(max_examples=300)
@given(st.lists(texts, min_size=1, max_size=6))
def test_rover_follows_the_plain_algorithm(answers):
    data = pd.DataFrame({"task": 0, "text": answers})
    expected = naive.rover([answer.split() for answer in answers])
    assert ROVER().fit_predict(data)[0] == " ".join(expected)
    assert ROVER(lambda text: text.split(), tuple).fit_predict(data)[0] == tuple(expected)


def test_the_native_split_is_pythons():
    text = "x".join(chr(code) for code in range(0x3100))
    result = ROVER(detokenizer="|".join).fit_predict(pd.DataFrame({"task": [0], "text": [text]}))
    assert result[0] == "|".join(text.split())


def test_tokens_must_be_strings():
    with pytest.raises(InputTypeError, match="tokens of row 1"):
        ROVER(lambda text: [text or 5]).fit(pd.DataFrame({"task": 0, "text": ["a", ""]}))


def test_an_hour_of_speech_aligns_and_more_than_the_limit_is_refused():
    words = np.random.default_rng(0).integers(2000, size=10_000).astype(str)
    answers = [" ".join(np.delete(words, slice(skip, None, 50))) for skip in (7, 20, 33)]
    assert ROVER().fit_predict(pd.DataFrame({"task": 0, "text": answers}))[0] == " ".join(words)
    with pytest.raises(InputError, match="task 'long' has a text of 50001 words"):
        ROVER().fit(pd.DataFrame({"task": ["a", "long"], "text": ["a", "a " * 50_001]}))


@given(st.lists(st.tuples(texts.filter(bool), texts), min_size=1, max_size=5))
def test_word_error_rate_matches_jiwer(pairs):
    references, hypotheses = map(list, zip(*pairs, strict=True))
    by_task = [jiwer.wer(*pair) for pair in pairs]
    assert word_error_rate(references, hypotheses) == jiwer.wer(references, hypotheses)
    assert word_error_rate(references, hypotheses, average=None).tolist() == by_task
    assert word_error_rate(references, hypotheses, average="tasks") == pytest.approx(
        np.mean(by_task)
    )


def test_word_error_rate_matches_jiwer_on_long_texts():
    reference, hypothesis = (
        " ".join(np.random.default_rng(n).choice(list("abc"), n)) for n in (700, 650)
    )
    assert word_error_rate(reference, hypothesis) == jiwer.wer(reference, hypothesis)


def test_word_error_rate_pairs_series_by_task_and_normalises():
    raw = "Don't  STOP, well-known_É 5!"
    truth = pd.Series({"a": normalised(raw), "b": "我爱你", "c": ""})
    found = pd.Series({"c": "x y", "b": "我，想你。", "other": "", "a": raw})
    rates = word_error_rate(truth, found, average=None, normalize=True)
    assert rates.to_dict() == {"a": 0, "b": 1 / 3, "c": 2}
    with pytest.raises(InputError, match="no text for 'b'"):
        word_error_rate(truth, found.drop("b"))


def test_a_tokenizer_may_take_lists_of_tokens():
    data = pd.DataFrame({"task": 0, "text": [["a", "b c"], ["a", "b c"], ["d"]]})
    assert ROVER(list, "|".join).fit_predict(data)[0] == "a|b c"
    with pytest.raises(ValueError, match="'text', row 1 is null"):
        ROVER(list).fit(pd.DataFrame({"task": 0, "text": [["a"], None]}))
