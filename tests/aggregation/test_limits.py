"""Jobs on files keep to their memory, their cost grows with their size, and they resume."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jiwer
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crowdsift
from crowdsift import InputError, NgramEncoder, aggregate_files
from crowdsift._engine import memory, running
from crowdsift.aggregation.spill import _merge, _partition, _runs, _shards, _table_shard
from crowdsift.aggregation.text import _views
from crowdsift.aggregation.text._excerpts import excerpts
from crowdsift.tables import Scan
from tests.reference.crowds import invented_answers

DATA, TRUTH = invented_answers(tasks=200)
RASA = {"method": "rasa", "encoder": NgramEncoder(8)}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.sample(frac=1, random_state=0).to_csv("in.csv", index=False)
    # Lets a test give the bytes for data directly, far below the smallest limit.
    monkeypatch.setattr(running, "working_memory", lambda limit: limit or 10**9)


def spy(monkeypatch, owner, name):
    """Records the arguments of each call."""
    real, calls = getattr(owner, name), []
    monkeypatch.setattr(owner, name, lambda *it, **more: calls.append(it) or real(*it, **more))
    return calls


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"worker": range(len(DATA))}, {}, "figures on [\\d,]+ (or more )?workers"),
        ({"task": "big"}, {"method": "plurality"}, "1,000 answers to task 'big'"),
        (
            {"text": DATA["text"].where(DATA["task"] != "t0007", "oak " * 2000)},
            RASA | {"method": "hrrasa"},
            "5 answers to task 't0007'",
        ),
        (
            {"text": np.arange(len(DATA)) % 41},
            {"label": "text", "method": "dawid-skene"},
            "12 workers and 41 labels",
        ),
    ],
)
def test_what_cannot_fit_is_named(changes, options, cause):
    DATA.assign(**changes).to_csv("in.csv", index=False)
    with pytest.raises(InputError, match=f"{cause} would take"):
        aggregate_files("in.csv", memory_limit=600_000, **options)


def test_a_resume_keeps_to_a_lower_limit(monkeypatch):
    expected = aggregate_files("in.csv", checkpoint="run", **RASA)
    monkeypatch.setattr(Scan, "__iter__", lambda _: pytest.fail("the input was read again"))
    shards = spy(monkeypatch, _shards, "TableShard")
    for limit in (60_000, 40_000, None):
        shards.clear()
        found = aggregate_files("in.csv", checkpoint="run", memory_limit=limit, **RASA)
        assert found.results.equals(expected.results)
        assert max(len(rows.answers()) for rows, *_ in shards) * 432 < (limit or 10**9) * 0.6


def test_many_runs_are_merged_so_that_each_shard_opens_few(monkeypatch):
    TRUTH[::9].rename_axis("task").rename("truth").to_csv("gold.csv")
    expected = aggregate_files("in.csv", gold="gold.csv")
    monkeypatch.setattr(_partition, "_SMALLEST_PIECE", 1)
    monkeypatch.setattr(_runs, "_MOST_LAYERS", 3)
    shards = spy(monkeypatch, _shards, "TableShard")
    for _ in range(2):
        found = aggregate_files("in.csv", gold="gold.csv", checkpoint="run", memory_limit=100_000)
        assert found.results.equals(expected.results)
    assert len(list(Path("run").glob("answers-*.workers"))) > 9
    assert not list(Path("run").glob("answers-[0-9]*.arrow"))
    runs = len(list(Path("run").glob("answers-*.arrow")))
    assert sum(len(rows._answers) for rows, *_ in shards) <= 3 * len(shards) + 2 * runs


def test_a_spilled_shard_numbers_its_ids_once_for_all_passes(monkeypatch):
    expected = aggregate_files("in.csv")
    shards = spy(monkeypatch, _shards, "TableShard")
    numbered = spy(monkeypatch, _table_shard, "_id_codes")
    assert aggregate_files("in.csv", memory_limit=100_000).results.equals(expected.results)
    assert len(numbered) == len(shards) > 1


@pytest.mark.parametrize("on_disk", [True, False])
def test_results_are_merged_in_order_with_few_opens(tmp_path, monkeypatch, on_disk):
    monkeypatch.setattr(_merge, "_BATCH_BYTES", 100)
    monkeypatch.setattr(_merge, "_TABLE_BYTES", 1000)
    random = np.random.default_rng(0)
    tasks = np.array([f"{'é😀ａ'[n % 3]}{n}" for n in range(1000)])
    owners = random.integers(1, 40, len(tasks))
    parts = [pa.table({"task": np.sort(tasks[owners == n])}) for n in range(40)]
    opened = spy(monkeypatch, pa, "OSFile")
    merged = list(_merge.sorted_by_task(parts, tmp_path if on_disk else None, 3))
    assert pa.concat_tables(merged)["task"].to_pylist() == sorted(tasks)
    assert len(opened) < 100
    assert max(map(len, merged)) < 400


def test_one_file_resumes_in_the_middle(monkeypatch):
    monkeypatch.setattr(_partition, "_SMALLEST_PIECE", 1)
    real, read = Scan.__iter__, []

    def dying(scan):
        read.append(scan.size)
        if len(read) == 10:
            raise KeyboardInterrupt
        return real(scan)

    monkeypatch.setattr(Scan, "__iter__", dying)
    with pytest.raises(KeyboardInterrupt):
        aggregate_files("in.csv", checkpoint="run")
    found = aggregate_files("in.csv", checkpoint="run")
    assert sum(read[:9] + read[10:]) == os.path.getsize("in.csv")
    assert found.results.equals(aggregate_files("in.csv").results)


def test_a_version_1_checkpoint_reads_a_text_file_whole(monkeypatch):
    expected = aggregate_files("in.csv", checkpoint="run")
    manifest = Path("run/crowdsift-checkpoint.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 1}))
    shutil.rmtree("run/.checksums")
    Path("run/plan.json").write_text('{"run_bytes": 100, "buckets": 256}')
    assert aggregate_files("in.csv", checkpoint="run").results.equals(expected.results)


def test_damage_to_any_file_of_a_checkpoint_is_refused():
    aggregate_files("in.csv", checkpoint="run", **RASA)
    for path in filter(Path.is_file, Path("run").iterdir()):
        whole = path.read_bytes()
        for damaged in (b"", whole[:-9] + bytes([whole[-9:][0] ^ 1]) + whole[-9:][1:]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"is damaged|was made"):
                aggregate_files("in.csv", checkpoint="run", **RASA)
        path.write_bytes(whole)
    Path("run/plan.json").unlink()
    with pytest.raises(InputError, match="is damaged"):
        aggregate_files("in.csv", checkpoint="run", **RASA)


@pytest.mark.parametrize("source", [".", "**/*"])
def test_spilled_rows_in_the_input_folder_are_not_input(source, monkeypatch):
    # The temporary folder stays, as after a kill.
    monkeypatch.setattr("crowdsift._engine.workspace.remove_folder", lambda _: None)
    for options in [{"temp_dir": ".", "memory_limit": 200_000}, *[{"checkpoint": "run"}] * 2]:
        assert aggregate_files(source, method="plurality", **options).summary.used == len(DATA)
    assert list(Path().glob("crowdsift-*/*.arrow"))


@linux_only
@pytest.mark.parametrize("method", ["consensus", "rasa", "closest", "failing"])
def test_no_file_is_mapped_or_open_when_it_is_removed(tmp_path, monkeypatch, method):
    pd.concat([DATA, DATA[:40].assign(task="crowded")]).to_csv("in.csv", index=False)
    in_use, real = [], shutil.rmtree

    def checking(folder, **options):
        opened = [os.path.realpath(it) for it in Path("/proc/self/fd").iterdir()]
        used = Path("/proc/self/maps").read_text().splitlines() + opened
        in_use.append([it for it in used if f"{folder}/" in it])
        real(folder, **options)

    monkeypatch.setattr(shutil, "rmtree", checking)
    options = {"temp_dir": tmp_path, "memory_limit": 500_000}
    if method == "failing":
        with pytest.raises(ZeroDivisionError):
            aggregate_files(
                "in.csv",
                method="rasa",
                encoder=lambda _: 1 / 0,
                **options | {"memory_limit": 2_000_000},
            )
    else:
        options |= {} if method == "consensus" else {"encoder": NgramEncoder(8)}
        aggregate_files("in.csv", method=method, **options)
    assert in_use == [[], []] or in_use == [[]]


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/memory.max": "900", "a/b/memory.max": "max", "a/memory.stat": "anon 200"}),
        ("0::/a/b", {"memory.max": "5000", "a/b/memory.high": "700"}),
        ("5:cpu:/c\n4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": "700"}),
        ("4:memory:/seen/from/the/host", {"memory/memory.limit_in_bytes": "700"}),
    ],
)
def test_limits_of_control_groups(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": it for name, it in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert min(memory._free_in_cgroups(tmp_path)) == 700


OUT_OF_MEMORY = """
import resource, numpy as np, psutil, pyarrow as pa, crowdsift
from crowdsift import _core
from crowdsift._data.texts import to_buffers
from crowdsift._engine.memory import working_memory

