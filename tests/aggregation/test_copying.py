"""Workers share one vote only on evidence that being right cannot explain."""

import warnings

import numpy as np
import pandas as pd
import pytest

from crowdsift import Consensus, CrowdsiftWarning, LabelConsensus, aggregate_files, word_error_rate
from crowdsift.aggregation.copying import _partners
from crowdsift.cli import main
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
    """The truth of some tasks, and wrong answers to them that being right could explain."""
    data, truth = invented_answers(tasks=400) if kind == "text" else invented_labels(tasks=400)
    hit = truth[:150]
    if kind == "text":
        wrong = hit.str.replace(r"^\S+ \S+", "quite other", regex=True)
    else:
        wrong = hit.where(np.arange(150) % 3 == 0, np.roll(hit, 1))
    return data, hit, wrong


def with_typos(texts):
    return texts.str.replace(r"\b(\w)(\w)(\w{3,})", r"\2\1\3", n=2, regex=True)


def members(fitted, column="group"):
    return fitted.workers_.index[fitted.workers_[column] > 0].tolist()


def as_gold(truth):
    return truth.rename_axis("task").rename("truth").reset_index()


@pytest.mark.parametrize(
    ("kind", "evidence"), [*zip(KINDS, ["gold"] * 2, strict=True), ("text", "slips")]
)
def test_a_group_is_named_and_loses_its_majority(kind, evidence, tmp_path):
    data, truth, wrong = crowd(kind)
    gold = truth[:30] if evidence == "gold" else None
    data = with_trio(data, kind, wrong if evidence == "gold" else with_typos(truth))
    with pytest.warns(CrowdsiftWarning, match="one vote: 'copy1', 'copy2', 'copy3'$"):
        found = (fitted := KINDS[kind]()).fit_predict(data, gold)
    assert (members(fitted), members(fitted, "nearly_always_agrees")) == (TRIO, [])
    assert fitted.workers_["answers"][TRIO].tolist() == [150] * 3
    fooled, rest = KINDS[kind]().fit_predict(data) if gold is not None else None, truth[30:]
    fooled = KINDS[kind](detect_copying=False).fit_predict(data) if fooled is None else fooled
    assert (found[rest.index] == rest).mean() > (fooled[rest.index] == rest).mean() + 0.15
    assert fitted.skills_["copy1"] < fitted.skills_.quantile(0.75)

    data.to_csv(tmp_path / "in.csv", index=False)
    if gold is not None:
        as_gold(gold).to_csv(gold := tmp_path / "gold.csv", index=False)
    with pytest.warns(CrowdsiftWarning, match="seem to copy"):
        done = aggregate_files(tmp_path / "in.csv", gold=gold, checkpoint=tmp_path / "checkpoint")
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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_without_evidence_a_group_is_reported_and_keeps_its_votes(kind, tmp_path, capfd):
    data, _, wrong = crowd(kind)
    fitted = KINDS[kind]().fit(data := with_trio(data, kind, wrong))
    assert (members(fitted), members(fitted, "nearly_always_agrees")) == ([], TRIO)
    assert fitted.confidence_.equals(KINDS[kind](detect_copying=False).fit(data).confidence_)
    data.to_csv(tmp_path / "in.csv", index=False)
    assert main(["aggregate", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")]) == 0
    said = capfd.readouterr().err
    assert "nearly always agree, and keep their votes: 'copy1', 'copy2', 'copy3'" in said


def experts_and_novices(kind, typos=False):
    """Three faultless workers, and two novices who make the same mistake on a tenth of the
    tasks."""
    _, truth = invented_answers(tasks=300) if kind == "text" else invented_labels(labels=3)
    random, wrong = np.random.default_rng(0), pd.Series(np.roll(truth, 1), truth.index)
    wrong, is_hard = with_typos(truth) if typos else wrong, random.random(300) < 0.15
    said = dict.fromkeys(TRIO, truth)
    for shift in (2, 3):
        own = truth.where(random.random(300) < 0.95, np.roll(truth, shift))
        said[f"novice{shift}"] = own.where(~is_hard, wrong)
    frames = (pd.DataFrame({"task": truth.index, "worker": it, kind: said[it]}) for it in said)
    return pd.concat(frames), truth


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "typos"), [("label", False), ("text", False), ("text", True)])
def test_faultless_workers_are_not_outvoted_by_novices_who_err_together(kind, typos):
    data, truth = experts_and_novices(kind, typos)
    fitted = KINDS[kind]()
    assert fitted.fit_predict(data).tolist() == truth.tolist()
    assert members(fitted) == []


