"""What ratings, spans and rankings all do: frames, files, clusters, forms, gold and reports."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crowdsift
from crowdsift import InputError, aggregate_files
from crowdsift.cli import main
from tests.reference.kinds import INVENTED, one_task, span
from tests.reference.labels import invented_labels

METHODS = {
    "rating": crowdsift.RatingConsensus,
    "spans": crowdsift.SpanConsensus,
    "ranking": crowdsift.RankingConsensus,
}
CROWDS = {name: invent(tasks=400) for name, invent in INVENTED.items()}
each_kind = pytest.mark.parametrize("kind", METHODS)


def rounded(values):
    return json.loads(pd.Series(list(values)).to_json(orient="values", double_precision=5))


def as_gold(truth, name):
    return truth.rename_axis("task").rename(name).reset_index()


@each_kind
@pytest.mark.parametrize(
    "way",
    ["csv", "jsonl", "parquet", "checkpoint", pytest.param("cluster", marks=pytest.mark.extras)],
)
def test_files_give_what_a_frame_gives(kind, way, tmp_path, request):
    (data, truth), path = (
        CROWDS[kind],
        tmp_path / f"a.{way if way in ('csv', 'jsonl') else 'parquet'}",
    )
    rows = data.sample(frac=1, random_state=0)
    write = {
        "csv": lambda: rows.to_csv(path),
        "jsonl": lambda: rows.to_json(path, orient="records", lines=True),
    }
    write.get(way, lambda: rows.to_parquet(path))()
    as_gold(truth[::9], kind).to_parquet(tmp_path / "gold.parquet")
    options = {
        "gold": tmp_path / "gold.parquet",
        "checkpoint": tmp_path / "c" if way == "checkpoint" else None,
    }
    options["client"] = request.getfixturevalue("client") if way == "cluster" else None
    fitted = METHODS[kind]()
    expected = fitted.fit_predict(data, truth[::9])
    for _ in range(1 + (way == "checkpoint")):
        done = aggregate_files(path, **options)
        assert rounded(done.results[kind]) == rounded(expected)
    assert np.allclose(done.results["confidence"], fitted.confidence_)
    assert (done.results["confidence"][::9] == 1).all()
    assert done.results["agreeing"].tolist() == fitted.agreeing_.tolist()
    assert np.allclose(done.workers, fitted.workers_)
    assert done.agreement["value"][kind] == pytest.approx(fitted.agreement_)


@each_kind
def test_an_estimator_takes_any_frame_and_survives_a_pickle(kind):
    data = CROWDS[kind][0]
    fitted = pickle.loads(pickle.dumps(METHODS[kind]().fit(data)))
    assert fitted.confidence_.equals(
        METHODS[kind](n_jobs=1).fit(pa.Table.from_pandas(data)).confidence_
    )
    assert len(METHODS[kind]().fit_predict(data[:0])) == aggregate_files(data[:0]).n_tasks == 0
    with pytest.raises(InputError, match="is empty in row 3"):
        METHODS[kind]().fit(data.assign(**{kind: data[kind].where(data.index != 3, None)}))


@each_kind
def test_max_error_holds_and_the_best_workers_are_asked(kind):
    data, truth = INVENTED[kind](tasks=1500)
    most = {"rating": 0.04, "spans": 0.2, "ranking": 0.08}[kind]
    found = aggregate_files(
        data, gold=as_gold(truth[:900], kind), max_error=most, ask_below=0.999
    ).results[900:]
    accepted = truth[900:][found["accepted"].to_numpy()]
    assert len(accepted) > 100
    if kind == "spans":
        # The limit is on a task's mean error, and `evaluate` pools the spans of all tasks.
        pairs = zip(found["spans"][found["accepted"]], accepted, strict=True)
        marks = [
            [{(it["start"], it["end"], it["label"]) for it in own} for own in p] for p in pairs
        ]
        error = 100 * np.mean([len(a ^ b) / max(len(a) + len(b), 1) for a, b in marks])
    else:
        score = crowdsift.evaluate(data, accepted, methods="consensus").iloc[0, 1]
        error = score if kind == "rating" else 100 - score
    assert error < 100 * most
    assert "w00" <= max(name for names in found["ask"] for name in names) < "w16"


@pytest.mark.extras
def test_a_form_of_all_kinds_with_blanks_gold_and_a_report(tmp_path):
    form = CROWDS["rating"][0][["task", "worker"]].assign(
        **{name: data[name] for name, (data, _) in CROWDS.items()}
    )
    form["label"] = np.where(form["rating"] > 50, "high", "low")
    form.loc[form["task"] == "t0001", list(CROWDS)] = None
    gold = pd.DataFrame({name: truth[5:30] for name, (_, truth) in CROWDS.items()}).rename_axis(
        "task"
    )
    done = aggregate_files(form, gold=gold, report=tmp_path / "r.html", exclude_workers=["w19"])
    assert done.results.loc[1, ["spans", "ranking", "spans.agreeing"]].tolist() == [[], None, 5]
    assert done.results.loc[1, ["rating", "rating.spread"]].isna().all()
    assert done.results["rating"][5:30].tolist() == gold["rating"].tolist()
    assert "spans: F1 between workers" in (tmp_path / "r.html").read_text()
    assert set(crowdsift.evaluate(form, gold)["field"]) == set(CROWDS)
    with pytest.raises(InputError, match="--save-model is for text and labels"):
        aggregate_files(form, save_model=tmp_path / "m")


@pytest.mark.extras
@each_kind
@pytest.mark.parametrize("method", ["consensus", "plurality"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_the_command(kind, method, suffix, tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CROWDS[kind][0][:100].rename(columns={kind: "given"}).to_csv("a.csv", index=False)
    flags = f"--{kind} given --method {method} --report r.html --workers w.csv -o out.{suffix}"
    assert main(["aggregate", "a.csv", *flags.split()]) == 0
    assert "The workers' agreement is 0." in capfd.readouterr().err
    assert "error_rate" in pd.read_csv("w.csv")
    assert len(crowdsift.read_gold(f"out.{suffix}", **{kind: kind})) == 20


@pytest.mark.extras
def test_the_report_shows_the_text_with_each_workers_marks(tmp_path):
    text = "<b>Ann</b> met Bob " + "<&> " * 50_000
    many = [span(at, at + 3, "<i>" * 50) for at in range(19, 100_000, 4)]
    answers = [[span(3, 6, "PER")], [span(3, 6, "PER"), span(15, 18, "PER")], [span(3, 6, "PER")]]
    aggregate_files(one_task("spans", answers, text=text), report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert '&lt;b&gt;<mark class="kept">Ann<small> PER </small></mark>&lt;/b&gt; met ' in page
    assert '<mark class="disputed">Bob' in page
    aggregate_files(one_task("spans", [many, many, []], text=text), report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<i><i>" not in page
    assert len(page) < 500_000


@pytest.mark.parametrize("method", ["consensus", "majority-vote", "dawid-skene"])
def test_probabilities(method, tmp_path):
    data, truth = invented_labels(100)
    done = aggregate_files(
        data, method=method, gold=as_gold(truth[:9], "label"), probabilities=True
    )
    soft = done.results.set_index("task").filter(like="probability.")
    assert list(soft) == [f"probability.{it}" for it in sorted(set(data["label"]))]
    assert np.allclose(soft.sum(axis=1), 1)
    assert np.allclose(soft.max(axis=1), done.results["confidence"])
    assert soft.idxmax(axis=1).str[12:].tolist() == done.results["label"].tolist()
    assert done.agreement["value"]["label"] == pytest.approx(crowdsift.alpha_krippendorff(data))
    with pytest.raises(InputError, match="needs answers that are labels"):
        aggregate_files(CROWDS["rating"][0], probabilities=True)
