"""What the command writes and shows is also available from Python."""

import os
import pickle
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdsift
from crowdsift import Audit, CrowdsiftError, InputError
from crowdsift.cli import main

REVIEWS = Path(__file__).resolve().parents[2] / "examples" / "reviews.csv"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reviews(**options):
    return crowdsift.audit_files(REVIEWS, tokenizer="words", **options)


@pytest.mark.extras
def test_one_call_writes_what_the_command_writes():
    flags = "--tokenizer words --top 2 --by g2 -o a.csv --statement a.tex --report a.html"
    assert main(["audit", str(REVIEWS), *flags.split()]) == 0
    found = reviews(top=2, by="g2", output="b.csv", statement="b.tex", report=Path("b.html"))
    for suffix in ("csv", "tex", "html"):
        assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()
    assert pd.read_csv("b.csv")["token"].tolist() == ["refund", "monday", "great", "love"]
    assert Path("b.tex").read_text("utf-8") == found.statement(
        top_k=2, output_format="tex", by="g2"
    )
    assert Path("b.html").read_text("utf-8") == found.report(by="g2")


@pytest.mark.parametrize("by", ["score", "count", "q_value"])
@pytest.mark.parametrize("k", [0, 3, None])
def test_top_without_a_label_gives_every_label(by, k):
    found = reviews()
    each = pd.concat([found.top(label, k, by=by) for label in found.labels.index])
    assert found.top(k=k, by=by).to_numpy().tolist() == each.to_numpy().tolist()


@pytest.mark.parametrize(("raw", "label", "guarded"), [(False, "'=1+1", 1), (True, "=1+1", 0)])
def test_formulas_get_an_apostrophe_unless_raw(raw, label, guarded):
    Path("in.csv").write_text("text,label\na,=1+1\nb,x\n")
    found = crowdsift.audit_files("in.csv", tokenizer="words", output="out.csv", raw=raw)
    assert (pd.read_csv("out.csv")["label"][0], found.n_guarded) == (label, guarded)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "in.csv"}, "also an input"),
        ({"output": "out.doc"}, "must end in"),
        ({"output": "out.tsv", "statement": "out.tsv"}, "two outputs"),
        ({"statement": "out.pdf"}, "statement must end in"),
        ({"report": "absent/out.html"}, "does not exist"),
        ({"top": 0}, "top must be"),
        ({"by": "size"}, "by must be one of"),
    ],
)
@pytest.mark.extras
def test_mistakes_are_found_before_counting(options, message):
    Path("in.csv").write_text("text,label\na,x\n")
    with pytest.raises(InputError, match=message):
        crowdsift.audit_files("in.csv", tokenizer=pytest.fail, **options)
    assert os.listdir() == ["in.csv"]


def test_the_command_keeps_its_file_of_stop_words(capsys):
    Path("stop.txt").write_text("the")
    assert main(["audit", str(REVIEWS), "--stopwords", "stop.txt", "--statement", "stop.txt"]) == 2
    assert "also an input" in capsys.readouterr().err


@pytest.mark.extras
def test_a_failure_leaves_none_of_the_files(monkeypatch):
    monkeypatch.setattr(Audit, "report", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        reviews(output="out.csv", statement="out.md", report="out.html")
    assert os.listdir() == []


@pytest.mark.extras
def test_a_report_of_texts_in_memory():
    data = pd.read_csv(REVIEWS)
    found = crowdsift.audit(data["text"], data["label"], tokenizer="words")
    page = found.report("out.html")
    assert "<mark>Monday</mark>" in page
    assert (os.listdir(), Path("out.html").read_text("utf-8")) == (["out.html"], page)
    with pytest.raises(InputError, match="by must be one of"):
        found.report(by="size")


@pytest.mark.extras
def test_a_report_names_its_files_after_merging_and_pickling():
    assert "reviews.csv" in pickle.loads(pickle.dumps(reviews() + reviews())).report()


@pytest.mark.extras
def test_a_loaded_audit_reports_without_examples_or_its_tokenizer():
    crowdsift.audit_files(REVIEWS, tokenizer=str.split).save("counts.parquet")
    page = Audit.load("counts.parquet").report()
    assert ("Monday" in page, "<mark>" in page) == (True, False)


def test_only_the_report_needs_jinja(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "refund · monday" in reviews()._repr_html_()
    with pytest.raises(CrowdsiftError, match="extra 'report'"):
        reviews().report()
    with pytest.raises(CrowdsiftError, match="extra 'report'"):
        crowdsift.audit_files(REVIEWS, tokenizer=pytest.fail, report="out.html")


def test_the_notebook_summary_is_escaped_and_short():
    def tokenizer(text):
        return text.split()

    tokenizer.__qualname__ = "<u>"
    texts = [f"<script> \x1b {'x' * 9999} t{n}" for n in range(30)]
    found = crowdsift.audit(texts, [f"<i>{n}" for n in range(30)], tokenizer=tokenizer)
    html = found._repr_html_()
    for tag in ("script", "i", "u"):
        assert f"<{tag}>" not in html
        assert f"&lt;{tag}&gt;" in html
    assert "\x1b" not in html
    assert "first 10 of 30 labels" in html
    assert len(html) < 5000


@pytest.mark.extras
def test_an_empty_audit_can_be_shown():
    found = crowdsift.audit([], [], tokenizer="words")
    assert "Texts: <b>0</b>" in found._repr_html_()
    assert "no labels to show" in found.report()
