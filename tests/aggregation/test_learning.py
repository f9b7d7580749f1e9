"""Carrying what was learned from batch to batch."""

import json
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from crowdsift import Consensus, InputError, LabelConsensus, aggregate_files, word_error_rate
from tests.reference.crowds import invented_answers, read_real
from tests.reference.labels import invented_labels

KINDS = {"text": Consensus, "label": LabelConsensus}


def history_and_tie(kind):
    """Ann has always been right and Bo wrong. In the new batch they tie."""
    rows = [
        (task, worker, f"kind {(task + (worker == 'bo') * (1 + task // 3 % 2)) % 3}")
        for task in range(40)
        for worker in ("ann", "bo", "cy", "di")
    ]
    ties = [
        (90, "ann", "kind 0"),
        (90, "bo", "kind 1"),
        (91, "ann", "kind 1"),
        (91, "bo", "kind 0"),
    ]
    return (pd.DataFrame(it, columns=["task", "worker", kind]) for it in (rows, ties))


@pytest.mark.parametrize("kind", KINDS)
def test_history_settles_a_tie_in_every_way_of_using_it(kind, tmp_path):
    past, new = history_and_tie(kind)
    fitted, expected = KINDS[kind]().fit(past), ["kind 0", "kind 1"]
    fitted.save_model(tmp_path / "model")
    in_parts = KINDS[kind]().partial_fit(past[:80]).partial_fit(past[80:])
    loaded = KINDS[kind]().load_model(tmp_path / "model")
    for estimator in (pickle.loads(pickle.dumps(fitted)), fitted, in_parts, loaded):
        assert estimator.predict(new).tolist() == expected
        assert estimator.confidence_.index.tolist() == [90, 91]
        assert estimator.predict_one({"bo": "kind 0", "ann": "kind 2"})[0] == "kind 2"
    for checkpoint in (None, tmp_path / "checkpoint"):
        new.to_csv(tmp_path / "new.csv", index=False) if checkpoint is None else None
        done = aggregate_files(
            tmp_path / "new.csv", model=tmp_path / "model", checkpoint=checkpoint
        )
        assert done.results[kind].tolist() == expected


def numbered(data):
    return data.assign(worker=data["worker"].map({"ann": 7, "bo": 8, "cy": 9, "di": 10}))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("before", "after"), [(int, float), (float, int), (float, str)])
def test_a_worker_is_known_again_in_a_column_of_another_type(kind, before, after):
    past, new = map(numbered, history_and_tie(kind))
    fitted = KINDS[kind]().fit(past.astype({"worker": before}))
    assert fitted.predict(new.astype({"worker": after})).tolist() == ["kind 0", "kind 1"]
    tie = {after(8): "kind 0", after(7): "kind 1"}
    assert fitted.predict_one(tie)[0] == "kind 1"
    without_ann = fitted.set_params(worker_weights={before(7): 0}).predict_one(tie)
    assert without_ann == pytest.approx(fitted.predict_one({after(8): "kind 0"}))


