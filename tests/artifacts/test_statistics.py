"""Counts and statistics against SciPy and the naive oracles."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import crowdsift
from crowdsift import _core, lexical_artifacts
from crowdsift._data.texts import text_column, to_buffers
from tests.reference import artifacts as naive
from tests.reference.audits import held_out
from tests.reference.corpora import CORPORA, read_corpus

pytestmark = pytest.mark.filterwarnings("ignore::crowdsift.errors.CrowdsiftWarning")

words = st.lists(st.sampled_from(["a", "b", "c", "dd", "é", "stop"]), max_size=7)
label_sets = st.lists(st.sampled_from("xyz"), min_size=1, max_size=3)
data_sets = st.lists(st.tuples(words, label_sets), min_size=1, max_size=40)


@given(data_sets, st.integers(1, 3), st.sampled_from(["words", str.split]), st.booleans())
def test_every_column_matches_its_oracle(rows, ngrams, tokenizer, with_stopwords):
    token_lists, labels = zip(*rows, strict=True)
    texts, stopwords, n = list(map(" ".join, token_lists)), ["stop"] * with_stopwords, len(rows)
    found = crowdsift.audit(texts, labels, tokenizer=tokenizer, ngrams=ngrams, stopwords=stopwords)
    tokens, by_label, pairs = naive.count(token_lists, labels, ngrams, stopwords)
    table = found.table
    assert table.set_index(["label", "token"])["count"].to_dict() == pairs
    assert (found.n_texts, found.labels.to_dict()) == (n, by_label)
    assert found.n_conflicts == naive.conflicts(texts, labels)
    scores = {label: naive.scores(label, tokens, by_label, pairs, n) for label in by_label}
    for row in table.itertuples():
        counts = (row.count, tokens[row.token], by_label[row.label], n)
        pmi = naive.pmi(*counts)
        npmi = 0 if row.count == n else pmi / -np.log2(row.count / n)
        expected = [*counts[1:3], scores[row.label][row.token], pmi, npmi, row.count * pmi]
        expected += [naive.log_odds_z(*counts), naive.g2(*counts)]
        assert list(row[4:12]) == pytest.approx(expected, abs=1e-11)
    if len(table):
        p = stats.hypergeom.sf(table["count"] - 1, n, table["token_count"], table["label_count"])
        np.testing.assert_allclose(table["p_value"], p, rtol=1e-11)
        absent = np.ones(len(tokens) * len(by_label) - len(p))
        q = stats.false_discovery_control(np.append(p.clip(0, 1), absent))[: len(p)]
        np.testing.assert_allclose(table["q_value"], q, rtol=1e-11)


def row_of(both, token, label, texts):
    """The statistics of a table too large to make from texts."""

    def lists(offsets, codes, names):
        return (
            np.array(offsets),
            np.array(codes, np.uint32),
            to_buffers(text_column(names, "names")),
        )

    counts = _core.TokenCounts(
        np.array([0, 1, 1, 2, 2], np.uint8),
        lists([0, 0, 0, 0, 1, 2], [1, 1], ["", "w"]),
        lists([0, 0, 1, 2, 3, 4], [0, 1, 0, 1], ["a", "b"]),
        np.array([texts, label, texts - label, both, token - both], np.uint64),
        np.zeros(5, np.uint64),
    )
    return dict(zip(_core.ARTIFACT_MEASURES, counts.table(1, None, 1)[4][::2], strict=True))


@settings(max_examples=200)
@given(st.tuples(*[st.integers(1, 10**5)] * 2), st.integers(1, 30), st.floats(-8, 8))
def test_large_tables_match_scipy(first_row, scale, shift):
    a, b = first_row
    c, d = max(1, round(scale * (a + shift * a**0.5))), scale * b
    ours = row_of(a, a + b, a + c, a + b + c + d)
    table = [[a, b], [c, d]]
    fisher = stats.fisher_exact(table, alternative="greater").pvalue
    g2 = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert ours["p_value"] == pytest.approx(fisher, rel=1e-7, abs=1e-300)
    assert ours["g2"] == pytest.approx(np.copysign(g2, a * d - b * c), rel=1e-7, abs=1e-7)


def test_a_rare_token_among_a_trillion_texts():
    share = 10**9 / 10**12
    assert row_of(1, 2, 10**9, 10**12)["p_value"] == pytest.approx(1 - (1 - share) ** 2, rel=1e-9)


@pytest.mark.parametrize("options", [{}, {"stopwords": "en", "special_tokens": ["@user"]}])
def test_score_is_exactly_that_of_compute(data_dir, options):
    texts, labels = read_corpus(data_dir, "hausa")
    table = crowdsift.audit(
        texts, labels, tokenizer="bert-base-uncased", min_count=2, **options
    ).table
    for label, rows in table.groupby("label"):
        scores = lexical_artifacts.compute(texts, labels, label, **options)[label]
        assert rows["score"].tolist() == scores[rows["token"]].tolist()
        assert rows["score"].is_monotonic_decreasing


def test_min_count_only_hides_rows(data_dir):
    texts, labels = read_corpus(data_dir, "portuguese")
    whole, cut = (crowdsift.audit(texts, labels, tokenizer="words", min_count=n) for n in (1, 3))
    assert cut.table.equals(whole.table[whole.table["count"] >= 3].reset_index(drop=True))
    assert cut.top(k=7).equals(cut.table.groupby("label").head(7).reset_index(drop=True))


@pytest.mark.parametrize("name", CORPORA)
def test_shuffled_labels_give_almost_no_discovery(data_dir, name):
    texts, labels = read_corpus(data_dir, name)
    shuffled = [label.split(",") for label in random.Random(0).sample(labels, len(labels))]
    found = crowdsift.audit(texts, shuffled, ngrams=2)
    assert (found.table["q_value"] < 0.05).sum() <= 2
    assert found.predictability.accuracy < found.predictability.baseline + 0.03


def test_a_planted_token_is_found(data_dir):
    texts, labels = read_corpus(data_dir, "hausa")
    shuffled = random.Random(0).sample(labels, len(labels))
    rows = [row for row, label in enumerate(shuffled) if label == "positive"][::50]
    texts = [f"{text} zebra" if row in rows else text for row, text in enumerate(texts)]
    table = crowdsift.audit(texts, shuffled).table
    assert table.loc[table["q_value"] < 0.05, ["label", "token"]].values.tolist() == [
        ["positive", "zebra"]
    ]


def test_predictability_learns_nothing_from_the_held_out_texts(data_dir):
    texts, labels = (column[:3000] for column in read_corpus(data_dir, "goemotions"))
    rows = [
        (text.split(), sorted(label.split(","))) for text, label in zip(texts, labels, strict=True)
    ]
    found = crowdsift.audit(
        [" ".join(t) for t, _ in rows], [x for _, x in rows], tokenizer=str.split
    )
    held = set(map(tuple, held_out(found)["tokens"]))
    sides = [[row for row in rows if (tuple(row[0]) in held) == side] for side in (False, True)]
    ours = found.predictability
    assert 500 < ours.n_held_out == len(sides[1]) < 700
    assert (ours.accuracy, ours.baseline) == naive.predictability(*sides)
    assert ours.accuracy > ours.baseline


def test_five_thousand_labels():
    rng = random.Random(0)
    labels = [rng.randrange(5000) for _ in range(30_000)]
    tokens = [[f"w{rng.randrange(50_000)}", "the", f"habit{label}"] for label in labels]
    found = crowdsift.audit(map(" ".join, tokens), labels, tokenizer="words")
    pairs = naive.count(tokens, [[str(label)] for label in labels])[2]
    assert found.table.set_index(["label", "token"])["count"].to_dict() == pairs
    assert found.top(labels[0], 1)["token"].item() == f"habit{labels[0]}"


def test_compare_audits():
    rng = random.Random(0)
    audits = []
    for size in (4, 6, 8):
        texts = [" ".join(rng.choices("abcdefgh"[:size], k=2)) for _ in range(200)]
        audits.append(crowdsift.audit(texts, [text[0] < "c" for text in texts], tokenizer="words"))
    scores = [audit.table.set_index(["label", "token"])["score"].to_dict() for audit in audits]
    compared = crowdsift.compare_audits(dict(zip("xyz", audits, strict=True)))
    assert len(compared) == len(set().union(*scores))
    for label, token, *figures in compared.values.tolist():
        own = [by_pair.get((label, token), 0) for by_pair in scores]
        present = sum((label, token) in by_pair for by_pair in scores)
        assert figures == pytest.approx([np.mean(own), np.std(own), present], abs=1e-15)
    one = crowdsift.compare_audits(audits, label=True)
    assert set(one["label"]) == {"True"}
    assert one["mean"].is_monotonic_decreasing
    with pytest.raises(ValueError, match="different tokenizers"):
        crowdsift.compare_audits([audits[0], crowdsift.audit(["a"], [1], tokenizer=str.split)])