texts = to_buffers(pa.chunked_array([pa.array(np.arange(2_000_000)).cast(pa.large_string())]))
room = psutil.Process().memory_info().data + 70_000_000
resource.setrlimit(resource.RLIMIT_DATA, (room, room))
print(working_memory(None))
one_large = lambda: _core.winners((np.zeros(1, np.uint32), 2**31), np.zeros(1))
for call in one_large, lambda: _core.factorize(texts, True):
    try:
        call()
    except MemoryError:
        print("refused")
print(crowdsift.word_error_rate(["a b"], ["a c"]))
"""


@linux_only
def test_a_failed_allocation_in_rust_is_a_memory_error():
    done = subprocess.run([sys.executable, "-c", OUT_OF_MEMORY], capture_output=True, text=True)
    assert done.stdout.split() == ["56000000", "refused", "refused", "0.5"], done.stderr


LESS_AND_LESS_MEMORY = """
import os, resource, warnings, numpy as np, pandas as pd, psutil, crowdsift

warnings.simplefilter("ignore")
random = np.random.default_rng(0)
texts = [" ".join(map(str, row)) for row in random.integers(5000, size=(30_000, 20)).tolist()]
labels = pd.DataFrame(random.integers(30, size=(200_000, 3)), columns=["task", "worker", "label"])
labels["task"], labels["worker"] = labels.index // 5, random.integers(20_000, size=len(labels))
jobs = [
    lambda: crowdsift.audit(texts, [0, 1] * 15_000, tokenizer="words", ngrams=3, n_jobs=1).table,
    lambda: crowdsift.DawidSkene(n_iter=1).fit_predict_proba(labels),
]
for job in jobs:
    for megabytes in (25, 50, 100, 150, 200, 250, 2000):
        if os.fork() == 0:
            room = psutil.Process().memory_info().data + megabytes * 10**6
            resource.setrlimit(resource.RLIMIT_DATA, (room, room))
            try:
                job()
            except MemoryError:
                os._exit(3)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), end=" ", flush=True)
    print()