@pytest.mark.filterwarnings("ignore:some workers seem to copy")
@pytest.mark.parametrize("kind", KINDS)
def test_gold_clears_a_group_that_a_model_remembers(kind, tmp_path):
    data, truth, wrong = crowd(kind)
    KINDS[kind]().fit(with_trio(data, kind, wrong), truth[:30]).save_model(tmp_path / "model")
    fitted = KINDS[kind]().load_model(tmp_path / "model")
    later = with_trio(data, kind, truth).assign(task=lambda it: it["task"] + "b")
    assert members(fitted.partial_fit(later[later["task"] < "t0050"])) == TRIO
    fitted.partial_fit(later[later["task"] >= "t0050"], truth[50:62].add_suffix("b"))
    assert members(fitted) == []
    fitted.save_model(tmp_path / "model")
    again = KINDS[kind]().load_model(tmp_path / "model")
    again.predict(later[-400:].assign(task=lambda it: it["task"] + "c"))
    assert members(again) == []


def copied(data, tasks, names):
    """The workers `names` give the answers that are in `data` for these tasks."""
    rows = data.drop_duplicates("task").set_index("task").loc[tasks].reset_index()
    return [rows.assign(worker=name) for name in names]


@pytest.mark.filterwarnings("ignore:some workers seem to copy")
@pytest.mark.parametrize(
    ("sources", "share", "cheats"),
    [
        (1, 0.6, TRIO[:2]),
        (6, 1.0, TRIO[:2]),
        (6, 0.5, TRIO),
        (1, 0.6, TRIO[:1]),
        (6, 0.7, TRIO[:1]),
    ],
)
def test_workers_who_are_copied_from_are_not_accused(sources, share, cheats):
    data, truth = invented_labels(tasks=3000, workers=40, answers=4)
    own = data[data["worker"].isin([f"w{30 + it}" for it in range(sources)])]
    tasks = own["task"].drop_duplicates().sample(frac=share, random_state=0)
    fitted = LabelConsensus().fit(pd.concat([data, *copied(own, tasks, cheats)]), truth[::4])
    assert members(fitted) == (cheats if len(cheats) > 1 else [])
    assert members(fitted, "nearly_always_agrees") == []


@pytest.mark.filterwarnings("ignore:some workers seem to copy")
@pytest.mark.parametrize("sampled", [400_000, 6000])
def test_the_groups_do_not_depend_on_the_shards(sampled, tmp_path, monkeypatch):
    monkeypatch.setattr(_partners, "_ANSWERS_SAMPLED", sampled)
    data, truth = invented_labels(tasks=6000, workers=120, answers=4)
    for pair, count in enumerate([12, 20, 30, 50, 80, 200]):
        own = data[data["worker"].isin([f"w{60 + 6 * pair + it}" for it in range(6)])]
        tasks = own["task"].drop_duplicates()[:count]
        data = pd.concat([data, *copied(own, tasks, [f"k{pair}a", f"k{pair}b"])])
    data.to_csv(tmp_path / "in.csv", index=False)
    as_gold(truth[::3]).to_csv(tmp_path / "gold.csv", index=False)
    whole, split = (
        aggregate_files(tmp_path / "in.csv", gold=tmp_path / "gold.csv", checkpoint=it)
        for it in (None, tmp_path / "checkpoint")
    )
    grouped = whole.workers.index[whole.workers["group"] > 0]
    assert len(grouped) >= 4
    assert grouped.str.startswith("k").all()
    pd.testing.assert_frame_equal(split.workers, whole.workers)
    pd.testing.assert_frame_equal(split.results, whole.results)


@pytest.mark.extras
@pytest.mark.filterwarnings("ignore:some workers seem to copy")
def test_the_report_names_the_group_and_accuses_it_only_on_evidence(tmp_path):
    data, truth, wrong = crowd("text")
    for gold, is_accused in [(None, False), (as_gold(truth[:30]), True)]:
        aggregate_files(with_trio(data, "text", wrong), gold=gold, report=tmp_path / "r.html")
        page = (tmp_path / "r.html").read_text()
        assert "<bdi>copy1</bdi>, <bdi>copy2</bdi>, <bdi>copy3</bdi>" in page
        assert ("seem to copy" in page, "nearly always agree" in page) == (
            is_accused,
            not is_accused,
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


@pytest.mark.parametrize("name", ["dev-clean", "dev-other"])
def test_true_transcripts_keep_their_votes_against_two_workers_who_err_alike(data_dir, name):
    data, truth = read_real(data_dir, name)
    hit, random = truth.sample(300, random_state=1), np.random.default_rng(0)
    novice = data[data["task"].isin(hit.index)].drop_duplicates("task").assign(worker="novice")
    other = novice["text"].where(random.random(300) < 0.7, novice["text"] + " and")
    job = pd.concat([novice, novice.assign(worker="other", text=other)])
    with warnings.catch_warnings(action="ignore"):
        assert not set(members(Consensus().fit(with_trio(job, "text", hit)))) & set(TRIO)
