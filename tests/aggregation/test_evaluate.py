import pandas as pd
import pytest

import crowdsift
from crowdsift import InputError, evaluate, word_error_rate
from crowdsift.aggregation.pipeline._registry import METHODS
from tests.reference.crowds import invented_answers

DATA, TRUTH = invented_answers()


def rates(found):
    return found.set_index("method")["wer"].to_dict()


def test_files_and_frames_give_each_methods_own_error(tmp_path):
    DATA.to_csv(tmp_path / "in.csv", index=False)
    TRUTH.rename_axis("task").rename("truth").to_csv(tmp_path / "gold.csv")
    found = evaluate(tmp_path / "in.csv", tmp_path / "gold.csv", tmp_path / "out.csv")
    assert sorted(found["method"]) == sorted(
        name for name, make in METHODS.items() if make()._method().kind.name == "text"
    )
    assert found["wer"].is_monotonic_increasing
    assert rates(pd.read_csv(tmp_path / "out.csv")) == pytest.approx(rates(found))
    numbered = DATA.assign(task=DATA["task"].str[1:].astype(int))
    assert rates(evaluate(numbered, dict(enumerate(TRUTH)))) == pytest.approx(rates(found))
    texts = crowdsift.Consensus().fit_predict(DATA)
    assert rates(found)["consensus"] == 100 * word_error_rate(TRUTH, texts, average="tasks")


def test_estimators_and_parameters():
    found = evaluate(DATA, TRUTH, methods=[crowdsift.TextRASA(crowdsift.NgramEncoder(2)), "rasa"])
    assert found["method"].tolist() == ["rasa", "TextRASA(encoder=NgramEncoder(dimensions=2))"]
    assert found["wer"][0] < found["wer"][1]
    with_parameter = rates(evaluate(DATA, TRUTH, parameters={"encoder": crowdsift.NgramEncoder(2)}))
    assert with_parameter.keys() == {"rasa", "hrrasa"}
    assert with_parameter["rasa"] == found["wer"][1]
    with pytest.raises(InputError, match="none of the methods has a parameter 'depth'"):
        evaluate(DATA, TRUTH, parameters={"depth": 1})
    with pytest.raises(InputError, match="no task of the gold"):
        evaluate(DATA, {"absent": "text"})


@pytest.mark.parametrize(("blanks", "wer"), [("abstain", 50), ("vote", 0)])
def test_an_empty_true_text_is_judged_too(tmp_path, blanks, wer):
    (tmp_path / "in.csv").write_text("task,worker,text\na,1,\na,2,\na,3,oak\nb,1,elm\n")
    (tmp_path / "gold.csv").write_text("task,truth\na,\nb,elm\n")
    options = {"methods": ["consensus", "plurality"], "blanks": blanks, "empty_gold": "nothing"}
    for answers in (tmp_path / "in.csv", pd.read_csv(tmp_path / "in.csv")):
        found = evaluate(answers, tmp_path / "gold.csv", **options)
        assert found[["wer", "tasks"]].to_numpy().tolist() == [[wer, 2]] * 2
