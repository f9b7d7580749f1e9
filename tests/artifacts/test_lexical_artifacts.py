"""variationist's interface with its faults mended, and the statements."""

import csv
import io
import shutil
import subprocess
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import crowdsift
from crowdsift.compat import lexartifacts
from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.lexical_artifacts import compute, compute_pmi, get_counts, make_report, normalize_pmi
from tests.reference import artifacts as naive

TEXTS = ["the zebra yak 😀", "the zebra yak owl", "the cat 👍", "the dog owl"] * 30
LABELS = ["other", "other", 1, 2] * 30
TOKENS = [
    *'%&|\\#_{}$^~<>"`*[]',
    "--",
    "a\tb",
    "a\nb",
    "a\rb",
    "\\input{x}",
    "<b>",
    "Ġé",
    "😀",
    "中",
]


def scores(texts=TEXTS, labels=LABELS, label="other", **options):
    return compute(texts, labels, label, **{"pretrained_tokenizer": "words", **options})


def test_compute_matches_the_oracle_with_ties_by_token():
    counts = naive.count([text.split() for text in TEXTS], [[label] for label in LABELS])
    expected = naive.scores("other", *counts, len(TEXTS))
    found = scores()
    assert found["other"].to_dict() == pytest.approx(expected, abs=1e-15)
    assert found.index.tolist() == sorted(expected, key=lambda token: (-expected[token], token))
    assert (found.index.name, found.dtypes.tolist()) == (None, [np.float64])


def test_series_pair_by_position_and_labels_as_strings():
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS}).sample(frac=1, random_state=0)
    assert scores(frame["text"], frame["label"], "1").equals(scores(label=1))


def test_one_class_gives_zeros_and_says_why():
    with pytest.warns(CrowdsiftWarning, match="all texts have that label"):
        assert not scores(labels=["other"] * 120)["other"].any()


def test_few_texts_warn():
    with pytest.warns(CrowdsiftWarning, match="only 100 texts"):
        scores(TEXTS[:100], LABELS[:100])


def test_emoji_and_stop_word_options():
    assert {"[EMOJI]", "😀"} & set(scores(add_emojis=False).index) == {"[EMOJI]"}
    assert set(scores().index) - set(scores(stopwords=["yak", "OWL"]).index) == {"yak"}
    compatible = lexartifacts.compute(TEXTS, LABELS, "other", pretrained_tokenizer="words")
    assert compatible.equals(scores(stopwords="en"))
    assert "the" not in compatible.index


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "absent"}, "no text has the label 'absent'"),
        ({"method": "tfidf"}, "method must be one of pmi"),
        ({"stopwords": "english"}, "not 'english'"),
        ({"labels": [*LABELS[:-1], None]}, "labels, row 119"),
    ],
)
def test_bad_arguments_raise(options, message):
    with pytest.raises(InputError, match=message):
        scores(**options)


def test_the_steps_add_up_to_compute():
    totals = [Counter(), Counter(), Counter()]
    for label in ("other", 1, 2):
        texts = [text for text, own in zip(TEXTS, LABELS, strict=True) if own == label]
        for total, part in zip(totals, get_counts(texts, label, 1, str.split, "", ""), strict=True):
            total.update(part)
    assert totals[1] == {1: 30, "other": 90}
    weighted = compute_pmi(*totals, len(TEXTS))
    assert weighted[1][["cat", "the"]].tolist() == [60, 1e-16]
    assert np.isnan(weighted.loc["dog", 1])
    assert normalize_pmi(weighted)[1].to_dict() == scores(label=1)["1"].to_dict()
    with pytest.raises(InputError, match="positive count"):
        compute_pmi({}, *totals[1:], len(TEXTS))


def report(output_format, tmp_path):
    frame = pd.DataFrame({"a_b": np.linspace(1, 0, len(TOKENS))}, index=TOKENS)
    path = tmp_path / f"report.{output_format}"
    make_report(frame, 99, output_format, path)
    return path.read_bytes().decode()


def test_the_default_report_is_a_printed_table(capsys):
    make_report(scores(), top_k=3)
    assert (
        capsys.readouterr().out == "rank\ttoken\tscore\n1\tyak\t1.0\n2\tzebra\t1.0\n3\t😀\t0.83\n"
    )


def test_tokens_stay_text_in_tsv(tmp_path):
    rows = csv.DictReader(io.StringIO(report("tsv", tmp_path), newline=""), delimiter="\t")
    assert [row["token"] for row in rows] == TOKENS


def test_tokens_stay_text_in_markdown_and_plain_text(tmp_path):
    shown = [t if t.isprintable() else f"a<U+{ord(t[1]):04X}>b" for t in TOKENS]
    parsed = MarkdownIt().enable("table").parse(report("md", tmp_path))
    cells = [parsed[at + 1].children for at, part in enumerate(parsed) if part.type == "td_open"]
    assert [[(part.type, part.content) for part in cell] for cell in cells[1::3]] == [
        [("text", token)] for token in shown
    ]
    lines = report("txt", tmp_path).splitlines()
    assert [line.split()[2] for line in lines if line[:4].strip().isdigit()] == shown


def test_tokens_stay_text_in_latex(tmp_path):
    text = report("tex", tmp_path)
    assert text.isascii()
    for escaped in (r"\%", r"\&", r"\textbar{}", r"\textbackslash{}input\{x\}", r"\.{G}\'{e}"):
        assert f" & {escaped} & " in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(tmp_path):
    report("tex", tmp_path)
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "report.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_an_audit_fills_in_its_statement(tmp_path):
    found = crowdsift.audit(TEXTS, LABELS, tokenizer="words", stopwords="en")
    text = found.statement(top_k=1, definitions={1: "About cats."}, path=tmp_path / "out.md")
    assert (tmp_path / "out.md").read_text(encoding="utf-8") == text
    for part in (
        "| 1 | cat | 1.0 |",
        "**1**: About cats.",
        "**Tokenizer**: words",
        "1,344",
        "other 60",
    ):
        assert part in text
    assert found.statement(top_k=1, output_format="tsv").splitlines()[:2] == [
        "label\trank\ttoken\tscore\tcount\ttoken_count\tq_value",
        "1\t1\tcat\t1.0\t30\t30\t2.5e-28",
    ]
