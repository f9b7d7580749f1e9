"""What version 1 of each format stored still opens. The archive must never be made again."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdsift
from tests.reference.audits import assert_same_audit
from tests.reference.crowds import with_embeddings
from tests.reference.stored import resumable

OPTIONS = {"tokenizer": "words", "ngrams": 2, "emojis": "plain"}


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version-1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def test_pickled_aggregators():
    stored = pickle.loads(Path("aggregators.pickle").read_bytes())
    for name in ("Consensus", "ROVER", "TextRASA"):
        assert stored[name].texts_["clip-4"].lower().startswith("the old bridge is closed")
    assert stored["Consensus"].workers_["error_rate"].idxmax() == "w4"
    assert stored["Consensus"].alignment("clip-1").answers.loc["w2", 1] == "fairy"
    assert len(stored["ClosestToAverage"].scores_) == len(stored["HRRASA"].ranks_) == 20
    answers = crowdsift.read_answers("transcripts.csv")
    embedded = with_embeddings(answers, stored["TextRASA"].encoder.encode(answers["text"]))
    for name, data in [("TextRASA", answers), ("HRRASA", embedded)]:
        skills = stored[name].skills_
        np.testing.assert_allclose(stored[name].fit(data).skills_, skills, rtol=1e-4)


def test_audits():
    expected = crowdsift.audit_files("reviews.csv", **OPTIONS)
    pickled = pickle.loads(Path("audit.pickle").read_bytes())
    resumed = crowdsift.audit_files(
        *resumable("audit", "reviews.csv"), checkpoint="audit", **OPTIONS
    )
    for found in (crowdsift.Audit.load("audit.parquet"), pickled, resumed):
        assert_same_audit(found, expected)
        assert_same_audit(found + expected, expected + expected)
    assert pickled.examples("monday", "negative").equals(expected.examples("monday", "negative"))


@pytest.mark.parametrize("method", ["hrrasa", "closest", "consensus"])
def test_checkpoints(method):
    expected = crowdsift.aggregate_files("transcripts.csv", method=method)
    (stub,) = resumable(method, "transcripts.csv")
    found = crowdsift.aggregate_files(stub, method=method, checkpoint=method)
    pd.testing.assert_frame_equal(found.results, expected.results)
    pd.testing.assert_frame_equal(found.workers, expected.workers, rtol=1e-4)
