"""Several fields, the shortcuts that are not tokens, and the model that measures them."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import crowdsift
from crowdsift import Audit, InputError, InputTypeError, _core
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.counting import _counts
from crowdsift.artifacts.shortcuts import _many_copies
from tests.reference.audits import assert_same_audit
from tests.reference.pairs import PAIR, noise, pairs

pytestmark = pytest.mark.filterwarnings("ignore:.*are copies of another")


def audit(*data, **options):
    return crowdsift.audit(*data, **{"tokenizer": "words", **options})


def accuracy_of(found, field, shortcut):
    return found.shortcuts.set_index(["field", "shortcut"])["accuracy"][field, shortcut]


def test_each_field_has_the_table_that_it_has_alone():
    data = pairs()
    table = audit(data, text=PAIR).table
    assert table.columns[-1] == "field"
    for field in PAIR:
        own = table[table["field"] == field].drop(columns="field").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, audit(data[field], data["label"]).table)


def test_conflicts_are_counted_on_whole_rows():
    data = {"a": ["x", "x", "x y", "x", "q", "q"], "b": ["1", "2", "z", "y z", "r", "r"]}
    found = audit(pd.DataFrame(data | {"label": [0, 1] * 3}), text=["a", "b"])
    assert (found.n_conflicts, found.duplicates(exact=True)["row"].tolist()) == (1, [4, 5])


def test_fields_survive_merging_saving_and_pickling(tmp_path):
    data, options = pairs(), {"text": PAIR, "metadata": "annotator", "reference": "no"}
    whole = audit(data, **options)
    merged = audit(data[:150], **options) + audit(data[150:], **options)
    whole.save(tmp_path / "counts.parquet")
    loaded, unpickled = Audit.load(tmp_path / "counts.parquet"), pickle.loads(pickle.dumps(merged))
    for found in (merged, loaded, unpickled):
        assert_same_audit(found, whole)
    pd.testing.assert_frame_equal(unpickled.rows(), whole.rows())
    assert (loaded + whole).shortcut_model is None
    with pytest.raises(InputError, match="different fields"):
        whole + audit(data, **options | {"text": PAIR[::-1]})
    assert set(crowdsift.compare_audits([whole, loaded])["field"]) == set(PAIR)


@pytest.mark.parametrize(
    ("shortcut", "change"),
    [
        ("length", lambda text: f"{text} {text}"),
        ("casing", str.upper),
        ("punctuation", lambda text: text.replace(" ", ", ")),
        ("ending", lambda text: text + "。"),
    ],
)
def test_a_planted_shortcut_is_found(shortcut, change):
    data = noise()
    data["text"] = data["text"].where(data["label"] == "no", data["text"].map(change))
    found = audit(data)
    assert accuracy_of(found, "text", shortcut) == 1
    assert found.shortcut_model.accuracy > 0.95
    assert accuracy_of(found, "text", "length" if shortcut == "casing" else "casing") < 0.6


@pytest.mark.parametrize("unspaced", [False, True])
def test_overlap_is_found_though_no_field_has_a_clue(unspaced):
    found = audit(pairs(unspaced=unspaced), text=PAIR)
    assert accuracy_of(found, "hypothesis", "overlap with premise") > 0.95
    assert accuracy_of(found, "hypothesis", "this field alone") < 0.6
    assert found.shortcut_model.accuracy > 0.95
    values = found.shortcut_values.set_index(["field", "value", "label"]).sort_index()
    assert values.loc[("hypothesis", "100%", "yes"), "count"].item() == 200


def test_metadata_is_a_shortcut():
    data = noise()
    data["source"] = np.where(data["label"] == "yes", np.arange(len(data)) % 20, np.nan)
    found = audit(data, metadata="source")
    assert accuracy_of(found, "source", "metadata") > 0.95 > 0.6 > audit(data).shortcut_model.low
    assert found.shortcut_values["value"][0] == "(empty)"


def test_numbers_in_metadata_also_count_in_ranges():
    data = noise().sort_values("label").assign(time=[None, *np.linspace(1, 2, 399)])
    found = audit(data, metadata="time")
    assert accuracy_of(found, "time", "in ranges") > 0.95 > accuracy_of(found, "time", "metadata")
    assert found.shortcut_model.accuracy > 0.9


def test_an_audit_whose_files_are_gone_still_has_a_statement(tmp_path):
    noise().to_csv(path := tmp_path / "data.csv")
    found = crowdsift.audit_files(path, tokenizer="words")
    path.unlink()
    assert "Predictability" in found.statement()
    assert "files have changed" in found.verdict


@pytest.mark.parametrize("classes", [2, 3, 19])
def test_the_probabilities_are_those_of_logistic_regression(classes):
    random = np.random.default_rng(classes)
    columns = random.integers(25, size=(3, 1500), dtype=np.uint32)
    labels = np.where(random.random(1500) < 0.5, columns[0], columns[1]) % np.uint32(classes)
    blocks = [_core.Features.of_categories((codes, 25), 0.6) for codes in columns]
    names = to_buffers(pa.array(map(str, range(classes)), pa.large_string()))
    rows, folds = np.arange(1500, dtype=np.uint32), (np.arange(1500) % 5).astype(np.uint8)
    given = (names, np.arange(1501), labels), np.ones(classes)
    found = _core.cross_validate(blocks, given, rows, folds, 99, 2)[0][::2]
    matrix = np.hstack([np.eye(25)[codes] * 0.6 for codes in columns])
    # With two classes scikit-learn has one vector of weights, which halves the penalty.
    model = LogisticRegression(C=2 if classes == 2 else 1, fit_intercept=False)
    expected = model.fit(matrix[folds > 0], labels[folds > 0]).predict_proba(matrix[folds == 0])
    assert np.abs(found[folds == 0] - expected[np.arange(300), labels[folds == 0]]).mean() < 0.01


def test_copies_stay_in_one_fold_and_widen_the_interval():
    data = noise()
    spellings = [data["text"], data["text"].str.title(), data["text"] + "! "] * 2
    once = audit(data).shortcut_model
    copied = audit(pd.concat(data.assign(text=it) for it in spellings)).shortcut_model
    assert copied.low < 0.5 < copied.high
    assert copied.high - copied.low == pytest.approx(once.high - once.low, rel=0.1)


def test_a_premise_with_one_row_for_each_label_does_not_mislead_the_model():
    data = noise().rename(columns={"text": "hypothesis"})
    data["premise"] = np.repeat(noise(seed=5)["text"][:200].to_numpy(), 2)
    assert accuracy_of(audit(data, text=PAIR), "premise", "this field alone") == 0.5


def test_threads_order_and_trailing_spaces_change_nothing():
    data = noise(rows=4000, clue=0.3)
    expected = audit(data, n_jobs=1).rows()
    pd.testing.assert_frame_equal(audit(data, n_jobs=3).rows(), expected, check_exact=True)
    other = audit(data.assign(text=data["text"] + "  ")[::-1]).rows()[::-1]
    for column in ("probability", "keep"):
        assert other[column].tolist() == expected[column].tolist()


def test_several_labels_count_once_each():
    data = noise(clue=1)
    rows = audit(data["text"], [[it, it, "both"] for it in data["label"]]).rows()
    assert rows["label"][0] == ["both", "yes"]
    assert not rows["hard"].any()
    assert 0.7 < rows["probability"].min() <= rows["probability"].max() < 1


def test_past_the_memory_limit_a_stated_sample_is_used(monkeypatch):
    monkeypatch.setattr(_counts, "working_memory", lambda _: 2_000_000)
    data = noise(rows=6000, clue=1).sort_values("label")
    data.iloc[::500, 1] = ["no", "yes"] * 6
    found, parts = audit(data), [audit(data[at : at + 1000]) for at in range(0, 6000, 1000)]
    model = found.shortcut_model
    assert model == sum(parts[1:], parts[0]).shortcut_model
    assert 300 < model.n_texts < 2000
    assert model.baseline < 0.55 < 0.95 < model.accuracy
    assert f"sample of {model.n_texts:,} of the 6,000" in found.verdict
    monkeypatch.setattr(_many_copies, "BYTES_PER_ROW", 1000)
    for listing in (found.rows, found.duplicates):
        with pytest.raises(InputError, match="the figures on 6,000 rows would take"):
            listing()


@pytest.mark.parametrize(
    ("rows", "labels", "reason"), [(9, 2, "10 different"), (1001, 1001, "at most 1,000 labels")]
)
def test_without_a_model_the_reason_is_given(rows, labels, reason):
    found = audit(noise(rows=rows)["text"], np.arange(rows) % labels)
    assert found.shortcut_model is found.headline()["shortcut_accuracy"] is None
    assert reason in found.verdict
    with pytest.raises(InputError, match=reason):
        found.rows()


def test_a_reference_gives_the_audit_of_each_label_with_it_alone():
    data = noise(clue=0.5)
    data.loc[::3, "label"] = "other"
    table = audit(data, reference="no").table
    assert set(table["label"]) == {"other", "yes"}
    alone = audit(data[data["label"] != "other"]).top("yes", None)
    own = table[table["label"] == "yes"].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        own.loc[:, :"p_value"].drop(columns="score"), alone.loc[:, :"p_value"].drop(columns="score")
    )
    with pytest.raises(InputError, match="no text has the label 'maybe'"):
        audit(data, reference="maybe")
    with pytest.raises(InputError, match="each text has one label"):
        audit(["a", "b"], [[0, 1], [0]], reference=0)


class Dataset:
    """The parts of a Hugging Face `Dataset` that an audit uses."""

    def __init__(self, **columns):
        self.data = pa.table(columns)
        self.features = {"label": type("ClassLabel", (), {"names": ["no", "yes"]})}

    def with_format(self, kind):
        return self.data


def test_the_splits_of_a_data_set_are_audited_together():
    texts = noise()["text"].tolist()
    train = Dataset(text=texts[:300], label=[1, 0] * 150)
    splits = {"train": train, "test": Dataset(text=["new", texts[7].upper()], label=[-1, 0])}
    with pytest.raises(InputError, match="split 'test': labels, row 0"):
        audit(splits)
    found = audit(splits, missing="drop")
    assert found.labels.to_dict() == {"no": 151, "yes": 150}
    assert found.duplicates()[["row", "split"]].to_numpy().tolist() == [[7, "train"], [301, "test"]]


def test_tables_of_any_kind_and_mistakes_in_naming_their_columns():
    polars, data = pytest.importorskip("polars"), noise()
    for table in (data, pa.Table.from_pandas(data), polars.from_pandas(data)):
        assert_same_audit(audit(table), audit(data["text"], data["label"]))
    for options, message in [
        ({"text": "body"}, "no column is named 'body'"),
        ({"text": ["text", "text"]}, "only once"),
        ({"metadata": "label"}, "cannot also be"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(data, **options)
    with pytest.raises(InputTypeError, match="and their labels"):
        audit(data["text"])


def test_a_row_is_missing_only_if_all_its_fields_are():
    data = pd.DataFrame({"a": [None, None, "x"], "b": [None, "y", None], "label": [0, 0, 1]})
    found = audit(data, text=["a", "b"], missing="drop")
    assert (found.n_dropped, found.examples("y", 0, field="b")["row"].tolist()) == (1, [1])
