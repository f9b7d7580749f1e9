"""What release 0.1.0 stored still opens. The archive must never be made again."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import crowdsift
from crowdsift._engine.workspace import CHECKSUMS
from tests.reference.audits import assert_same_audit
from tests.reference.stored import point_at, resumable


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version-2.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def stored_job(name):
    return json.loads(Path("jobs.json").read_text())[name]


def test_pickled_aggregators():
    stored, labels = (
        pickle.loads(Path("aggregators.pickle").read_bytes()),
        pd.read_csv("labels.csv"),
    )
    assert len(stored) == 20
    for name in ("Consensus", "ROVER", "TextRASA", "TextHRRASA"):
        assert stored[name].texts_.str.match("Mr. |[Mm]ister ").sum() == 40
    for name in ("RASA", "HRRASA", "compat.HRRASA", "ClosestToAverage"):
        assert len(stored[name].embeddings_and_outputs_) == 40
    for name in ("MajorityVote", "Wawa", "DawidSkene", "compat.DawidSkene", "GLAD", "MACE"):
        before = stored[name].probas_
        pd.testing.assert_frame_equal(stored[name].fit(labels).probas_, before)
    assert stored["BinaryRelevance"].labels_.map(len).max() == 2
    assert stored["Consensus"].alignment("t0020").answers.shape[0] == 4


@pytest.mark.parametrize("source", ["pickle", "python.model", "text.model"])
def test_a_model_of_text_predicts_as_it_did(source):
    answers, (text, confidence) = json.loads(Path("predicted.json").read_text())["text"]
    if source == "pickle":
        fitted = pickle.loads(Path("aggregators.pickle").read_bytes())["Consensus"]
    else:
        fitted = crowdsift.Consensus(respell=True).load_model(source)
    fitted.save_model("saved-again")
    for it in (fitted, crowdsift.Consensus(respell=True).load_model("saved-again")):
        assert it.predict_one(answers) == (text, pytest.approx(confidence))


@pytest.mark.parametrize("source", ["pickle", "labels.model"])
def test_a_model_of_labels_predicts_as_it_did(source):
    answers, (label, confidence) = json.loads(Path("predicted.json").read_text())["label"]
    if source == "pickle":
        fitted = pickle.loads(Path("aggregators.pickle").read_bytes())["LabelConsensus"]
    else:
        fitted = crowdsift.LabelConsensus().load_model(source)
    assert fitted.predict_one(answers) == (label, pytest.approx(confidence))


@pytest.mark.parametrize("name", ["text", "labels", "sets", "form"])
def test_a_model_takes_another_batch_and_keeps_its_workers(name):
    file, options = stored_job(name)
    batch = pd.read_csv(file)
    batch["worker"] += "-new"
    crowdsift.aggregate_files(batch, model=f"{name}.model", save_model=f"{name}.model", **options)
    with np.load(f"{name}.model") as stored:
        fields = json.loads(stored["header"].tobytes())["fields"]
    assert [len(it["workers"]) for it in fields.values()] == [16] * (3 if name == "form" else 1)


@pytest.mark.parametrize("name", ["text", "hrrasa", "labels", "sets", "form"])
def test_checkpoints(name):
    file, options = stored_job(name)
    expected = crowdsift.aggregate_files(file, **options)
    stubs = resumable(name, file, *([options["gold"]] if "gold" in options else []))
    options |= {"gold": stubs[1]} if "gold" in options else {}
    found = crowdsift.aggregate_files(stubs[0], checkpoint=name, **options)
    pd.testing.assert_frame_equal(found.results, expected.results)
    pd.testing.assert_frame_equal(found.workers, expected.workers, rtol=1e-4)
    assert found.results["task"].equals(pd.read_parquet(f"{name}-results.parquet")["task"])


def test_audits():
    options = {"text": ["text", "title"], "metadata": "shop", "reference": "positive"}
    options |= {"tokenizer": "words", "ngrams": 2, "emojis": "plain"}
    expected = crowdsift.audit_files("reviews.csv", **options)
    (stub,) = resumable("audit", "reviews.csv")
    resumed = crowdsift.audit_files(stub, checkpoint="audit", **options)
    pickled = pickle.loads(Path("audit.pickle").read_bytes())
    for found in (crowdsift.Audit.load("audit.parquet"), pickled, resumed):
        assert_same_audit(found, expected)


def test_a_checkpoint_with_several_spellings_of_a_task_is_read_again():
    file, options = stored_job("spaced")
    point_at("spaced", file)
    for _ in range(2):
        found = crowdsift.aggregate_files(file, checkpoint="spaced", **options).results
        pd.testing.assert_frame_equal(
            found, crowdsift.aggregate_files("labels.csv", **options).results
        )


@pytest.mark.filterwarnings("error")
def test_a_group_that_was_stored_without_evidence_keeps_its_votes():
    fitted = crowdsift.LabelConsensus().load_model("group.model")
    fitted.predict(pd.DataFrame({"task": 1, "worker": ["copy1", "copy2", "w00"], "label": "kind1"}))
    assert fitted.workers_[["group", "nearly_always_agrees"]].sum().tolist() == [0, 2]


def test_a_model_loses_the_golds_sentences_when_it_is_saved_again():
    crowdsift.Consensus().load_model("text.model").save_model("text.model")
    with np.load("text.model") as stored:
        content = b"".join(it.tobytes() for it in stored.values())
    assert not any(it.encode() in content for it in pd.read_csv("text-gold.csv")["text"])


def _as_version_2(found, path):
    found.save(path)
    table = pq.read_table(path)
    header = json.loads(table.schema.metadata[b"crowdsift.audit"]) | {"version": 2}
    pq.write_table(table.replace_schema_metadata({"crowdsift.audit": json.dumps(header)}), path)
    return crowdsift.Audit.load(path)


def test_counts_that_cut_words_into_characters_are_not_added_to_whole_words():
    old = _as_version_2(
        crowdsift.audit(["这部电影很好看", "这部电影不好看"], ["a", "b"]), "old.parquet"
    )
    (old + crowdsift.audit(["这本书也非常好看", "Dull"], ["a", "b"])).save("sum.parquet")
    separated = crowdsift.audit(["这部 电影 很 好看", "Dull"], ["a", "b"])
    for stored in (old, crowdsift.Audit.load("sum.parquet")):
        with pytest.raises(crowdsift.InputError, match="cut such words into characters"):
            separated + stored
    latin = _as_version_2(crowdsift.audit(["Fine", "Dull"], ["a", "b"]), "latin.parquet")
    assert (latin + separated).n_texts == 4


@pytest.mark.parametrize(("text", "is_kept"), [("这部 电影", False), ("this film", True)])
def test_a_checkpoint_counts_words_again_that_it_may_have_cut(text, is_kept):
    Path("new.csv").write_text(f"text,label\n{text},a\nDull,b\n", encoding="utf-8")
    crowdsift.audit_files("new.csv", checkpoint="new")
    manifest, piece = Path("new/crowdsift-checkpoint.json"), Path("new/counts-0.npz")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 2}))
    shutil.rmtree(Path("new", CHECKSUMS))
    os.utime(piece, (1, 1))
    assert crowdsift.audit_files("new.csv", checkpoint="new").n_texts == 2
    assert (piece.stat().st_mtime == 1) == is_kept
