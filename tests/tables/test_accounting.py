"""The reader uses or names all that an export holds, and takes nothing else for an answer."""

import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from crowdsift import (
    CrowdsiftWarning,
    InputError,
    aggregate_files,
    audit_files,
    evaluate,
    read_answers,
    read_texts,
)
from crowdsift.cli import main

LINES = "the gate was shut\nrain came at noon"
CASES = {
    "argilla_ranking.json": {"ranking": [list("bac"), list("cba"), list("acb")]},
    "ranking.jsonl": {"ranking": [["model-c", "model-a", "model-b"]]},
    "argilla_spans.json": {"spans": [[(4, 10, "kettle")], [(12, 15, "mug")], []]},
    "bio.jsonl": {"spans": [[(0, 1, None), (2, 3, None), (4, 5, None)]]},
    "ls_spans.json": {"spans": [[], []], "agreeing": [0, 0]},
    "prodigy_spans.jsonl": {"spans": [[], []], "agreeing": [0, 0]},
    "ls_spans_and_choice.json": {"sentiment": ["pos", "pos"], "label": [[], []]},
    "ls_choice_and_note.json": {"sentiment": ["Bad"] * 3, "notes": [""] * 3},
    "ls_number.json": {"rating": pytest.approx([82.5, 82.5], abs=1)},
    "argilla_rating.json": {"rating": pytest.approx([1.3, 5, 2.7], abs=0.35)},
    "ls_number_date.csv": {"n": [2, 3, 4], "stars": [1, 2, 3]},
    "ls_pairwise.json --label pw": {"label": ["left"] * 3, "agreeing": [2] * 3},
    "mturk_classifier.csv": {"agreeing": [2]},
    "zoo_single.csv": {"agreeing": [2]},
    "zoo_subtasks.csv": {"text": [f"{LINES}\nwe sold four hens"]},
    "zoo_old_details.csv": {"T0.0.0": [LINES], "Is it legible?": ["Yes"]},
    "zoo_export_may.csv zoo_export_june.csv": {"text": ["Mill Lane"], "answers": [5]},
    "zoo_survey.csv": {"label": ["FOX"]},
    "zoo_survey.csv --label HOWMANY": {"label": ["FOX: 1"]},
    "zoo-survey.csv": {"T0": ["OTTER", "HERON"]},
    "argilla_multi.csv": {"label": [["a", "b"], ["c"], ["a", "c"]]},
    "prodigy_hash_clash.jsonl": {"answers": [3] * 6},
    "prodigy-comment.jsonl": {"label": ["late", "rude"]},
    "prodigy-shuffled.jsonl --label accept": {"label": ["late", "rude"], "answers": [3, 3]},
    "sys_a.trn sys_b.trn --worker-from-file": {"answers": [2, 2]},
    "sys_a.trn sys_c.trn --worker-from-file --gold ref.trn": {
        "text": ["we keep bees", "the gate is shut"],
        "confidence": [1, 1],
    },
    "tagged.ctm plain.ctm --worker-from-file": {"text": ["we keep bees"], "agreeing": [2]},
    "item-text --worker-from-file": {"label": ["late", "rude"]},
    "studio-projects --label topic --worker-from-file": {"answers": [3, 3]},
    "r-missing.csv --worker rater* --label verdict": {"label": ["4", "2", "5"]},
    "doccano-unseen --worker-from-file --label label": {"label": ["late", "rude", "late"]},
}
FOLDER = Path(__file__).parent / "cases"