"""


@linux_only
def test_a_job_that_lacks_a_large_buffer_at_any_stage_raises():
    command = [sys.executable, "-c", LESS_AND_LESS_MEMORY]
    done = subprocess.run(command, capture_output=True, text=True)
    # As docs/limits.md says, Rust aborts if the system refuses it even a small buffer.
    endings = [set(it.split()) - {str(-signal.SIGABRT)} for it in done.stdout.splitlines()]
    assert endings == [{"0", "3"}] * 2, done.stderr
    refused = list(map(int, re.findall(r"allocation of (\d+) bytes", done.stderr)))
    assert len(refused) >= done.stdout.count("-")
    assert max(refused, default=0) < 1 << 20


@pytest.mark.extras
def test_a_report_aligns_only_the_disputed_part_of_long_answers(monkeypatch):
    words = [f"w{n}" for n in range(2000)]
    answers = [words, words, ["um"] * 5 + words[:1500] + ["wrong"] * 20 + words[1520:]]
    texts = list(map(" ".join, answers))
    (same, _, other), result, _ = excerpts(texts, texts[0])
    assert same == result
    assert sum(a != b for a, b in zip(other.split(), result.split(), strict=True)) == 20
    aligned = spy(monkeypatch, _views, "explain")
    frame = pd.DataFrame({"task": 1, "worker": range(3), "text": texts})
    aggregate_files(frame, report="report.html", **RASA)
    assert max(len(text.split()) for _, given, _ in aligned for text in given) <= 240
    assert "only a part of each is shown" in Path("report.html").read_text()


@pytest.mark.parametrize("seed", range(40))
def test_the_error_rate_of_long_texts_is_exact_however_far_words_move(seed):
    random = np.random.default_rng(seed)
    words = random.integers(random.choice([2, 30, 3000]), size=random.integers(200, 2500))
    other = np.where(random.random(len(words)) < random.random() ** 3, -1, words)
    start, place, length = random.integers(len(words) // 3, size=3)
    other = np.delete(other, slice(start, start + length))
    other = np.insert(other, len(other) - place, random.integers(30, size=length + seed))
    truth, found = (" ".join(map(str, it)) for it in (words, other))
    assert crowdsift.word_error_rate([truth], [found]) == pytest.approx(jiwer.wer(truth, found))
    assert crowdsift.word_error_rate([found], [truth]) == pytest.approx(jiwer.wer(found, truth))
