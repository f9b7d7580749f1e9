"""A model counts each answer once, and never loses what it has learned."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from crowdsift import Consensus, InputError, LabelConsensus, Wawa, aggregate_files
from crowdsift.cli import main
from tests.reference.crowds import invented_answers
from tests.reference.labels import invented_labels

KINDS = {"text": Consensus, "label": LabelConsensus}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def days(kind, count=3, tasks=60):
    data, truth = (invented_answers if kind == "text" else invented_labels)(tasks=count * tasks)
    numbers = data["task"].str[1:].astype(int) // tasks
    return [own for _, own in data.groupby(numbers)], truth


def fields(path):
    with np.load(path) as stored:
        return json.loads(stored["header"].tobytes())["fields"]


def knowledge(fitted, batch):
    """The confidences in the tasks of a batch, which depend on all that a model holds."""
    tasks = [own.set_index("worker").iloc[:, -1] for _, own in batch.groupby("task")]
    return pytest.approx([fitted.predict_one(it)[1] for it in tasks[:20]], abs=1e-6)


def learned(kind, *batches, gold=None):
    fitted = KINDS[kind]()
    for batch in batches:
        fitted.partial_fit(batch, None if gold is None else gold[gold.index.isin(batch["task"])])
    return fitted


@pytest.mark.parametrize("kind", KINDS)
def test_a_daily_job_can_be_run_again(kind):
    (monday, tuesday, other), truth = days(kind)
    aggregate_files(monday, save_model="m")
    gold = truth[60:90].rename_axis("task").rename(kind).reset_index()
    runs = []
    for batch in (tuesday, tuesday[::-1], tuesday):
        runs.append(aggregate_files(batch, gold=gold, model="m", save_model="m").results)
        runs.append(knowledge(KINDS[kind]().load_model("m"), other))
    pd.testing.assert_frame_equal(runs[2], runs[0])
    pd.testing.assert_frame_equal(runs[4], runs[0])
    assert runs[1] == runs[3].expected == runs[5]
    assert (
        runs[1]
        == knowledge(
            KINDS[kind]().load_model("m").partial_fit(tuesday, truth[60:90]), other
        ).expected
    )
    assert runs[1] != knowledge(KINDS[kind]().fit(monday), other).expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_replaces_the_ones_that_it_holds(kind):
    (a, b, other), truth = days(kind)
    gold, both, fewer = truth[::3], pd.concat([a, b]), b.groupby("task").head(3)
    for batches, expected in [([a, both], [both]), ([a, b, both], [both]), ([a, fewer, b], [a, b])]:
        found, wanted = (learned(kind, *it, gold=gold) for it in (batches, expected))
        assert knowledge(found, other).expected == knowledge(wanted, other)


@pytest.mark.parametrize("kind", KINDS)
def test_an_old_batch_and_a_part_of_one_are_not_added_again(kind):
    batches, truth = days(kind, 12, 20)
    fitted = learned(kind, *batches)
    before = knowledge(fitted, batches[3])
    for again in (batches[0], batches[-1][:50]):
        assert before == knowledge(fitted.partial_fit(again), batches[3]).expected
    fitted.save_model("m")
    gold = truth[:10].rename_axis("task").rename(kind).reset_index()
    with pytest.raises(InputError, match="already holds about 100% of these answers"):
        aggregate_files(batches[0], gold=gold, model="m", max_error=0.1)


def test_a_batch_that_overlaps_in_part_is_refused_and_control_tasks_are_not():
    (a, b, c), _ = days("label", tasks=200)
    fitted = learned("label", pd.concat([a, b]))
    with pytest.raises(InputError, match=r"already holds about (4\d|5\d)% of these answers"):
        fitted.partial_fit(pd.concat([b, c]))
    assert len(fitted.labels_) == 400
    fitted.partial_fit(pd.concat([b[b["task"] < "t0220"], c]))
    assert len(fitted._history["batches"]) == 2


def test_batches_that_reuse_their_ids_and_workers_all_count():
    first = invented_labels(workers=5)[0]
    second = first.assign(label=np.roll(first["label"], 1))
    assert learned("label", first, second)._history[":answers"].sum() == 2 * len(first)


def test_the_stated_error_rate_is_the_same_when_the_batch_is_run_again():
    data, truth = invented_labels(3000, workers=1500, answers=3)
    options = {
        "gold": truth[:600].rename_axis("task").rename("label").reset_index(),
        "max_error": 0.12,
    }
    first = aggregate_files(data, save_model="m", **options).results
    assert first["accepted"][600:].any()
    pd.testing.assert_frame_equal(
        aggregate_files(data, model="m", save_model="m", **options).results, first
    )


def of_crew(batch, name):
    return batch.assign(worker=name + batch["worker"])


def crews(path, field="label"):
    return sorted({it[0] for it in fields(path)[field]["workers"]})


def test_saving_keeps_what_the_file_holds():
    (a, b, c), _ = days("label")
    aggregate_files(
        of_crew(a, "a").assign(place="Red Hill"), text="place", label="label", save_model="m"
    )
    slow = LabelConsensus().load_model("m", field="label").partial_fit(of_crew(b, "b"))
    aggregate_files(of_crew(c, "c"), save_model="m")
    slow.save_model("m")
    assert (sorted(fields("m")), crews("m")) == (["label", "place"], ["a", "b", "c"])
    assert LabelConsensus().load_model("m")._history[":answers"].sum() == pytest.approx(900)
    aggregate_files(a.assign(worker="d" + a["worker"]), model="m", save_model="copy")
    assert (sorted(fields("copy")), crews("copy")) == (["label", "place"], [*"abcd"])


def test_runs_at_the_same_time_all_add_their_batch():
    batches, _ = days("label", 4)
    aggregate_files(batches[0], save_model="m")
    runs = []
    for name, batch in zip("xyz", batches[1:], strict=True):
        of_crew(batch, name).to_csv(f"{name}.csv", index=False)
        flags = f"aggregate {name}.csv --model m --save-model m -o out-{name}.csv -q".split()
        runs.append(subprocess.Popen([sys.executable, "-m", "crowdsift", *flags]))
    assert [it.wait() for it in runs] == [0] * 3
    assert crews("m") == [*"wxyz"]


def test_a_model_of_one_field_is_not_taken_for_another():
    (a, b, _), _ = days("label")
    aggregate_files(a, save_model="m")
    LabelConsensus().fit(a).save_model("unnamed")
    colours = b.assign(label=b["label"].map({f"kind{n}": it for n, it in enumerate("rgbw")}))
    saved = fields("m")
    for run, message in [
        (
            lambda: aggregate_files(b.rename(columns={"label": "hue"}), label="hue", model="m"),
            "other fields",
        ),
        (lambda: aggregate_files(colours, model="unnamed"), "Keep a model for each question"),
        (lambda: LabelConsensus().load_model("m").predict(colours), "Keep a model for each"),
        (lambda: aggregate_files(colours, save_model="m"), "saving would lose it"),
        (lambda: Consensus().fit(days("text")[0][0]).save_model("m"), "saving would lose it"),
    ]:
        with pytest.raises(InputError, match=message):
            run()
    assert fields("m") == saved
    assert aggregate_files(b.rename(columns={"label": "Label"}), model="m").n_tasks == 60


@pytest.mark.parametrize("kind", KINDS)
def test_a_ban_is_stored_and_can_be_lifted(kind):
    (a, b, c), _ = days(kind)
    aggregate_files(a, save_model="m", exclude_workers=["w00"])
    stale = KINDS[kind]().load_model("m")
    done = aggregate_files(b, model="m", ask_below=0.9999)
    assert done.summary.left_out == {"excluded worker": (b["worker"] == "w00").sum()}
    assert "w00" not in set(done.results["ask"].explode())
    one, other = b[kind].unique()[:2]
    task = pd.DataFrame({"task": 1, "worker": ["w00", "w11"], kind: [one, other]})
    assert stale.predict(task)[1] == stale.predict_one({"w00": one, "w11": other})[0] == other
    b.to_csv("b.csv", index=False)
    flags = "aggregate b.csv -o out.csv --model m --save-model m --readmit-worker".split()  # noqa: SIM905
    assert (main([*flags, "w01"]), main([*flags, "w00"])) == (2, 0)
    stale.partial_fit(c).save_model("m")
    assert aggregate_files(b, model="m").summary.left_out == {}


def test_a_batch_that_is_run_again_with_a_new_ban_replaces_itself():
    data = invented_labels(workers=5)[0]
    aggregate_files(data, save_model="m")
    aggregate_files(data, model="m", save_model="m", exclude_workers=["w04"])
    assert LabelConsensus().load_model("m")._history[":answers"].sum() == pytest.approx(1200)


def test_a_model_holds_no_text_of_the_gold():
    data = pd.DataFrame({"task": [1, 1, 2, 2], "worker": [1, 2] * 2})
    data["text"] = ["Ann Lee has asma"] * 2 + ["Bo Chan"] * 2
    Consensus().fit(data, {1: "Ann Lee has asthma", 2: "Bob Chen"}).save_model("m")
    with np.load("m") as stored:
        content = b"".join(it.tobytes() for it in stored.values()).lower()
    assert [it for it in (b"ann lee", b"asthma", b"asma", b"chen", b"bob") if it in content] == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_with_a_flipped_bit_is_refused_or_unchanged(kind, tmp_path):
    (batch, *_), truth = days(kind, 1, 5)
    KINDS[kind]().fit(batch, truth[:2]).save_model("m")
    content, expected, refused = (
        (tmp_path / "m").read_bytes(),
        pickle.dumps(KINDS[kind]().load_model("m")),
        0,
    )
    for place in range(0, len(content), 11):
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        (tmp_path / "d").write_bytes(damaged)
        try:
            assert pickle.dumps(KINDS[kind]().load_model("d")) == expected
        except InputError as error:
            refused += "is damaged" in str(error)
    assert len(content) / 22 < refused < len(content) / 11


@pytest.fixture
def eager_threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(8) as threads:
        yield threads
    sys.setswitchinterval(before)


@pytest.mark.parametrize("method", [Consensus, LabelConsensus, Wawa])
def test_each_thread_gets_its_own_tasks(method, eager_threads):
    batches, _ = days("text" if method is Consensus else "label", 40, 5)
    fitted = method().fit(pd.concat(batches).assign(task=lambda it: it["task"] + "x"))
    for batch, found in zip(
        batches * 3, eager_threads.map(fitted.predict, batches * 3), strict=True
    ):
        assert set(found.index) == set(batch["task"])


@pytest.mark.parametrize("kind", KINDS)
def test_batches_from_several_threads_are_all_kept(kind, eager_threads):
    batches, _ = days(kind, 24, 5)
    fitted = KINDS[kind]().fit(batches[0])
    calls = [(use, batch) for batch in batches[1:] for use in (fitted.partial_fit, fitted.predict)]
    list(eager_threads.map(lambda it: it[0](it[1]), calls))
    assert sum(pickle.loads(pickle.dumps(fitted))._history["batches"].values()) == 24