@pytest.mark.filterwarnings("error::crowdsift.errors.CrowdsiftWarning")
@pytest.mark.parametrize("command", CASES)
def test_case(command, tmp_path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    out = tmp_path / "out.parquet"
    assert main(["aggregate", *command.split(), "-o", str(out)]) == 0
    found = pq.read_table(out).to_pydict()
    found["spans"] = [
        [(it["start"], it["end"], it["text"]) for it in own] for own in found.get("spans", ())
    ]
    assert {name: found[name] for name in CASES[command]} == CASES[command]


def table(text):
    return io.StringIO(text)


def test_the_summary_names_what_was_not_used(capfd):
    assert main(["aggregate", str(FOLDER / "zoo_old_details.csv"), "--label", "T1"]) == 0
    summary = capfd.readouterr().err
    assert "Not used: Mark and type each line (its drawings" in summary
    assert "Not used: T0.0.0 (it was not asked for)" in summary
    rows = "task,worker,answer,reason,seconds,url\n1,a,,unclear,3,x\n1,b,oak,,4,x\n1,c,,,5,x\n"
    summary = read_answers(table(rows)).attrs["summary"]
    assert list(summary["unused"]) == ["reason", "seconds"]
    assert summary["left_out"] == {"answer only in an unused column": 1, "empty answer": 1}


def judged(name, *labels):
    rows = [
        (task, worker, f"item {task}", it) for task in (1, 2) for worker, it in enumerate(labels)
    ]
    return pd.DataFrame(rows, columns=["task", "worker", "text", name])


def test_the_item_is_not_the_answer():
    assert list(read_answers(judged("label", "a", "b"))) == ["task", "worker", "label"]
    assert list(read_answers(judged("rating", 1, 2))) == ["task", "worker", "rating"]
    for data in (judged("label", "a", "a"), judged("verdict", "a", "b"), judged("label", "a")):
        with pytest.raises(
            InputError, match=r"several columns could be the answer: 'text' \(3\), '"
        ):
            read_answers(data)
    assert read_answers(judged("seconds", 1, 2))["text"][0] == "item 1"
    typed = judged("label", "a", "b").assign(text=list("wxyz"))
    assert list(read_answers(typed)) == ["task", "worker", "text", "label"]


def test_choices_are_never_put_together_from_words():
    options = ["red big car", "red small van", "blue big van", "green tall bus"]
    rows = [(task, n, options[(n + task) % 4]) for task in range(8) for n in range(3)]
    data = pd.DataFrame(rows, columns=["task", "worker", "answer"])
    assert set(aggregate_files(data).results["text"]) <= set(options)
    assert aggregate_files(data[:3]).results["text"][0] == "red big van"


@pytest.mark.parametrize(
    "command",
    [
        "ls_spans.json --label label",
        "ls_spans.json --text label",
        "zoo_subtasks.csv --text T0",
        "bio.jsonl --label label",
    ],
)
def test_structure_is_not_flattened(command, capfd, monkeypatch):
    monkeypatch.chdir(FOLDER)
    assert main(["aggregate", *command.split()]) == 2
    assert any(
        it in capfd.readouterr().err for it in ["drawings" if "zoo" in command else "--spans"]
    )


def test_r_writes_a_missing_answer_without_quotes():
    rows = '"task","worker","a","b"\n1,"x","NA",NA\n'
    rows += '1,"y",NA,"a,NA,b"\n1,"z",NA,"a,NA,b"\n"NA","x","",NA\n'
    found = aggregate_files(table(rows), text=["a", "b"]).results
    assert found[["task", "a", "b"]].values.tolist() == [["1", "NA", "a,NA,b"], ["NA", "", ""]]
    summary = read_answers(table(rows), text="a").attrs["summary"]
    assert summary["left_out"] == {"missing value": 2, "empty answer": 1}


def test_an_unquoted_na():
    assert read_answers(table("task,worker,text\n1,a,NA\n1,b,None\n"))["text"].tolist() == [
        "NA",
        "None",
    ]
    assert read_answers(table("id,rater1,rater2\n1,4,NA\n"))["text"].tolist() == ["4"]
    for rows, answer in [
        ("id,rater1,rater2\n1,EU,NA\n", "text"),
        ("task,worker,label\n1,a,4\n1,b,NA\n", "label"),
    ]:
        with pytest.raises(InputError, match="--na-value NA"):
            read_answers(table(rows))
        assert len(read_answers(table(rows), na_values="NA")) == 1
        assert read_answers(table(rows), na_values="")[answer][1] == "NA"


@pytest.mark.parametrize("kind", ["text", "label", "rating"])
def test_named_marks_do_not_vote_and_are_no_gold(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"task": -1, "worker": [-1, 2, 3], "a": [-1, -1.0, 4], "b": [4, -1, -1]})
    rows.to_csv("a.csv")
    pd.DataFrame({"task": [-1], "a": -1, "b": 4}).to_csv("gold.csv")
    assert (
        main(
            [
                "aggregate",
                "a.csv",
                f"--{kind}",
                "a",
                f"--{kind}",
                "b",
                "--na-value",
                "-1",
                "--gold",
                "gold.csv",
                "-o",
                "o.csv",
            ]
        )
        == 0
    )
    assert pd.read_csv("o.csv")[["task", "a", "b"]].values.tolist() == [[-1, 4, 4]]
    assert aggregate_files(rows, **{kind: "a"}, na_values=-1).summary.left_out == {
        "missing value": 2
    }


