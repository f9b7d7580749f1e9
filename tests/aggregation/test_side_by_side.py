"""A large file that fits in memory is split into shards, which run side by side."""

import threading

import numpy as np
import pandas as pd
import pytest

from crowdsift import InputError, aggregate_files
from crowdsift._engine.runners import in_threads
from crowdsift.aggregation.labels import _crowd
from crowdsift.aggregation.pipeline import _gathering, _steps
from crowdsift.aggregation.pipeline._registry import METHODS
from crowdsift.aggregation.spill import _holding
from tests.reference.crowds import invented_answers
from tests.reference.kinds import INVENTED
from tests.reference.labels import invented_labels

TEXTS, TRUE_TEXTS = invented_answers(tasks=300, workers=40)
CROWDS = {"text": (TEXTS, TRUE_TEXTS), "label": invented_labels(tasks=600, workers=20)}
CROWDS |= {name: invent(tasks=600) for name, invent in INVENTED.items()}
LABEL_METHODS = [name for name, make in METHODS.items() if make()._method().kind.name == "label"]


def run(folder, method, **options):
    data, truth = CROWDS[METHODS[method]()._method().kind.name]
    data.sample(frac=1, random_state=0).to_csv(folder / "in.csv", index=False)
    truth[::10].rename_axis("task").rename("truth").to_csv(folder / "gold.csv")
    return aggregate_files(folder / "in.csv", method=method, gold=folder / "gold.csv", **options)


@pytest.fixture
def split(monkeypatch):
    """Calling it makes small files count as large. It returns the list of their partitions."""

    def start():
        hold_within, made = _gathering.hold_within, []
        monkeypatch.setattr(_holding, "_LARGEST_UNSPLIT", 0)
        monkeypatch.setattr(_holding, "_PIECE_BYTES", 8_000)
        monkeypatch.setattr(_holding, "_USUAL_SHARD_COST", 200_000)
        monkeypatch.setattr(
            _gathering, "hold_within", lambda *it: made.append(hold_within(*it)) or made[-1]
        )
        return made

    return start


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.results, expected.results, rtol=1e-6)
    pd.testing.assert_frame_equal(found.workers, expected.workers, rtol=1e-6)
    assert found.summary == expected.summary


@pytest.mark.parametrize("method", METHODS)
def test_shards_give_the_results_of_the_whole_with_any_number_of_threads(tmp_path, method, split):
    whole, made = run(tmp_path, method), split()
    one, four = (run(tmp_path, method, n_jobs=threads) for threads in (1, 4))
    assert len(made[1].shards) > 4
    assert made[1].at_once > 1
    assert_same(one, whole)
    assert one.results.equals(four.results)
    assert one.workers.equals(four.workers)


@pytest.mark.parametrize("method", LABEL_METHODS)
def test_labels_that_do_not_fit_in_one_pool_give_the_same(tmp_path, method, split, monkeypatch):
    split()
    pooled = run(tmp_path, method)
    monkeypatch.setattr(_crowd, "_BYTES_PER_POOLED_ANSWER", 1 << 60)
    assert_same(run(tmp_path, method), pooled)


@pytest.mark.extras
@pytest.mark.parametrize("where", ["in memory", "on disk"])
@pytest.mark.parametrize(
    "labels", [["cat", "dog", "cat,dog", "Dog ", ""], list(map("x{}".format, range(900)))]
)
def test_coded_workers_and_labels_keep_blanks_sets_and_spellings(tmp_path, split, where, labels):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"task": np.arange(3000) // 3, "worker": random.permutation(3000) % 700})
    data["label"], data["note"] = random.choice(labels, 3000), random.choice(["x", "y", ""], 3000)
    data.sample(frac=1, random_state=0).to_csv(path := tmp_path / "in.csv", index=False)
    options = {"label": ["label", "note"], "label_separator": ",", "blanks": "abstain"}
    options |= {"method": "majority-vote", "report": tmp_path / "page.html"}
    whole, made = aggregate_files(path, **options), split()
    assert (whole.results["answers"] < 3).any() or "" not in labels
    checkpoint = tmp_path / "kept" if where == "on disk" else None
    assert_same(aggregate_files(path, checkpoint=checkpoint, **options), whole)
    assert checkpoint or len(made[0].shards) > 4


@pytest.mark.parametrize(("limit", "threads"), [("256MB", 2), ("1GB", 8), ("9GB", 16)])
def test_a_low_memory_limit_allows_fewer_threads(tmp_path, monkeypatch, limit, threads):
    made, real = [], _steps.make_runner
    monkeypatch.setattr(_steps, "make_runner", lambda *it: made.append(real(*it)) or made[-1])
    run(tmp_path, "plurality", n_jobs=16, memory_limit=limit)
    assert made[0].threads == threads


def test_a_users_function_is_never_called_from_two_threads(tmp_path, split):
    split()
    threads = set()

    def encoder(text):
        threads.add(threading.get_ident())
        return np.array([len(text), 1.0])

    run(tmp_path, "rasa", encoder=encoder, n_jobs=4)
    assert threads == {threading.get_ident()}


def test_the_first_bad_row_is_named_by_its_line_in_the_whole_file(tmp_path, split):
    lines = CROWDS["label"][0].to_csv(index=False).splitlines()
    lines[1999] += ",one,too many"
    lines[2499] += ",one,too many"
    (tmp_path / "in.csv").write_text("\n".join(lines))
    split()
    with pytest.raises(InputError, match=r"line 2,?000\b"):
        aggregate_files(tmp_path / "in.csv", n_jobs=4)


def test_threads_keep_the_order_and_end_with_the_first_error():
    both, started = threading.Barrier(2, timeout=20), []

    def work(number):
        started.append(number)
        if number < 2:
            both.wait()
        return 12 // (4 - number)

    before, found = threading.active_count(), []
    with pytest.raises(ZeroDivisionError):
        found.extend(in_threads(work, range(1000), 2))
    assert found == [3, 4, 6, 12]
    assert len(started) < 10
    assert threading.active_count() == before
