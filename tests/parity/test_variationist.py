"""The same numbers as the installed variationist, on the real corpora."""

from collections import Counter

import pytest
from transformers import AutoTokenizer

from crowdsift import lexical_artifacts as ours
from tests.reference.corpora import read_corpus
from tests.reference.variationist import assert_same_scores, load_peer

theirs = load_peer()
ROBERTA = "FacebookAI/roberta-base"


@pytest.mark.parametrize(
    ("corpus", "label", "options"),
    [
        ("banking77", "card_arrival", {}),
        ("hausa", "positive", {"special_tokens": ["@user"], "stopwords": "en"}),
        ("goemotions", "27", {"pretrained_tokenizer": ROBERTA, "stopwords": "en"}),
        ("portuguese", "negative", {"pretrained_tokenizer": "google-bert/bert-base-cased"}),
        (
            "portuguese",
            "neutral",
            {"pretrained_tokenizer": "FacebookAI/xlm-roberta-base", "stopwords": "en"},
        ),
    ],
)
def test_compute(data_dir, corpus, label, options):
    texts, labels = read_corpus(data_dir, corpus)
    found = ours.compute(texts, labels, label, **options)
    assert_same_scores(found, theirs.compute(texts, labels, label, **options))
    assert found[label].is_monotonic_decreasing


@pytest.mark.parametrize("stopwords", ["en", ""])
def test_each_step(data_dir, stopwords):
    texts, labels = read_corpus(data_dir, "portuguese")
    tokenizer, totals = AutoTokenizer.from_pretrained(ROBERTA), [Counter(), Counter(), Counter()]
    for label in ("positive", "negative", "neutral", "absent"):
        own = [text for text, given in zip(texts, labels, strict=True) if given == label]
        arguments = (own, label, "positive", tokenizer, ROBERTA, stopwords)
        counts = ours.get_counts(*arguments)
        assert counts == theirs.get_counts(*arguments)
        totals = [total + part for total, part in zip(totals, counts, strict=True)]
    weighted = theirs.compute_pmi(*totals, len(texts))
    assert_same_scores(ours.compute_pmi(*totals, len(texts)), weighted)
    assert_same_scores(ours.normalize_pmi(weighted), theirs.normalize_pmi(weighted))
