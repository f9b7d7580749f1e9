"""The spellings of one label or id are one, in both jobs, and a doubt is an error."""

import io
import itertools
import re
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import crowdsift
from crowdsift import CrowdsiftWarning, InputError, LabelConsensus, MajorityVote, aggregate_files
from crowdsift._data.ids import id_key, id_keys
from crowdsift.cli import main
from crowdsift.compat import crowdkit
from tests.reference.audits import assert_same_audit
from tests.reference.crowds import invented_answers
from tests.reference.labels import invented_labels


def frame(*tasks):
    rows = [(t, w, label) for t, labels in enumerate(tasks) for w, label in enumerate(labels)]
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def audit(labels, **options):
    return crowdsift.audit(["a"] * len(labels), labels, tokenizer="words", **options)


def in_every_way(labels, folder, **options):
    """One task's result from a frame, a file and a file out of core."""
    frame(labels).to_csv(folder / "in.csv", index=False)
    yield LabelConsensus(**options).fit_predict(frame(labels))[0]
    for checkpoint in (None, folder / "checkpoint"):
        done = aggregate_files(folder / "in.csv", label="label", checkpoint=checkpoint, **options)
        yield done.results["label"][0]


@pytest.mark.parametrize(
    "spellings",
    [
        ["Spam", "spam", "SPAM"],
        ["not spam", "not  spam ", "Not\xa0spam"],
        ["caf\xe9", "cafe\u0301", "CAFÉ"],
        ["ok", "OK", "Ok"],
        ["y", "Y", "Y "],
        ["dog", "dog.", "ｄｏｇ"],
        ["dog", "dog\u200b", "\ufeffdog"],
    ],
)
def test_spellings_are_one_label_in_the_commonest_of_them(spellings, tmp_path):
    labels = [*spellings, spellings[0], *["ham"] * 3]
    assert list(in_every_way(labels, tmp_path)) == [spellings[0]] * 3
    assert audit(labels).labels.to_dict() == {spellings[0]: 4, "ham": 3}
    assert crowdsift.alpha_krippendorff(frame(spellings, ["ham"] * 3)) == 1
    assert MajorityVote(exact_labels=True).fit_predict(frame(labels))[0] == "ham"
    assert audit(labels, exact_labels=True).labels[spellings[0]] == 2


@pytest.mark.parametrize("labels", [[1, "1", 1, 2, 2], [True, "true", True, False, False]])
def test_a_label_of_another_type_is_the_same_label(labels):
    assert MajorityVote().fit(frame(labels)).agreeing_[0] == 3
    assert crowdsift.accuracy_on_aggregates(frame([1, 1]), aggregates={0: "1"}) == 1


