"""Workers who share their mistakes share one vote."""

import warnings

import numpy as np
import pandas as pd
import pytest

from crowdsift import Consensus, CrowdsiftWarning, LabelConsensus, aggregate_files, word_error_rate
from tests.reference.crowds import invented_answers, read_real
from tests.reference.labels import invented_labels

KINDS = {"text": Consensus, "label": LabelConsensus}
TRIO = ["copy1", "copy2", "copy3"]


def with_trio(data, kind, pasted):
    """In the tasks of `pasted`, three workers give its answer, beside two of the others."""
    is_hit = data["task"].isin(pasted.index)
    trio = [pd.DataFrame({"task": pasted.index, "worker": name, kind: pasted}) for name in TRIO]
    return pd.concat(
        [data[~is_hit], data[is_hit].groupby("task").head(2), *trio], ignore_index=True
    )


def crowd(kind):
    data, truth = invented_answers(tasks=400) if kind == "text" else invented_labels(tasks=400)
    hit = truth[:150]
    if kind == "text":
        wrong = hit.str.replace(r"^\S+ \S+", "quite other", regex=True)
    else:
        wrong = hit.where(np.arange(150) % 3 == 0, np.roll(hit, 1))
    return data, hit, wrong


@pytest.mark.parametrize("kind", KINDS)
def test_a_group_is_named_and_loses_its_majority(kind, tmp_path):
    data, truth, wrong = crowd(kind)
    data = with_trio(data, kind, wrong)
    with pytest.warns(CrowdsiftWarning, match="one vote: 'copy1', 'copy2', 'copy3'$"):
        found = (fitted := KINDS[kind]()).fit_predict(data)
    assert fitted.workers_.query("group > 0").index.tolist() == TRIO
    assert fitted.workers_["answers"][TRIO].tolist() == [150] * 3
    fooled = KINDS[kind](detect_copying=False).fit_predict(data)
    assert (found[truth.index] == truth).mean() > (fooled[truth.index] == truth).mean() + 0.15
    assert fitted.skills_["copy1"] < fitted.skills_.quantile(0.75)

    data.to_csv(tmp_path / "in.csv", index=False)
    with pytest.warns(CrowdsiftWarning, match="seem to copy"):
        done = aggregate_files(tmp_path / "in.csv", checkpoint=tmp_path / "checkpoint")
    assert done.results[kind].tolist() == found.tolist()
    assert done.workers["group"].tolist() == fitted.workers_["group"].tolist()

    # One task could never show the group, so the history has to.
    best = list(fitted.skills_.nlargest(2).index)
    truth = truth.drop_duplicates()
    answers = dict.fromkeys(TRIO, truth.iloc[1]) | dict.fromkeys(best, truth.iloc[2])
    assert fitted.predict_one(answers)[0] == truth.iloc[2]
    task = pd.DataFrame({"task": 0, "worker": list(answers), kind: list(answers.values())})
    with pytest.warns(CrowdsiftWarning, match="seem to copy"):
        assert fitted.predict(task).tolist() == [truth.iloc[2]]


@pytest.mark.extras
def test_the_report_names_the_group(tmp_path):
    data, _, wrong = crowd("text")
    with pytest.warns(CrowdsiftWarning):
        aggregate_files(with_trio(data, "text", wrong), report=tmp_path / "r.html")
    assert (
        "<bdi>copy1</bdi>, <bdi>copy2</bdi>, <bdi>copy3</bdi>" in (tmp_path / "r.html").read_text()
    )


@pytest.mark.parametrize("kind", KINDS)
def test_accurate_workers_who_agree_are_no_group(kind):
    data, truth, _ = crowd(kind)
    with warnings.catch_warnings(action="error"):
        assert not KINDS[kind]().fit(with_trio(data, kind, truth)).workers_["group"].any()


@pytest.mark.parametrize("labels", [2, 3, 8])
def test_independent_crowds_have_no_groups(labels):
    for seed, workers in enumerate([5, 6, 8, 12, 40]):
        data, _ = invented_labels(1000, workers, labels, seed=seed)
        assert not LabelConsensus().fit(data).workers_["group"].any()


@pytest.mark.filterwarnings("ignore:some workers seem to copy")
def test_pasted_transcripts_among_real_answers(data_dir):
    data, truth = read_real(data_dir, "dev-clean")
    hit = truth.sample(300, random_state=0)
    pasted = data[data["task"].isin(hit.index)].groupby("task")["text"].last()
    fitted = Consensus().fit(with_trio(data.groupby("task").head(5), "text", pasted))
    error = word_error_rate(hit, fitted.texts_[hit.index], average="tasks", normalize=True)
    assert error <= 0.13
    assert 1 - fitted.confidence_[hit.index].mean() > 0.8 * error


@pytest.mark.parametrize("name", ["macrofungi", "herbarium", "date", "species"])
def test_volunteers_who_follow_one_convention_are_no_group(data_dir, name):
    workers = aggregate_files(data_dir / "specimens" / f"{name}.csv", text="*").workers
    assert not workers.filter(like="group").any(axis=None)
