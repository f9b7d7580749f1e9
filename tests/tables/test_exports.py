import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables import (
    read_answers,
    read_texts,
    scan_answers,
    scan_texts,
)

pytestmark = pytest.mark.filterwarnings("error::crowdsift.errors.CrowdsiftWarning")


def turk(**cells):
    return {"HITId": "h", "WorkerId": "w", "AssignmentStatus": "Approved", "Input.text": "a"} | {
        f"Answer.{name}": cell for name, cell in cells.items()
    }


def test_turk_writes_braces_for_an_empty_box(save_json):
    path = save_json([turk(text="{}"), turk(text="a|b")], "a.csv")
    assert read_answers(path)["text"].tolist() == ["a|b"]
    assert read_answers(path, blanks="vote")["text"].tolist() == ["", "a|b"]
    assert read_answers(path, label="Answer.text")["label"].tolist() == [["a", "b"]]


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        ({"topic": "good|long"}, ["good", "long"]),
        ({"topic.label": "good"}, "good"),
        ({"topic.good": "true", "topic.bad": "false"}, "good"),
        ({"taskAnswers": [{"topic": {"label": "good"}}]}, "good"),
        ({"taskAnswers": [{"topic": {"labels": ["good", "long"]}}]}, ["good", "long"]),
        ({"taskAnswers": [{"topic": {"good": True, "bad": False}}]}, "good"),
    ],
)
def test_turk_labels(save_json, cells, label):
    path = save_json([turk(**cells)], "a.csv")
    assert read_texts(path, label="topic").values.tolist() == [["a", label]]
    assert read_answers(path, label="Answer.*")["label"].tolist() == [label]


def test_a_rejected_task_keeps_its_row(save_json, rows):
    submitted = turk(text="zzz") | {"AssignmentId": "1", "AssignmentStatus": "Submitted"}
    later = save_json([submitted | {"AssignmentStatus": "Rejected"}], "a.csv")
    scan = scan_answers([later, save_json([submitted], "b.csv")], marks_empty=True, keep="Input.*")
    assert rows(scan) == [["h", "", None, "a"]]
    assert scan.summary.left_out == {"rejected": 1, "exported again": 1}


def test_figure_eight(save, rows):
    path = save(
        "_unit_id,_id,_tainted,_trust,_worker_id,wording,boxes,text,wording_gold\n"
        '1,11,false,0.9,5,red fox,"b\na",up,\n1,12,TRUE,0.3,6,zzz,a,up,\n'
        "2,13,true,0.2,7,zzz,a,x,oak\n"
    )
    scan = scan_answers(path, text="wording", weight="_trust", marks_empty=True)
    assert rows(scan)[0] == ["1", "5", "red fox", 0.9]
    assert (scan.summary.left_out, rows(scan.gold)) == ({"tainted": 2}, [["2", "oak"]])
    assert read_texts(path, label="boxes").values.tolist() == [["up", ["b", "a"]]]
    untainted = save(path.read_text().replace("TRUE", "false"), "b.csv")
    assert list(read_answers(untainted)) == ["task", "worker", "wording", "boxes"]


def classification(user, *annotations, **more):
    row = {"classification_id": user, "user_name": user, "workflow_id": 1, "gold_standard": ""}
    subject = {"subject_data": {"7": {"retired": None, "file": "a.jpg"}}, "subject_ids": 7}
    return row | {"annotations": list(annotations)} | subject | more


def text_task(key, value, prompt="## Locality\nType it as written."):
    return {"task": key, "value": value, "task_label": prompt}


def menus(key, *own):
    return {"task": key, "value": list(own)}


