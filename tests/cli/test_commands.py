import io
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdsift
from crowdsift.aggregation.pipeline import _gathering, _results
from crowdsift.cli import main
from tests.reference.crowds import REAL_SETS, real_files

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TRANSCRIPTS, REVIEWS = EXAMPLES / "transcripts.csv", EXAMPLES / "reviews.csv"
COMMAND = [sys.executable, "-m", "crowdsift"]
HOSTILE = "task,worker,text\n0042,w,=1+1\n42,w,None\n7,w,\x1b[2J[bold]x[/bold]\n"


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        assert main(list(map(str, arguments))) == code, capfd.readouterr().err
        return capfd.readouterr()

    return run


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t", keep_default_na=False, dtype={"task": str})


def test_a_pipe_gets_plain_data_and_stderr_the_summary(run):
    out, err = run("aggregate", TRANSCRIPTS, "--workers", "workers.jsonl")
    assert table(out).columns.tolist() == ["task", "text", "answers", "confidence", "agreeing"]
    assert table(out)["text"][1] == "Please water the plants twice a week."
    assert err.splitlines() == [
        "The input is a plain table (task: task; worker: worker; text: text).",
        "Read 20 rows, used 20, left out 0.",
        "Aggregated 5 tasks from 4 workers by consensus.",
    ]
    assert (
        pd.read_json("workers.jsonl", lines=True).set_index("worker")["error_rate"].idxmax() == "w4"
    )
    out, err = run("--jobs", 1, "aggregate", "--method", "rover", TRANSCRIPTS, "--quiet")
    assert (table(out).columns.tolist(), err) == (["task", "text", "answers", "agreeing"], "")


def test_cells_stay_text(run):
    Path("in.csv").write_text(HOSTILE)
    out, err = run("aggregate", "in.csv")
    assert table(out).iloc[:2, :2].to_numpy().tolist() == [["0042", "'=1+1"], ["42", "None"]]
    assert "apostrophe before 1 cell" in err
    assert table(run("aggregate", "in.csv", "--raw").out)["text"][0] == "=1+1"


@pytest.mark.parametrize("flags", [[], ["-o", "-"], ["-o", "/dev/stdout"]])
def test_control_codes_never_reach_a_terminal(tmp_path, flags):
    (tmp_path / "in.csv").write_text(HOSTILE)
    ours, theirs = pty.openpty()
    command = [*COMMAND, "aggregate", tmp_path / "in.csv", "--method", "rasa", *flags]
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "dumb"})
    shown = os.read(ours, 1 << 16).decode()
    assert "[2J[bold]x[/bold]" in shown
    assert "\x1b" not in shown
    assert "───" in shown


def test_stdin_version_and_help():
    done = subprocess.run(
        [*COMMAND, "aggregate", "-"], input=TRANSCRIPTS.read_bytes(), capture_output=True
    )
    assert len(table(done.stdout.decode())) == 5
    version = subprocess.check_output([*COMMAND, "--version"], text=True)
    assert version == f"crowdsift {crowdsift.__version__}\n"
    assert "examples:\n  crowdsift audit" in subprocess.check_output(
        [*COMMAND, "audit", "--help"], text=True
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "COMMAND"),
        (["aggregate", "absent.csv"], "absent.csv"),
        (["aggregate", "in.csv", "--method", "best"], "invalid choice"),
        (["aggregate", "in.csv", "--wroker", "w"], "unrecognized arguments"),
        (["aggregate", "in.csv", "--text", "reply"], "reply"),
        (["aggregate", "in.csv", "-o", "in.csv"], "also an input"),
        (["aggregate", "in.csv", "--workers", "./in.csv"], "also an input"),
        (["aggregate", "in.csv", "--report", "in.csv"], "must end in .html"),
        (["aggregate", "in.csv", "-o", "out.doc"], "must end in"),
        (["aggregate", "in.csv", "-o", "no/out.csv"], "does not exist"),
        (["aggregate", "in.csv", "--jobs", "0"], "not a number of threads"),
        (["aggregate", "in.csv", "--encoder", "x"], "--method rasa"),
        (["aggregate", "in.csv", "--memory-limit", "lots"], "such as 4GB"),
        (["aggregate", "in.csv", "--encoding", "klingon"], "klingon"),
        (["aggregate", "in.csv", "--temp-dir", "absent"], "absent"),
        (["evaluate", "in.csv"], "--gold"),
        (["audit", "in.csv"], "--label"),
        (["audit", REVIEWS, "--top", "0"], "--top"),
        (["audit", REVIEWS, "--statement", "out.pdf"], ".tex"),
        (["audit", REVIEWS, "--tokenizer", "words", "--ngrams", "4"], "ngrams"),
        (["audit", REVIEWS, "--tokenizer", "words", "--stopwords", "elvish"], "elvish"),
        (["audit", REVIEWS, "--tokenizer", "."], "tokenizer"),
    ],
)
def test_a_mistake_gets_one_line_and_code_2(run, arguments, message):
    Path("in.csv").write_text(TRANSCRIPTS.read_text())
    out, err = run(*arguments, code=2)
    assert (out, err.count("\n"), os.listdir()) == ("", 1, ["in.csv"])
    assert message in err


