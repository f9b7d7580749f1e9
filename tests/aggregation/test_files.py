"""Files give what a frame gives: in memory, out of core, on a cluster, and after a kill."""

import json
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import crowdsift
from crowdsift import CrowdsiftError, InputError, NgramEncoder, aggregate_files
from crowdsift.aggregation.files import _job
from tests.reference.crowds import invented_answers, with_embeddings

DATA, TRUTH = invented_answers(tasks=300, workers=40)
# One task is too large for pair distances, and one has a single answer.
DATA = pd.concat(
    [DATA, DATA[:40].assign(task="crowded"), DATA[:1].assign(task="lone")], ignore_index=True
)
GOLD, ENCODER = TRUTH[::10], NgramEncoder(24)
IN_MEMORY = {
    "consensus": crowdsift.Consensus(),
    "select": crowdsift.Consensus(mode="select"),
    "rasa": crowdsift.TextRASA(ENCODER),
    "hrrasa": crowdsift.TextHRRASA(ENCODER),
    "closest": crowdsift.ClosestToAverage(),
    "rover": crowdsift.ROVER(),
}


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "dump").mkdir()
    (tmp_path / "temp").mkdir()
    stored = DATA.assign(vector=list(ENCODER.encode(DATA["text"])))
    for number, rows in enumerate(np.array_split(np.arange(len(DATA)), 4)):
        stored.iloc[rows].to_parquet(tmp_path / "dump" / f"{number}.parquet", row_group_size=100)
    GOLD.rename_axis("task").rename("truth").to_csv(tmp_path / "gold.csv")
    return tmp_path / "dump"


@pytest.fixture
def tight_memory(monkeypatch):
    monkeypatch.setattr(_job, "working_memory", lambda limit: 200_000)


def run(dump, method, **options):
    if method in ("rasa", "hrrasa", "closest") and "embedding" not in options:
        options.setdefault("encoder", ENCODER)
    places = {"gold": dump.parent / "gold.csv", "temp_dir": dump.parent / "temp"}
    return aggregate_files(dump, method=method, **places | options)


def assert_as_in_memory(done, method):
    fitted, found = IN_MEMORY[method], done.results.set_index("task")
    if method == "closest":
        texts = fitted.fit_predict(with_embeddings(DATA, ENCODER.encode(DATA["text"])))["output"]
    else:
        texts = fitted.fit_predict(DATA) if method == "rover" else fitted.fit_predict(DATA, GOLD)
    assert found["text"].to_dict() == texts.to_dict() | GOLD.to_dict()
    assert found["answers"].to_dict() == DATA["task"].value_counts().to_dict()
    assert done.workers["answers"].to_dict() == DATA["worker"].value_counts().to_dict()
    assert (done.summary.used, done.n_tasks, done.n_gold_tasks) == (len(DATA), 302, 30)
    if hasattr(fitted, "skills_"):
        np.testing.assert_allclose(done.workers["skill"], fitted.skills_, rtol=1e-9)
    if hasattr(fitted, "confidence_"):
        assert found["confidence"].tolist() == fitted.confidence_.tolist()


@pytest.mark.parametrize("method", IN_MEMORY)
def test_in_memory(dump, method):
    assert_as_in_memory(run(dump, method), method)


@pytest.mark.parametrize("method", IN_MEMORY)
def test_out_of_core(dump, method, tight_memory, monkeypatch):
    partition, made = _job.partition, []
    monkeypatch.setattr(_job, "partition", lambda *it: made.append(partition(*it)) or made[0])
    assert_as_in_memory(run(dump, method), method)
    assert len(made[0].shards) >= 8
    assert not list((dump.parent / "temp").iterdir())


@pytest.mark.parametrize("method", ["rasa", "hrrasa"])
def test_stored_embeddings_out_of_core(dump, method, tight_memory):
    data = with_embeddings(DATA, ENCODER.encode(DATA["text"]))
    written = GOLD[[text in set(DATA["text"][DATA["task"] == task]) for task, text in GOLD.items()]]
    fitted = getattr(crowdsift, method.upper())().fit(data, written.map(ENCODER))
    done = run(dump, method, embedding="vector")
    assert 0 < len(written) < len(GOLD)
    np.testing.assert_allclose(done.workers["skill"], fitted.skills_, rtol=1e-9)
    expected = fitted.embeddings_and_outputs_["output"].to_dict() | GOLD.to_dict()
    assert done.results.set_index("task")["text"].to_dict() == expected


@pytest.mark.extras
@pytest.mark.parametrize("method", ["consensus", "hrrasa"])
def test_the_report_is_the_same_out_of_core(dump, method, tmp_path):
    for name, checkpoint in [("a.html", None), ("b.html", tmp_path / "checkpoint")]:
        run(dump, method, report=tmp_path / name, checkpoint=checkpoint)
    assert (tmp_path / "a.html").read_text() == (tmp_path / "b.html").read_text()
    assert "crowded" in (tmp_path / "a.html").read_text()


@pytest.mark.extras
@pytest.mark.parametrize("method", IN_MEMORY)
def test_on_a_cluster_that_loses_a_worker(dump, method, client, kill_a_worker):
    with kill_a_worker(at_step=10):
        assert_as_in_memory(run(dump, method, client=client), method)
    assert not list((dump.parent / "temp").iterdir())


