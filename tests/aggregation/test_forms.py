"""Several fields in one run."""

import numpy as np
import pandas as pd
import pytest

import crowdsift
from crowdsift import CrowdsiftWarning, InputError, aggregate_files
from crowdsift.tables import Scan
from tests.reference.crowds import invented_answers

TEXTS, _ = invented_answers(tasks=200, workers=12)
FORMS = TEXTS.assign(
    kind=TEXTS["text"].str.len().mod(3).map("kind{}".format),
    remark=TEXTS["text"].str[:4].where(TEXTS.index % 3 == 0, ""),
    image=TEXTS["task"] + ".jpg",
)
FIELDS = {"text": ["text", "remark"], "label": "kind", "keep": "image"}


def test_a_form_has_three_columns_for_each_field_and_is_read_once(tmp_path, monkeypatch):
    FORMS.to_csv(tmp_path / "in.csv", index=False)
    reads, read = [], Scan.__iter__
    monkeypatch.setattr(Scan, "__iter__", lambda scan: reads.append(1) or read(scan))
    done = aggregate_files(tmp_path / "in.csv", **FIELDS)
    names = [
        name + end
        for name in ("text", "remark", "kind")
        for end in ("", ".confidence", ".agreeing")
    ]
    assert done.results.columns.tolist() == ["task", "answers", *names, "image"]
    assert (done.results["image"] == done.results["task"] + ".jpg").all()
    assert done.results["answers"].tolist() == FORMS.groupby("task").size().tolist()
    assert len(reads) == 1
    mostly_empty = (FORMS["remark"] == "").groupby(FORMS["task"]).mean().to_numpy() > 0.5
    assert (done.results["remark"][mostly_empty] == "").all()
    abstaining = aggregate_files(tmp_path / "in.csv", blanks="abstain", **FIELDS).results
    assert (abstaining["remark"][mostly_empty] != "").any()


@pytest.mark.extras
def test_a_frame_a_file_a_checkpoint_and_a_cluster_agree(tmp_path, client):
    FORMS.to_csv(tmp_path / "in.csv", index=False)
    expected = aggregate_files(FORMS, **FIELDS)
    for options in ({}, {"checkpoint": tmp_path / "checkpoint"}):
        done = aggregate_files(tmp_path / "in.csv", report=tmp_path / "r.html", **FIELDS, **options)
        pd.testing.assert_frame_equal(done.results, expected.results, rtol=1e-5)
        pd.testing.assert_frame_equal(done.workers, expected.workers, rtol=1e-5)
        assert 'class="doubtful"' in (tmp_path / "r.html").read_text()
    few = FIELDS | {"method": ["consensus", "majority-vote"]}
    found = aggregate_files(FORMS, client=client, temp_dir=tmp_path, **few).results
    pd.testing.assert_frame_equal(found, aggregate_files(FORMS, **few).results)


@pytest.mark.parametrize("kind", ["text", "label"])
@pytest.mark.parametrize("careless", ["ann", "bo"])
def test_reliability_in_one_field_settles_a_tie_in_another(kind, careless):
    rows = [
        (task, worker, f"x{task}" if worker == careless else f"place {task % 4}", None)
        for task in range(30)
        for worker in ("ann", "bo", "cy", "di")
    ]
    rows += [(99, "ann", None, "oak"), (99, "bo", None, "ash")]
    data = pd.DataFrame(rows, columns=["task", "worker", "place", "tree"])
    fields = {"text": ["place", "tree"]} if kind == "text" else {"text": "place", "label": "tree"}
    found = aggregate_files(data, blanks="abstain", **fields).results.set_index("task")
    assert found["tree"][99] == ("ash" if careless == "ann" else "oak")


