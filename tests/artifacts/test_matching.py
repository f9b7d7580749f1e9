"""Examples, masking and removal."""

import re

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

import crowdsift
from crowdsift.errors import InputError, InputTypeError
from tests.reference.corpora import read_corpus

BERT, ROBERTA, T5 = "bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small"


def masker(tokenizer="words", **options):
    return crowdsift.audit(["a", "b"], [1, 2], tokenizer=tokenizer, **options)


@pytest.mark.parametrize(
    ("tokenizer", "text", "tokens", "expected"),
    [
        (BERT, "İ  CAFÉ,cafe\u0301\tcafes", ["cafe"], "İ  _,_\tcafes"),
        (BERT, "a refund 👍🏽👍", ["##und", "👍"], "a _ 👍🏽_"),
        (BERT, "my  new card, new card", ["my new", "new card"], "_, _"),
        (BERT, "中文中", ["中"], "_文_"),
        (ROBERTA, "é card  card <mask>", ["Ġcard", " <mask>"], "é _  _ _"),
        (ROBERTA, "a\u0416b", ["Ð"], "_"),
        (T5, "the ﬁrst  card", ["▁first", "▁card"], "the _  _"),
        ("words", "Card, cards; CARD", ["card"], "_, cards; _"),
        (str.split, "scar car  car", ["car"], "scar _  _"),
        (lambda text: text.lower().split()[1:], "İscar Car", ["car"], "İscar _"),
    ],
)
def test_only_the_chosen_tokens_change(tokenizer, text, tokens, expected):
    found = masker(tokenizer)
    assert found.mask([text], tokens, replacement="_") == [expected]
    assert found.remove([text], tokens) == [expected.replace("_", "")]


@given(st.text("abé \n", max_size=30))
def test_masking_matches_a_regular_expression(text):
    expected = re.sub(r"\b(a|bé)\b", "[ARTIFACT]", text)
    assert masker().mask([text], {"a", "bé"}) == [expected]


@pytest.mark.parametrize("name", [BERT, ROBERTA, T5])
@pytest.mark.parametrize("added", [[], ["a token that forces the full pipeline"]])
def test_spans_are_those_of_the_tokenizer(data_dir, name, added):
    texts, labels = read_corpus(data_dir, "portuguese")
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.add_tokens(added)
    found = crowdsift.audit(texts, labels, tokenizer=tokenizer, emojis="plain")
    rows = found.top(k=30).query("token != '▁'")
    examples = found._measurements.examples(list(zip(rows["token"], rows["label"], strict=True)), 3)
    assert len(examples) == rows["count"].clip(upper=3).sum()
    for token, label, row, text, start, end in examples.values.tolist():
        assert (texts[row], labels[row]) == (text, label)
        encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        first, last = encoded["offset_mapping"][encoded.tokens().index(token)]
        assert text[start:end].strip() == text[first:last].strip()
        assert first <= start <= end <= last or not text[start:end].strip()


def test_examples_come_in_row_order_with_character_spans():
    texts = ["other"] * 5000 + ["é😀 My card, my card", "my card", "my card"]
    labels = ["x"] * 5000 + [["x", "y"], "y", "x"]
    found = crowdsift.audit(texts, labels, tokenizer="words", ngrams=2)
    assert found.examples("my card", "x").values.tolist() == [
        [5000, texts[5000], 3, 10],
        [5002, "my card", 0, 7],
    ]
    assert found.examples("other", "x", 2)["row"].tolist() == [0, 1]
    assert found.examples("other", "y").empty


def test_merged_emoji_are_found():
    assert masker(emojis="merge").remove(["a😀b👍🏽"], ["[EMOJI]"]) == ["ab"]


def test_the_result_is_like_the_input():
    found = masker()
    series = pd.Series(["a b", None], index=[5, 3], name="text")
    expected = pd.Series([" b", None], index=[5, 3], name="text")
    pd.testing.assert_series_equal(found.remove(series, found.top(1)), expected)
    assert found.remove(pa.array(["a", None]), ["a"]).to_pylist() == ["", None]
    assert found.remove(("a",), []) == ["a"]
    assert found.remove([], ["a"]) == []


def test_bad_choices_are_refused():
    with pytest.raises(InputTypeError, match="collection"):
        masker().mask(["a"], "a")
    with pytest.raises(
        InputError, match="texts, row 1 has a chosen token that the tokenizer changed"
    ):
        masker(lambda text: [text[::-1]]).mask(["aa", "ab"], ["aa", "ba"])