@pytest.mark.parametrize("labels", [["a", "A"], ["Co", "CO"], ["1b", "1B"], ["mW", "MW"]])
def test_short_labels_in_another_case_are_a_doubt_that_a_flag_settles(labels, tmp_path):
    labels = [*labels, labels[0], "x", "x"]
    frame(labels).to_csv(tmp_path / "in.csv", index=False)
    for run in (
        lambda: MajorityVote().fit(frame(labels)),
        lambda: aggregate_files(tmp_path / "in.csv", label="label"),
        lambda: audit(labels),
    ):
        with pytest.raises(InputError, match=r"differ only in case.*--exact-labels.*--no-exact"):
            run()
    for flag, agreeing in [("--exact-labels", 2), ("--no-exact-labels", 3)]:
        files = [str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")]
        assert main(["aggregate", *files, "--label", "label", flag]) == 0
        assert pd.read_csv(tmp_path / "out.csv")["agreeing"].tolist() == [agreeing]


@pytest.mark.parametrize("separator", ",;|")
def test_lists_in_another_order_are_the_same_list(separator, tmp_path):
    labels = [
        it.replace(",", separator) for it in ("spam,ads", "ads, spam", "Spam,ads", "ok", "ok")
    ]
    assert list(in_every_way(labels, tmp_path)) == [["ads", "spam"]] * 3
    assert audit(labels).labels.to_dict() == {"ads": 3, "ok": 2, "spam": 3}


@pytest.mark.parametrize(
    ("labels", "separator"),
    [
        (["Paris", "Texas", "Paris, Texas"], ","),
        (["1", "2", "1,2", "2,1"], ","),
        (["not sure", "too late", "not sure;too late;"], ";"),
        (["road", "water", "road water"], " "),
    ],
)
def test_a_separator_that_may_be_part_of_a_name_is_a_doubt(labels, separator):
    advice = re.escape(f"--label-separator {separator!r}") + ".*--exact-labels"
    for run in (lambda: LabelConsensus().fit(frame(labels)), lambda: audit(labels)):
        with pytest.raises(InputError, match=advice):
            run()
    assert len(LabelConsensus(exact_labels=True).fit(frame(labels)).probas_.columns) == len(labels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "labels",
    [
        ["Lyon, France", "Paris, France", "France"],
        ["New York, New York", "Seattle, Washington", "Washington, USA"],
        ["1", "1,5", "2", "2,5", "5"],
        ["good", "very good", "bad", "very bad"],
        ["tiger", "cat", "tiger cat", "sea lion", "guinea pig"],
        [".", ",", ";", "5", ".5", "-5", "05"],
        ["x²", "x2", "1 1/2", "11/2", "C", "C++", "C#", "a:", "a."],
    ],
)
def test_labels_that_only_resemble_each_other_stay_as_they_are(labels):
    assert LabelConsensus().fit_predict(frame(*([it] for it in labels))).tolist() == labels


@pytest.mark.parametrize("kind", [int, float, bool])
def test_rows_of_flags_are_an_error_in_both_jobs(kind):
    rows = np.eye(3, dtype=kind).tolist()
    for run in (lambda: LabelConsensus().fit(frame(rows)), lambda: audit(rows)):
        with pytest.raises(InputError, match="list the labels that apply"):
            run()


def test_an_empty_label_in_a_frame_is_an_error():
    with pytest.raises(InputError, match="some labels are empty texts"):
        LabelConsensus().fit(frame(["", "spam"]))


def test_a_model_and_the_gold_follow_the_answers_spelling():
    data, truth = invented_labels()
    expected = LabelConsensus().fit(data[:700], truth[:50]).partial_fit(data[700:])
    found = LabelConsensus().fit(data[:700], truth[:50].str.title())
    found.partial_fit(data[700:].assign(label=data["label"].str.upper()))
    pd.testing.assert_frame_equal(found.probas_, expected.probas_)
    assert found.predict_one({"w00": " Kind1"}) == expected.predict_one({"w00": "kind1"})


@pytest.mark.parametrize("source", ["file", "checkpoint", "pipe"])
def test_an_audit_of_files_counts_as_if_the_labels_were_clean(source, tmp_path, monkeypatch):
    clean = crowdsift.read_texts("examples/reviews.csv")
    dirty = clean.assign(
        label=clean["label"].where(clean.index % 3 > 0, clean["label"].str.upper())
    )
    dirty.to_csv(path := tmp_path / "in.csv", index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    checkpoint = tmp_path / "checkpoint" if source == "checkpoint" else None
    expected = crowdsift.audit(clean, tokenizer="words")
    for _ in range(1 + (source == "checkpoint")):
        found = crowdsift.audit_files(
            "-" if source == "pipe" else path, tokenizer="words", checkpoint=checkpoint
        )
        assert_same_audit(found, expected)
        assert found.rows().equals(expected.rows())
    assert found.top("Negative").equals(expected.top("negative"))


def test_audits_with_other_spellings_are_not_merged():
    with pytest.raises(InputError, match="one audit has the label 'spam' and the other 'Spam'"):
        audit(["spam", "ham"]) + audit(["Spam", "ham"])


def untidy(data):
    """A third of the ids have a space, and a third of the addresses another case."""
    data = data.assign(worker=data["worker"] + "@crowd.example")
    tasks = data["task"].where(data.index % 3 > 0, " " + data["task"] + "\xa0")
    workers = data["worker"].where(data.index % 3 != 1, data["worker"].str.title() + " ")
    return data, data.assign(task=tasks, worker=workers)


@pytest.mark.parametrize("kind", [object, "category", "string[pyarrow]", "polars"])
@pytest.mark.parametrize(
    "method", [crowdsift.Consensus, crowdsift.TextRASA, crowdsift.TextHRRASA, crowdsift.ROVER]
)
def test_the_spellings_of_an_id_are_one_id_in_a_frame(method, kind):
    clean, dirty = untidy(invented_answers(tasks=20, answers=12)[0])
    dirty = (
        pl.from_pandas(dirty) if kind == "polars" else dirty.astype({"task": kind, "worker": kind})
    )
    found, expected = method().fit(dirty), method().fit(clean)
    assert found.texts_.to_dict() == expected.texts_.to_dict()
    if method is not crowdsift.ROVER:
        assert found.skills_.to_dict() == pytest.approx(expected.skills_.to_dict())


@pytest.mark.parametrize("out_of_core", [False, True])
def test_the_spellings_of_an_id_are_one_id_in_files(out_of_core, tmp_path):
    data, truth = invented_labels(answers=12)
    gold, done = truth[:40].rename_axis("task").rename("label").reset_index(), []
    for name, own in zip(["clean", "dirty"], untidy(data), strict=True):
        own.to_csv(tmp_path / f"{name}.csv", index=False)
        gold.to_csv(tmp_path / "gold.csv", index=False)
        options = {
            "gold": tmp_path / "gold.csv",
            "checkpoint": tmp_path / name if out_of_core else None,
        }
        options["exclude_workers"] = [
            "w03@crowd.example" if name == "clean" else "W03@CROWD.example"
        ]
        done.append(aggregate_files(tmp_path / f"{name}.csv", **options))
        gold["task"] += " "
    pd.testing.assert_frame_equal(done[1].results, done[0].results)
    pd.testing.assert_frame_equal(done[1].workers, done[0].workers)


def test_an_id_with_one_spelling_keeps_it_and_matches_the_gold_and_a_model():
    data = frame("ab", "ab").assign(task=["x ", "x ", "y", "y"], worker=["Ann@x.org", "Bo"] * 2)
    gold = pd.DataFrame({"task": ["x", " y"], "label": ["b", "a"]})
    done = aggregate_files(data, gold=gold)
    assert done.results[["task", "label"]].to_numpy().tolist() == [["x ", "b"], ["y", "a"]]
    assert done.workers.index.tolist() == ["Ann@x.org", "Bo"]
    fitted = LabelConsensus().fit(data, gold.set_index("task")["label"])
    assert fitted.labels_.to_dict() == {"x ": "b", "y": "a"}
    assert fitted.predict_one({"ann@X.org ": "a"}) == fitted.predict_one({"Ann@x.org": "a"})
    with pytest.raises(InputError, match="different values for 'x' and 'x ', which are one id"):
        LabelConsensus().fit(data, {"x": "a", "x ": "b"})


@pytest.mark.parametrize("role", ["task", "worker"])
def test_ids_of_another_type_are_one_id(role):
    fitted = LabelConsensus().fit(frame("ab", "ab").astype(object).replace({role: {1: "0"}}))
    assert (fitted.labels_ if role == "task" else fitted.skills_).index.tolist() == ["0"]


def test_only_addresses_ignore_case_and_both_forms_of_the_key_agree():
    kept = ["Ann", "ann", "a b", "Icon@2x.png", "https://a.org/@Ann/x.html", "@Ann.Lee", "Å"]
    ids = [*kept, " Ann@X.org\t", "\u3000É.b+c@163.COM"]
    keys = id_keys(pa.chunked_array([ids], pa.large_string())).to_pylist()
    assert keys == list(map(id_key, ids)) == [*kept, "ann@x.org", "é.b+c@163.com"]


def test_ids_that_differ_by_the_spaces_inside_them_are_named():
    with pytest.warns(CrowdsiftWarning, match="'a  b' and 'a b'"):
        LabelConsensus().fit(frame("ab", "ab").replace({"task": {0: "a b", 1: "a  b"}}))


@pytest.mark.parametrize(("kind", "first"), [("float64", 10**18), ("float32", 10**8)])
def test_ids_that_floats_have_merged_are_an_error(kind, first):
    data = frame("ab", "ab").assign(task=lambda it: (it["task"] + first).astype(kind))
    with pytest.raises(InputError, match="task ids are floats too large to be exact"):
        LabelConsensus().fit(data)


@pytest.mark.parametrize(
    ("name", "role"),
    list(
        itertools.product(["MajorityVote", "Wawa", "DawidSkene", "GLAD", "MACE"], ["task", "label"])
    ),
)
def test_compat_takes_everything_as_it_is(name, role):
    data = frame("ab", "ab", "ba").astype(str)
    data = data.replace({"task": {"1": "0 "}} if role == "task" else {"label": {"b": "A"}})
    assert getattr(crowdkit, name)().fit(data).probas_.shape == (3, 2)
    assert crowdkit.uncertainty(data, aggregate=False).round(2).tolist() == [0.69] * 3


def test_lexical_artifacts_takes_labels_as_they_are():
    texts, labels = ["red", "blue"] * 60, ["spam", "Spam"] * 60
    found = crowdsift.lexical_artifacts.compute(texts, labels, "spam", pretrained_tokenizer="words")
    assert found["spam"].to_dict() == {"red": 1, "blue": 0}
