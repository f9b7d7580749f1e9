import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdsift import (
    InputError,
    LabelConsensus,
    RankingConsensus,
    aggregate_files,
    evaluate,
    read_answers,
)
from tests.reference.kinds import invented_rankings, one_task

LISTS = st.lists(st.sampled_from("abcde"), min_size=1, unique=True)


@given(LISTS, st.lists(LISTS, max_size=4))
def test_a_ranking_that_most_gave_wins(most, others):
    answers = others + [most] * (len(others) + 1)
    assert RankingConsensus().fit_predict(one_task("ranking", answers))["t"] == most


@given(st.lists(st.permutations("abcde"), min_size=1, max_size=5))
def test_a_pair_that_all_agree_on_keeps_its_order(answers):
    found = RankingConsensus().fit_predict(one_task("ranking", answers))["t"]
    agreed = set.intersection(*(set(combinations(it, 2)) for it in answers))
    assert sorted(found) == list("abcde")
    assert agreed <= set(combinations(found, 2))


def test_guessers_are_found_and_count_less():
    data, truth = invented_rankings()
    rows = evaluate(data, truth).set_index("method")
    found = RankingConsensus().fit(data)
    right = [
        len(set(combinations(found.rankings_[it], 2)) & set(combinations(own, 2))) / 15
        for it, own in truth.items()
    ]
    assert rows["pair_accuracy"]["ranking-consensus"] == pytest.approx(100 * np.mean(right))
    assert 100 * np.mean(right) > rows["pair_accuracy"]["borda"] + 2
    assert set(found.workers_["error_rate"].nlargest(4).index) == {"w16", "w17", "w18", "w19"}
    assert found.confidence_.mean() == pytest.approx(np.mean(right), abs=0.08)


def test_a_missing_item_counts_against_it_only_where_the_lists_are_of_the_best():
    data, truth = invented_rankings(answers=7)
    best = RankingConsensus().fit_predict(data.assign(ranking=data["ranking"].str[:2]))
    assert np.mean([set(best[it][:2]) == set(own[:2]) for it, own in truth.items()]) > 0.7
    rows = [
        (task, n, list(pair))
        for task, own in truth.items()
        for n, pair in enumerate([*combinations(own, 2), *[own[3:]] * 5])
    ]
    assert (
        RankingConsensus().fit_predict(pd.DataFrame(rows, columns=data.columns)).tolist()
        == truth.tolist()
    )


@pytest.mark.parametrize(
    "tied",
    [
        ["b", ["c", "a"]],
        "b > a = c",
        {"a": 2, "b": 1, "c": 2},
        [
            {"value": "a", "rank": 2},
            {"value": "b", "rank": 1},
            {"value": "c", "rank": 2},
            {"value": "d", "rank": None},
        ],
    ],
)
def test_ties(tied):
    data = one_task("ranking", [tied] * 2)
    for source in (
        data,
        io.StringIO(data.to_csv(index=False)),
        io.StringIO(data.to_json(orient="records")),
    ):
        assert aggregate_files(source).results["ranking"][0] == [["b"], ["a", "c"]]


@pytest.mark.parametrize(
    "cell", ["c, a, b", "c|a|b", "c > a > b", "['c' 'a' 'b']", '{"ranker": {"r": ["c", "a", "b"]}}']
)
def test_spellings_of_a_ranking(cell):
    assert read_answers(one_task("ranking", [cell]))["ranking"][0] == ["c", "a", "b"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (["a", "b", "a"], "has 'a' twice"),
        ({"a": 0.9, "b": 0.2}, "is no ranking"),
        (list(map(str, range(2001))), "at most 2,000"),
    ],
)
def test_a_bad_ranking_is_an_error_with_its_line(answer, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_answers(
            io.StringIO(
                one_task("ranking", [["a", "b"], answer]).to_json(orient="records", lines=True)
            )
        )


def test_lists_whose_order_matters_are_never_sorted():
    data = invented_rankings()[0].rename(columns={"ranking": "label"})
    assert "ranking" in aggregate_files(data).results
    with pytest.raises(InputError, match="--ranking"):
        aggregate_files(data, label="label")
    with pytest.raises(InputError, match="RankingConsensus"):
        LabelConsensus().fit(data)
    assert aggregate_files(data, label="label", exact_labels=True).results["label"][0] == list(
        "abcdef"
    )
    with pytest.raises(InputError, match="seems to matter"):
        aggregate_files(data.assign(label=data["label"].str[:3]))


@pytest.mark.parametrize("order", ["of the form", "of the clicks"])
def test_sets_in_any_order_stay_sets(order):
    data, random = (
        invented_rankings()[0].rename(columns={"ranking": "label"}),
        np.random.default_rng(0),
    )
    arrange = (
        random.permutation
        if order == "of the clicks"
        else lambda it: sorted(it, key="fbdace".index)
    )
    data["label"] = [list(map(str, arrange(it[: random.integers(1, 4)]))) for it in data["label"]]
    assert "label" in aggregate_files(data).results
