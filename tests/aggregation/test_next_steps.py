"""What to ship, what to check, and where to buy another answer."""

import numpy as np
import pandas as pd
import pytest
from nltk.translate.gleu_score import sentence_gleu

from crowdsift import Consensus, CrowdsiftWarning, InputError, aggregate_files, evaluate
from crowdsift.aggregation.pipeline._acceptance import lowest_accepted
from tests.reference.crowds import invented_answers
from tests.reference.labels import invented_labels

LABELS, TRUTH = invented_labels(tasks=2500, answers=3)


def as_gold(truth):
    return truth.rename_axis("task").rename("truth").reset_index()


@pytest.mark.parametrize("tasks", [150, 3000])
def test_the_guarantee_holds_where_the_true_error_is_known(tasks):
    """A task of confidence c is wrong with probability 0.2 (1 - c), so from the threshold c on the
    mean error is 0.1 (1 - c). That is over 0.05 below the threshold 0.5."""
    random, thresholds = np.random.default_rng(tasks), []
    for _ in range(100):
        confidences = random.random(tasks)
        errors = random.random(tasks) < 0.2 * (1 - confidences)
        thresholds.append(lowest_accepted(confidences, errors.astype(float), 0.05))
    assert np.mean(np.array(thresholds) < 0.5) <= 0.1
    assert tasks < 3000 or np.isfinite(thresholds).mean() > 0.5


@pytest.mark.parametrize("out_of_core", [False, True])
def test_accepted_tasks_keep_the_error_under_the_target(tmp_path, out_of_core):
    LABELS.to_csv(tmp_path / "in.csv", index=False)
    options = {"checkpoint": tmp_path / "checkpoint" if out_of_core else None, "max_error": 0.08}
    found = aggregate_files(tmp_path / "in.csv", gold=as_gold(TRUTH[:1000]), **options).results
    assert found.columns[-1] == "accepted"
    assert found["accepted"][:1000].all()
    is_wrong, accepted = (found["label"] != TRUTH.to_numpy())[1000:], found["accepted"][1000:]
    assert is_wrong[accepted].mean() < 0.08 < is_wrong.mean()
    assert accepted.mean() > 0.5


def test_gold_that_cannot_support_the_target_accepts_nothing():
    for gold, message in [
        (TRUTH[:20], r"\d+ gold tasks cannot show.*About [\d,]+ more are needed"),
        # Such gold would pass if its tasks were judged with their own truths.
        (pd.Series(np.roll(TRUTH[:500], 1), TRUTH.index[:500]), "more gold is unlikely to help"),
    ]:
        with pytest.warns(CrowdsiftWarning, match=message):
            found = aggregate_files(LABELS[:4000], gold=as_gold(gold), max_error=0.05).results
        assert not found["accepted"][~found["task"].isin(gold.index)].any()
    with pytest.raises(InputError, match="--max-error needs --gold"):
        aggregate_files(LABELS, max_error=0.05)
    with pytest.raises(InputError, match="between 0 and 1"):
        aggregate_files(LABELS, gold=as_gold(TRUTH), max_error=5)


def test_doubtful_tasks_name_good_workers_who_have_not_answered_them():
    found = aggregate_files(LABELS, ask_below=0.9, exclude_workers=["w01"]).results
    assert found["needs_answer"].equals(found["confidence"] < 0.9)
    assert found["ask"].map(len).equals(found["needs_answer"] * 3)
    asked = found[["task", "ask"]].explode("ask").dropna().rename(columns={"ask": "worker"})
    assert asked.merge(LABELS).empty
    assert "w01" not in set(asked["worker"])
    assert asked["worker"].max() < "w10"


def test_an_excluded_worker_is_as_if_absent():
    data = pd.concat(
        [invented_answers()[0], pd.DataFrame({"task": ["z"], "worker": "w03", "text": "x"})]
    )
    done, rest = aggregate_files(data, exclude_workers="w03"), data[data["worker"] != "w03"]
    pd.testing.assert_frame_equal(done.results[:-1], aggregate_files(rest).results)
    assert done.results.iloc[-1, :3].tolist() == ["z", "", 0]
    assert done.summary.left_out == {"excluded worker": len(data) - len(rest)}
    with pytest.warns(CrowdsiftWarning, match="'w3' is not among the workers"):
        aggregate_files(data, exclude_workers=["w3"])


def answers(*texts):
    return pd.DataFrame({"task": 0, "worker": range(len(texts)), "text": texts})


def test_doubtful_words_are_marked():
    data = answers(*(f"Turn {side} at the\nold mill." for side in ("left", "right") * 2))
    marked = Consensus(mark_doubt=True).fit(data).marked_[0]
    assert marked in [f"Turn [[{side}]] at the\nold mill." for side in ("left", "right")]
    data, _ = invented_answers()
    found = aggregate_files(data, parameters={"mark_doubt": True}).results
    assert found["marked"].str.replace(r"\[\[|\]\]", "", regex=True).equals(found["text"])


@pytest.mark.parametrize(
    "texts",
    [
        ("well we met ann", "well we met ann", "Well, we met Ann."),
        (
            "well we met ann",
            "well we net ann",
            "Well, he met Ann.",
            "WELL WE MET ANN!",
            "so we met ann",
        ),
    ],
)
def test_the_sentence_style_takes_case_and_punctuation_from_those_who_wrote_them(texts):
    assert Consensus().fit_predict(answers(*texts))[0] == "well we met ann"
    assert Consensus(style="sentence").fit_predict(answers(*texts))[0] == "Well, we met Ann."


def test_evaluate_gives_gleu_and_the_error_for_each_number_of_answers():
    data, truth = invented_answers()
    rows = evaluate(data, truth, methods="consensus", by_answers=True)
    assert rows["answers"].tolist() == list(range(1, len(rows) + 1))
    assert rows["wer"][0] > rows["wer"][2] > rows["wer"].iloc[-1]
    firsts = data.groupby("task")["text"].first()
    scores = [sentence_gleu([truth[task].split()], text.split()) for task, text in firsts.items()]
    assert rows["gleu"][0] == pytest.approx(100 * np.mean(scores))
