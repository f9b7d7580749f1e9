import json

import pytest

from crowdsift.errors import InputError
from crowdsift.tables import ReadSummary, read_answers, read_gold, read_texts


def test_toloka(save):
    content = (
        "INPUT:b\tINPUT:a\tOUTPUT:text\tGOLDEN:text\tASSIGNMENT:worker_id\tASSIGNMENT:status\n"
        "z\tx | y\tone\t\tw1\tAPPROVED\n\t\t\t\t\t\n"
        "y | z\tx\ttwo\t2\tw2\tSUBMITTED\nz\tx\tspam\t\tw3\tREJECTED\n"
    )
    path = save(content, "a.tsv")
    frame = read_answers(path)
    assert frame.values.tolist() == [[r"x \| y | z", "w1", "one"], [r"x | y \| z", "w2", "two"]]
    assert frame.attrs["summary"]["left_out"] == {"blank row": 1, "rejected": 1}
    assert read_gold(path).reset_index().values.tolist() == [[r"x | y \| z", "2"]]
    form = read_answers(save(content.replace("GOLDEN:text", "OUTPUT:note"), "a.tsv"))
    assert form[["OUTPUT:text", "OUTPUT:note"]].values.tolist() == [["one", ""], ["two", "2"]]


TURK = "HITId,WorkerId,AssignmentStatus,Input.text,Answer.{},Approve,Reject\n"


@pytest.mark.parametrize("ending", ["", ",,"])
def test_mechanical_turk(save, ending):
    rows = f"h1,w1,Approved,in,out{ending}\nh1,w2,Rejected,in,spam\nh2,w1,Submitted,in,ok\n"
    frame = read_answers(save(TURK.format("summary") + rows))
    assert frame.values.tolist() == [["h1", "w1", "out"], ["h2", "w1", "ok"]]
    assert frame.attrs["summary"]["left_out"] == {"rejected": 1}


def test_mechanical_turk_forms(save):
    header = TURK.format("taskAnswers")
    path = save(header + 'h1,w1,Approved,in,"[{""said"":""hi"",""ok"":{""on"":true}}]"\n')
    assert read_answers(path)[["said", "ok"]].values.tolist() == [["hi", "on"]]
    path = save(header + 'h1,w1,Approved,in,"[{""said"":""hi"",""note"":""loud""}]"\n')
    assert read_answers(path)[["said", "note"]].values.tolist() == [["hi", "loud"]]
    assert read_answers(path, text="note")["text"].tolist() == ["loud"]


def test_label_studio_json(save):
    result = [
        {"from_name": "sentiment", "type": "choices", "value": {"choices": ["glad"]}},
        {"from_name": "said", "type": "textarea", "value": {"text": ["one", "two"]}},
    ]
    annotations = [
        {"completed_by": 3, "was_cancelled": False, "result": result},
        {"completed_by": {"id": 4}, "result": result[1:]},
        {"completed_by": 5, "was_cancelled": True, "result": []},
    ]
    tasks = [
        {"id": 1, "data": {"text": "source"}, "annotations": annotations},
        {"id": 2, "data": {"text": "untouched"}, "annotations": []},
    ]
    path = save(json.dumps(tasks), "a.json")
    assert read_answers(path)["sentiment"].tolist() == [["glad"], []]
    frame = read_answers(path, text="said")
    assert frame.values.tolist() == [["1", "3", "one\ntwo"], ["1", "4", "one\ntwo"]]
    assert frame.attrs["summary"]["left_out"] == {"cancelled": 1, "empty answer": 1}
    assert read_texts(path, missing="drop").values.tolist() == [["source", "glad"]]


def test_label_studio_csv(save):
    content = (
        "annotation_id,annotator,audio,id,lead_time,said\n"
        '1,3,/data/a.wav,7,1.5,[noise] hi\n2,4,/data/a.wav,7,2,"{""text"":[""one"",""two""]}"\n'
    )
    rows = [["7", "3", "[noise] hi"], ["7", "4", "one\ntwo"]]
    assert read_answers(save(content)).values.tolist() == rows
    with_item = content.replace("audio", "text").replace("/data/a.wav", "source")
    assert read_answers(save(with_item)).values.tolist() == rows