def test_zooniverse(save_json, rows):
    peru = {"select_label": "Country", "option": True, "value": "9f", "label": "Peru"}
    vale = {"select_label": "Province", "option": False, "value": "Upper Vale"}
    day = {"select_label": "Day", "option": True, "value": 2, "label": "2"}
    combo = menus("T4", menus("T2", day), {"task": "T3", "value": {"select_label": "Day"}})
    marks = {"task": "T5", "value": [{"x": 1, "y": 2}]}
    records = [
        classification("ann", text_task("T0", "mill"), menus("T1", peru, vale), combo, marks),
        classification("bob", text_task("T0", ""), gold_standard="true"),
    ]
    path = save_json(records, "a.csv")
    scan = scan_answers(path, blanks="vote", keep="subject.file")
    names = ["Locality", "Province", "Country", "Day (T2)", "Day (T3)"]
    assert [field.name for field in scan.fields] == names
    assert [field.kind.name for field in scan.fields] == ["text"] * 2 + ["label"] * 3
    assert rows(scan) == [
        ["7", "ann", "mill", "Upper Vale", ["Peru"], ["2"], [], "a.jpg"],
        ["7", "bob", "", None, None, None, None, "a.jpg"],
    ]
    assert rows(scan.gold) == [["7", "", None, None, None, None]]
    assert read_answers(path, label="T1.Country", blanks="vote")["label"].tolist() == ["Peru"]
    assert len(scan_answers(path, text="*").fields) == 5


def test_a_zooniverse_key_belongs_to_its_workflow(save_json):
    other = classification("bob", text_task("T0", "1901", "Year"), workflow_id=2)
    first = classification("ann", text_task("T0", "mill"))
    path = save_json([first, other], "a.csv")
    assert list(read_answers(path)) == ["task", "worker", "Locality", "Year"]
    assert read_answers(path, text="2.T0")["text"].tolist() == ["1901"]
    with pytest.raises(InputError, match=r"'Locality'.*'Year'"):
        read_answers(path, text="T0")
    with pytest.warns(CrowdsiftWarning, match="'Year' is read as the field 'Locality'"):
        read_answers([save_json([first], "1.csv"), save_json([other], "2.csv")], text="T0")
    with pytest.warns(CrowdsiftWarning, match="T0 was asked as 'Locality', 'Year'"):
        read_answers(save_json([first, other | {"workflow_id": 1}], "a.csv"))


def test_argilla_records(save_json, save, tmp_path, rows):
    responses = {
        "mood": [{"value": "bad", "user_id": "u"}, {"value": "good", "user_id": "v"}],
        "tags": [{"value": ["x"], "user_id": "v"}],
    }
    record = {"id": "r", "fields": {"text": "cold"}, "suggestions": {"mood": {"value": "no"}}}
    records = [record | {"responses": responses}, record | {"id": "s", "responses": {}}]
    scan = scan_answers(save_json(records), marks_empty=True)
    assert rows(scan) == [
        ["r", "u", "bad", None],
        ["r", "v", "good", ["x"]],
        ["s", None, None, None],
    ]
    assert rows(scan_texts(save_json(records), label="mood").judgments)[0] == [
        "r",
        "u",
        ["bad"],
        "cold",
    ]
    settings = {"questions": [{"name": "mood", "settings": {"type": "label_selection"}}]}
    save_json(settings, ".argilla/settings.json")
    assert [field.kind.name for field in scan_answers(tmp_path).fields] == ["label", "label"]


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.csv"])
def test_flat_argilla_records(save_json, tmp_path, name):
    record = {"id": "r", "text": "cold", "mood.suggestion": 0}
    record |= {"mood.responses": [["a", "b"], ["c"]], "mood.responses.users": ["u", "v"]}
    records = [record | {"mood.responses.status": ["submitted", "discarded"]}, {"id": "s"}]
    path = save_json(records, name)
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    frame = read_answers(path)
    assert frame.values.tolist() == [["r", "u", ["a", "b"]]]
    assert frame.attrs["summary"]["left_out"] == {"discarded": 1, "empty answer": 1}


def decision(number, answer, **more):
    return {
        "text": f"t{number}",
        "answer": answer,
        "_input_hash": number,
        "_task_hash": number,
    } | more


def test_a_prodigy_reject_says_that_the_label_does_not_hold(save_json):
    buttons = ["accept", "reject", "ignore"]
    path = save_json([decision(n, it, label="SPAM") for n, it in enumerate(buttons)], "a.jsonl")
    frame = read_texts(path)
    assert frame.values.tolist() == [["t0", "SPAM"], ["t1", "not SPAM"]]
    assert frame.attrs["summary"]["left_out"] == {"skipped": 1}
    assert read_texts(path, label="answer")["label"].tolist() == buttons[:2]


