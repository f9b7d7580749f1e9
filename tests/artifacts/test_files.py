"""Files give the audit that memory gives: in pieces, on a cluster, and after a kill."""

import os
import pickle
import signal
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crowdsift
from benches.harness import peak_megabytes
from crowdsift.artifacts import _files
from crowdsift.errors import InputError
from tests.reference.audits import assert_same_audit

OPTIONS = {"tokenizer": "words", "ngrams": 2, "missing": "drop"}
TEXTS = [f"text {n % 701} of kind {n % 7} 😀" if n % 500 else None for n in range(6000)]
LABELS = [[["a"], ["b"], ["a", "c"]][n % 11 % 3] for n in range(6000)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS})
    for part in range(6):
        rows = frame[1000 * part : 1000 * (part + 1)]
        rows.to_parquet(tmp_path / "data" / f"{part}.parquet", row_group_size=300)
    return tmp_path / "data"


@pytest.fixture(scope="module")
def expected():
    found = crowdsift.audit(TEXTS, LABELS, **OPTIONS)
    assert found.n_conflicts
    return found


def test_a_parquet_folder_in_many_pieces(folder, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "_PIECE_BYTES", 1)
    (tmp_path / "temp").mkdir()
    found = crowdsift.audit_files(folder, temp_dir=tmp_path / "temp", **OPTIONS)
    assert_same_audit(found, expected)
    assert (found.summary.read, found.summary.left_out) == (6000, {"missing text": 12})
    assert not list((tmp_path / "temp").iterdir())
    examples = found.examples("text 700", "b", 9)
    assert examples["text"].tolist() == expected.examples("text 700", "b", 9)["text"].tolist()
    assert [TEXTS[row] for row in examples["row"]] == examples["text"].tolist()


def test_a_csv_file_with_a_label_separator(expected, tmp_path):
    frame = pd.DataFrame({"body": TEXTS, "tags": map(";".join, LABELS)})
    frame.to_csv(tmp_path / "data.csv", index=False)
    columns = {"text": "body", "label": "tags", "label_separator": ";"}
    assert_same_audit(crowdsift.audit_files(tmp_path / "*.csv", **columns, **OPTIONS), expected)


def test_fingerprints_that_stay_on_disk(folder, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "_FINGERPRINT_SHARE", 10**12)
    found = crowdsift.audit_files(folder, **OPTIONS)
    found.save(tmp_path / "counts.parquet")
    assert_same_audit(found, expected)
    assert_same_audit(crowdsift.Audit.load(tmp_path / "counts.parquet"), expected)
    assert_same_audit(pickle.loads(pickle.dumps(found)), expected)
    assert_same_audit(found + expected, expected + expected)


def test_counts_past_the_memory_limit_are_refused(tmp_path):
    texts = [" ".join(f"w{n}x{k}" for k in range(20)) for n in range(20_000)]
    pd.DataFrame({"text": texts, "label": "a"}).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(InputError, match="do not fit the memory limit"):
        crowdsift.audit_files(tmp_path / "data.parquet", memory_limit="256MB", **OPTIONS)


def test_a_truncated_file_is_named_and_nothing_is_left(folder, tmp_path):
    (folder / "3.parquet").write_bytes((folder / "3.parquet").read_bytes()[:-99])
    with pytest.raises(InputError, match=r"3\.parquet"):
        crowdsift.audit_files(folder, temp_dir=tmp_path, **OPTIONS)
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.extras
def test_a_cluster_of_processes_that_loses_a_worker(folder, expected, client, kill_a_worker):
    assert_same_audit(crowdsift.audit_files(folder, client=client, **OPTIONS), expected)
    with kill_a_worker(at_step=3):
        assert_same_audit(crowdsift.audit_files(folder, client=client, **OPTIONS), expected)


KILLED_RUN = """
import os, signal, sys, crowdsift
from crowdsift.artifacts.counting import _pieces

append_run, batches = _pieces.append_run, []

def dying(*run):
    batches.append(None)
    if len(batches) == 4:
        os.kill(os.getpid(), signal.SIGKILL)
    return append_run(*run)

_pieces.append_run = dying
crowdsift.audit_files(sys.argv[1], checkpoint=sys.argv[2], **{options})
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes(folder, expected, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    command = [sys.executable, "-c", KILLED_RUN.format(options=OPTIONS), folder, checkpoint]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    finished = {path: path.stat().st_mtime_ns for path in checkpoint.glob("*.npz")}
    assert 0 < len(finished) < 6
    assert_same_audit(crowdsift.audit_files(folder, checkpoint=checkpoint, **OPTIONS), expected)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    with pytest.raises(InputError, match="was made with ngrams=2"):
        crowdsift.audit_files(folder, checkpoint=checkpoint, **OPTIONS | {"ngrams": 1})
    (checkpoint / "counts-0.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"counts-0\.npz is damaged"):
        crowdsift.audit_files(folder, checkpoint=checkpoint, **OPTIONS)


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_the_memory_limit_covers_the_sample_for_the_shortcut_model(tmp_path):
    long = [" ".join(f"w{(n * at) % 9973}" for at in range(1200)) for n in range(1, 101)]
    codes = pa.array([0] * 300 + [1 + n % 100 for n in range(60_000)], pa.int32())
    texts = pa.DictionaryArray.from_arrays(codes, ["ok", *long])
    table = pa.table({"text": texts, "label": [n % 3 for n in range(len(texts))]})
    pq.write_table(table, tmp_path / "a.parquet", store_schema=False)
    options = "tokenizer='words', memory_limit='350MB', n_jobs=2"
    call = f"crowdsift.audit_files({str(tmp_path / 'a.parquet')!r}, {options})"
    assert peak_megabytes(f"import crowdsift\nassert {call}.shortcut_model.n_texts < 60_000") < 350
