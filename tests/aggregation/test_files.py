"""Every method of the registry gives the same on a frame, on files in memory and out of core,
on a cluster, and after a kill."""

import functools
import inspect
import io
import json
import os
import pickle
import resource
import signal
import statistics
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import crowdsift
from crowdsift import CrowdsiftError, InputError, NgramEncoder, aggregate_files
from crowdsift._engine import running
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._method import Method, Picked
from crowdsift.aggregation.pipeline import _gathering
from crowdsift.aggregation.pipeline._registry import METHODS
from crowdsift.aggregation.text._kind import TEXT
from crowdsift.cli import main
from crowdsift.tables import Scan
from tests.reference.crowds import invented_answers, with_embeddings

DATA, TRUTH = invented_answers(tasks=300, workers=40)
# One task is too large for pair distances, and one has a single answer.
DATA = pd.concat(
    [DATA, DATA[:40].assign(task="crowded"), DATA[:1].assign(task="lone")], ignore_index=True
)
GOLD, ENCODER = TRUTH[::10], NgramEncoder(24)
# tests/aggregation/test_label_files.py checks the rest of the registry in the same ways.
TEXT_METHODS = [name for name, make in METHODS.items() if make()._method().kind.name == "text"]


def encodes(method):
    return METHODS[method]()._method().needs_embeddings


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
    monkeypatch.setattr(running, "working_memory", lambda limit: 200_000)


def run(dump, method, **options):
    if (method not in METHODS or encodes(method)) and "embedding" not in options:
        options.setdefault("encoder", ENCODER)
    places = {"gold": dump.parent / "gold.csv", "temp_dir": dump.parent / "temp"}
    return aggregate_files(dump, method=method, **places | options)


@functools.cache
def on_a_frame(method):
    """The fitted estimator and its texts. The baseline has no `fit`, so it is computed here."""
    fitted = METHODS[method]()
    if "encoder" in fitted.get_params():
        fitted.set_params(encoder=ENCODER)
    elif encodes(method):
        found = fitted.fit_predict(with_embeddings(DATA, ENCODER.encode(DATA["text"])))
        return fitted, found["output"]
    if method == "plurality":
        return fitted, DATA.groupby("task")["text"].agg(lambda texts: statistics.mode(texts))
    takes_gold = "true_objects" in inspect.signature(fitted.fit).parameters
    return fitted, fitted.fit_predict(DATA, GOLD) if takes_gold else fitted.fit_predict(DATA)


def assert_as_in_memory(done, method):
    (fitted, texts), found = on_a_frame(method), done.results.set_index("task")
    assert found["text"].to_dict() == texts.to_dict() | GOLD.to_dict()
    agrees = DATA["text"] == DATA["task"].map(found["text"])
    assert found.columns[-1] == "agreeing"
    assert found["agreeing"].to_dict() == agrees.groupby(DATA["task"]).sum().to_dict()
    if hasattr(fitted, "agreeing_"):
        assert fitted.agreeing_.drop(GOLD.index).equals(found["agreeing"].drop(GOLD.index))
    assert found["answers"].to_dict() == DATA["task"].value_counts().to_dict()
    assert done.workers["answers"].to_dict() == DATA["worker"].value_counts().to_dict()
    assert (done.summary.used, done.n_tasks, done.n_gold_tasks) == (len(DATA), 302, 30)
    if hasattr(fitted, "skills_"):
        np.testing.assert_allclose(done.workers["skill"], fitted.skills_, rtol=1e-9)
    if hasattr(fitted, "confidence_"):
        assert found["confidence"].tolist() == fitted.confidence_.tolist()


@pytest.mark.parametrize("method", TEXT_METHODS)
def test_in_memory(dump, method):
    assert_as_in_memory(run(dump, method), method)


@pytest.mark.parametrize("method", TEXT_METHODS)
def test_the_number_of_threads_changes_nothing(dump, method):
    one, three = (run(dump, method, n_jobs=threads) for threads in (1, 3))
    assert one.results.equals(three.results)
    assert one.workers.equals(three.workers)


@pytest.mark.parametrize("method", TEXT_METHODS)
def test_pickling_and_the_notebook_display(method):
    fitted, _ = on_a_frame(method)
    restored = pickle.loads(pickle.dumps(fitted))
    assert (repr(restored), restored._repr_html_()) == (repr(fitted), fitted._repr_html_())
    assert ("10 of 302 tasks" in fitted._repr_html_()) == hasattr(fitted, "agreeing_")


@pytest.mark.parametrize("out_of_core", [False, True])
@pytest.mark.parametrize("method", TEXT_METHODS)
def test_a_file_without_answers_gives_no_rows(tmp_path, method, out_of_core):
    (tmp_path / "in.csv").write_text("task,worker,text\n")
    checkpoint = tmp_path / "checkpoint" if out_of_core else None
    done = aggregate_files(tmp_path / "in.csv", method=method, checkpoint=checkpoint)
    assert (len(done.results), len(done.workers), done.n_tasks) == (0, 0, 0)
    assert done.results.columns[:3].tolist() == ["task", "text", "answers"]


def shouting(words):
    return " ".join(words).upper()


def farthest(vector, centre):
    return float(vector @ centre)


