"""What `audit` takes, and what it refuses."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import crowdsift
from crowdsift.errors import CrowdsiftWarning, InputError, InputTypeError

TEXTS = ["good film", "bad\0film", "good good", ""]
LABELS = [1, 2, 1, 2]


def audit(texts=TEXTS, labels=LABELS, **options):
    return crowdsift.audit(texts, labels, **{"tokenizer": "words", **options})


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        lambda values: np.array(values, object),
        lambda values: np.array(values[::-1])[::-1],
        lambda values: pd.Series(values, index=[7, 7, 0, 3]),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.Series(values).convert_dtypes(),
        lambda values: pa.array(values[:1] + values)[1:],
        lambda values: pa.chunked_array([values[:1], values[1:]]),
        lambda values: pa.array(values).dictionary_encode(),
        pl.Series,
    ],
)
@pytest.mark.parametrize("labels", [LABELS, ["1", "2", "1", "2"]])
def test_any_column_by_position(column, labels):
    assert audit(column(TEXTS), column(labels)).table.equals(audit().table)


@pytest.mark.parametrize(
    "labels",
    [
        [[1, 2], 2, ("1", 1), {2}],
        pd.Series([np.array([2, 1]), [2], [1], [2]]),
        pa.array([[9], [1, 2], [2], [1, 1], [2]])[1:],
        pl.Series([["1", "2"], ["2"], ["1"], ["2"]]),
        pl.Series([["1", "2"], ["2"], ["1"], ["2"]], dtype=pl.List(pl.Categorical)),
    ],
)
def test_several_labels_to_a_text(labels):
    found = audit(labels=labels)
    assert (found.n_texts, found.labels.to_dict()) == (4, {"1": 2, "2": 3})
    film = found.table[found.table["token"] == "film"]
    assert film[["count", "token_count"]].values.tolist() == [[1, 2], [2, 2]]


def test_labels_compare_as_strings():
    assert audit(labels=[1.0, "1", "1.0", True]).labels.to_dict() == {"1": 3, "True": 1}
    assert audit(labels=["a\0b", "a\0c", "a", "a"]).labels.tolist() == [2, 1, 1]
    assert audit(labels=np.array(LABELS, ">i4")).labels.to_dict() == {"1": 2, "2": 2}


@pytest.mark.parametrize(
    "labels",
    [
        [1, 2, None, 2],
        [1, 2, float("nan"), 2],
        pd.Series([1, 2, None, 2], dtype="Int64"),
        pd.Series(["1", "2", None, "2"], dtype="category"),
        pa.array([1, 2, None, 2]),
        [[1], [2], [], [2]],
        pa.array([[1], [2], [1, None], [2]]),
        pa.array([[1], [2], None, [2]]),
    ],
)
def test_missing_labels(labels):
    with pytest.raises(InputError, match="labels, row 2 is null"):
        audit(labels=labels)
    found = audit(labels=labels, missing="drop")
    assert (found.n_texts, found.n_dropped, found.labels.to_dict()) == (3, 1, {"1": 1, "2": 2})


def test_dropped_texts_keep_the_rows_of_the_others():
    texts, labels = [None, "a", "b"], ["gone", "x", "y"]
    with pytest.raises(InputError, match="texts, row 0 is null"):
        audit(texts, labels)
    found = audit(texts, labels, missing="drop")
    assert found.labels.to_dict() == {"x": 1, "y": 1}
    assert found.examples("b", "y")["row"].tolist() == [2]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"texts": ["a", 5, "b", "c"]}, InputTypeError, "texts, row 1"),
        ({"texts": ["a", "b", "c", "\ud800"]}, InputError, "texts, row 3 holds a lone surrogate"),
        ({"texts": "text"}, InputTypeError, "sequence"),
        ({"labels": [["a", "b"], ["\ud800"], ["a"], ["a"]]}, InputError, "labels, row 1 holds"),
        ({"labels": [1, 2]}, InputError, "4 rows and labels has 2"),
        ({"labels": np.eye(4)}, InputTypeError, "one dimension"),
        ({"ngrams": 4}, InputError, "ngrams must be from 1 to 3"),
        ({"min_count": 0}, InputError, "min_count"),
        ({"stopwords": "klingon"}, InputError, "not 'klingon'"),
        ({"stopwords": [1]}, InputTypeError, "stopwords, row 0"),
        ({"special_tokens": "[URL]"}, InputTypeError, "collection"),
        ({"emojis": True}, InputError, "keep, merge, plain"),
        ({"missing": "skip"}, InputError, "raise, drop"),
        ({"n_jobs": 0}, InputError, "n_jobs"),
        ({"tokenizer": 3}, InputTypeError, "tokenizer must be"),
        ({"tokenizer": str.lower}, InputTypeError, "row 0: the tokenizer gave str"),
        ({"tokenizer": lambda text: [text or 0]}, InputTypeError, "texts, row 3: the tokenizer"),
        ({"tokenizer": str.split, "special_tokens": ["a"]}, InputError, "cannot be added"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        audit(**options)


def test_a_folder_without_a_tokenizer(tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        audit(tokenizer=tmp_path)


def test_no_texts(tmp_path):
    found = audit([], [])
    assert (found.n_texts, found.n_conflicts, found.predictability) == (0, 0, None)
    assert found.table.columns.equals(audit().table.columns)
    found.save(tmp_path / "empty.parquet")
    assert (crowdsift.Audit.load(tmp_path / "empty.parquet") + audit()).table.equals(audit().table)


def test_one_label_warns_and_gives_no_nan():
    with pytest.warns(CrowdsiftWarning, match="same label"):
        table = audit(["a b", "a"], ["x", "x"]).table
    assert table.loc[:, "score":].values.tolist() == [[0] * 6 + [1, 1]] * 2


@pytest.mark.parametrize("empty", ["", " \t"])
def test_an_empty_label_is_missing(empty):
    with pytest.raises(InputError, match="labels, row 1 is null or empty"):
        audit(["a b", "a"], ["x", empty])
    assert audit(["a b", "a", "c"], ["x", empty, "y"], missing="drop").n_dropped == 1


def test_stop_words_are_blind_to_case_and_word_marks():
    found = crowdsift.audit(
        ["ĠThe ▁UND Haus", "und Boot"], [1, 2], tokenizer=str.split, stopwords={"THE", "und"}
    )
    assert set(found.table["token"]) == {"Haus", "Boot"}
    assert set(audit(["Und Haus 1", "der"], [1, 2], stopwords="de").table["token"]) == {"haus"}


@pytest.mark.parametrize(
    ("emojis", "tokens"),
    [("keep", {"😀": 1, "👍🏽": 2}), ("merge", {"[EMOJI]": 2}), ("plain", {"[UNK]": 2})],
)
def test_emoji_handling(emojis, tokens):
    found = audit(["😀👍🏽", "👍🏽", ""], [1, 1, 2], tokenizer="bert-base-uncased", emojis=emojis)
    assert found.table.set_index("token")["count"].to_dict() == tokens


def test_top():
    found = audit(["a b"] * 5 + ["a c"] * 2 + ["a", "c"], ["x"] * 7 + ["y"] * 2)
    assert found.top("x", 2, by="count")["token"].tolist() == ["a", "b"]
    assert found.top("x", by="p_value")["p_value"].is_monotonic_increasing
    assert found.top("x", by="g2")["g2"].is_monotonic_decreasing
    with pytest.raises(InputError, match="no text has the label 'z'; the labels are: 'x', 'y'"):
        found.top("z")
    with pytest.raises(InputError, match="by must be one of"):
        found.top("x", by="size")


def test_stop_words_are_blind_to_the_form_of_an_apostrophe():
    found = crowdsift.audit(
        ["I don’t swim", "I don't fly"], [0, 1], tokenizer="words", stopwords=["i", "don't"]
    )
    assert found.table["token"].tolist() == ["swim", "fly"]


def test_bytes_that_are_not_utf_8_are_named_by_their_row():
    rows = [b"some words"] * 30_000
    rows[25_000] = b"caf\xe9"
    texts = pa.array(rows, pa.large_binary()).view(pa.large_string())
    with pytest.raises(InputError, match="row 25000 is not valid UTF-8"):
        audit(texts, [0, 1] * 15_000)


@pytest.mark.filterwarnings("ignore::crowdsift.CrowdsiftWarning")
def test_counts_hold_beyond_the_tokens_that_fit_the_cache_and_the_counters():
    texts = [" ".join(f"w{text}x{word}" for word in [*range(700), 0]) for text in range(100)] * 2
    labels = [[text % 40, 40] for text in range(100)] * 2
    table = audit(texts, labels).table
    assert len(table) == 2 * 70_000
    assert set(table["count"]) == set(table["token_count"]) == {2}
    own = table[table["label"] != "40"]
    assert (own["token"].str.extract(r"w(\d+)x")[0].astype(int) % 40).equals(
        own["label"].astype(int)
    )
