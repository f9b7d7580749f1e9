import pickle

import numpy as np
import pandas as pd
import pytest
from nltk.translate.gleu_score import sentence_gleu

from crowdsift import ROVER, Consensus, CrowdsiftWarning, InputError, word_error_rate
from tests.reference.crowds import invented_answers, normalised, read_real


def one_task(*answers):
    return pd.DataFrame({"task": "t", "worker": range(len(answers)), "text": answers})


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["the cat sat down", "a cat sat here", "the bat sat here"], "the cat sat here"),
        (["one two three", "one three", "one two two three", "one two three"], "one two three"),
        (
            ["Hello, World!", "hello world", "Hello, World!", "yellow world", "yellow word"],
            "Hello, World!",
        ),
        (["café noir", "cafe\u0301 noir", "café noir", "safe noir", "safe noir"], "café noir"),
        (["今天天气很好。", "今天天汽很好。", "今田天气很好。"], "今天天气很好。"),
        (["私は猫が好きです", "私わ猫が好きです", "私は犬が好きです"], "私は猫が好きです"),
        (["ฉันกินข้าว แล้วนอน", "ฉันกินขาว แล้วนอน", "ฉันกนข้าว แล้วนอน"], "ฉันกินข้าว แล้วนอน"),
        (["我用Rust写 code", "我用Rust写 code", "我用Rast写 code"], "我用Rust写 code"),
        (
            [
                "It costs $3.50 (well-known)",
                "It costs $3.50 (well-known)",
                "it cost $350 well known",
            ],
            "It costs $3.50 (well-known)",
        ),
        ([None, "  ", "", "only answer"], "only answer"),
        (["?", "?", "!"], "?"),
        (["yes", "no", "yes"], "yes"),
    ],
)
def test_it_writes_what_most_support(answers, expected):
    assert Consensus().fit_predict(one_task(*answers))["t"] == expected


@pytest.mark.parametrize("mode", ["vote", "select"])
def test_a_task_without_answers_is_empty_and_unsure(mode):
    fitted = Consensus(mode=mode).fit(one_task(None, " "))
    assert (fitted.texts_["t"], fitted.confidence_["t"]) == ("", 0)
    assert fitted.workers_["answers"].tolist() == [0, 0]
    assert np.isfinite(fitted.workers_).all(axis=None)
    assert fitted.alignment("t").answers.empty


def test_a_worker_has_one_vote_however_often_it_answers():
    data = one_task("good day", "good day", *["bad day"] * 5).assign(worker=[0, 1, 2, 2, 2, 2, 2])
    assert Consensus().fit_predict(data)["t"] == "good day"


@pytest.mark.parametrize("answers", [3, 5, 9])
def test_it_beats_an_equal_vote_on_noise_unlike_its_training_data(answers):
    data, truth = invented_answers(tasks=300, answers=answers)
    fitted = Consensus().fit(data)
    assert word_error_rate(truth, fitted.texts_) < 0.8 * word_error_rate(
        truth, ROVER().fit_predict(data)
    )
    assert fitted.skills_.corr(pd.Series(range(12), fitted.skills_.index), "spearman") < -0.9
    true_rates = word_error_rate(truth[data["task"]].tolist(), data["text"], average=None)
    assert fitted.workers_["error_rate"].corr(true_rates.groupby(data["worker"]).mean()) > 0.95


@pytest.mark.parametrize("mode", ["vote", "select"])
def test_row_order_and_threads_change_nothing(mode):
    data, _ = invented_answers(tasks=500, answers=4)
    first = Consensus(mode=mode, n_jobs=1).fit(data)
    second = Consensus(mode=mode, n_jobs=3).fit(data.sample(frac=1, random_state=1))
    for name in ("texts_", "confidence_", "workers_"):
        assert getattr(first, name).equals(getattr(second, name))
    assert first.confidence_.between(0, 1).all()
    if mode == "select":
        assert set(first.texts_.items()) <= set(zip(data["task"], data["text"], strict=True))


def systems():
    """Two systems share their mistakes, so that agreement alone favours them."""
    noisy, truth = invented_answers(tasks=200, workers=1, answers=1)
    wrong = noisy.set_index("task")["text"].map(lambda text: "zz " + text.split(" ", 2)[-1])
    parts = {"good": truth, "bad": wrong, "copy": wrong}
    return pd.concat(parts, names=["worker", "task"]).rename("text").reset_index(), truth


def test_known_texts_and_prior_weights_show_whom_to_trust():
    data, truth = systems()
    blind = word_error_rate(truth, Consensus().fit_predict(data))
    taught = Consensus().fit(data, truth[:40])
    assert taught.skills_.idxmax() == "good"
    assert word_error_rate(truth[40:], taught.texts_) < blind / 4
    assert taught.texts_[:40].tolist() == truth[:40].tolist()
    assert (taught.confidence_[:40] == 1).all()
    for weights in ({"good": 100}, pd.Series({"bad": 0, "copy": 0})):
        assert (
            word_error_rate(truth, Consensus(worker_weights=weights).fit_predict(data)) < blind / 10
        )
    with pytest.raises(InputError, match="the weight of 'bad'"):
        Consensus(worker_weights={"bad": -1}).fit(data)


def test_more_answers_make_a_workers_rate_surer():
    data, _ = invented_answers(tasks=200)
    data.loc[data.index[data["worker"] == "w05"][:3], "worker"] = "new"
    uncertainty = Consensus().fit(data).workers_["uncertainty"]
    assert uncertainty["new"] > 2 * uncertainty["w05"] > 0