@pytest.mark.parametrize("out_of_core", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"method": "rasa"}, {"method": "closest", "embedding": "vector"}]
)
def test_a_task_with_only_empty_answers_keeps_its_row(tmp_path, options, out_of_core):
    rows = [("a", "w", " ", None), ("b", "w", "yes", [1, 2]), ("b", "v", "", None)]
    pd.DataFrame(rows, columns=["task", "worker", "text", "vector"]).to_parquet(
        tmp_path / "in.parquet"
    )
    checkpoint = tmp_path / "checkpoint" if out_of_core else None
    done = aggregate_files(tmp_path / "in.parquet", checkpoint=checkpoint, **options)
    assert done.results.iloc[:, :3].to_numpy().tolist() == [["a", "", 0], ["b", "yes", 1]]
    assert done.summary.left_out == {"empty answer": 2}


def logging_encoder(text):
    """Logs each text. With a limit set, it kills its process there."""
    with open(os.environ["LOG"], "a") as log:
        log.write(text + "\n")
        if log.tell() > int(os.environ.get("DIE_AFTER", 10**9)):
            os.kill(os.getpid(), signal.SIGKILL)
    return ENCODER(text)


KILLED_RUN = """
import os, signal, sys
from pathlib import Path
from crowdsift.aggregation.files import _job
from tests.aggregation.test_files import logging_encoder, run

conclude, calls = _job.conclude, []

def dying(*arguments, **options):
    calls.append(None)
    if len(calls) == 6:
        os.kill(os.getpid(), signal.SIGKILL)
    return conclude(*arguments, **options)

_job.conclude = dying
dump, method = Path(sys.argv[1]), sys.argv[2]
options = {"encoder": logging_encoder} if sys.argv[3] == "True" else {}
run(dump, method, checkpoint=dump.parent / "checkpoint", output=dump.parent / "out.csv", **options)
"""


@pytest.mark.parametrize("method", IN_MEMORY)
def test_a_killed_run_resumes_without_encoding_again(dump, method, tmp_path, monkeypatch):
    encodes, size = method in ("rasa", "hrrasa", "closest"), DATA["text"].str.len().sum()
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    command = [sys.executable, "-c", KILLED_RUN, dump, method, str(encodes)]
    killed = subprocess.run(command, env=os.environ | {"DIE_AFTER": str(size // 2)})
    assert killed.returncode == -signal.SIGKILL
    assert not (tmp_path / "out.csv").exists()
    (tmp_path / "log").write_text("")
    options = {"encoder": logging_encoder} if encodes else {}
    assert_as_in_memory(run(dump, method, checkpoint=tmp_path / "checkpoint", **options), method)
    assert (tmp_path / "log").stat().st_size < 0.65 * size


def test_a_checkpoint_of_another_job_is_refused(dump, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    run(dump, "rasa", checkpoint=checkpoint)
    for options, message in [
        ({"method": "hrrasa"}, "made with job='rasa'"),
        ({"encoder": NgramEncoder(8)}, "made with encoder="),
        ({"gold": None}, "other input"),
        ({"checkpoint": tmp_path}, "not a checkpoint"),
    ]:
        with pytest.raises(InputError, match=message):
            run(dump, **{"method": "rasa", "checkpoint": checkpoint} | options)
    manifest = checkpoint / "crowdsift-checkpoint.json"
    stored = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(stored | {"version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        run(dump, "rasa", checkpoint=checkpoint)
    manifest.write_text(json.dumps(stored))
    pd.read_parquet(dump / "0.parquet")[1:].to_parquet(dump / "0.parquet")
    with pytest.raises(InputError, match="files have changed"):
        run(dump, "rasa", checkpoint=checkpoint)


def assert_nothing_left(dump, error, message, method="rasa", **options):
    output = dump.parent / "out.csv"
    output.write_text("old")
    before = sorted(dump.parent.rglob("*"))
    with pytest.raises(error, match=message):
        run(dump, method, output=output, **options)
    assert (sorted(dump.parent.rglob("*")), output.read_text()) == (before, "old")


def test_a_truncated_file_leaves_nothing(dump, tight_memory):
    (dump / "2.parquet").write_bytes((dump / "2.parquet").read_bytes()[:-99])
    assert_nothing_left(dump, InputError, r"2\.parquet.*cut short")


def test_ctrl_c_leaves_nothing(dump, monkeypatch):
    monkeypatch.setattr(_job, "working_memory", lambda limit: 2_000_000)
    calls = []

    def interrupted(text):
        calls.append(text)
        if len(calls) == 500:
            signal.raise_signal(signal.SIGINT)
        return ENCODER(text)

    assert_nothing_left(dump, KeyboardInterrupt, None, "closest", encoder=interrupted)


def test_a_full_disk_leaves_nothing(dump, tight_memory):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, before[1]))
        assert_nothing_left(dump, CrowdsiftError, "no room left.*--temp-dir")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_gold_of_other_tasks_or_with_two_texts_is_refused(dump, tmp_path):
    for rows, message in [
        ("x,a", "no task of the gold"),
        ("t0001,a\nt0001,b", "two different texts"),
    ]:
        (tmp_path / "gold.csv").write_text(f"task,truth\n{rows}\n")
        assert_nothing_left(dump, InputError, message)


def test_a_bad_stored_embedding_names_its_task(dump, tight_memory):
    DATA[:1].assign(task="odd", vector=[np.full(24, np.nan, np.float32)]).to_parquet(
        dump / "9.parquet"
    )
    assert_nothing_left(dump, InputError, "task 'odd'.*NaN|9.parquet, row 1", embedding="vector")
