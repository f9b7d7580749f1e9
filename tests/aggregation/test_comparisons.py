"""Bradley-Terry, the leaderboard, and the two methods for labels that need all answers at once."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from crowdsift import KOS, MMSR, BradleyTerry, CrowdsiftWarning, InputError, NoisyBradleyTerry, rank
from crowdsift.cli import main
from tests.reference.comparisons import invented_comparisons


def table(text):
    return io.StringIO(text)


@pytest.mark.parametrize("items", [5, 80])
def test_scores_expect_as_many_wins_as_there_were(items):
    data, _ = invented_comparisons(5000, items)
    scores = pickle.loads(pickle.dumps(BradleyTerry(5000, 1e-12).fit(data))).scores_
    left, right = (scores[data[it]].to_numpy() for it in ("left", "right"))
    shares = pd.Series(
        np.r_[left, right] / np.tile(left + right, 2), [*data["left"], *data["right"]]
    )
    assert shares.groupby(level=0).sum().to_dict() == pytest.approx(
        data["label"].value_counts().to_dict()
    )
    with pytest.raises(InputError, match="row 0: 'tie' is neither"):
        BradleyTerry().fit(data.assign(label="tie"))


def test_a_worker_who_always_picks_the_left_item_is_found():
    data, truth = invented_comparisons(8000, 20)
    data["label"] = data["left"].where(data["worker"] == 3, data["label"])
    noisy, board = NoisyBradleyTerry().fit(data), rank(data)
    assert noisy.scores_.corr(truth, "spearman") > 0.97
    assert noisy.skills_[3] < 0.1 < 0.9 < min(noisy.biases_[3], noisy.skills_.drop(3).mean())
    assert board.workers["leaning"].idxmax() == board.workers["reliability"].idxmin() == "3"
    assert board.workers["leaning"].drop("3").abs().max() < 0.3


@pytest.mark.parametrize(
    ("count", "items", "copies", "runs"),
    [(60, 6, 1, 150), (2000, 30, 1, 30), (500, 10, 5, 80), (60_000, 2500, 1, 1)],
)
def test_intervals_cover_the_true_scores(count, items, copies, runs):
    covered = []
    for seed in range(runs):
        data, truth = invented_comparisons(count, items, seed)
        rows = pd.concat([data.assign(task=range(count))] * copies)
        found = rank(rows).results.set_index("item")
        covered += truth[found.index].between(found["low"], found["high"]).tolist()
    assert 0.92 < np.mean(covered) < 0.98


def test_an_unbeaten_item_and_groups_that_never_met():
    with pytest.warns(CrowdsiftWarning, match="2 groups"):
        found = rank(table("winner,loser\n" + "a,b\n" * 9 + "b,c\nc,b\nx,y\ny,y\n"))
    assert found.results[["item", "group"]].values.tolist() == [
        ["a", 1],
        ["c", 1],
        ["b", 1],
        ["x", 2],
        ["y", 2],
    ]
    assert (
        -1 < found.results["low"][0] < 1 < found.results["score"][0] < found.results["high"][0] < 6
    )
    assert found.summary.left_out == {"one item on both sides": 1}


@pytest.mark.parametrize(
    "rows",
    [
        "left,right,winner\noak,elm,oak\nelm,oak,oak\noak,elm,tie\noak,elm,",
        "Votes\n\nLeft;Right;Winner\noak;elm;LEFT\nelm;oak ;Right\noak;elm;Draw",
        "model_a,model_b,winner\noak,elm,model_a\nelm,oak,model_b\noak,elm,tie (bothbad)",
        "model_a,model_b,winner_model_a,winner_model_b,winner_tie\noak,elm,1,0,0\nelm,oak,0,1,0\noak,elm,0,0,1",
        json.dumps(
            [
                {
                    "id": n,
                    "data": {"a": a, "b": b},
                    "annotations": [
                        {
                            "id": n,
                            "completed_by": 1,
                            "result": [
                                {"from_name": "pw", "type": "pairwise", "value": {"selected": side}}
                            ],
                        }
                    ],
                }
                for n, (a, b, side) in enumerate(
                    [("oak", "elm", "left"), ("elm", "oak", "right"), ("oak", "elm", "tie")]
                )
            ]
        ),
    ],
)
def test_ways_to_name_the_winner(rows):
    found = rank(table(rows)).results
    assert found[["item", "wins", "ties", "losses"]].values.tolist() == [
        ["oak", 2, 1, 0],
        ["elm", 0, 1, 2],
    ]


def test_a_winner_that_is_unclear_is_refused():
    with pytest.raises(InputError, match="line 2: the winner '1' is neither"):
        rank(table("left,right,winner\noak,elm,1"))
    with pytest.raises(InputError, match="line 3: the winner may be an item or a side"):
        rank(table("left,right,winner\na,b,a\nb,a,a"))
    assert rank(table("left,right,winner\nb,a,a\nc,a,c")).results["item"].tolist() == list("cab")


def test_the_command_on_real_votes(data_dir, tmp_path, capfd):
    flags = ["-o", str(tmp_path / "a.csv"), "--workers", str(tmp_path / "w.csv")]
    assert main(["rank", str(data_dir / "comparisons" / "llmfao.csv"), *flags]) == 0
    assert "Ranked 59 items by 8,931 comparisons" in capfd.readouterr().err
    assert pd.read_csv(tmp_path / "a.csv")["item"][0] == "GPT 4"
    assert pd.read_csv(tmp_path / "w.csv")["comparisons"].sum() == 8931


@pytest.mark.parametrize("method", [KOS, MMSR])
def test_workers_who_lie_are_turned_around(method):
    random = np.random.default_rng(0)
    truth, tasks, workers = random.integers(2, size=500), *np.divmod(np.arange(500 * 9), 9)
    is_right = random.random(len(tasks)) < np.where(workers < 3, 0.1, 0.8)
    data = pd.DataFrame({"task": tasks, "worker": workers, "label": truth[tasks] == is_right})
    assert (data.groupby("task")["label"].mean().round() == truth).mean() < 0.8
    assert (method().fit_predict(data) == truth).mean() > 0.97
    assert method().fit_predict(data[:1]).tolist() == [data["label"][0]]
    assert method().fit_predict(data[:0]).empty
