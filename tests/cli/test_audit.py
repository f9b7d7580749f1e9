"""The command `crowdsift audit`, as a pipeline and a person use it."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdsift
from crowdsift.artifacts.counting import _counts, _pieces
from crowdsift.cli import main
from tests.reference.audits import assert_same_audit
from tests.reference.pairs import PAIR, noise, pairs

STUDIO = Path(__file__).resolve().parents[1] / "tables" / "cases" / "studio-three.json"
BOTH = "--text premise --text hypothesis"


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs().to_csv("pairs.csv", index=False)
    noise(clue=0.5).to_csv("clue.csv", index=False)


def run(flags):
    return main(["audit", "--tokenizer", "words", *flags.split()])


def test_files_give_what_a_frame_gives():
    outputs = "-o t.parquet --rows r.parquet --filtered f.csv --summary s.json --report r.html"
    assert run(f"pairs.csv {BOTH} --metadata annotator {outputs} --statement s.tex") == 0
    found = crowdsift.audit(pairs(), text=PAIR, metadata="annotator", tokenizer="words")
    rows = found.rows()
    pd.testing.assert_frame_equal(pd.read_parquet("t.parquet"), found.table)
    pd.testing.assert_frame_equal(pd.read_parquet("r.parquet"), rows, check_like=True)
    assert json.loads(Path("s.json").read_text()) == found.headline() | {
        "n_filtered_out": (~rows["keep"]).sum()
    }
    kept = pd.read_csv("f.csv")
    assert list(kept) == ["row", *pd.read_csv("pairs.csv")]
    assert kept["premise"].tolist() == pairs()["premise"][rows["keep"]].tolist()
    assert "overlap with premise" in Path("r.html").read_text("utf-8")
    read = crowdsift.read_texts("pairs.csv", text=PAIR, metadata="annotator")
    assert list(read) == ["premise", "label", "hypothesis", "annotator"]


def test_fail_above(capsys):
    assert run("clue.csv --fail-above 0.1 --summary s.json -q") == 1
    assert "more than --fail-above 0.1" in capsys.readouterr().err
    figures = json.loads(Path("s.json").read_text())
    gain = figures["shortcut_accuracy"] - figures["baseline"]
    assert [run(f"clue.csv --fail-above {gain + it}") for it in (-0.001, 0)] == [1, 0]
    noise(rows=6).to_csv("few.csv", index=False)
    assert [run(it) for it in ("clue.csv --fail-above 10", "few.csv --fail-above 0.1")] == [2, 2]


def test_a_pipe_gets_a_model_too():
    command = [sys.executable, "-m", "crowdsift", "audit", "-", "--tokenizer", "words"]
    piped = Path("clue.csv").read_bytes()
    subprocess.run([*command, "--summary", "s.json"], input=piped, check=True, capture_output=True)
    expected = crowdsift.audit_files("clue.csv", tokenizer="words").headline()
    assert json.loads(Path("s.json").read_text()) == expected


def test_a_terminal_gets_the_verdict_and_only_significant_words(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("clue.csv") == 0
    shown = capsys.readouterr().out
    assert shown.startswith("Shortcuts give much")
    assert [line.split()[1] for line in shown.splitlines()[-2:]] == ["never", "surely"]


def test_duplicates_and_a_test_split(capsys):
    data = noise()
    pd.concat([data, data[3:4].assign(label="yes")]).to_csv("train.csv", index=False)
    pd.concat([noise(seed=1), data[9:10]]).to_csv("test.csv", index=False)
    assert run("train.csv --duplicates d.csv --test test.csv --shared t.csv --summary s.json") == 0
    assert "also in the audited data: 1" in capsys.readouterr().err
    assert pd.read_csv("d.csv").query("conflict")["row"].tolist() == [3, 400]
    assert pd.read_csv("t.csv")[["row", "audited_row"]].to_numpy().tolist() == [[400, 9]]
    assert json.loads(Path("s.json").read_text())["n_shared"] == 1
    for flags in ("--shared t.csv", "--test test.csv --rows test.csv", "--filtered train.csv"):
        assert run(f"train.csv {flags}") == 2


def test_judgments_are_aggregated_with_all_fields_and_metadata():
    tasks = pairs()[:60].reset_index(names="id").rename(columns={"annotator": "origin"})
    votes = [tasks.assign(judge="a"), tasks.assign(judge="b"), tasks.assign(judge="c", label="no")]
    pd.concat(votes).to_csv("votes.csv", index=False)
    expected = crowdsift.audit(tasks, text=PAIR, metadata="origin", tokenizer="words")
    for ids in ({"task": "id", "worker": "judge"}, {"task": "id"}):
        found = crowdsift.audit_files(
            "votes.csv", text=PAIR, metadata="origin", tokenizer="words", **ids
        )
        assert_same_audit(found, expected)
        pd.testing.assert_frame_equal(found.shortcuts, expected.shortcuts)
    found = crowdsift.audit_files(STUDIO, tokenizer="words")
    assert found.summary.used == 3 * found.n_texts
    assert found.duplicates().empty


def test_an_earlier_output_in_the_input_folder_can_be_replaced():
    Path("data").mkdir()
    Path("clue.csv").rename("data/clue.csv")
    assert [run("data -o data/artifacts.csv") for _ in range(2)] == [0, 0]
    assert run("data -o data/clue.csv") == 2


def test_small_files_are_counted_together_and_old_checkpoints_resume(monkeypatch):
    data = pairs()
    for number in range(40):
        data[10 * number :][:10].to_csv(f"part-{number:02}.csv", index=False)
    options = {"text": PAIR, "tokenizer": "words"}
    expected = crowdsift.audit(data, **options)
    assert_same_audit(crowdsift.audit_files("part-*", checkpoint="new", **options), expected)
    assert len(list(Path("new").glob("*.npz"))) <= 7
    # As in a checkpoint of version 1, where each file is a scan of its own.
    monkeypatch.setattr("crowdsift.artifacts._files.text_pieces", lambda *_: {})
    with monkeypatch.context() as patch:
        patch.setattr(_pieces, "_JOINED_PIECE_BYTES", 0)
        crowdsift.audit_files("part-*", checkpoint="old", **options)
    for number in range(25, 40):
        Path(f"old/counts-{number}.npz").unlink()
    assert_same_audit(crowdsift.audit_files("part-*", checkpoint="old", **options), expected)
    assert not list(Path("old").glob("counts-1*-to-*"))


@pytest.mark.parametrize("by", ["score", "g2"])
def test_a_table_larger_than_the_memory_is_written_in_parts(by, monkeypatch):
    noise().assign(label=list("abcde") * 80).to_csv("five.csv", index=False)
    expected = crowdsift.audit_files("five.csv", tokenizer="words", reference="a").top(
        k=None, by=by
    )
    monkeypatch.setattr(_counts.AuditCounts, "spare_memory", 1000)
    assert run(f"five.csv --reference a --by {by} -o out.parquet -q") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
