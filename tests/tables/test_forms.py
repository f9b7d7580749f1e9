import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables import (
    Field,
    KeptColumn,
    LabelCells,
    ReadSummary,
    read_answers,
    read_gold,
    scan_answers,
    scan_gold,
    scan_texts,
)

FORM = (
    "page,line,worker,place,remark,kind,url,trust\n"
    "1,1,a,red fox,,b; a;b,u1,0.5\n1,1,b,red fox,smudge,1.0,u1,1\n1,2,a,,,,u2,\n"
)
COLUMNS = {"task": ["page", "line"], "text": ["place", "remark"], "label": "kind", "keep": "url"}


def test_a_form(save, rows):
    options = {"label_separator": ";", "weight": "trust", "marks_empty": True}
    scan = scan_answers(save(FORM), **COLUMNS, **options)
    fields = [(it.name, it.kind.name, it.key) for it in scan.fields]
    assert fields == [
        ("place", "text", "text"),
        ("remark", "text", "text.1"),
        ("kind", "label", "text.2"),
    ]
    assert scan.kept == [KeptColumn("url", "keep.0")]
    assert rows(scan) == [
        ["1 | 1", "a", "red fox", None, ["a", "b"], "u1", 0.5],
        ["1 | 1", "b", "red fox", "smudge", ["1"], "u1", 1.0],
        ["1 | 2", None, None, None, None, "u2", None],
    ]
    assert scan.summary == ReadSummary(3, 2, {"empty answer": 1})
    summary = ReadSummary() + scan.summary + scan.summary
    assert (summary.layout, summary.columns["text"]) == ("a plain table", ["place", "remark"])


def test_blanks_vote_in_a_form(save):
    frame = read_answers(save(FORM), **COLUMNS, label_separator=";")
    assert list(frame) == ["task", "worker", "place", "remark", "kind", "url"]
    assert frame["remark"].tolist() == ["", "smudge", ""]
    assert frame["kind"].tolist() == [["a", "b"], ["1"], []]


def test_patterns_take_only_unused_columns(save):
    scan = scan_answers(save(FORM), task=["page", "line"], text="*", label="k*", keep="url")
    assert [field.name for field in scan.fields] == ["place", "remark", "trust", "kind"]
    starred = save("task,worker,a*,ab\n1,w,x,y\n")
    assert [field.name for field in scan_answers(starred, text="a*").fields] == ["a*"]
    with pytest.raises(InputError, match=r"no unused column fits 'w\*'"):
        scan_answers(starred, text="w*")
    with pytest.raises(InputError, match="'ab' twice"):
        scan_answers(starred, text=["ab", "AB"])


@pytest.mark.parametrize("text", ["*", ["a", "b"]])
def test_a_field_that_one_file_lacks_is_no_vote(save, text, rows):
    files = [save("task,worker,A\n1,w,\n", "1.csv"), save("task,worker,b,a\n1,v,,x\n", "2.csv")]
    with pytest.warns(CrowdsiftWarning, match=r"1\.csv: has no column 'b'"):
        scan = scan_answers(files, text=text, blanks="vote")
    assert rows(scan) == [["1", "w", "", None], ["1", "v", "x", ""]]


def test_an_empty_list_of_labels_is_an_answer(save):
    cells = ["[]", '""', "null", '["b", "a"]', "2.0"]
    path = save("".join(f'{{"task":1,"worker":1,"label":{it}}}\n' for it in cells), "a.jsonl")
    assert read_answers(path)["label"].tolist() == [[], ["a", "b"], ["2"]]
    assert read_answers(save("task,worker,label\n1,w,[]\n1,v,\n"))["label"].tolist() == [[]]
    assert read_answers(save("task,worker,label\n1,w, a\n1,v,\n"))["label"].tolist() == ["a"]


@pytest.mark.parametrize("weight", ["", "-1", "inf", "nan", "1e999", "high", '"1,500"'])
def test_a_bad_weight_names_its_line(save, weight):
    with pytest.raises(InputError, match="line 3: the weight"):
        read_answers(save(f'task,worker,text,w\n1,a,x,"0,5"\n1,b,x,{weight}\n'), weight="w")


def test_the_gold_of_a_form(save, rows):
    fields = scan_answers(save(FORM), **COLUMNS).fields
    gold = save("Kind,page,line,Place\nb;a,1,1,\n", "gold.csv")
    scan = scan_gold(gold, task=["page", "line"], fields=fields, label_separator=";")
    assert rows(scan) == [["1 | 1", "", None, ["a", "b"]]]
    with pytest.raises(InputError, match="none of the fields 'place'"):
        scan_gold(save("task,text\n1,a\n", "gold.csv"), fields=fields)


def test_gold_labels(save, rows):
    gold = save("task,text,label\n1,some words,2.0\n2,more words,\n")
    assert rows(scan_gold(gold, fields=[Field("mood", LabelCells())])) == [["1", ["2"]]]
    assert read_gold(gold, label="label").to_dict() == {"1": "2"}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_is_read_like_a_file(make, rows):
    columns = {"task": range(900), "worker": ["w"] * 900, "a": ["x", None, ""] * 300}
    scan = scan_answers(make(columns | {"b": [1.0] * 900}), text="a", label="b", blanks="vote")
    assert (scan.files, rows(scan)[:2]) == ([], [["0", "w", "x", ["1"]], ["1", "w", "", ["1"]]])
    pieces = [pickle.dumps(piece) for piece in scan.pieces(4000)]
    assert max(map(len, pieces)) < 8000
    assert pa.concat_tables(pickle.loads(it).table() for it in pieces).equals(scan.table())


def test_workers_are_named_after_their_files(save):
    files = [save("task,text\n1,a\n", f"{name}/out.csv") for name in ("small", "large")]
    assert read_answers(files, worker_from_file=True)["worker"].tolist() == ["small", "large"]


def test_judgments(save, rows):
    path = save("id,rater,text,label\n1,a,fine,x\n1,b,fine,y\n")
    assert scan_texts(path).judgments is None
    assert rows(scan_texts(path, task="id").judgments)[1] == ["1", "b", ["y"], "fine"]
    batch = "HITId,WorkerId,Input.text,Answer.label\n1,a,fine,x\n{},b,fine,y\n"
    assert scan_texts(save(batch.format(2))).judgments is None
    assert rows(scan_texts(save(batch.format(1))).judgments)[1] == ["1", "b", ["y"], "fine"]