def test_a_cell_with_an_error_is_counted_and_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["task", "worker", "text"], [1, "a"], [1, "b", "dash"]]):
            sheet.write_row(row, 0, cells)
        sheet.write_formula(1, 2, "=-dash", None, "#NAME?")
    with pytest.warns(CrowdsiftWarning, match="row 2: .* hold an error"):
        assert read_answers(path).attrs["summary"]["left_out"] == {"error in the cell": 1}


def save_project(path, worker, items):
    def task(number, text):
        result = [{"from_name": "kind", "type": "choices", "value": {"choices": [text[-1]]}}]
        return {
            "id": number,
            "data": {"text": text},
            "annotations": [{"completed_by": worker, "result": result}],
        }

    path.write_text(json.dumps([task(*it) for it in items.items()]))


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({8: "c", 9: "a", 10: "d"}, {"1": 2, "10": 1, "2": 1, "3": 2}),
        ({1: "c", 2: "x", 3: "a"}, {"1": 2, "2": 1, "2 (2)": 1, "3": 2}),
        ({1: "a", 2: "edited b", 3: "c"}, {"1": 2, "2": 2, "3": 2}),
        ({4: "d"}, {"1": 1, "2": 1, "3": 1, "4": 1}),
    ],
    ids=["other ids", "reused ids", "an edit", "a later batch"],
)
def test_items_are_matched_by_their_content(tmp_path, second, expected):
    save_project(tmp_path / "a.json", 1, {1: "a", 2: "b", 3: "c"})
    save_project(tmp_path / "b.json", 2, second)
    assert aggregate_files(tmp_path).results.set_index("task")["answers"].to_dict() == expected


def test_folder_names_become_columns(tmp_path):
    def folders(key, *tasks):
        for value, task in zip(["a", "b%20c"], tasks, strict=True):
            for worker in "xy":
                (folder := tmp_path / key / f"{key}={value}" / f"worker={worker}").mkdir(
                    parents=True
                )
                (folder / "part.csv").write_text(f"task,text\n{task},oak\n")
        return tmp_path / key

    assert aggregate_files(folders("project", 1, 1)).results["task"].tolist() == [
        "a | 1",
        "b c | 1",
    ]
    assert read_answers(folders("date", 1, 1))["task"].tolist() == ["1"] * 4
    assert aggregate_files(folders("job", 1, 2), keep="job").results["job"].tolist() == ["a", "b c"]
    with pytest.raises(InputError, match="the folders for 'source' have the same task ids"):
        read_answers(folders("source", 1, 1))


def test_an_optional_word_is_no_error_either_way(save):
    gold = save("we (um) keep bees (U1)\nthe (uh) gate (U2)\n", "ref.trn")
    systems = [save("we um keep bees (u1)\nthe gate (u2)\n", f"{it}.trn") for it in "ab"]
    assert evaluate(systems, gold, worker_from_file=True, methods="rover")[
        ["wer", "tasks"]
    ].values.tolist() == [[0, 2]]


def test_a_table_without_ids(save):
    rows = "rater1,rater2\noak,oak\n\nelm,\n"
    assert read_answers(table(rows))["task"].tolist() == ["1", "1", "2"]
    frame = pd.read_csv(table(rows)).set_axis([30, 4])
    assert frame.join(aggregate_files(frame).results.set_index("task"))["text"].tolist() == [
        "oak",
        "elm",
    ]
    assert aggregate_files(judged("label", "a", "b").drop(columns="task")).results[
        "task"
    ].tolist() == ["item 1", "item 2"]
    files = [save("label\nx\ny\n", "a.csv"), save("label\nx\nz\n", "b.csv")]
    assert aggregate_files(files, worker_from_file=True).results["agreeing"].tolist() == [2, 1]
    with pytest.raises(InputError, match="differ in length"):
        read_answers([*files, save("label\nx\n", "c.csv")], worker_from_file=True)


QUALTRICS = (
    "StartDate,Status,Progress,ResponseId,Q1,Q2\n"
    "Start Date,Response Type,Progress,Response ID,What is this?,And this?\n"
    + ",".join(['"{""ImportId"":""x""}"'] * 6)
    + "\n2025-01-01,IP Address,100,R_1,cat,dog\n2025-01-01,Survey Preview,100,R_2,x,x\n"
    "2025-01-02,IP Address,50,R_3,cat,\n"
)


