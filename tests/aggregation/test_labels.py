"""The methods for labels, on frames."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdsift
from crowdsift import InputError, LabelConsensus, MajorityVote
from crowdsift.compat import crowdkit
from tests.reference.labels import (
    REAL_SETS,
    accuracy_and_log_loss,
    invented_labels,
    naive_alpha,
    naive_dawid_skene,
    read_real,
)

DATA, TRUTH = invented_labels()
NAMES = "MajorityVote Wawa ZeroBasedSkill DawidSkene OneCoinDawidSkene GLAD MACE LabelConsensus"
CLASSES = [getattr(crowdsift, name) for name in NAMES.split()]


def frame(*tasks):
    rows = [(t, w, label) for t, labels in enumerate(tasks) for w, label in enumerate(labels)]
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


@pytest.mark.parametrize("method", CLASSES)
def test_results_fit_together_and_find_the_bad_worker(method):
    fitted = method().fit(DATA)
    labels, probabilities = fitted.labels_, fitted.probas_
    assert (labels.name, labels.index.name, probabilities.columns.name) == (
        "agg_label",
        "task",
        "label",
    )
    assert labels.tolist() == probabilities.idxmax(axis=1).tolist()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(fitted.confidence_, probabilities.max(axis=1))
    agrees = (DATA["label"] == DATA["task"].map(labels)).groupby(DATA["task"]).sum()
    assert fitted.agreeing_.to_dict() == agrees.to_dict()
    assert (labels[TRUTH.index] == TRUTH).mean() > 0.9
    assert fitted.skills_.idxmin() == "w19"
    assert pickle.loads(pickle.dumps(fitted)).probas_.equals(probabilities)
    assert method().fit_predict(pl.from_pandas(DATA)).equals(labels)


@pytest.mark.parametrize("method", CLASSES)
def test_no_answers_one_label_and_a_crowded_task(method):
    fitted = pickle.loads(pickle.dumps(method().fit(DATA[:0])))
    assert (len(fitted.labels_), len(fitted.probas_), len(fitted.skills_)) == (0, 0, 0)
    assert method().fit_predict(frame("aa", "a")).tolist() == ["a", "a"]
    crowded = method().fit(frame("a" * 3000 + "b" * 500, "b" * 3000 + "a" * 500))
    assert crowded.labels_.tolist() == ["a", "b"]
    assert np.isfinite(crowded.probas_).all(axis=None)


@pytest.mark.parametrize("labels", [[True, False], [2.5, -1.0], [10**12, -4], [(1, 2), (0, 5)]])
def test_labels_keep_their_type(labels):
    found = LabelConsensus().fit_predict(frame([labels[0]] * 3, [labels[1]] * 3))
    assert list(map(repr, found.tolist())) == list(map(repr, labels))


@pytest.mark.parametrize("with_gold", [False, True])
@pytest.mark.parametrize("labels", [2, 7, 11])
def test_dawid_skene_equals_its_naive_twin(labels, with_gold):
    data, truth = invented_labels(labels=labels, seed=labels)
    data, gold = pd.concat([data, data[:50]]), truth[::7] if with_gold else None
    found = crowdkit.DawidSkene(6, -np.inf).fit_predict_proba(data, gold).sort_index()
    np.testing.assert_allclose(found, naive_dawid_skene(data, 6, gold)[found.columns], atol=1e-9)


@pytest.mark.parametrize("method", [crowdsift.DawidSkene, crowdsift.OneCoinDawidSkene])
def test_the_measure_of_our_dawid_skene_never_falls(method):
    history = method(30, -np.inf).fit(invented_labels(answers=3)[0]).loss_history_
    assert len(history) == 30
    assert np.diff(history).min() > -1e-12


def test_initial_errors_give_the_first_round():
    once, twice = (crowdkit.DawidSkene(rounds, -np.inf).fit(DATA) for rounds in (1, 2))
    resumed = crowdkit.DawidSkene(1, 0, "assign").fit(DATA, initial_error=once.errors_)
    assert (resumed.probas_ - twice.probas_).abs().max(axis=None) < 0.05
    assert (once.probas_ - twice.probas_).abs().max(axis=None) > 0.1
    with pytest.raises(InputError, match="lacks values"):
        crowdkit.DawidSkene(1, 0, "assign").fit(DATA, initial_error=once.errors_[1:])
    with pytest.raises(InputError, match="negative or infinite"):
        crowdkit.DawidSkene(1, 0, "addition").fit(DATA, initial_error=once.errors_ + np.inf)


def test_the_vote_with_skills():
    data = frame("abb", "ba")
    assert MajorityVote().fit_predict(data).tolist() == ["b", "a"]
    assert MajorityVote().fit_predict(data, {0: 3, 1: 1, 2: 1}).tolist() == ["a", "b"]
    assert MajorityVote().fit_predict(data, {0: 0, 1: 0, 2: 0}).tolist() == ["a", "a"]
    assert MajorityVote(0.1, "value").fit_predict(data, {0: 1}).tolist() == ["a", "b"]
    assert MajorityVote(None, "ignore").fit_predict(data, {1: 1}).tolist() == ["b", "a"]
    for vote, skills, message in [
        (MajorityVote(), {0: 1}, "the worker 1 has no skill"),
        (MajorityVote(), {0: -1, 1: 1, 2: 1}, "not negative"),
        (MajorityVote(None, "ignore"), {2: 1}, "no worker of task 1"),
        (MajorityVote(1), {2: 1}, "must be given together"),
    ]:
        with pytest.raises(InputError, match=message):
            vote.fit(data, skills)


def test_skills_carry_over_to_new_tasks():
    fitted = crowdsift.GoldMajorityVote().fit(frame("abb", "abb", "aaaa"), {0: "a", 1: "a"})
    assert fitted.skills_.to_dict() == {0: 1, 1: 0, 2: 0}
    assert fitted.predict(frame("xyyy")).tolist() == ["x"]
    assert fitted.probas_.loc[0].tolist() == pytest.approx([0.75, 0.25])
    with pytest.raises(InputError, match="has no skill"):
        crowdsift.Wawa().fit(frame("ab")).predict(frame("abb"))
    with pytest.raises(AttributeError, match="call fit first"):
        crowdsift.Wawa().predict(DATA)


def test_the_default_on_the_real_sets(data_dir):
    sets = [read_real(data_dir, name) for name in REAL_SETS]
    ours, vote = (
        np.array([accuracy_and_log_loss(method().fit(data), gold) for data, gold in sets])
        for method in (LabelConsensus, MajorityVote)
    )
    assert ours[:, 0].mean() >= 82.4
    assert ours[:, 1].mean() <= 0.62
    assert (vote[:, 0] - ours[:, 0]).max() <= 3.5


def test_gold_and_weights_overrule_a_majority():
    data = frame(*["abb", "baa"] * 10)
    assert LabelConsensus().fit_predict(data)[18] == "b"
    fitted = LabelConsensus().fit(data, dict(enumerate("ab" * 8)))
    assert fitted.labels_.tolist() == list("ab" * 10)
    assert fitted.confidence_[0] == pytest.approx(1)
    assert fitted.workers_["error_rate"].tolist() == [0, 1, 1]
    assert LabelConsensus(worker_weights={1: 0, 2: 0}).fit_predict(data).tolist() == list("ab" * 10)


def test_a_worker_who_repeats_an_answer_has_one_vote():
    repeated = pd.concat([DATA, *[DATA[DATA["worker"] == "w19"]] * 3])
    expected = LabelConsensus().fit_predict_proba(DATA)
    np.testing.assert_allclose(LabelConsensus().fit_predict_proba(repeated), expected, atol=1e-6)


def test_the_order_of_the_rows_and_the_threads_change_nothing():
    data, _ = invented_labels(tasks=60_000)
    one, three = (LabelConsensus(n_jobs=threads).fit_predict_proba(data) for threads in (1, 3))
    assert one.equals(three)
    np.testing.assert_allclose(LabelConsensus().fit_predict_proba(data[::-1]), one, atol=1e-9)


def test_many_labels_need_no_table_for_each_worker():
    data, truth = invented_labels(tasks=4000, workers=300, labels=1000)
    tracemalloc.start()
    found = LabelConsensus().fit_predict(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # A row for each pair of worker and label would take 300 MB.
    assert peak < 100e6
    assert (found == truth).mean() >= (MajorityVote().fit_predict(data) == truth).mean() > 0.9


def test_sets_of_labels():
    data = frame([["a", "b"], ["b", "a"], ["a"]], [[], [], ["c"]], ["c", ["c"], ["a"]])
    for method in (crowdsift.BinaryRelevance(), MajorityVote(), crowdsift.Wawa()):
        assert method.fit_predict(data).tolist() == [["a", "b"], [], ["c"]]
    assert MajorityVote().fit(data).agreeing_.tolist() == [2, 2, 2]
    first, second = (crowdsift.BinaryRelevance().fit(it) for it in (data, frame([["z"]], [[]])))
    assert (list(first.aggregators_), list(second.aggregators_)) == (["a", "b", "c"], ["z"])
    assert crowdsift.BinaryRelevance().fit_predict(frame([[]], [[]])).tolist() == [[], []]
    others = invented_labels(seed=0, labels=4)[0]["label"].str.upper().str[::-1]
    sets = DATA.assign(label=[[a, b] for a, b in zip(DATA["label"], others, strict=True)])
    found = LabelConsensus().fit(sets)
    assert np.mean([true in found.labels_[task] for task, true in TRUTH.items()]) > 0.85
    assert found.probas_.shape == (300, 8)


@pytest.mark.parametrize(
    ("data", "gold", "message"),
    [
        (frame(["a", None]), None, r"label is missing in row 1 \(task 0\)"),
        (frame([1, np.nan]), None, "label is missing in row 1"),
        (frame("ab").drop(columns="label"), None, "'label' is missing"),
        (frame("ab"), {"x": "a"}, "no task of true_labels, such as 'x'"),
        (
            frame(*([f"the {n} grey cats", f"{n} gray cats ran"] for n in range(9))),
            None,
            "free text",
        ),
    ],
)
def test_bad_input(data, gold, message):
    with pytest.raises(InputError, match=message):
        LabelConsensus().fit(data, gold)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("given", "true"), list(itertools.permutations([bool, int, float], 2)))
def test_gold_matches_equal_labels_of_another_type(given, true):
    data = frame([0, 0, 1], [1, 1, 1]).astype({"label": given})
    gold = pd.Series([1, 0]).astype(true)
    fitted = LabelConsensus().fit(data, gold)
    assert fitted.labels_.tolist() == [1, 0]
    assert fitted.agreeing_.tolist() == [1, 0]
    assert fitted.probas_.columns.tolist() == [0, 1]
    assert crowdsift.accuracy_on_aggregates(data, aggregates=gold) == 1 / 6
    only_ones = LabelConsensus().fit(data[2:], gold)
    assert (only_ones.labels_.tolist(), only_ones.agreeing_.tolist()) == ([1, 0], [1, 0])
    assert fitted.labels_.dtype == only_ones.labels_.dtype == given


@pytest.mark.parametrize(
    ("given", "true"), [("float32", float), (float, "float32"), ("Float32", float)]
)
def test_gold_matches_grades_of_another_precision(given, true):
    data = frame([0.1, 0.1, 0.5], [0.5, 0.5, 0.7]).astype({"label": given})
    gold = pd.Series([0.1, 0.5]).astype(true)
    fitted = LabelConsensus().fit(data, gold)
    assert (fitted.agreeing_.tolist(), len(fitted.probas_.columns)) == ([2, 2], 3)
    assert crowdsift.accuracy_on_aggregates(data, aggregates=gold) == 4 / 6


def test_float32_grades_match_gold_that_also_has_a_new_grade():
    data = frame([0.1, 0.5, 0.5], [0.5, 0.5, 0.5]).astype({"label": "float32"})
    fitted = LabelConsensus().fit(data, {0: 0.1, 1: 0.9})
    assert fitted.labels_.tolist() == [float(np.float32(0.1)), 0.9]
    assert (fitted.agreeing_.tolist(), fitted.confidence_.tolist()) == ([1, 0], [1, 1])


@pytest.mark.parametrize("given", ["uint64", "Int64", "category"])
def test_float_gold_that_no_worker_gave_leaves_the_labels_integers(given):
    data = frame([0, 0, 1], [1, 1, 1]).astype({"label": given})
    labels = LabelConsensus().fit(data, {0: 3.0, 1: 1.0}).labels_
    assert list(map(repr, labels.tolist())) == ["3", "1"]


@pytest.mark.parametrize(("given", "true"), [(bool, 2), (int, 0.5), (int, float("inf"))])
def test_gold_that_the_type_of_the_answers_cannot_hold_keeps_its_value(given, true):
    data = frame([0, 0, 1], [1, 1, 1]).astype({"label": given})
    assert LabelConsensus().fit(data, {0: true, 1: 1}).labels_.tolist() == [true, 1]


def test_gold_in_text_matches_labels_that_are_numbers():
    assert LabelConsensus().fit_predict(frame([1, 1], [2, 2]), {0: "2"}).tolist() == [2, 2]


def test_alpha_equals_its_definition():
    data = DATA[:400].assign(label=DATA["label"].str[-1].astype(int))
    assert crowdsift.alpha_krippendorff(data) == pytest.approx(naive_alpha(data))
    squared = lambda a, b: (a - b) ** 2  # noqa: E731
    assert crowdsift.alpha_krippendorff(data, squared) == pytest.approx(naive_alpha(data, squared))
    with pytest.raises(InputError, match="at least two answers"):
        crowdsift.alpha_krippendorff(frame("a", "b"))


def test_measures_hold_where_the_peer_fails():
    crowded = frame("a" * 1001 + "b" * 1000)
    assert crowdsift.consistency(crowded, dict.fromkeys(range(2001), 0.6)) == pytest.approx(0.6)
    assert crowdsift.uncertainty(frame(["task", "skill"])) == pytest.approx(np.log(2))
    assert len(crowdsift.entropy_threshold(frame("aa", "bb"))) == 4
