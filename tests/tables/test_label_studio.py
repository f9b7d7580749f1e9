import pytest

from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables import (
    read_answers,
    read_texts,
    scan_answers,
    scan_texts,
)

pytestmark = pytest.mark.filterwarnings("error::crowdsift.errors.CrowdsiftWarning")


def typed(*entries, name="said", **place):
    return {"from_name": name, "type": "textarea", "value": {"text": list(entries), **place}}


def chosen(value, kind="choices"):
    return {"from_name": "mood", "type": kind, "value": {kind: value}}


def annotation(number, *result, **more):
    return {"id": number, "completed_by": number, "result": list(result), **more}


def task(*annotations, number=1, **data):
    return {"id": number, "data": data or {"audio": "/a.wav"}, "annotations": list(annotations)}


def flat(**cells):
    return {"id": 1, "annotator": 1, "annotation_id": 1, "audio": "/a.wav", **cells}


BOXES = [{"x": x, "y": y, "width": 9, "height": 5} for x, y in [(5, 60), (40, 10), (5, 11)]]
TIMES = [{"start": start, "end": 99} for start in (10, 9, 0.5)]
POLYGONS = [{"points": [[0, y], [9, y], [9, y + 2]]} for y in (30, 20, 10)]


@pytest.mark.parametrize("places", [BOXES, TIMES, POLYGONS])
@pytest.mark.parametrize("name", ["full.json", "min.json", "a.csv", "inside.csv"])
def test_regions_are_read_in_order(save_json, name, places):
    words = ["three", "two", "one"]
    result = [typed(word, **place) for word, place in zip(words, places, strict=True)]
    record = flat(labels=[place | {"labels": ["Speech"]} for place in places], said=words)
    if name == "inside.csv":
        record = flat(said=[it["value"] for it in result])
    path = save_json([task(annotation(1, *result)) if name == "full.json" else record], name)
    assert read_answers(path)["text"].tolist() == ["one\ntwo\nthree"]


def test_an_order_that_cannot_be_known_is_named(save_json):
    with pytest.warns(CrowdsiftWarning, match="export the full JSON"):
        read_answers(save_json([flat(labels=TIMES, said=["b", "a"])], "a.csv"))
    cut_short = flat(labels='[{"start": 5, "end', said=["b", "a"])
    with pytest.warns(CrowdsiftWarning, match="regions in 'labels' are damaged"):
        read_answers(save_json([cut_short], "a.csv"), text="said")


def test_the_last_edit_of_an_annotation_counts_once(save_json, rows):
    old = annotation(1, typed("red fix"), updated_at="2020-01-06T10:00:00Z")
    new = annotation(1, typed("red fox"), updated_at="2020-01-10T10:00:00.5Z")
    friday = save_json([task(new, annotation(2, typed("red fox")))], "friday.json")
    scan = scan_answers([friday, save_json([task(old)], "monday.json")])
    assert rows(scan) == [["1", "1", "red fox"], ["1", "2", "red fox"]]
    assert scan.summary.left_out == {"exported again": 1}
    assert len(read_answers(save_json([task(old), task(new)]))) == 1


def test_two_installations_may_use_the_same_ids(save_json):
    exports = [task(annotation(1, typed("a"), created_at=day)) for day in ("01-06", "01-07")]
    assert len(read_answers([save_json([it], f"{n}.json") for n, it in enumerate(exports)])) == 2


def test_rejected_annotations_are_left_out(save_json):
    no, yes = {"id": 1, "accepted": False}, {"id": 2, "accepted": True}
    annotations = [
        annotation(1, typed("zzz"), reviews=[no], last_action="rejected"),
        annotation(2, typed("zzz"), reviews=[no]),
        annotation(3, typed("red fox"), reviews=[yes, no]),
        annotation(4, typed("red fox"), reviews=[no], last_action="updated"),
    ]
    frame = read_answers(save_json([task(*annotations)]))
    assert frame["worker"].tolist() == ["3", "4"]
    assert frame.attrs["summary"]["left_out"] == {"rejected": 2}


def test_ground_truth_is_gold(save_json, rows):
    crowd, truth = annotation(1, typed("blue door")), annotation(2, typed("red fox"))
    assert scan_answers(save_json([task(crowd, truth)])).gold is None
    scan = scan_answers(save_json([task(crowd, truth | {"ground_truth": True})]))
    assert (rows(scan.gold), scan.gold.files) == ([["1", "red fox"]], [])
    both = task(*(it | {"ground_truth": True} for it in (crowd, truth)))
    with pytest.warns(CrowdsiftWarning, match="two different true answers for '1'"):
        assert scan_answers(save_json([both])).gold is None


def test_a_task_without_annotations_casts_no_blank_vote(save_json, rows):
    path = save_json([task(annotation(1, typed("a")), annotation(2)), task(number=2)])
    scan = scan_answers(path, blanks="vote", marks_empty=True)
    assert rows(scan) == [["1", "1", "a"], ["1", "2", ""], ["2", None, None]]


@pytest.mark.parametrize(
    ("kind", "value", "label"),
    [
        ("taxonomy", [["good"]], "good"),
        ("taxonomy", [["a", "b"], ["c"]], ["a > b", "c"]),
        ("rating", 4, "4"),
        ("choices", ["a", "b"], ["a", "b"]),
    ],
)
@pytest.mark.parametrize("name", ["full.json", "min.json", "a.csv"])
def test_labels(save_json, name, kind, value, label):
    record = flat(sentence="fine", mood=[{kind: value}])
    if name == "full.json":
        record = task(annotation(1, chosen(value, kind)), sentence="fine")
    assert read_texts(save_json([record], name)).values.tolist() == [["fine", label]]
    assert read_answers(save_json([record], name), label="mood")["label"].tolist() == [label]


@pytest.mark.parametrize("key", ["sentence", "body"])
def test_an_audit_reads_the_task_and_not_a_comment(save_json, key):
    labelled = annotation(1, chosen(["good"]), typed("checked", name="comment"))
    path = save_json([task(labelled, **{key: "a thing"})])
    assert read_texts(path, label="mood").values.tolist() == [["a thing", "good"]]
    with pytest.raises(InputError, match=r"'body'.*'comment'.*--text"):
        read_texts(save_json([flat(body="a thing", comment="checked", label="good")], "a.csv"))


def test_three_annotations_are_judgments_of_one_text(save_json, rows):
    path = save_json([task(*(annotation(n, chosen(["good"])) for n in range(3)), sentence="a")])
    judgments = scan_texts(path, text="data.sentence", label="mood").judgments
    assert rows(judgments) == [["1", worker, ["good"], "a"] for worker in "012"]


def test_the_tasks_own_text_is_not_taken_for_the_answer(save_json):
    ticked = save_json([flat(caption="a thing", marked={"choices": ["a", "b"]})], "a.csv")
    assert read_answers(ticked)["label"].tolist() == [["a", "b"]]
    with pytest.raises(InputError, match="cannot read 'marked': its drawings"):
        read_answers(save_json([flat(caption="a thing", marked=BOXES)], "a.csv"))