def test_prodigy_asks_about_one_text_for_each_label(save_json):
    lines = [decision(1, "accept", label="A"), decision(1, "reject", label="B", _task_hash=2)]
    path = save_json([line | {"_session_id": "ann"} for line in lines], "a.jsonl")
    assert read_texts(path).values.tolist() == [["t1", ["A", "not B"]]]
    assert read_answers(path).values.tolist() == [["1", "ann", "A"], ["2", "ann", "not B"]]


@pytest.mark.parametrize(
    ("key", "values"), [("accept", [["A", "B"], []]), ("transcript", ["turn left", "go"])]
)
def test_prodigy_choices_and_typed_text(save_json, key, values):
    lines = [decision(1, "accept", **{key: it}) for it in values]
    lines.append(lines[0] | {"answer": "reject"})
    frame = read_answers(save_json([it | {"_annotator_id": "a"} for it in lines], "a.jsonl"))
    assert frame.iloc[:, 2].tolist() == values
    assert frame.attrs["summary"]["left_out"] == {"rejected": 1}


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_spacy_cats(save_json, name):
    scores = [(1.0, 0.0, 0.0), (1.0, 1.0, None), (0.3, 0.3, 0.4), (0.0, 0.0, 0.0)]
    records = [{"text": "t", "cats": dict(zip("abc", it, strict=True))} for it in scores]
    path = save_json(records, name)
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    assert read_texts(path, missing="drop")["label"].tolist() == [["a"], ["a", "b"], ["c"]]


def hub_table(labels):
    classes = {"names": ["bad", "good"], "_type": "ClassLabel"}
    is_list = isinstance(labels[0], list)
    features = {"y": {"feature": classes, "_type": "List"} if is_list else classes}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table({"text": ["t"] * len(labels), "y": labels}, metadata=metadata)


def test_hugging_face_class_names(tmp_path):
    pq.write_table(hub_table([1, 0, -1]), path := tmp_path / "a.parquet")
    assert read_texts(path, missing="drop")["label"].tolist() == ["good", "bad"]
    with pytest.raises(InputError, match="row 3: the label is missing"):
        read_texts(path)
    assert read_texts(hub_table([[1], [0, 1]]))["label"].tolist() == [["good"], ["bad", "good"]]
    with pytest.raises(InputError, match="row 2: 'y' has a number that is none of its 2 classes"):
        read_texts(hub_table([[0, 1], [2]]))


def test_a_saved_hugging_face_data_set(save_json, tmp_path):
    save_json({"splits": ["train"]}, "dataset_dict.json")
    save_json({"features": {}}, "train/dataset_info.json")
    save_json({"_data_files": [{"filename": "data.arrow"}]}, "train/state.json")
    table = hub_table([1, 0])
    for name in ("data.arrow", "cache-1.arrow"):
        with pa.ipc.new_stream(tmp_path / "train" / name, table.schema) as writer:
            writer.write_table(table)
    for source in (tmp_path, f"{tmp_path}/train/*"):
        assert read_texts(source)["label"].tolist() == ["good", "bad"]


def test_texts_that_workers_wrote_for_one_task_stay_apart(save_json, rows):
    written = [turk(story=text, label="x") for text in ("one", "two")]
    assert scan_texts(save_json(written, "a.csv"), text="story").judgments is None
    judgments = scan_texts(save_json(written + written[:1], "a.csv"), text="story").judgments
    assert [row[0] for row in rows(judgments)] == ["h | one", "h | two", "h | one"]


def test_a_comment_box_is_not_taken_for_the_only_answer(save_json):
    for cells in ({"mood.label": "x"}, {"mood.x": "true", "mood.y": "false"}):
        found = read_answers(save_json([turk(comment="nice task", **cells)], "a.csv"))
        assert found.values[0, 2:].tolist() == ["nice task", "x"]


def test_an_edited_figure_eight_report(save):
    path = save("Unit Id,Tainted,Worker Id,wording\n1,false,5,red fox\n1,true,6,zzz\n")
    assert read_answers(path)["text"].tolist() == ["red fox"]
    with pytest.raises(InputError, match="cannot tell which column is the text"):
        read_answers(save("_unit_id,_worker_id,url\n1,5,a.jpg\n1,6,a.jpg\n"))
