"""Empty gold cells, the measure of error, and the gold that `--max-error` can rely on."""

import numpy as np
import pandas as pd
import pytest

from crowdsift import (
    Consensus,
    CrowdsiftWarning,
    InputError,
    aggregate_files,
    evaluate,
    read_gold,
    word_error_rate,
)
from crowdsift.cli import main
from tests.reference.crowds import invented_answers
from tests.reference.labels import invented_labels

TYPED = {"all": ["oak"] * 3, "most": ["elm", "elm", ""], "few": ["ash", "", ""], "known": ["x"] * 3}
ANSWERS = pd.DataFrame(
    [(task, worker, it) for task, own in TYPED.items() for worker, it in enumerate(own)],
    columns=["task", "worker", "text"],
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ANSWERS.to_csv("in.csv", index=False)
    (tmp_path / "gold.csv").write_text("task,text\nall,\nmost,\nfew, \nknown,yew\n")


@pytest.mark.filterwarnings("ignore:.*empty gold texts")
@pytest.mark.parametrize(
    ("blanks", "empty_gold", "texts", "unknown"),
    [
        ("abstain", None, ["oak", "elm", "ash"], 3),
        ("vote", None, ["oak", "elm", ""], 2),
        ("vote", "unknown", ["oak", "elm", ""], 3),
        ("abstain", "nothing", ["", "", ""], 0),
    ],
)
def test_empty_gold_overrules_workers_only_if_a_flag_says_so(blanks, empty_gold, texts, unknown):
    expected = dict(zip(TYPED, [*texts, "yew"], strict=True))
    options = {"blanks": blanks, "empty_gold": empty_gold}
    for gold, checkpoint in [
        ("gold.csv", None),
        (pd.read_csv("gold.csv"), None),
        ("gold.csv", "c"),
    ]:
        done = aggregate_files("in.csv", gold=gold, checkpoint=checkpoint, **options)
        assert done.results.set_index("task")["text"].to_dict() == expected
        assert (done.n_unknown_gold, done.n_gold_tasks) == (unknown, 4 - unknown)
        assert evaluate("in.csv", gold, methods="consensus", **options)["tasks"][0] == 4 - unknown
    found = Consensus(blanks=blanks).fit_predict(
        ANSWERS, read_gold("gold.csv"), empty_gold=empty_gold
    )
    assert found.to_dict() == expected


def test_the_cells_that_were_taken_as_unknown_are_counted(capfd):
    assert main(["aggregate", "in.csv", "--gold", "gold.csv", "-o", "out.csv"]) == 0
    assert "Took 3 empty gold cells as unknown" in capfd.readouterr().err
    with pytest.warns(CrowdsiftWarning, match="3 empty gold texts are taken as unknown"):
        Consensus().fit(ANSWERS, read_gold("gold.csv"))
    with pytest.raises(InputError, match="--empty-gold nothing or --empty-gold unknown"):
        aggregate_files("in.csv", gold="gold.csv", blanks="vote", max_error=0.1)


def test_a_half_filled_sheet_erases_no_field_of_a_form():
    form = ANSWERS.assign(kind="tree")
    gold = pd.DataFrame({"task": ["all", "known"], "text": [None, "yew"], "kind": ["tree", None]})
    found = aggregate_files(form, text="text", label="kind", gold=gold).results.set_index("task")
    assert found.loc[["all", "known"], ["text", "kind"]].to_numpy().tolist() == [
        ["oak", "tree"],
        ["yew", "tree"],
    ]


@pytest.mark.parametrize(
    ("truth", "text", "is_wrong"),
    [
        *[
            (it, "15", True)
            for it in ("-15", "−15", "1.5", "1,5", ".15", "15%", "<15", "$15", "1/5")
        ],
        ("lat: - 7", "lat: 7", True),
        ("温度-5", "温度5", True),
        ("don't", "dont", True),
        ("we don’t", "We don't.", False),
        ("–3.5", "-3.5", False),
        ("1,000 in (1927).", '1000 in "1927"', False),
        ("COVID-19, 555-1234", "covid19 5551234", False),
    ],
)
def test_the_error_counts_what_changes_a_number_and_no_other_mark(truth, text, is_wrong):
    assert (word_error_rate(truth, text, normalize=True) > 0) == is_wrong


def as_gold(truth):
    return truth.rename_axis("task").rename("truth").reset_index()


def accepted(data, gold, **options):
    found = aggregate_files(data, gold=as_gold(gold), max_error=0.1, **options).results
    return found["accepted"][~found["task"].isin(gold.index)].mean()


@pytest.mark.parametrize("kind", ["text", "label"])
def test_gold_that_is_easier_than_the_batch_accepts_nothing(kind):
    data, truth = (invented_answers if kind == "text" else invented_labels)(tasks=1500, answers=3)
    assert accepted(data, truth[:500]) > 0.1
    is_eased = (data["task"] < "t0500") & (data.index % 2 == 0)
    data[kind] = data[kind].where(~is_eased, data["task"].map(truth))
    with pytest.warns(CrowdsiftWarning, match="the gold does not look like the batch"):
        assert accepted(data, truth[:500]) == 0


@pytest.mark.parametrize("kind", ["text", "label", "text by other workers"])
def test_gold_that_repeats_under_other_ids_counts_once(kind):
    data, truth = (invented_labels if kind == "label" else invented_answers)(tasks=1000, answers=3)
    own, copies = data[data["task"] < "t0012"], [f"_{n}" for n in range(25)]
    crews = copies if "other" in kind else [""] * 25
    more = (
        own.assign(task=own["task"] + a, worker=own["worker"] + b)
        for a, b in zip(copies, crews, strict=True)
    )
    gold = pd.concat([truth[:12].add_suffix(it) for it in copies])
    with pytest.warns(CrowdsiftWarning, match=r"12 gold tasks cannot.*288 more gold tasks repeat"):
        assert accepted(pd.concat([data, *more]), gold) == 0


@pytest.mark.filterwarnings("error")
def test_the_same_answers_of_a_small_crew_are_no_repeats():
    random = np.random.default_rng(0)
    truth = pd.Series(random.integers(2, size=3000)).rename("t{:04}".format)
    said = {worker: (truth + (random.random(3000) < 0.1)) % 2 for worker in "abc"}
    data = (
        pd.DataFrame(said).rename_axis("task").reset_index().melt("task", None, "worker", "label")
    )
    assert accepted(data, truth[:400]) > 0.9