@pytest.mark.parametrize("scale", [1, 1e6])
@pytest.mark.parametrize(
    "options", [{"text": "said"}, {"text": "said", "method": "plurality"}, {"label": "said"}]
)
def test_weights_count_for_each_answer(options, scale):
    data = pd.DataFrame({"task": np.repeat([1, 2, 3], 3), "worker": list("abc") * 3})
    data["said"] = ["oak", "ash", "ash"] * 3
    data["score"] = scale * np.array([0.95, 0.1, 0.1, 0.2, 0.9, 0.9, 0, 0, 0])
    found = aggregate_files(data, weight="score", **options).results
    assert found.iloc[:, 1].tolist() == ["oak", "ash", ""]
    with pytest.raises(InputError, match="rover cannot use --weight"):
        aggregate_files(data, text="said", weight="score", method="rover")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (FORMS.assign(task=FORMS["task"].str[:4]), {"task": "task"}, "repeat a worker's earlier"),
        (FORMS.assign(task=FORMS.index), {}, "every task has just one answer"),
        (FORMS, {"keep": "kind"}, "'kind' differs within a task"),
        (FORMS.replace({"task": {"t0003": "a  b", "t0004": "a b"}}), {}, "'a  b' and 'a b'"),
    ],
)
def test_a_doubtful_setup_gives_a_warning(data, options, message):
    with pytest.warns(CrowdsiftWarning, match=message):
        aggregate_files(data, text="text", **options)


def test_a_guessed_task_column_that_merges_tasks_is_an_error():
    with pytest.raises(InputError, match=r"repeat a worker's earlier answer.*--task"):
        aggregate_files(FORMS.assign(task=FORMS["task"].str[:4], line=FORMS["task"]), text="text")


def test_gold_for_a_form_may_leave_fields_out():
    gold = pd.DataFrame({"task": ["t0000"], "kind": ["kind2"], "remark": ["torn"]})
    found = aggregate_files(FORMS, gold=gold, **FIELDS).results.iloc[0]
    assert found[["kind", "remark", "remark.confidence"]].tolist() == ["kind2", "torn", 1]
    assert found["text.confidence"] < 1
    rows = crowdsift.evaluate(FORMS, gold, methods="consensus", text="remark", label="kind")
    assert rows["field"].tolist() == ["remark", "kind"]


@pytest.mark.parametrize("name", ["macrofungi", "herbarium"])
def test_real_forms_keep_every_majority_and_every_mostly_empty_cell(data_dir, name):
    path = data_dir / "specimens" / f"{name}.csv"
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    found = aggregate_files(path, text="*").results.set_index("task")
    for field in table.columns[2:]:
        shares = table[field].str.strip().groupby(table["task"]).value_counts(normalize=True)
        majorities = shares.index[shares > 0.5]
        assert [it for it in majorities if found[field][it[0]].strip() != it[1]] == []


@pytest.mark.parametrize("blanks", ["abstain", "vote"])
@pytest.mark.parametrize("out_of_core", [False, True])
def test_rejected_answers_neither_vote_nor_cast_doubt(tmp_path, blanks, out_of_core):
    rows = ["1,a,Approved,red fox", "1,b,Approved,red fox", *(f"1,{it},Rejected,x" for it in "cde")]
    found = []
    for name, own in [("all.csv", rows), ("good.csv", rows[:2])]:
        (tmp_path / name).write_text("\n".join(["HITId,WorkerId,AssignmentStatus,Answer.a", *own]))
        checkpoint = tmp_path / f"{name}.checkpoint" if out_of_core else None
        found.append(aggregate_files(tmp_path / name, blanks=blanks, checkpoint=checkpoint))
    assert found[0].results.equals(found[1].results)
    assert found[0].workers.equals(found[1].workers)


def test_a_field_that_was_never_asked_is_no_vote(tmp_path):
    (tmp_path / "a.csv").write_text("task,worker,place,tree\n1,a,hill,oak\n")
    (tmp_path / "b.csv").write_text("task,worker,place\n1,b,hill\n1,c,hill\n")
    found = aggregate_files(
        [tmp_path / "a.csv", tmp_path / "b.csv"], text=["place", "tree"]
    ).results
    assert found["tree"].tolist() == ["oak"]