@pytest.mark.filterwarnings("error::crowdsift.errors.CrowdsiftWarning")
@pytest.mark.parametrize(
    ("read", "name", "options", "rows"),
    [
        (read_answers, "crowdspeech/crowdspeech-dev-clean-crowd.tsv", {}, 18_921),
        (read_answers, "crowdspeech/crowdspeech-dev-other-crowd.tsv", {}, 20_048),
        (read_gold, "crowdspeech/crowdspeech-dev-clean-gt.txt", {}, 2_703),
        (read_gold, "crowdspeech/crowdspeech-dev-other-gt.txt", {"task": 1, "text": 2}, 2_864),
        (read_answers, "crowdwsa/*T1_label*", {"task": "sentence"}, 1_000),
        (read_answers, "crowdwsa/*T2_label*", {"task": "sentence"}, 1_000),
        (read_gold, "crowdwsa/*T1_gt.tsv", {}, 100),
        (read_texts, "banking77/train.csv", {}, 10_003),
        (
            read_texts,
            "goemotions/train.tsv",
            {"text": 1, "label": 2, "label_separator": ","},
            43_410,
        ),
        (read_texts, "afrisenti/hau-train.tsv", {}, 14_172),
        (read_texts, "afrisenti/por-train.tsv", {}, 3_063),
    ],
)
def test_real_data(data_dir, read, name, options, rows):
    frame = read(data_dir / name, **options)
    assert len(frame) == rows
    assert ReadSummary(**frame.attrs["summary"]) == ReadSummary(rows, rows)


def test_rejected_work_is_left_out_of_an_edited_export(save):
    content = (
        "clip,OUTPUT:text,ASSIGNMENT:worker_id,ASSIGNMENT:status\n1,a,w,APPROVED\n2,b,w,REJECTED\n"
    )
    assert read_answers(save(content), task="clip").values.tolist() == [["1", "w", "a"]]


def test_gold_may_repeat_a_task_only_with_the_same_text(save):
    assert read_gold(save("task,text\nt1,one\nt2,two\nt1,one\n")).to_dict() == {
        "t1": "one",
        "t2": "two",
    }
    with pytest.raises(InputError, match=r"t1.* two different texts"):
        read_gold(save("task,text\nt1,one\nt1,uno\n"))


@pytest.mark.parametrize("answer", ["https://acme.example", ""])
def test_label_studio_csv_never_takes_the_prompt_for_the_answer(save, answer):
    with pytest.raises(InputError, match=r"'text' \(4\), 'url' \(5\)"):
        read_answers(save(f"annotation_id,annotator,id,text,url\n1,1,1,Find Acme,{answer}\n"))


def test_label_studio_segments_follow_the_recording(save):
    parts = [{"start": start, "text": [text]} for start, text in [(5.5, "two"), (0, "one")]]
    result = [{"from_name": "said", "type": "textarea", "value": part} for part in parts]
    task = {"id": 1, "data": {}, "annotations": [{"completed_by": 1, "result": result}]}
    assert read_answers(save(json.dumps([task]), "a.json"))["text"].tolist() == ["one\ntwo"]


def test_labels_in_cells(save):
    cells = ['{"choices":["a","b"]}', '["b", "a"]', "[1, 2]", " a ", "[noise]", "a|b"]
    content = "text\tlabel\n" + "".join(f"some text\t{cell}\n" for cell in cells)
    found = read_texts(save(content, "a.tsv"), label_separator="|")["label"].tolist()
    assert found == [["a", "b"], ["b", "a"], ["1", "2"], ["a"], ["[noise]"], ["a", "b"]]


def test_a_label_in_a_mechanical_turk_form(save):
    content = (
        'HITId\tWorkerId\tInput.text\tAnswer.taskAnswers\nh\tw\tfine\t[{"mood":"glad","x":"y"}]\n'
    )
    assert read_texts(save(content, "a.tsv"), label="mood").values.tolist() == [["fine", "glad"]]
    with pytest.raises(InputError, match="choose one with --label"):
        read_texts(save(content, "a.tsv"), label="Answer.taskAnswers")


def test_an_empty_gold_text_is_a_true_answer_and_a_null_is_not(tmp_path):
    (tmp_path / "gold.csv").write_text("task,truth\na,\nb, \nc,\nc,oak\n")
    assert read_gold(tmp_path / "gold.csv").to_dict() == {"a": "", "b": "", "c": "oak"}
    (tmp_path / "gold.jsonl").write_text('{"task":"a","truth":""}\n{"task":"b","truth":null}\n')
    assert read_gold(tmp_path / "gold.jsonl").to_dict() == {"a": ""}


def test_empty_answers_are_kept_where_they_vote(tmp_path):
    (tmp_path / "in.csv").write_text("task,worker,text\na,w, \na,v,oak\n,u,\n")
    assert read_answers(tmp_path / "in.csv", blanks="vote")["text"].tolist() == ["", "oak"]
    assert read_answers(tmp_path / "in.csv")["text"].tolist() == ["oak"]
