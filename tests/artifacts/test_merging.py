"""Audits of batches add up to the audit of the whole, also through a file."""

import json
import pickle
import re
from functools import reduce
from operator import add

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crowdsift
from crowdsift import Audit
from crowdsift.errors import InputError
from tests.reference.artifacts import conflicts
from tests.reference.audits import assert_same_audit

pytestmark = pytest.mark.filterwarnings("ignore::crowdsift.errors.CrowdsiftWarning")

rows = st.tuples(st.text("ab cé", max_size=8), st.lists(st.sampled_from("xyz"), max_size=2))


def audit_of(batch):
    texts, labels = [text for text, _ in batch], [label for _, label in batch]
    return crowdsift.audit(
        texts, labels, tokenizer="words", ngrams=3, stopwords=["c"], missing="drop"
    )


@settings(max_examples=30)
@given(st.lists(st.lists(rows, max_size=25), min_size=1, max_size=4))
def test_batches_merge_to_the_whole(tmp_path_factory, batches):
    path = tmp_path_factory.mktemp("counts") / "counts.parquet"
    audit_of(batches[0]).save(path)
    merged = reduce(add, map(audit_of, batches[1:]), Audit.load(path))
    whole = audit_of([row for batch in batches for row in batch])
    assert_same_audit(merged, whole, len(batches) > 1)
    assert_same_audit(pickle.loads(pickle.dumps(merged)), whole, len(batches) > 1)
    assert_same_audit(reduce(add, map(audit_of, batches)), whole)


@pytest.mark.parametrize(("size", "words"), [(130_000, 1), (16_000, 400)])
def test_a_sample_at_its_budget_merges_exactly(size, words):
    batch = [(f"t{n % (size - 99)}" + " u" * words, "xyz"[n % 7 % 3]) for n in range(size)]
    whole = audit_of(batch)
    parts = [audit_of(batch[start::40]) for start in range(40)]
    assert_same_audit(reduce(add, parts), whole)
    assert whole.predictability.n_held_out < 0.18 * size
    assert whole.n_conflicts == conflicts(*zip(*batch, strict=True)) > 0


def test_examples_of_merged_audits_count_rows_through():
    merged = audit_of([("a", []), ("a", "x")]) + audit_of([("b", "x"), ("b a", "x")])
    assert merged.examples("a", "x")["row"].tolist() == [1, 3]


def splitter(separator):
    return lambda text: text.split(separator)


@pytest.mark.parametrize(
    ("option", "one", "other"),
    [
        ("tokenizer", "words", "bert-base-uncased"),
        ("tokenizer", lambda text: text.split(), lambda text: text.lower().split()),
        ("tokenizer", splitter(" "), splitter(",")),
        ("tokenizer", re.compile(r"\w+").findall, re.compile(r"\S+").findall),
        ("ngrams", 1, 2),
        ("min_count", 1, 2),
        ("stopwords", "en", "de"),
        ("special_tokens", [], ["a"]),
        ("emojis", "keep", "merge"),
    ],
)
def test_different_options_are_refused(option, one, other):
    first, second = (
        crowdsift.audit(["a"], [1], **{"tokenizer": "words", option: v}) for v in (one, other)
    )
    assert (first + first).n_texts == 2
    with pytest.raises(InputError, match=f"cannot merge audits made with different {option}"):
        first.merge(second)


def test_a_loaded_audit_masks_with_its_tokenizer(tmp_path):
    path = tmp_path / "counts.parquet"
    crowdsift.audit(["a b"], [1]).save(path)
    assert Audit.load(path).remove(["A b"], ["a"]) == [" b"]
    with pytest.raises(InputError, match="no texts to show"):
        Audit.load(path).examples("a", 1)
    crowdsift.audit(["a b"], [1], tokenizer=splitter(",")).save(path)
    assert Audit.load(path, tokenizer=splitter(",")).remove(["a,b"], ["a"]) == [",b"]
    with pytest.raises(InputError, match="is a Python object"):
        Audit.load(path).remove(["a"], ["a"])
    with pytest.raises(InputError, match="differs from the audit's"):
        Audit.load(path, tokenizer="words")


def test_files_that_are_not_sound_audits_are_refused(tmp_path):
    path = tmp_path / "counts.parquet"
    with pytest.raises(InputError, match="No such file"):
        Audit.load(path)
    audit_of([("a b", "x"), ("a", "y")]).save(path)
    table, content = pq.read_table(path), path.read_bytes()
    header = json.loads(table.schema.metadata[b"crowdsift.audit"])
    newer = {"crowdsift.audit": json.dumps(header | {"version": 4})}
    inflated = [9 if row["kind"] == "pair" else row["count"] for row in table.to_pylist()]
    for broken, message in [
        (table.replace_schema_metadata(), "is not a saved audit"),
        (table.replace_schema_metadata(newer), "format version 4"),
        (table.set_column(3, "count", pa.array(inflated, pa.uint64())), "counts that agree"),
        (table.slice(1), "the total first"),
        (table.drop_columns("hash"), "cannot be read"),
    ]:
        pq.write_table(broken, path)
        with pytest.raises(InputError, match=message):
            Audit.load(path)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="cannot be read"):
        Audit.load(path)


def test_whole_numbers_stay_one_label_when_a_gap_makes_them_floats():
    texts, options = ["a", "a b", "c", "d"], {"tokenizer": "words", "missing": "drop"}
    first, second = (
        crowdsift.audit(texts, pd.Series(labels), **options)
        for labels in ([1, 1, 0, None], [1, 1, 0, 0])
    )
    assert (first + second).labels.to_dict() == {"0": 3, "1": 4}
    assert first.top(1.0).equals(first.top(1))
