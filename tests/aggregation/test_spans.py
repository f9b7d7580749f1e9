import io
import json
from collections import Counter
from itertools import combinations

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdsift import (
    InputError,
    LabelConsensus,
    SpanConsensus,
    aggregate_files,
    evaluate,
    read_answers,
)
from tests.reference.kinds import invented_spans, one_task, span, span_f1, triples

SPANS = st.builds(
    lambda a, n, label: span(a, a + n, label),
    st.integers(0, 12),
    st.integers(1, 5),
    st.sampled_from("AB"),
)
CROWDS = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 3), st.lists(SPANS, max_size=4)),
    min_size=1,
    max_size=10,
)


def characters(spans):
    return [(at, it["label"]) for it in spans for at in range(it["start"], it["end"])]


def overlap(spans):
    return any(a["start"] < b["end"] and b["start"] < a["end"] for a, b in combinations(spans, 2))


def test_real_entities(data_dir):
    folder = data_dir / "spans" / "entities"
    found = evaluate(folder / "answers.jsonl", folder / "gold.jsonl").set_index("method")["f1"]
    assert found["span-consensus"] >= 75
    assert found["span-vote"] == pytest.approx(67.5, abs=0.5)


def test_long_spans_in_characters_beat_a_vote_by_character():
    data, truth = invented_spans(tasks=80, length=120, slack=15)
    marks = data.groupby("task")["spans"].agg(
        lambda own: Counter(it for spans in own for it in characters(spans))
    )
    vote = marks.map(
        lambda own: [span(at, at + 1, label) for (at, label), n in own.items() if n > 2]
    )
    found = SpanConsensus().fit_predict(data)
    assert span_f1(found, truth, characters) > span_f1(vote, truth, characters) + 3


@given(CROWDS, st.lists(SPANS, max_size=2), st.booleans())
def test_results_are_well_formed_and_keep_to_the_marks(rows, by_everyone, has_gold):
    data = pd.DataFrame(
        [(task, worker, own + by_everyone) for task, worker, own in rows],
        columns=["task", "worker", "spans"],
    )
    gold = {9: [span(0, 4, "A"), span(2, 6, "B")]} if has_gold else None
    data.loc[len(data)] = [9, 0, [span(1, 3, "C")]]
    found = SpanConsensus().fit(data, gold)
    assert found.confidence_.between(0, 1).all()
    for task, answers in data[:-1].groupby("task")["spans"]:
        own = found.spans_[task]
        assert triples(own) == sorted(set(triples(own)))
        assert all(it["start"] < it["end"] and 0 <= it["confidence"] <= 1 for it in own)
        assert set(triples(own)) >= set.intersection(*(set(triples(it)) for it in answers))
        assert {at for at, _ in characters(own)} <= {
            at for it in answers for at, _ in characters(it)
        }
        assert not overlap(own) or has_gold or data["spans"].map(overlap).any()


ANN, BOB, ALL = span(0, 3, "PER"), span(8, 11, "PER"), span(0, 11, "EVENT")


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([[ANN], [BOB], []], []),
        ([[ANN], [ANN, BOB], []], [ANN]),
        ([[ANN], [span(0, 7, "PER")], [ANN]], [ANN]),
        ([[ANN, ALL], [ANN, ALL], [ALL]], [ANN, ALL]),
        ([[ALL, span(4, 7, "EVENT")]] * 2 + [[ALL]], [ALL, span(4, 7, "EVENT")]),
    ],
)
def test_small_tasks_follow_the_majority(answers, expected):
    assert triples(SpanConsensus().fit_predict(one_task("spans", answers))["t"]) == triples(
        expected
    )


def test_workers_are_scored_against_the_results_and_each_other():
    found = SpanConsensus().fit(one_task("spans", [[ANN, BOB], [ANN, BOB], [ANN]]))
    assert found.workers_["recall"].tolist() == [1, 1, 0.5]
    assert (found.agreeing_["t"], found.agreement_) == (2, pytest.approx(2 * 4 / 10))


def words_of(answer, **columns):
    rows = one_task("spans", [answer] * 2, **{name: [it] * 2 for name, it in columns.items()})
    sources = (
        rows,
        io.StringIO(rows.to_csv(index=False)),
        io.StringIO(rows.to_json(orient="records")),
    )
    found = [aggregate_files(it, spans="spans").results["spans"][0] for it in sources]
    assert found[0] == found[1] == found[2] == SpanConsensus().fit_predict(rows)["t"]
    return [(it["start"], it["end"], it["label"], it["text"]) for it in found[0]]