@pytest.mark.parametrize(
    ("rows", "options", "tasks", "workers"),
    [
        (QUALTRICS, {}, ["Q1", "Q2"], ["R_1", "R_3"]),
        (QUALTRICS, {"task": "Q*", "label": "animal"}, ["Q1", "Q2"], ["R_1", "R_3"]),
        (
            "Timestamp,Which?,Which?\n1/2/2025,cat,dog\n1/3/2025,cat,\n",
            {},
            ["Which?", "Which? (2)"],
            ["1", "2"],
        ),
        (
            "Timestamp,Email Address,A,B\n1/2/2025,a,cat,dog\n1/3/2025,b,cat,\n",
            {},
            ["A", "B"],
            ["a", "b"],
        ),
        ("worker;q1;q2\na;cat;dog\nb;cat;\n", {}, ["q1", "q2"], ["a", "b"]),
        (
            "who,x,y,age\na,cat,dog,3\nb,cat,,4\n",
            {"task": ["x", "y"], "worker": "who", "label": "new"},
            ["x", "y"],
            ["a", "b"],
        ),
    ],
)
def test_a_survey(rows, options, tasks, workers):
    done = aggregate_files(table(rows), **options)
    assert done.results.values[:, :3].tolist() == [[tasks[0], "cat", 2], [tasks[1], "dog", 1]]
    assert done.workers.index.tolist() == workers


@pytest.mark.parametrize(
    "ids",
    [[10, 9], [2.5, 1.0], pd.to_datetime(["2025-01-10", "2025-01-09"]), pd.Categorical([10, 9])],
)
def test_results_join_back_to_their_frame(ids):
    data = pd.DataFrame({"task": ids, "worker": [7, 8], "text": ["oak", "elm"]})
    done = aggregate_files(data)
    assert done.results["text"].tolist() == ["elm", "oak"]
    assert data.merge(done.results, on="task")["text_y"].tolist() == ["oak", "elm"]
    assert done.workers.index.tolist() == read_answers(data)["worker"].tolist() == [7, 8]


class Stream:
    """The parts of a Hugging Face `IterableDataset` that are used. It can be read only once."""

    features = None

    def __init__(self, data):
        self._tables = (pa.Table.from_pandas(data[n : n + 2]) for n in range(0, len(data), 2))

    def with_format(self, kind):
        return self

    def iter(self, batch_size):
        return self._tables


@pytest.mark.extras
def test_lazy_frames_and_streams():
    import polars as pl

    data = judged("label", "a", "b", "a")
    for make in (lambda it: pl.from_pandas(it).lazy(), Stream):
        assert aggregate_files(make(data)).results.equals(aggregate_files(data).results)
        assert read_texts(make(data))["label"].tolist() == data["label"].tolist()


def test_a_split_that_was_removed_from_a_saved_data_set_is_not_read(tmp_path):
    table = pa.table({"text": ["oak"], "label": ["tree"]})
    for split in ("train", "removed"):
        (tmp_path / split).mkdir()
        with pa.ipc.new_stream(
            tmp_path / split / "data-00000-of-00001.arrow", table.schema
        ) as file:
            file.write(table)
        state = {"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}
        (tmp_path / split / "state.json").write_text(json.dumps(state))
        (tmp_path / split / "dataset_info.json").write_text("{}")
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["train"]}')
    assert len(read_texts(tmp_path)) == len(read_texts(tmp_path / "removed")) == 1


def test_an_open_file(save):
    path = save("task,worker,text\n1,a,é\n", "a.csv")
    with path.open("rb") as binary, path.open(encoding="utf-8") as text:
        for file in (binary, text, io.BytesIO(gzip.compress(path.read_bytes()))):
            assert read_answers(file)["text"].tolist() == ["é"]
            assert not file.closed
    with path.open("rb") as file, pytest.raises(InputError, match="input"):
        aggregate_files(file, path)


def test_an_audit_takes_a_file_for_each_worker():
    found = audit_files(FOLDER / "doccano-unseen", worker_from_file=True, tokenizer="words")
    assert found.table.groupby("label", observed=True)["label_count"].first().to_dict() == {
        "late": 2,
        "rude": 1,
    }
