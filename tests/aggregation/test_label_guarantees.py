"""What LabelConsensus promises about its labels, its confidence and its table of workers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdsift import InputError, LabelConsensus, aggregate_files, evaluate
from tests.reference.labels import (
    REAL_SETS,
    accuracy_and_log_loss,
    accuracy_of_vote,
    invented_labels,
    read_real,
    thinned,
)

SKEWED = st.sampled_from(["common"] * 6 + ["rare", "odd", "lone"])


def jobs(answer):
    task = st.dictionaries(st.integers(0, 5), answer, min_size=1, max_size=3)
    return st.lists(task, min_size=1, max_size=25)


def frame(tasks):
    rows = [(n, worker, it) for n, task in enumerate(tasks) for worker, it in task.items()]
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


@settings(max_examples=60)
@given(jobs(SKEWED), st.sampled_from([None, {0: 0}, {1: 9}]), st.booleans())
def test_the_result_is_a_label_that_was_given_or_the_gold(tasks, weights, has_gold):
    gold = {0: "other"} if has_gold else None
    weights = weights and weights | dict.fromkeys({*range(6)} - weights.keys(), 1)
    fitted = LabelConsensus(worker_weights=weights).fit(frame(tasks), gold)
    for number, task in enumerate(tasks):
        assert fitted.labels_[number] in ([gold[0]] if gold and number == 0 else task.values())
        assert fitted.predict_one(task)[0] in task.values()
    assert fitted.probas_.idxmax(axis=1).tolist() == fitted.labels_.tolist()
    np.testing.assert_allclose(fitted.probas_.max(axis=1), fitted.confidence_)
    np.testing.assert_allclose(fitted.probas_.sum(axis=1), 1)


@settings(max_examples=40)
@given(jobs(st.lists(SKEWED, max_size=3, unique=True)).filter(lambda it: any(it[0].values())))
def test_a_list_has_what_all_gave_and_nothing_that_nobody_gave(tasks):
    fitted = LabelConsensus().fit(frame(tasks))
    for number, task in enumerate(tasks):
        sets = list(map(set, task.values()))
        for found in (fitted.labels_[number], fitted.predict_one(task)[0]):
            assert set.intersection(*sets) <= set(found) <= set.union(*sets)
            assert found or not all(sets)


def test_a_lone_answer_is_kept_and_is_not_certain():
    data = frame([{1: "empty", 3: "empty"}, *[{1: "empty"}] * 13, {2: "otter"}])
    found = aggregate_files(data.assign(task=data["task"] + 10)).results
    assert found["label"].tolist() == ["empty"] * 14 + ["otter"]
    assert 0.5 < found["confidence"].iloc[-1] < 0.8


@pytest.mark.parametrize("answers", [1, 1.1, 2])
def test_with_few_answers_no_real_set_is_a_point_under_the_vote(data_dir, answers):
    for data, gold in (read_real(data_dir, name) for name in REAL_SETS):
        draws = [thinned(data, answers, seed) for seed in range(5)]
        ours = [accuracy_and_log_loss(LabelConsensus().fit(it), gold)[0] for it in draws]
        assert np.mean(ours) >= np.mean([accuracy_of_vote(it, gold) for it in draws]) - 1


def misleading(tasks=6000, as_sets=False):
    """In a quarter of the tasks, everybody sees the wrong label."""
    data, seen = invented_labels(tasks, workers=30, answers=7)
    truth = seen.where(np.random.default_rng(1).random(tasks) > 0.33, np.roll(seen, 1))
    if as_sets:
        data["label"], truth = (
            data["label"].map(lambda it: [it, "x"]),
            truth.map(lambda it: [it, "x"]),
        )
    return data, truth


def overconfidence(fitted, truth):
    return (fitted.confidence_[truth.index] - (fitted.labels_[truth.index] == truth)).mean()


@pytest.mark.parametrize("as_sets", [False, True])
def test_gold_calibrates_the_confidence_also_of_later_batches(as_sets):
    data, truth = misleading(as_sets=as_sets)
    first, later = data[data["task"] < "t3000"], data[data["task"] >= "t3000"]
    assert overconfidence(LabelConsensus().fit(first), truth[:3000]) > 0.04
    fitted = LabelConsensus().fit(first, truth[:800])
    assert abs(overconfidence(fitted, truth[800:3000])) < 0.04
    assert (fitted.confidence_[:800] == 1).all()
    fitted.predict(later)
    assert abs(overconfidence(fitted, truth[3000:])) < 0.04
    task = later[later["task"] == "t3000"].set_index("worker")["label"]
    assert fitted.predict_one(task)[1] == pytest.approx(fitted.confidence_["t3000"], abs=0.05)


def test_a_gold_task_does_not_vouch_for_its_own_workers():
    data, truth = invented_labels(3000, workers=1500, answers=3)
    assert abs(overconfidence(LabelConsensus().fit(data, truth[:1000]), truth[1000:])) < 0.04


def test_easy_control_tasks_do_not_raise_the_confidence():
    data, truth = invented_labels(2000, answers=3)
    controls = data[data["task"] < "t0500"]
    controls = controls.assign(task=controls["task"] + "c", label=controls["task"].map(truth))
    fitted = LabelConsensus().fit(pd.concat([data, controls]), truth[:500].add_suffix("c"))
    assert fitted._history["trials"][2].sum() < fitted._history["trials"][0].sum() - 1


def test_gold_calibrates_on_real_data(data_dir):
    data, gold = read_real(data_dir, "adult")
    halves = [(gold[::2], gold[1::2]), (gold[1::2], gold[::2])]
    gaps = [overconfidence(LabelConsensus().fit(data, known), rest) for known, rest in halves]
    assert abs(np.mean(gaps)) < 0.05 < overconfidence(LabelConsensus().fit(data), gold)


@pytest.mark.parametrize(
    "names",
    [
        {f"kind{n}": n for n in range(4)},
        {f"kind{n}": f"class {n}" for n in range(4)},
        {"kind0": "none"},
    ],
)
def test_gold_in_other_names_is_an_error(names):
    data, truth = invented_labels()
    gold = truth[:60].map(lambda it: names.get(it, it))
    table = gold.astype(str).rename_axis("task").rename("label").reset_index()
    for run in (
        lambda: LabelConsensus().fit(data, gold),
        lambda: aggregate_files(data, gold=table),
        lambda: evaluate(data, table),
    ):
        with pytest.raises(InputError, match="the gold has labels that no worker gave"):
            run()


def test_a_rare_label_may_be_true_though_nobody_gave_it():
    data, truth = invented_labels()
    gold = truth[:60].where(np.arange(60) > 1, "otter")
    assert LabelConsensus().fit_predict(data, gold).tolist().count("otter") == 2


def lazy_crowd():
    random = np.random.default_rng(0)
    truth = np.where(random.random(400) < 0.07, "spam", "ok")
    other = np.where(truth == "ok", "spam", "ok")
    said = {f"w{n}": np.where(random.random(400) < 0.88, truth, other) for n in range(5)}
    wide = pd.DataFrame(said | {"lazy": "ok"}).rename_axis("task").reset_index()
    return wide.melt("task", var_name="worker", value_name="label")


def test_kappa_exposes_a_worker_who_always_gives_the_common_label(tmp_path):
    from sklearn.metrics import cohen_kappa_score

    fitted = LabelConsensus().fit(data := lazy_crowd())
    assert fitted.workers_["error_rate"].idxmin() == fitted.workers_["kappa"].idxmin() == "lazy"
    for worker, own in data.groupby("worker"):
        expected = cohen_kappa_score(own["label"], fitted.labels_[own["task"]])
        assert fitted.workers_["kappa"][worker] == pytest.approx(expected)
    new = pd.DataFrame({"task": [1000], "worker": "newcomer", "label": "ok"})
    asked = aggregate_files(pd.concat([data, new]), ask_below=0.999).results.set_index("task")
    assert len(asked["ask"][1000]) == 3
    assert "lazy" not in asked["ask"][1000]


@pytest.mark.extras
def test_the_report_points_at_that_worker(tmp_path):
    aggregate_files(lazy_crowd(), report=tmp_path / "r.html")
    suspects = (tmp_path / "r.html").read_text().split('class="suspects"')[1].split("</ol>")[0]
    assert "lazy" in suspects
    assert "hardly better than guessing" in suspects