@pytest.mark.parametrize(
    "tags",
    [
        ["B-P", "I-P", "O", "B-P", "B-L"],
        ["I-P", "I-P", "O", "I-P", "I-L"],
        ["B-P", "L-P", "O", "U-P", "S-L"],
        "B-P I-P O B-P B-L",
    ],
)
def test_tags_count_tokens(tags):
    expected = [(0, 2, "P", "Ann Lee"), (3, 4, "P", "Bob"), (4, 5, "L", "Rome")]
    assert words_of(tags, tokens=["Ann", "Lee", "met", "Bob", "Rome"]) == expected
    assert words_of(tags, text=" Ann Lee  met Bob Rome") == expected
    assert words_of(tags, text="Too short") == [(*it[:3], None) for it in expected]


@pytest.mark.parametrize(
    "item",
    [
        BOB,
        [8, 11, "PER"],
        {"start_offset": 8, "end_offset": 11, "label": "PER"},
        {"start": 8.0, "end": 11, "labels": ["PER"]},
    ],
)
def test_spellings_of_a_span(item):
    assert words_of([item], text="Ann met Bob") == [(8, 11, "PER", "Bob")]
    assert words_of([item], text="Ann") == [(8, 11, "PER", None)]


TEXT = "😀😀 Ann met Bob"


def lines(*records):
    return io.StringIO("".join(json.dumps(it) + "\n" for it in records))


def label_studio(start):
    result = {
        "from_name": "n",
        "type": "labels",
        "value": {"start": start, "end": start + 3, "text": "Ann", "labels": ["P"]},
    }
    annotations = [{"completed_by": n, "result": [result] * (n < 2)} for n in range(3)]
    return {"id": 1, "data": {"body": TEXT}, "annotations": annotations}


def argilla(start):
    responses = [{"value": [span(start, start + 3, "P")], "user_id": it} for it in "ab"]
    return {"id": 1, "fields": {"body": TEXT}, "responses": {"n": responses}}


@pytest.mark.parametrize("start", [3, 5], ids=["characters", "UTF-16"])
@pytest.mark.parametrize("record", [label_studio, argilla])
def test_offsets_after_emoji_become_those_of_python(record, start):
    (found,) = aggregate_files(lines(record(start))).results["spans"][0]
    assert (found["start"], found["end"], found["text"]) == (3, 6, "Ann")


def test_a_worker_who_marks_nothing_in_label_studio_has_answered():
    assert read_answers(lines(label_studio(3)))["spans"].map(len).tolist() == [1, 1, 0]


def test_doccano(tmp_path):
    def save(worker, *answers):
        records = (
            {"id": n, "text": TEXT, "label": it, "Comments": []} for n, it in enumerate(answers)
        )
        (tmp_path / f"{worker}.jsonl").write_text(lines(*records).read())

    save("admin", [], [], [])
    save("ann", [[5, 8, "P"]], [[13, 16, "P"]], [[5, 8, "P"]])
    save("bob", [[5, 8, "P"]], [[13, 16, "P"]], [])
    found = aggregate_files(tmp_path, worker_from_file=True).results
    assert [own[0]["text"] for own in found["spans"][:2]] == ["Ann", "Bob"]
    assert found["answers"].tolist() == [2, 2, 2]
    save("cy", [[5, 8, "P"]], [], [])
    with pytest.raises(InputError, match="--blanks abstain"):
        aggregate_files(tmp_path, worker_from_file=True)
    assert aggregate_files(tmp_path, worker_from_file=True, blanks="abstain").results[
        "answers"
    ].tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    "answer",
    [[span(5, 5, "A")], [span(-1, 2, "A")], [{"start": 0.5, "end": 2}], [{"x": 1}], ["PER"]],
)
def test_a_bad_span_is_an_error_with_its_line(answer):
    rows = ({"task": 1, "worker": n, "spans": it} for n, it in enumerate([[], answer]))
    with pytest.raises(InputError, match="line 2"):
        aggregate_files(lines(*rows))


def test_tags_must_line_up_and_are_no_labels():
    with pytest.raises(InputError, match="different numbers of tags"):
        SpanConsensus().fit(one_task("spans", [["B-P", "O"], ["B-P", "O", "O"]]))
    with pytest.raises(InputError, match="SpanConsensus"):
        LabelConsensus().fit(one_task("label", [["B-P", "O"], ["O", "B-P"]]))
