"""A label that is a whole number has one spelling, however it is read or was stored."""

import pickle
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import crowdsift
from crowdsift._data import names
from crowdsift._stored import audits as stored_audits
from crowdsift.artifacts.counting import _labels, _settings
from crowdsift.tables import _labels as table_labels
from tests.reference.audits import assert_same_audit

SPELLINGS = {"1": "1", "1.0": "1", "1.00": "1", "-2.0": "-2", "1.50": "1.50", "v1.0": "v1.0"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(labels):
    data = pd.DataFrame({"label": labels, "worker": "a"}).rename_axis("task").reset_index()
    data["text"] = [f"grade {label} text {row}" for row, label in enumerate(labels)]
    data.to_csv("data.csv", index=False)
    return data[["text", "label"]]


def test_a_label_and_a_column_are_spelled_alike():
    spellings = SPELLINGS | {"100": "100", "1.0\n": "1.0\n", ".0": ".0"}
    for given, expected in spellings.items():
        assert names.label_text(given) == expected
        assert names.label_texts(pa.array([given, None])).to_pylist() == [expected, None]
    assert list(map(names.label_text, [1.0, 1e16, 0.5, True])) == ["1", f"{10**16}", "0.5", "True"]


def test_both_readers_give_the_same_labels():
    saved(list(SPELLINGS))
    answers = crowdsift.read_answers("data.csv", label="label")
    assert answers["label"].tolist() == list(SPELLINGS.values())
    assert crowdsift.read_texts("data.csv")["label"].tolist() == list(SPELLINGS.values())


@pytest.mark.parametrize("exact", [None, True])
def test_the_audit_gives_them_too(exact):
    data = saved(list(SPELLINGS))
    options = {"tokenizer": "words", "exact_labels": exact, "reference": "-2.0"}
    found = crowdsift.audit(data, **options)
    assert found.labels.to_dict() == {"-2": 1, "1": 3, "1.50": 1, "v1.0": 1}
    assert found.top("1.0").equals(found.top(1))
    data.to_csv("data.csv", index=False)
    assert_same_audit(crowdsift.audit_files("data.csv", **options), found)


def test_metadata_keeps_its_spelling():
    data = saved(["a", "b"]).assign(version=["1.0", "1"])
    found = crowdsift.audit(pd.concat([data, data]), metadata="version", tokenizer="words")
    assert set(found.duplicates()["version"]) == {"1.0", "1"}


@pytest.mark.parametrize("reference", [None, "2.0"])
def test_counts_that_were_stored_with_decimals_open_and_add_up(reference, monkeypatch):
    data = saved(["1.0", "2.0", "1.5"] * 20)
    data.to_csv("data.csv", index=False)
    options = {"tokenizer": "words", "reference": reference}
    with monkeypatch.context() as patch:
        for module in (_labels, table_labels, stored_audits):
            patch.setattr(module, "label_texts", lambda labels: labels)
        patch.setattr(_settings, "label_text", str)
        old = crowdsift.audit_files("data.csv", checkpoint="checkpoint", **options)
        assert old.labels.index.tolist() == ["1.0", "1.5", "2.0"]
        old.save("counts.parquet")
        Path("audit.pickle").write_bytes(pickle.dumps(crowdsift.audit(data, **options)))
    pickled = pickle.loads(Path("audit.pickle").read_bytes())
    resumed = crowdsift.audit_files("data.csv", checkpoint="checkpoint", **options)
    expected = crowdsift.audit(data, **options)
    more = crowdsift.audit(data.assign(text=data["text"] + " again"), **options)
    for found in (crowdsift.Audit.load("counts.parquet"), pickled, resumed):
        assert_same_audit(found, expected)
        assert_same_audit(found + more, expected + more, found not in (pickled, resumed))
    assert pickled.examples("grade", 1).equals(expected.examples("grade", 1))
