import pandas as pd
import pytest

from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables import (
    read_answers,
    read_gold,
    read_texts,
    scan_answers,
    scan_texts,
)
from crowdsift.tables.formats import _transcripts

pytestmark = pytest.mark.filterwarnings("error::crowdsift.errors.CrowdsiftWarning")


LONG = [["1", "a", "red fox"], ["1", "b", "zzz"], ["2", "b", "oak"]]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("task,a,b\n1,red fox,zzz\n2,,oak\n", {"worker": ["a", "b"]}),
        ("id,a,b\n1,red fox,zzz\n2,,oak\n", {"worker": "*", "text": "said"}),
        ("task,Worker 1,Answer 1,Worker 2,Answer 2\n1,a,red fox,b,zzz\n2,b,oak,,\n", {}),
        ("task,w1,x1,w2,x2\n1,a,red fox,b,zzz\n2,b,oak,,\n", {"worker": "w*", "text": "x*"}),
    ],
)
def test_a_column_for_each_worker(save, rows, content, options):
    assert rows(scan_answers(save(content), **options)) == LONG


def test_numbered_raters(save, rows):
    path = save("text,rater_1,rater_2\nfine,x,y\nodd,,\n")
    scan = scan_answers(path, label="mood", marks_empty=True)
    assert rows(scan) == [
        ["fine", "rater_1", ["x"]],
        ["fine", "rater_2", ["y"]],
        ["odd", None, None],
    ]
    assert scan.summary.columns["label"] == ["rater_1", "rater_2"]
    assert rows(scan_texts(path).judgments)[1] == ["fine", "rater_2", ["y"], "fine"]
    with pytest.raises(InputError, match="a new name"):
        read_answers(save("task,r1,r2,label\n1,x,y,x\n"), worker="r*", label="label")


LISTED = [
    {"task": 1, "workers": ["a", "b"], "answers": ["red fox", "zzz"]},
    {"task": 2, "workers": ["a", "b"], "answers": [None, "oak"]},
    {"task": 3, "workers": [], "answers": []},
]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "printed.csv", "a.parquet"])
def test_parallel_lists(save_json, rows, name):
    path = save_json(LISTED, name)
    if name in ("printed.csv", "a.parquet"):
        getattr(pd.DataFrame(LISTED), f"to_{path.suffix[1:]}")(path, index=False)
    marks = [["2", None, None], ["3", None, None]]
    assert rows(scan_answers(path, marks_empty=True)) == LONG + marks
    assert rows(scan_answers(path, worker="workers", text="answers")) == LONG


def test_lists_that_do_not_match(save_json):
    with pytest.raises(InputError, match="line 2: 'answers' must list one item for each worker"):
        read_answers(save_json([LISTED[0], LISTED[1] | {"answers": ["a"]}], "a.jsonl"))
    with pytest.warns(CrowdsiftWarning, match="name the list of workers with --worker"):
        read_answers(save_json([{"task": 1, "text": ["a", "b"]}], "a.jsonl"), need_worker=False)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_keys_of_nested_objects(save_json, name):
    votes = [{"by": "a", "said": "red fox"}, {"by": "b", "said": "zzz"}]
    record = {"task": 1, "worker": "a", "answer": {"said": "red fox"}, "votes": votes}
    path = save_json([record | {"by": {"a": "red fox", "b": "zzz"}}], name)
    with pytest.raises(InputError, match=r"no known kind.*--text 'answer.KEY'"):
        read_answers(path)
    with pytest.warns(CrowdsiftWarning, match="are JSON.*--text 'answer.KEY'"):
        read_answers(path, text="answer")
    with pytest.raises(InputError, match=r"line \d: the label .* is JSON.*'said'.*--label"):
        read_answers(path, label="answer")
    assert read_answers(path, text="answer.said").values.tolist() == LONG[:1]
    assert read_answers(path, worker="votes.by", text="votes.said").values.tolist() == LONG[:2]
    assert read_answers(path, worker="by.*")["worker"].tolist() == ["by.a", "by.b"]


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("['good', \"it's\"]", ["good", "it's"]),
        ("['good' 'long']", ["good", "long"]),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("[np.int64(1), np.int64(2)]", ["1", "2"]),
        ("('a', 'b')", ["a", "b"]),
        ("{'a', 'b'}", ["a", "b"]),
        ("[0 3]", ["0", "3"]),
        *((cell, cell) for cell in ("[0, 5)", "(0, 5]", "[noise]", "[18-25]", "(1)", "[10,000]")),
    ],
)
def test_labels_that_python_printed(tmp_path, cell, labels):
    pd.DataFrame({"text": ["t"], "labels": [cell]}).to_csv(tmp_path / "a.csv", index=False)
    assert read_texts(tmp_path / "a.csv")["label"].tolist() == [labels]