def test_a_model_that_spells_its_workers_as_floats_knows_them_again():
    past, new = map(numbered, history_and_tie("label"))
    fitted = LabelConsensus().fit(past.assign(worker=past["worker"].map("{}.0".format)))
    for kind in (int, float):
        assert fitted.predict(new.astype({"worker": kind})).tolist() == ["kind 0", "kind 1"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("as_sets", [False, True])
@pytest.mark.parametrize(
    ("before", "after"), [(int, float), (float, int), (float, str), (bool, int), (int, bool)]
)
def test_a_label_is_known_again_in_a_column_of_another_type(before, after, as_sets):
    data = invented_labels(labels=2)[0]

    def confidences(*kinds):
        fitted = LabelConsensus()
        for batch, kind in zip((data[:500], data[500:1000], data[1000:]), kinds, strict=True):
            labels = [kind(int(it[-1])) for it in batch["label"]]
            fitted.partial_fit(batch.assign(label=[[it] for it in labels] if as_sets else labels))
        return fitted.confidence_

    assert np.allclose(confidences(before, after, after), confidences(int, int, int), atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_predict_learns_nothing_and_partial_fit_adds_up(kind):
    past, new = history_and_tie(kind)
    fitted = KINDS[kind]().fit(past)
    before = fitted.predict_one({"ann": "kind 0", "bo": "kind 1"})
    swapped = past.replace({"worker": {"ann": "bo", "bo": "ann"}})
    fitted.predict(swapped)
    assert fitted.predict_one({"ann": "kind 0", "bo": "kind 1"}) == before
    for day in range(1, 4):
        fitted.partial_fit(swapped.assign(task=swapped["task"] + 100 * day))
    assert fitted.predict(new).tolist() == ["kind 1", "kind 0"]
    with pytest.raises(InputError, match="call fit first"):
        KINDS[kind]().predict(new)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_worker_is_a_typical_one(kind):
    fitted = KINDS[kind]().fit(next(history_and_tie(kind)))
    assert fitted.predict_one({"bo": "kind 0", "newcomer": "kind 1"})[0] == "kind 1"
    assert fitted.predict_one({"ann": "kind 0", "newcomer": "kind 1"})[0] == "kind 0"
    assert fitted.predict_one({"x": "kind 0", "y": "kind 1", "z": "kind 1"})[0] == "kind 1"
    fitted.set_params(worker_weights={"ann": 0})
    assert fitted.predict_one({"ann": "kind 0", "newcomer": "kind 1"})[0] == "kind 1"


@pytest.mark.parametrize("case", ["text", "label", "many labels", "sets"])
def test_one_task_at_a_time_gives_nearly_what_a_batch_gives(case):
    kind = "text" if case == "text" else "label"
    data = invented_labels(3000, labels=40 if case == "many labels" else 4)[0]
    data = invented_answers(tasks=600)[0] if case == "text" else data
    if case == "sets":
        data["label"] = [[it, "extra"] if it < "kind2" else [it] for it in data["label"]]
    # A batch also learns from its own tasks, which matters little if the history is long.
    is_new = data["task"] < "t0100"
    fitted = KINDS[kind]().fit(data[~is_new])
    expected = fitted.predict(data[is_new])
    tasks = [own.set_index("worker")[kind].to_dict() for _, own in data[is_new].groupby("task")]
    with ThreadPoolExecutor(4) as threads:
        results, confidences = zip(*threads.map(fitted.predict_one, tasks), strict=True)
    assert np.mean([a == b for a, b in zip(results, expected, strict=True)]) >= 0.93
    assert np.abs(confidences - fitted.confidence_).mean() < 0.05


def titles(tasks, typed):
    texts = [typed.format(f"{chr(97 + task % 26)}ell") for task in range(tasks)]
    rows = [(task, worker, text) for task, text in enumerate(texts) for worker in range(3)]
    return pd.DataFrame(rows, columns=["task", "worker", "text"])


def test_the_house_spelling_is_learned_and_listed_but_applied_only_if_asked_for():
    data = titles(9, "Then Mr. {} came today, in 1927.")
    gold = titles(4, "then mister {} came to day in 1921").groupby("task")["text"].first()
    fitted = Consensus(mark_doubt=True, respell=True).fit(data, gold)
    assert fitted.texts_[8] == "Then Mister iell came to day, in 1927."
    assert fitted.texts_[gold.index].tolist() == gold.tolist()
    assert fitted.spellings_.to_numpy().tolist() == [
        ["mr", "mister", 4, 4],
        ["today", "to day", 4, 4],
    ]
    assert fitted.predict_one({1: "ask Mr.", 2: "ask Mr."})[0] == "ask Mister."
    default = Consensus().fit(data, gold)
    assert default.texts_[8] == data["text"].iloc[-1]
    assert default.spellings_.equals(fitted.spellings_)
    in_parts = Consensus(respell=True)
    for task in range(4):
        in_parts.partial_fit(data[data["task"] == task], gold[[task]])
    assert in_parts.spellings_.equals(fitted.spellings_)
    # Two tasks may just share a name, and gold that mostly keeps a word teaches nothing about it.
    assert Consensus().fit(data, gold[:2]).spellings_["typed"].tolist() == ["today"]
    kept = pd.concat([gold, data.groupby("task")["text"].first()[4:8]])
    assert Consensus().fit(data, kept).spellings_.empty


def test_gold_that_shows_more_error_than_expected_lowers_the_confidence():
    data = titles(60, "the {} stood by the old gate")
    gold = titles(40, "the {0} stood {0}x the old gate").groupby("task")["text"].first()
    fitted = Consensus().fit(data, gold)
    assert fitted.confidence_[59] < 0.93 < Consensus().fit(data).confidence_[59]


def test_history_helps_small_batches_of_real_answers(data_dir):
    data, truth = read_real(data_dir, "dev-clean")
    new = truth.sample(300, random_state=0)
    fitted = Consensus().fit(data[~data["task"].isin(new.index)], truth.drop(new.index))
    two = data.groupby("task").head(2)
    batches = [two[two["task"].isin(new.index[at : at + 50])] for at in range(0, 300, 50)]
    alone, taught = (
        100 * word_error_rate(new, pd.concat(map(use, batches)), average="tasks", normalize=True)
        for use in (Consensus().fit_predict, fitted.predict)
    )
    assert taught < alone - 1.5


def test_the_model_file_is_replaced_whole_and_checked(tmp_path):
    (past, new), model = history_and_tie("text"), tmp_path / "model"
    aggregate_files(past, save_model=model)
    aggregate_files(new.assign(worker=list("wxyz")), model=model, save_model=model)
    with np.load(model, allow_pickle=False) as stored:
        header = json.loads(stored["header"].tobytes())
    assert header["fields"]["text"]["workers"] == ["ann", "bo", "cy", "di", *"wxyz"]
    saved = model.read_bytes()
    with pytest.raises(InputError, match="no task of the gold"):
        aggregate_files(new, model=model, save_model=model, gold=new.assign(task=5)[:1])
    assert model.read_bytes() == saved
    with pytest.raises(InputError, match="a model of other fields"):
        aggregate_files(new, label="text", model=model)
    with pytest.raises(InputError, match="--model needs the method consensus"):
        aggregate_files(new, method="rover", model=model)
    for damaged in (saved[:-40], b"", pickle.dumps({}), saved[:200] + bytes(40) + saved[240:]):
        model.write_bytes(damaged)
        with pytest.raises(InputError, match="not a crowdsift model, or it is damaged"):
            aggregate_files(new, model=model)
    with model.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header | {"version": 3}).encode(), np.uint8))
    assert zipfile.is_zipfile(model)
    with pytest.raises(InputError, match=r"version 3, .*: upgrade"):
        aggregate_files(new, model=model)