@pytest.mark.parametrize("out_of_core", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        crowdsift.Consensus(worker_weights={"w39": 500, "w00": 0}),
        crowdsift.ROVER(detokenizer=shouting),
        crowdsift.TextRASA(NgramEncoder(3), n_iter=2),
        crowdsift.TextHRRASA(ENCODER, lambda_out=0, alpha=1, calculate_ranks=True),
        crowdsift.compat.crowdkit.TextHRRASA(ENCODER),
        crowdsift.ClosestToAverage(farthest),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimators_parameters_apply_to_files(dump, estimator, out_of_core):
    checkpoint = dump.parent / "checkpoint" if out_of_core else None
    done = aggregate_files(dump, method=estimator, checkpoint=checkpoint)
    assert not hasattr(estimator, "agreeing_")
    fitted = type(estimator)(**estimator.get_params())
    if isinstance(fitted, crowdsift.ClosestToAverage):
        embedded = with_embeddings(DATA, NgramEncoder().encode(DATA["text"]))
        expected = fitted.fit_predict(embedded)["output"]
    else:
        expected = fitted.fit_predict(DATA)
    assert done.results["text"].tolist() == expected.tolist()
    if hasattr(fitted, "skills_"):
        np.testing.assert_allclose(done.workers["skill"], fitted.skills_, rtol=1e-9)


class Longest(Estimator, Method):
    kind = TEXT

    """The whole of a new method, as docs/architecture.md describes it."""

    def __init__(self, *, shortest=False):
        self.shortest = shortest

    def _method(self):
        return self

    def decide(self, shard, state, *, threads):
        answers = shard.answers()
        lengths = answers.texts().to_pandas().str.len() * (-1 if self.shortest else 1)
        return Picked(lengths.groupby(answers.tasks.codes).idxmax().to_numpy("uint32"))


def test_a_new_method_needs_one_line_in_the_registry(dump, monkeypatch, capfd, tight_memory):
    monkeypatch.setitem(METHODS, "longest", Longest)
    lengths = DATA["text"].str.len().groupby(DATA["task"])
    found = aggregate_files(dump, method="longest").results
    assert found["text"].str.len().tolist() == lengths.max().tolist()
    assert main(["aggregate", str(dump), "--method", "longest", "--set", "shortest=True"]) == 0
    found = pd.read_csv(io.StringIO(capfd.readouterr().out), sep="\t").sort_values("task")
    assert found["text"].str.len().tolist() == lengths.min().tolist()
    assert "longest" in crowdsift.evaluate(DATA, TRUTH)["method"].tolist()


@pytest.mark.parametrize("out_of_core", [False, True])
@pytest.mark.parametrize("blanks", ["abstain", "vote"])
def test_blanks_count_in_files_as_in_a_frame(tmp_path, blanks, out_of_core):
    data = DATA.assign(text=DATA["text"].where(DATA.index % 3 > 0, ""))
    data.to_csv(tmp_path / "in.csv", index=False)
    checkpoint = tmp_path / "checkpoint" if out_of_core else None
    found = aggregate_files(tmp_path / "in.csv", blanks=blanks, checkpoint=checkpoint).results
    fitted = crowdsift.Consensus(blanks=blanks).fit(data)
    assert found["text"].tolist() == fitted.texts_.tolist()
    assert found["confidence"].tolist() == fitted.confidence_.tolist()
    assert found["agreeing"].tolist() == fitted.agreeing_.tolist()
    assert ((found["text"] == "").sum() > 30) == (blanks == "vote")
    with pytest.raises(InputError, match="blanks can vote only in consensus"):
        aggregate_files(tmp_path / "in.csv", method="rover", blanks="vote")


@pytest.mark.parametrize("method", TEXT_METHODS)
def test_out_of_core(dump, method, tight_memory, monkeypatch):
    partition, made = _gathering.partition, []
    monkeypatch.setattr(_gathering, "partition", lambda *it: made.append(partition(*it)) or made[0])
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
@pytest.mark.parametrize("method", TEXT_METHODS)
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
from crowdsift.aggregation.pipeline import _gathering, _results
from tests.aggregation.test_files import logging_encoder, run

summarise, calls = _results.summarise, []

def dying(*arguments, **options):
    calls.append(None)
    if len(calls) == 6:
        os.kill(os.getpid(), signal.SIGKILL)
    return summarise(*arguments, **options)

_results.summarise = dying
dump, method = Path(sys.argv[1]), sys.argv[2]
options = {"encoder": logging_encoder} if sys.argv[3] == "True" else {}
run(dump, method, checkpoint=dump.parent / "checkpoint", output=dump.parent / "out.csv", **options)
"""


@pytest.mark.parametrize("method", TEXT_METHODS)
def test_a_killed_run_resumes_without_reading_or_encoding_again(
    dump, method, tmp_path, monkeypatch
):
    size = DATA["text"].str.len().sum()
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    command = [sys.executable, "-c", KILLED_RUN, dump, method, str(encodes(method))]
    killed = subprocess.run(command, env=os.environ | {"DIE_AFTER": str(size // 2)})
    assert killed.returncode == -signal.SIGKILL
    assert not (tmp_path / "out.csv").exists()
    (tmp_path / "log").write_text("")
    monkeypatch.setattr(Scan, "__iter__", lambda _: pytest.fail("the input was read again"))
    options = {"encoder": logging_encoder} if encodes(method) else {}
    assert_as_in_memory(run(dump, method, checkpoint=tmp_path / "checkpoint", **options), method)
    if encodes(method):
        assert 0 < (tmp_path / "log").stat().st_size < 0.65 * size


def test_a_checkpoint_of_another_job_is_refused(dump, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    run(dump, "rasa", checkpoint=checkpoint)
    for options, message in [
        ({"method": "hrrasa"}, "made with job='rasa'"),
        ({"method": crowdsift.TextRASA(alpha=0.5)}, "made with alpha=None"),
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


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_leaves_nothing(dump, monkeypatch):
    monkeypatch.setattr(running, "working_memory", lambda limit: 2_000_000)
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