def test_the_alignment_shows_the_vote_even_after_pickling():
    fitted = pickle.loads(pickle.dumps(Consensus().fit(one_task("A b c", "A c", "a b d"))))
    alignment = fitted.alignment("t")
    assert alignment.answers.to_numpy().tolist() == [
        ["A", "b", "c"],
        ["A", "", "c"],
        ["a", "b", "d"],
    ]
    candidates = alignment.candidates
    assert " ".join(candidates["word"][candidates["chosen"]]) == fitted.texts_["t"] == "A b c"
    np.testing.assert_allclose(candidates.groupby("slot")["probability"].sum(), 1, rtol=1e-6)
    with pytest.raises(InputError, match="no task 'u'"):
        fitted.alignment("u")


def test_long_answers_and_crowded_tasks():
    words = np.random.default_rng(0).integers(2000, size=10_000).astype(str)
    answers = [" ".join(np.delete(words, slice(skip, None, 50))) for skip in (7, 20, 33)]
    assert (
        word_error_rate(" ".join(words), Consensus().fit_predict(one_task(*answers))["t"]) < 0.005
    )
    data, truth = invented_answers(tasks=1, workers=1000, answers=1000)
    data.loc[0, "text"] = " ".join(words)
    assert Consensus().fit_predict(data).tolist() == truth.tolist()
    with pytest.raises(InputError, match="task 't' has a text of 50001 words"):
        Consensus().fit(one_task("a", "好" * 50_001))


@pytest.mark.parametrize(("name", "most_errors"), [("dev-clean", 0.052), ("dev-other", 0.107)])
def test_the_shipped_model_has_not_regressed_on_its_training_data(data_dir, name, most_errors):
    """This says nothing of unseen data, which `make cross-validate` measures."""
    data, truth = read_real(data_dir, name)
    fitted = Consensus().fit(data)
    rates = word_error_rate(truth, fitted.texts_, average=None, normalize=True)
    assert rates.mean() < most_errors
    assert rates.corr(-fitted.confidence_, "spearman") >= 0.6


def joined_tasks(data, truth, sentences, answers):
    """Long tasks of several sentences each. An answer is one real answer to each sentence."""
    data = data.assign(worker=data.groupby("task").cumcount()).sort_values("task", kind="stable")
    number = pd.Series(np.arange(len(truth)) // sentences, truth.index.sort_values())
    data = data[data["worker"] < answers].assign(task=lambda it: it["task"].map(number))
    joined = data.groupby(["task", "worker"])["text"].agg(" ".join).reset_index()
    return joined, truth.sort_index().groupby(number).agg(" ".join)


@pytest.mark.parametrize(("sentences", "answers"), [(30, 7), (300, 7), (100, 3)])
def test_long_transcripts_come_out_better_than_by_an_equal_vote(data_dir, sentences, answers):
    data, truth = joined_tasks(*read_real(data_dir, "dev-other"), sentences, answers)
    equal = ROVER(str.split, " ".join).fit_predict(data.assign(text=data["text"].map(normalised)))
    texts = Consensus().fit_predict(data)
    errors = [word_error_rate(truth, it, normalize=True) for it in (texts, equal)]
    assert errors[0] < errors[1]
    assert not texts.isin(data["text"]).any()


@pytest.mark.parametrize("name", ["T1", "T2"])
def test_long_translations_are_not_mixed(data_dir, name):
    data, _ = joined_tasks(*read_real(data_dir, name), sentences=20, answers=9)
    assert Consensus().fit_predict(data).isin(data["text"]).all()


def test_selecting_matches_rasa_with_a_neural_encoder_on_translations(data_dir):
    scores = []
    for data, truth in (read_real(data_dir, name) for name in ("T1", "T2")):
        texts = Consensus(mode="select").fit_predict(data).map(normalised).str.split()
        scores += [
            sentence_gleu([normalised(truth[task]).split()], texts[task]) for task in truth.index
        ]
    assert np.mean(scores) >= (0.406 + 0.359) / 2 - 0.01


def test_total_disagreement_has_low_confidence():
    assert Consensus().fit(one_task("red", "green", "blue", "pink", "cyan")).confidence_["t"] < 0.5


def test_punctuation_is_an_answer_only_where_most_wrote_no_word():
    assert Consensus().fit_predict(one_task("?", "?", "?", "?", "asdf"))["t"] == "?"
    assert Consensus().fit_predict(one_task("?", "?", "a cat", "a cat"))["t"] == "a cat"


@pytest.mark.parametrize("answers", [2, 3])
def test_confidence_is_calibrated_for_few_answers(data_dir, answers):
    data, truth = read_real(data_dir, "dev-other")
    fitted = Consensus().fit(data.groupby("task").head(answers))
    rate = word_error_rate(truth, fitted.texts_, average="tasks", normalize=True)
    assert 1 - fitted.confidence_.mean() == pytest.approx(rate, rel=0.25)


def test_ids_that_match_nothing_give_a_warning():
    with pytest.warns(CrowdsiftWarning, match="no id of true_objects, such as 1,"):
        Consensus().fit(one_task("a", "b"), {1: "a"})
    with pytest.warns(CrowdsiftWarning, match="no id of worker_weights"):
        Consensus(worker_weights={"nobody": 2}).fit(one_task("a", "b"))


@pytest.mark.extras
@pytest.mark.parametrize("mode", ["vote", "select"])
def test_the_report_of_a_frame_escapes_text_and_survives_pickling(tmp_path, mode):
    fitted = Consensus(mode=mode).fit(one_task("<script>a b", "<script>a c", None))
    page = pickle.loads(pickle.dumps(fitted)).report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page == fitted.report()
    for shown in (page, fitted._repr_html_()):
        assert "&lt;script&gt;a" in shown
        assert "<script>a" not in shown
