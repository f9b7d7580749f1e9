"""Filtering, weights, the lists of copies, and what an audit shows and warns of."""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import crowdsift
from crowdsift import Audit, CrowdsiftWarning, InputError
from tests.reference.audits import held_out
from tests.reference.pairs import PAIR, noise, pairs

BERT = "bert-base-uncased"


def audit(*data, **options):
    return crowdsift.audit(*data, **{"tokenizer": "words", **options})


def test_filtering_drops_the_rows_with_a_clue_and_leaves_noise_alone():
    data = noise(rows=3000, clue=0.3)
    found, has_clue = audit(data), data["text"].str.match("surely|never")
    keep = found.rows()["keep"]
    assert keep[has_clue].mean() < 0.1 < 0.9 < keep[~has_clue].mean()
    assert audit(data[keep]).shortcut_model.accuracy < 0.54 < found.shortcut_model.low
    assert audit(noise(rows=3000)).rows()["keep"].mean() > 0.95


def test_weights_favour_the_hard_rows_and_keep_each_label_s_total():
    data = noise(rows=1000, clue=0.5)[lambda it: (it["label"] == "no") | (it.index % 3 == 0)]
    rows = audit(data).rows()
    assert rows["hard"].tolist() == (rows["probability"] < 0.5).tolist()
    assert rows.groupby("label")["weight"].mean().tolist() == pytest.approx([1, 1])
    by_clue = rows.groupby(rows["text"].str.match("surely|never"))["weight"].mean()
    assert by_clue[True] < by_clue[False] / 2


def test_a_remedy_can_be_limited_to_one_field():
    found = audit(pairs(), text=PAIR)
    assert found.rows()["keep"].mean() < 0.5 < 0.9 < found.rows(field="premise")["keep"].mean()
    with pytest.raises(InputError, match="field must be one of"):
        found.rows(field="text")


def test_duplicates_and_conflicts_by_row():
    texts = ["Straße, 5", None, ":)", "STRASSE 5!", ":(", "same", "same", "good 😀", "good 😡"]
    found = audit(texts, [0, 0, 0, 1, 1, [1, 0], [0, 1, 1], 0, 1], missing="drop")
    listed = found.duplicates()[["row", "first_row", "exact", "conflict"]].to_numpy().tolist()
    assert listed == [
        [0, 0, False, True],
        [3, 0, False, True],
        [5, 5, True, False],
        [6, 5, True, False],
    ]
    assert found.duplicates(exact=True)["row"].tolist() == [5, 6]
    assert audit(noise()).duplicates().empty


def test_the_texts_that_a_test_split_shares():
    shared = audit(["Hi!", "hi", "Bye"], [0, 1, 0]).shared_with(["hi", None, "new", "BYE"])
    assert shared.to_numpy().tolist() == [[0, 1, True, "hi"], [3, 2, False, "BYE"]]
    data = pairs()
    test = data[5:7].assign(hypothesis=[data["hypothesis"][5], "other"])
    assert audit(data, text=PAIR).shared_with(test)["audited_row"].tolist() == [5]


def test_copies_that_inflate_significance_are_pointed_out():
    with warnings.catch_warnings(action="error"):
        assert "No artifact is significant." in audit(noise()).verdict
    with pytest.warns(CrowdsiftWarning, match="800 of the 1,200 texts are copies"):
        found = audit(pd.concat([noise()] * 3))
    assert "without them, it is 0" in found.verdict


def test_a_stop_list_that_hides_an_artifact_is_pointed_out():
    with pytest.warns(CrowdsiftWarning, match="hide strong artifacts: 'never' for 'no';"):
        audit(noise(clue=0.5), stopwords=["Never", "w1"])
    with warnings.catch_warnings(action="error"):
        audit(noise(clue=0.5), stopwords=["w1"])


@pytest.mark.extras
def test_noise_fills_no_rows():
    found = audit(noise())
    assert found.verdict.startswith("Shortcuts do no better than guessing")
    assert "<table" not in found._repr_html_()
    assert "<article" not in found.report()


@pytest.mark.extras
def test_unknown_tokens_are_pointed_out():
    with pytest.warns(CrowdsiftWarning, match="unknown to the tokenizer.*xlm-roberta-base"):
        audit(pairs(unspaced=True), text=PAIR, tokenizer=BERT)


@pytest.mark.extras
def test_people_see_whole_words_and_can_mask_them(tmp_path):
    data = noise(clue=0.5).replace("surely", "congrats", regex=True)
    found = audit(data, tokenizer=BERT)
    assert "##rat" in found.table["token"].tolist()
    assert found.significant()["word"].tolist() == ["never", "congrats"]
    assert "<mark>congrats</mark>" in found.report()
    for tokens in (found.significant(), ["##rat"]):
        assert found.mask(["Congrats, rat"], tokens) == ["[ARTIFACT], rat"]
    found.save(tmp_path / "counts.parquet")
    assert "##" not in Audit.load(tmp_path / "counts.parquet")._repr_html_()


def test_the_statement_obeys_by_and_guards_formulas():
    data = noise(clue=0.5).replace({"label": {"yes": "=1+1"}})
    found = audit(data)
    head, first, *_ = found.statement(output_format="tsv", by="pmi").splitlines()
    best = found.top("=1+1", 1, by="pmi").iloc[0]
    assert head.split("\t")[4:] == ["count", "token_count", "q_value", "pmi"]
    assert first.split("\t")[:5:2] == ["'=1+1", best["token"], str(best["count"])]
    assert "\n=1+1\t" in found.statement(output_format="tsv", raw=True)


@pytest.mark.parametrize("labels", [7, 300, 5000])
def test_predictability_is_that_of_scoring_every_label(labels):
    random = np.random.default_rng(labels)
    data = pd.DataFrame({"label": random.zipf(1.3 if labels < 1000 else 1.05, 1500) % labels})
    words = random.zipf(1.4, (1500, 6)) % 200 + np.outer(data["label"] % 9, [0, 0, 0, 1, 1, 9])
    data["text"] = [" ".join(f"w{n}" for n in row) for row in words]
    found = audit(data, numeric=False)
    held = held_out(found)
    rest = audit(data[~data["text"].isin(held["tokens"].map(" ".join))], numeric=False)
    top, right = rest.top(k=20).query("lmi > 0").sort_values("token"), 0
    priors = np.log2(rest.labels).to_dict()
    top["gain"] = top["pmi"] + top["label"].map(priors)
    top = top.sort_values(["token", "gain", "label"], ascending=[True, False, True])
    assert (top.groupby("token").size().max() > 256) == (labels > 1000)
    artifacts = top.groupby("token").head(256)[["token", "label", "pmi"]].to_numpy().tolist()
    for tokens, (label,), copies in held[["tokens", "labels", "count"]].to_numpy():
        scores, present = Counter(priors), set(tokens)
        for _, own, pmi in (it for it in artifacts if it[0] in present):
            scores[own] += pmi
        right += copies * (scores.most_common(1)[0][0] == label)
    assert found.predictability.accuracy == right / held["count"].sum()