def test_an_audit_ranks_and_writes_everything(run):
    Path("stop.txt").write_text("Great\nlove\n")
    flags = ["--tokenizer", "words", "--stopwords", "stop.txt"]
    out, err = run(
        "audit",
        REVIEWS,
        *flags,
        "--top",
        2,
        "--by",
        "g2",
        "--statement",
        "s.tex",
        "--report",
        "r.html",
    )
    assert table(out)["token"].tolist()[:2] == ["refund", "monday"]
    assert (len(table(out)), "great" in out) == (4, False)
    assert "24 texts with 2 labels" in err
    assert "monday" in Path("s.tex").read_text()
    assert "<mark>Monday</mark>" in Path("r.html").read_text()
    run("audit", REVIEWS, "--tokenizer", "words", "-o", "all.parquet")
    data = crowdsift.read_texts(REVIEWS)
    expected = crowdsift.audit(data["text"], data["label"], tokenizer="words").table
    pd.testing.assert_frame_equal(pd.read_parquet("all.parquet"), expected)


def test_a_scheduler_runs_the_shards(run, client):
    expected = run("aggregate", TRANSCRIPTS).out
    found = run("aggregate", TRANSCRIPTS, "--scheduler", client.scheduler.address).out
    assert sorted(found.splitlines()) == sorted(expected.splitlines())


@pytest.mark.parametrize("name", REAL_SETS)
def test_real_answers_go_through_as_they_are(run, data_dir, name):
    answers, gold = real_files(data_dir, name)
    flags = [] if name.startswith("dev") else ["--task", "sentence"]
    truth = crowdsift.read_gold(gold)
    run("aggregate", answers, *flags, "-o", "out.xlsx", "--report", "report.html")
    sheet = pd.read_excel("out.xlsx", dtype=str, keep_default_na=False, engine="openpyxl")
    texts = sheet.set_index("task")["text"]
    assert 0 < Path("report.html").stat().st_size < 5e6
    rates = table(run("evaluate", answers, *flags, "--gold", gold).out).set_index("method")["wer"]
    expected = crowdsift.word_error_rate(truth, texts, average="tasks", normalize=True)
    assert (len(rates), rates["consensus"]) == (7, pytest.approx(100 * expected))


@pytest.mark.parametrize(
    ("file", "flags", "counts"),
    [
        ("banking77/train.csv", [], "10,003 texts with 77"),
        (
            "goemotions/train.tsv",
            ["--text", 1, "--label", 2, "--label-separator", ","],
            "43,410 texts with 28",
        ),
        ("afrisenti/hau-train.tsv", [], "14,172 texts with 3"),
        ("afrisenti/por-train.tsv", ["--stopwords", "pt"], "3,063 texts with 3"),
    ],
)
def test_real_labelled_texts_go_through_as_they_are(run, data_dir, file, flags, counts):
    assert counts in run("audit", data_dir / file, *flags, "--report", "report.html").err
    assert 0 < Path("report.html").stat().st_size < 5e6


def test_the_gold_has_its_own_reading_flags(run):
    Path("a.csv").write_text("task,worker,text\nt,w,thé\nu,w,é\n", "cp1252")
    Path("gold.csv").write_text("task,text\nt,café\n", "utf-8")
    start = ["aggregate", "a.csv", "--encoding", "cp1252", "--gold"]
    assert table(run(*start, "gold.csv").out)["text"].tolist() == ["café", "é"]
    Path("gold.csv").write_text("task,text\nt,café\n", "utf-16")
    assert "--gold-encoding" in run(*start, "gold.csv", code=2).err
    assert "café" in run(*start, "gold.csv", "--gold-encoding", "utf-16").out
    with pd.ExcelWriter("gold.xlsx") as book:
        for name in ("old", "new"):
            pd.DataFrame({"task": ["t"], "text": [name]}).to_excel(
                book, sheet_name=name, index=False
            )
    assert "--gold-sheet" in run(*start, "gold.xlsx", code=2).err
    assert table(run(*start, "gold.xlsx", "--gold-sheet", "new").out)["text"][0] == "new"


def test_a_sheet_that_is_passed_over_is_named(run):
    answers = pd.read_csv(TRANSCRIPTS)
    with pd.ExcelWriter("a.xlsx") as book:
        answers[:8].to_excel(book, sheet_name="first", index=False)
        answers[8:].to_excel(book, sheet_name="rest", index=False, header=False)
    assert "read the sheet 'first' and not 'rest'" in run("aggregate", "a.xlsx").err


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_to_stop_cleans_up(run, monkeypatch, number):
    monkeypatch.setattr(_gathering, "hold_within", lambda *_: None)
    monkeypatch.setattr(_results, "summarise", lambda *_, **__: signal.raise_signal(number))
    before = signal.signal(number, signal.SIG_DFL)
    try:
        run("aggregate", TRANSCRIPTS, "--temp-dir", ".", "-o", "out.csv", code=130)
    finally:
        signal.signal(number, before)
    assert os.listdir() == []