def test_a_printed_list_is_no_text_answer_unnoticed(save):
    assert read_answers(save("task,worker,text\n1,a,[noise] hi [1]\n"))["text"][0][0] == "["
    with pytest.warns(CrowdsiftWarning, match="printed lists"):
        read_answers(save("task,worker,text\n1,a,['red fox']\n"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("{}/text", "u1 turn left, here\r\n\r\nu2\r\n"),
        ("{}.txt", "u1 turn left, here\nu2\n"),
        ("{}.txt", "u1\tturn left, here\nu2\t\n"),
        ("{}.trn", "turn {{ left, / {{ a / b }} }} {{ @ / um }} here (u1)\n (u2)\n"),
        ("{}.csv", 'id,text\nu1,"turn left, here"\nu2,\n'),
    ],
)
def test_a_file_for_each_system(save, tmp_path, name, content):
    files = [save(content.format(), name.format(system)) for system in ("large", "small")]
    frame = read_answers(tmp_path, worker_from_file=True, blanks="vote")
    assert frame["worker"].tolist() == ["large", "large", "small", "small"]
    assert frame[["task", "text"]].values.tolist()[:2] == [["u1", "turn left, here"], ["u2", ""]]
    assert read_gold(files[0]).to_dict() == {"u1": "turn left, here", "u2": ""}


@pytest.mark.parametrize("block", [1, 1000])
def test_ctm(save, monkeypatch, block):
    monkeypatch.setattr(_transcripts, "BLOCK_CHARACTERS", block)
    path = save(
        ";; made by hand\nr1 A 10.0 0.2 here 0.5\nr2 A 0 1 oak 1\nr1 B 1 1 yes 1\n\n"
        "r1 A * * <ALT_BEGIN>\nr1 A 9 .5 turn 1.0\nr1 A * * <ALT>\nr1 A 9 .5 tern\n"
        "r1 A * * <ALT_END>\n",
        "a.ctm",
    )
    frame = read_answers(path, worker_from_file=True, weight="confidence").sort_values("task")
    assert frame.values.tolist() == [
        ["r1 | A", "a", "turn here", 0.75],
        ["r1 | B", "a", "yes", 1.0],
        ["r2 | A", "a", "oak", 1.0],
    ]
    assert read_gold(path)["r1 | A"] == "turn here"
    with pytest.raises(InputError, match="line 2: expected a recording"):
        read_answers(save("r A 0 1 a\nr A a\n", "a.ctm"), worker_from_file=True)


def test_numbered_columns_of_unknown_meaning_are_not_guessed(save):
    with pytest.raises(InputError, match="a pattern if each worker has a column"):
        read_answers(save("task,rater1,time1,rater2,time2\n1,x,3,y,4\n"))


def test_a_pattern_finds_a_key_of_the_last_line(save_json):
    path = save_json([{"task": 1, "w1": "a"}] * 1001 + [{"task": 2, "w2": "b"}], "a.jsonl")
    assert read_answers(path, worker="w*").values.tolist()[-1] == ["2", "w2", "b"]
