"""Every method for labels gives the same on a frame, on files, out of core and on a cluster."""

import json

import numpy as np
import pandas as pd
import pytest

import crowdsift
from crowdsift import InputError, aggregate_files
from crowdsift.aggregation.pipeline._registry import METHODS
from tests.reference.labels import invented_labels, naive_alpha

DATA, TRUTH = invented_labels(answers=7)
GOLD = TRUTH[::10]
LABEL_METHODS = [name for name, make in METHODS.items() if make()._method().kind.name == "label"]
LEARN_FROM_GOLD = {"label-consensus", "gold-majority-vote", "dawid-skene", "one-coin"}


@pytest.fixture
def files(tmp_path):
    DATA.to_csv(tmp_path / "in.csv", index=False)
    GOLD.rename_axis("task").rename("label").to_csv(tmp_path / "gold.csv")
    return tmp_path


def check(files, method, **options):
    gold = [GOLD] if method in LEARN_FROM_GOLD else []
    fitted = METHODS[method]().fit(DATA, *gold)
    options |= {"gold": files / "gold.csv"} if gold else {}
    done = aggregate_files(files / "in.csv", label="label", method=method, **options)
    assert done.results.columns.tolist() == ["task", "label", "answers", "confidence", "agreeing"]
    assert done.results["task"].tolist() == TRUTH.index.tolist()
    found = done.results.set_index("task")
    assert not gold or found["label"][GOLD.index].tolist() == GOLD.tolist()
    found = found.drop(GOLD.index)
    assert found["label"].tolist() == fitted.labels_[found.index].tolist()
    assert found["agreeing"].tolist() == fitted.agreeing_[found.index].tolist()
    np.testing.assert_allclose(found["confidence"], fitted.confidence_[found.index], atol=1e-9)
    np.testing.assert_allclose(done.workers.iloc[:, 1], fitted.skills_.sort_index(), atol=1e-9)
    if hasattr(fitted, "workers_"):
        pd.testing.assert_frame_equal(done.workers, fitted.workers_, check_dtype=False)


@pytest.mark.parametrize("out_of_core", [False, True])
@pytest.mark.parametrize("method", LABEL_METHODS)
def test_files_give_what_a_frame_gives(files, method, out_of_core):
    check(files, method, checkpoint=files / "checkpoint" if out_of_core else None, n_jobs=3)


@pytest.mark.extras
@pytest.mark.parametrize("method", ["label-consensus", "wawa", "glad"])
def test_on_a_cluster(files, method, client):
    check(files, method, client=client, temp_dir=files)


def test_a_checkpoint_serves_another_method(files):
    for method in ("label-consensus", "one-coin"):
        check(files, method, checkpoint=files / "checkpoint")


@pytest.mark.parametrize("method", sorted(set(LABEL_METHODS) - {"gold-majority-vote"}))
def test_a_file_without_answers_gives_no_rows(tmp_path, method):
    (tmp_path / "in.csv").write_text("task,worker,label\n")
    done = aggregate_files(tmp_path / "in.csv", label="label", method=method)
    assert (len(done.results), len(done.workers), done.n_tasks) == (0, 0, 0)


@pytest.mark.parametrize("out_of_core", [False, True])
def test_several_labels_to_an_answer(tmp_path, out_of_core):
    rows = ["1,a,late;dented", "1,b,dented; late", "1,c,late", "2,a,lost", "2,b,lost", "2,c,late"]
    (tmp_path / "in.csv").write_text("\n".join(["task,worker,topics", *rows, "3,a,"]))
    options = {"label": "topics", "label_separator": ";", "method": "majority-vote"}
    options["checkpoint"] = tmp_path / "checkpoint" if out_of_core else None
    expected = [["dented", "late"], ["lost"], []]
    found = aggregate_files(tmp_path / "in.csv", **options).results
    assert (found["label"].tolist(), found["agreeing"].tolist()) == (expected, [2, 2, 0])
    aggregate_files(tmp_path / "in.csv", tmp_path / "out.csv", **options)
    assert pd.read_csv(tmp_path / "out.csv")["label"].map(json.loads).tolist() == expected


@pytest.mark.extras
def test_the_report_has_alpha_and_the_confusions_also_out_of_core(files):
    for name, checkpoint in [("a.html", None), ("b.html", files / "checkpoint")]:
        aggregate_files(files / "in.csv", label="label", report=files / name, checkpoint=checkpoint)
    page = (files / "a.html").read_text()
    assert page == (files / "b.html").read_text()
    assert f"alpha</dt><dd><bdi>{naive_alpha(DATA):.2f}<" in page
    assert "Which labels get confused?" in page


def test_evaluate_gives_each_methods_accuracy(files):
    found = crowdsift.evaluate(files / "in.csv", TRUTH, label="label").set_index("method")
    assert sorted(found.index) == sorted(set(LABEL_METHODS) - {"gold-majority-vote"})
    assert found["accuracy"].is_monotonic_decreasing
    accuracy = (crowdsift.Wawa().fit_predict(DATA) == TRUTH).mean()
    assert found["accuracy"]["wawa"] == pytest.approx(100 * accuracy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "label", "method": "rover"}, "rover is for another kind of answer"),
        ({"text": "label", "method": "mace"}, "name a column with --label"),
        ({"label": "label", "method": "gold-majority-vote"}, "needs --gold"),
        ({"label": "label", "gold": pd.DataFrame({"task": ["x"], "label": ["y"]})}, "no task of"),
    ],
)
def test_bad_requests(files, options, message):
    with pytest.raises(InputError, match=message):
        aggregate_files(files / "in.csv", **options)
