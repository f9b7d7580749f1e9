"""Inputs, outputs, models and working folders on an S3 server on this machine."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pandas as pd
import pytest
from pyarrow import fs

import crowdsift
from crowdsift import CrowdsiftError, InputError, aggregate_files, audit_files, read_answers
from crowdsift._engine import stores, urls
from crowdsift.aggregation.core._model_file import read_model
from crowdsift.cli import main
from tests.reference import object_store
from tests.reference.kinds import invented_ratings
from tests.reference.labels import invented_labels

LABELS, TRUTH = invented_labels(tasks=3000)
TEXTS = LABELS.assign(text=LABELS["label"].astype(str) + " seen at " + LABELS["task"].astype(str))
NUMBERS = count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if object_store.WEED is None:
        pytest.skip("there is no S3 server: run make s3-server")
    with object_store.seaweed(tmp_path_factory.mktemp("s3")) as started:
        yield started


class Bucket:
    def __init__(self, store):
        self.store, self.key = store, f"dump/test-{next(NUMBERS)}"
        self.url = f"s3://{self.key}"

    def put(self, name, content):
        with self.store.open_output_stream(f"{self.key}/{name}", compression=None) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return f"{self.url}/{name}"

    def names(self):
        found = self.store.get_file_info(fs.FileSelector(self.key, True, True))
        return sorted(it.path.removeprefix(f"{self.key}/") for it in found if it.is_file)


def connect(monkeypatch, endpoint):
    for name, value in object_store.environment(endpoint).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def bucket(server, monkeypatch):
    connect(monkeypatch, f"http://127.0.0.1:{server[0]}")
    for module in (stores, urls):
        monkeypatch.setattr(module, "BLOCK_BYTES", 50_000)
    return Bucket(server[1])


def results(*given, **options):
    return (
        aggregate_files(*given, **options)
        .results.astype({"task": str})
        .set_index("task")
        .sort_index()
    )


@pytest.mark.extras
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "csv.gz"])
def test_everything_may_be_a_url(suffix, bucket, tmp_path):
    path = tmp_path / f"a.{suffix}"
    write = {
        "jsonl": lambda it: LABELS.to_json(it, orient="records", lines=True),
        "parquet": LABELS.to_parquet,
    }
    write.get(suffix, LABELS.to_csv)(path)
    (tmp_path / "gold.csv").write_text(
        gold := TRUTH[:50].rename_axis("task").rename("label").to_csv()
    )
    flags = [
        "--gold",
        bucket.put("gold.csv", gold),
        "-o",
        f"{bucket.url}/out/a.parquet",
        "--report",
        f"{bucket.url}/r.html",
    ]
    assert main(["aggregate", bucket.put(path.name, path.read_bytes()), *flags]) == 0
    found = pd.read_parquet(f"{bucket.key}/out/a.parquet", filesystem=bucket.store)
    pd.testing.assert_frame_equal(
        found, aggregate_files(path.as_uri(), gold=tmp_path / "gold.csv").results
    )
    assert bucket.names() == [path.name, "gold.csv", "out/a.parquet", "r.html"]


def test_folders_and_globs_of_many_objects(bucket):
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: bucket.put(f"day={n % 3}/{n}.csv", f"task,worker,text\n{n},w,a\n"),
                range(1100),
            )
        )
    for leftover in ("_SUCCESS", "_temporary/0.csv", ".hidden.csv"):
        bucket.put(leftover, "task,worker,text\nx,w,a\n")
    for pattern, rows in (("", 1100), ("/**/*.csv", 1100), ("/day=[01]/?.csv", 7)):
        assert len(read_answers(bucket.url + pattern)) == rows
    bucket.put("_delta_log/0.json", "{}")
    bucket.put("a.parquet", LABELS.to_parquet())
    with pytest.raises(InputError, match="Delta Lake"):
        read_answers(bucket.url)


@pytest.mark.parametrize(
    ("data", "method"),
    [
        (LABELS, "label-consensus"),
        (TEXTS.drop(columns="label"), "consensus"),
        (TEXTS.drop(columns="label"), "rasa"),
        (invented_ratings()[0], "rating-consensus"),
    ],
)
def test_a_checkpoint_resumes_and_notices_a_changed_input(data, method, bucket):
    source, options = bucket.put("a.csv", data.to_csv(index=False)), {"method": method}
    expected = results(source, **options)
    for _ in range(2):
        pd.testing.assert_frame_equal(
            results(source, checkpoint=f"{bucket.url}/run", **options), expected
        )
    bucket.put("a.csv", data[1:].to_csv(index=False))
    with pytest.raises(InputError, match="the files have changed"):
        aggregate_files(source, checkpoint=f"{bucket.url}/run", **options)


@pytest.mark.extras
@pytest.mark.filterwarnings("ignore::crowdsift.CrowdsiftWarning")
def test_a_cluster_needs_no_shared_folder(bucket, server, client):
    settings = object_store.environment(f"http://127.0.0.1:{server[0]}")
    client.run(lambda: os.environ.update(settings))
    source, options = (
        bucket.put("a.csv", TEXTS.to_csv()),
        {"client": client, "temp_dir": f"{bucket.url}/temp"},
    )
    pd.testing.assert_frame_equal(
        results(source, label="label", **options), results(source, label="label")
    )
    for judges in ({}, {"task": "task", "worker": "worker"}):
        assert audit_files(source, **judges, **options).table.equals(
            audit_files(source, **judges).table
        )
    assert bucket.names() == ["a.csv"]


def test_two_runs_keep_each_others_batches(bucket, tmp_path):
    batches = [LABELS[LABELS["task"].isin(TRUTH.index[n::3])] for n in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda it: aggregate_files(it, save_model=f"{bucket.url}/model"), batches))
    (history,) = read_model(f"{bucket.url}/model").values()
    assert len(history["batches"]) == 3
    assert bucket.names() == ["model"]


def test_a_failed_run_leaves_the_old_output_and_never_overwrites_an_input(bucket):
    source, output = (
        bucket.put("a.csv", LABELS.to_csv() + "1,2,3,4,5,6,7\n"),
        bucket.put("out.csv", "old"),
    )
    with pytest.raises(InputError, match="line"):
        aggregate_files(source, output)
    assert bucket.store.open_input_file(f"{bucket.key}/out.csv").read() == b"old"
    with pytest.raises(InputError, match="also an input"):
        aggregate_files(bucket.put("b.csv", LABELS.to_csv()), f"{bucket.url}/b.csv")


def test_refusals_are_one_line_without_the_credentials(bucket, monkeypatch, capfd):
    source = bucket.put("a.csv", LABELS.to_csv())
    for arguments, cause in (
        (["s3://absent/a.csv"], "no such file"),
        ([source, "-o", "s3://absent/out.csv"], "no such bucket"),
        (["s3://name:wrong-secret@dump/a.csv"], "must not hold a password"),
        ([source], "ACCESS_DENIED"),
    ):
        if cause == "ACCESS_DENIED":
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
        assert main(["aggregate", *arguments]) == 2
        (line,) = capfd.readouterr().err.splitlines()
        assert cause in line
        assert "wrong-secret" not in line


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_reply_that_is_cut_short_is_never_the_end_of_the_data(
    suffix, bucket, server, monkeypatch
):
    source = bucket.put(f"a.{suffix}", getattr(TEXTS, f"to_{suffix}")())
    relay = object_store.Relay(server[0], cuts=2)
    connect(monkeypatch, relay.endpoint)
    assert (len(crowdsift.read_texts(source)), relay.cuts) == (len(TEXTS), 0)
    relay.cuts = 10**6
    with pytest.raises(CrowdsiftError, match=f"a.{suffix}: "):
        crowdsift.read_texts(source)
    relay.close()


def test_a_server_that_does_not_answer_ends_in_an_error(bucket, server, monkeypatch):
    source, relay = bucket.put("a.csv", LABELS.to_csv()), object_store.Relay(server[0], delay=60)
    monkeypatch.setattr(stores, "_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(stores, "_TRIES", 1)
    connect(monkeypatch, relay.endpoint)
    with pytest.raises(CrowdsiftError, match=r"a\.csv: .*Timeout"):
        read_answers(source)
    relay.close()
