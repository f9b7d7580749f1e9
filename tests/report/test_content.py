import re
import sys

import pandas as pd
import pytest

from crowdsift._report import (
    AnswerView,
    LabelView,
    Slot,
    TaskView,
    render_aggregation,
    render_audit,
    require_jinja,
)
from crowdsift.errors import CrowdsiftError
from tests.report.samples import aggregation, artifact, audit, task, workers


def page_of(*tasks):
    return render_aggregation(aggregation(tasks=list(tasks)))


def test_missing_jinja_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    for call in (
        require_jinja,
        lambda: render_audit(audit()),
        lambda: render_aggregation(aggregation()),
    ):
        with pytest.raises(CrowdsiftError, match=r"\A.*crowdsift\[report\].*\Z"):
            call()


def test_the_policy_allows_no_source_but_the_page():
    policy = re.search('Content-Security-Policy" content="(.*)"', render_audit(audit()))[1]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_control_codes_are_spelled_out():
    html = page_of(task("t", "a\x00\x1b\u202e\u200b\ud800b"))
    assert rb"a\x00\x1b\u202e\u200b\ud800b" in html.encode()
    assert not re.search("[\x00\x1b\u202e\u200b]", html)


def test_wrong_missing_and_extra_words_are_marked():
    slots = [Slot("go", 1), Slot("", 0.7), Slot("home", 0.4)]
    answers = [
        AnswerView("w1", 3, [(0, "Go", True), (2, "home", True)]),
        AnswerView("w2", 2, [(0, "go", True), (1, "to", False), (2, "Rome", False)]),
        AnswerView("w3", 1, [(0, "go", True)]),
    ]
    html = page_of(TaskView("t", "go home", 0.5, slots, answers))
    rows = [re.findall("<td>(.*?) ?(?=<td>|</tr>)", row) for row in re.findall("<tr.*", html)[-5:]]
    assert rows == [
        ["go", '<u class="gap"></u>', "<u>home</u>"],
        ["", "70%", "40%"],
        ["Go", "", "home"],
        ["go", "<mark>to</mark>", "<mark>Rome</mark>"],
        ["go", "", '<mark class="gap"></mark>'],
    ]


def test_a_long_task_keeps_its_most_disputed_stretch():
    text = " ".join(f"n{index}" for index in range(50_000))
    misheard = dict.fromkeys(["n9", "n41000", "n41001", "n41002", "n41003"], "other")
    html = page_of(task("t", text, misheard=misheard))
    assert "<u>n41000</u>" in html
    assert "<u>n9</u>" not in html
    assert re.search(r"positions 40,8\d\d to 41,1\d\d of 50,000", html)


def test_a_crowd_that_agrees_does_not_hide_the_one_who_differs():
    answers = [AnswerView(f"w{index}", 1, [(0, "yes", True)]) for index in range(999)]
    answers.append(AnswerView("w999", 0.1, [(0, "no", False)]))
    html = page_of(TaskView("t", "yes", 0.9, [Slot("yes", 0.9)], answers))
    assert "<mark>no</mark>" in html
    assert "Showing 30 of 1,000 answers" in html


def test_long_ids_and_words_keep_their_ends():
    html = page_of(task("https://audio.example/" + "x" * 10**6 + "/17.mp3", "y" * 10**6 + "z"))
    assert re.search(r"<bdi>https://audio\S*…x+/17.mp3</bdi>", html)
    assert re.search("<td>y+…y+z ", html)
    assert "Words over 32 characters are clipped" in html


def test_cut_offs_count_the_tasks_below_them():
    html = render_aggregation(aggregation(histogram=[5] * 20))
    assert "<td>below 70%</td><td>70</td><td>70.0%</td>" in html


def test_many_workers_are_all_drawn_and_the_extremes_listed():
    frame = workers(1_000_000)
    html = render_aggregation(aggregation(workers=frame))
    listed = re.findall(r"<td><bdi>(w\d+)", html)
    assert listed[0] == frame.worker[frame.error_rate.idxmax()]
    assert frame.worker[frame.answers.idxmax()] in listed
    assert f"with {len(frame) - len(listed):,} not shown" in html
    drawn = re.findall(r"<title>([\d,]+) workers?<", html)
    assert sum(int(count.replace(",", "")) for count in drawn) == len(frame)


def test_suspects_are_clearly_worse_and_ranked_by_harm():
    frame = pd.DataFrame(
        [
            ("good", 5000, 0.05, 0.01),
            ("new", 1, 1.0, 0.01),
            ("unsure", 10, 0.4, 0.3),
            ("poor", 20, 0.8, 0.05),
            ("busy", 400, 0.4, 0.01),
        ],
        columns=["worker", "answers", "error_rate", "uncertainty"],
    )
    html = render_aggregation(aggregation(workers=frame))
    assert re.findall(r"<li><bdi>(\w+)", html) == ["busy", "poor"]


def test_an_example_is_cut_around_its_match():
    text = "😀" * 10**5 + "\t<b> needle &" + "x" * 10**5
    html = render_audit(audit(labels=[LabelView("a", 1, [artifact("needle", 1, text)])]))
    assert re.search(r"…😀+\\t&lt;b&gt; <mark>needle</mark> &amp;x+…</p>", html)


def test_a_label_may_break_at_underscores_and_is_still_escaped():
    html = render_audit(audit(labels=[LabelView("<i>late_delivery", 1, [])]))
    assert "<bdi>&lt;i&gt;late_<wbr>delivery</bdi>" in html


def test_a_measure_that_has_a_column_is_not_repeated():
    headings = re.findall("<button>(.*?)<", render_audit(audit(measure="npmi")))
    assert headings[:6] == ["Token", "Texts", "Share", "NPMI", "z", "q"]
