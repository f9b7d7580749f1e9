import math

import pandas as pd
import pytest

from crowdsift._report import (
    MOST_LABELS,
    AnswerView,
    LabelView,
    Slot,
    TaskView,
    render_aggregation,
    render_audit,
)
from tests.report.samples import ARABIC, ENGLISH, MARKUP, aggregation, artifact, audit, task


def visible(page, selector):
    return page.locator(f"{selector}:visible").all_inner_texts()


def pages_with_everywhere(text):
    frame = pd.DataFrame({"worker": [text, "w1"], "answers": [9, 90], "error_rate": [0.9, 0.1]})
    answer = AnswerView(text, 1, [(0, text, False)])
    shared = {"sources": [text], "facts": [(text, text)]}
    tasks = [TaskView(text, text, 0.5, [Slot(text, 0.5)], [answer])]
    labels = [LabelView(text, 5, [artifact(text, 1, text * 3)])]
    return [
        render_aggregation(
            aggregation(**shared, method=text, certainty_note=text, workers=frame, tasks=tasks)
        ),
        render_audit(audit(**shared, measure=text, labels=labels)),
    ]


@pytest.mark.parametrize("text", [MARKUP, '"></title><em>{{ 7*7 }}&amp;'])
def test_markup_stays_text_in_every_field(visit, text):
    for html in pages_with_everywhere(text):
        page = visit(html)
        assert page.locator("img, em").count() == 0
        assert page.locator("script").count() == 1
        assert visible(page, ":is(.alignment, article) mark") == [text]
        assert page.title().endswith(text)


def test_workers_sort_by_number_with_missing_figures_last(visit):
    frame = pd.DataFrame(
        {
            "worker": ["w10", "w9", "w2"],
            "answers": [1200, 90, 300],
            "error_rate": [0.1, math.nan, 0.3],
        }
    )
    page = visit(render_aggregation(aggregation(workers=frame)))
    assert visible(page, ".sortable bdi") == ["w2", "w10", "w9"]
    for heading, order in [
        ("Error rate", ["w10", "w2", "w9"]),
        ("Answers", ["w10", "w2", "w9"]),
        ("Answers", ["w9", "w2", "w10"]),
        ("Worker", ["w2", "w9", "w10"]),
    ]:
        page.get_by_role("button", name=heading).press("Enter")
        assert visible(page, ".sortable bdi") == order


def test_workers_are_searched_by_id_alone(visit):
    page = visit(render_aggregation(aggregation()))
    page.fill("#workers input", "117")
    assert visible(page, ".sortable bdi") == ["w117"]
    assert page.inner_text("#workers output") == "1 of 300 match"
    page.fill("#workers input", "")
    assert len(visible(page, ".sortable bdi")) == 300


@pytest.mark.parametrize(
    ("query", "certainty"),
    [("THE FAIRY TO", "34%"), ("القطار", "37%"), ("约", "38%"), ("</script>", "39%")],
)
def test_tasks_are_searched_by_their_answers(visit, query, certainty):
    page = visit(render_aggregation(aggregation()))
    page.fill("#tasks input", query)
    assert [text.strip() for text in visible(page, ".certainty")] == [certainty]


def test_an_alignment_wraps_when_opened_and_resized_and_loses_no_word(visit):
    tasks = [task(f"t{index}", ENGLISH) for index in range(4)]
    page = visit(render_aggregation(aggregation(tasks=tasks)))
    last = page.locator("details").last
    last.locator("summary").click()
    last.locator("table").nth(1).wait_for()
    page.set_viewport_size({"width": 380, "height": 800})
    last.locator("table").nth(4).wait_for()
    words = last.locator("thead tr:first-child td").all_inner_texts()
    assert [word.strip() for word in words] == ENGLISH.split()
    assert last.locator(".alignment").evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.parametrize(("text", "leftwards"), [(f"OK {ARABIC}", True), ("a b c", False)])
def test_words_line_up_in_reading_order(visit, text, leftwards):
    page = visit(render_aggregation(aggregation(tasks=[task("t", text)])))
    result, answer = (
        [cell.bounding_box()["x"] for cell in page.locator(f".alignment {row} td").all()]
        for row in ("thead tr:first-child", "tbody tr:last-child")
    )
    assert len(result) == len(text.split())
    assert answer == result == sorted(result, reverse=leftwards)


def test_artifacts_sort_with_their_examples_and_are_searched(visit):
    page = visit(render_audit(audit()))
    page.get_by_role("button", name="Texts").click()
    assert visible(page, "td > bdi")[:3] == ["courier", "parcel", "快递"]
    assert visible(page, "td mark")[:4] == ["courier", "parcel", "parcel", "快递"]
    for query, token in [("没有", "快递"), ("حتى", "الطرد"), ("</script>", "kindly")]:
        page.fill("#label-1 input", query)
        assert visible(page, "td > bdi") == [token]


def test_labels_are_found_by_token_and_kept_in_the_address(visit):
    labels = [
        LabelView(f"label {index}", 9, [artifact(f"token{index}x", 1)])
        for index in range(MOST_LABELS)
    ]
    page = visit(render_audit(audit(labels=labels, total_labels=5000)))
    assert visible(page, "h3 bdi") == ["label 0"]
    page.fill("#labels input", "token150x")
    page.click("#labels a:visible")
    page.wait_for_selector("#label-151")
    assert visible(page, "h3 bdi") == ["label 150"]
    page.reload()
    assert visible(page, "h3 bdi") == ["label 150"]
    page.go_back()
    page.wait_for_selector("#label-1")
    assert visible(page, "h3 bdi") == ["label 0"]


def test_a_narrow_dark_screen_needs_no_sideways_scrolling(visit):
    ordinary = [render_aggregation(aggregation()), render_audit(audit())]
    for html in ordinary + pages_with_everywhere("W" * 1000):
        page = visit(html, width=340, color_scheme="dark")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        background = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        assert max(map(int, background[4:-1].split(","))) < 50


def test_all_content_is_there_without_scripts(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(render_audit(audit()))
    assert visible(page, "h3 bdi") == ["late_delivery", "billing", "other"]
    page.close()


def test_empty_reports_say_so(visit):
    nothing = aggregation(histogram=[0] * 20, workers=pd.DataFrame(), tasks=[], sources=[])
    assert len(visible(visit(render_aggregation(nothing)), ".card.note")) == 3
    page = visit(render_audit(audit(labels=[], total_labels=0, predictability=None)))
    assert visible(page, ".card") == ["There are no labels to show."]


def test_degenerate_figures_draw_without_errors(visit):
    values = [math.inf, math.nan, -math.inf, 0.0]
    labels = [LabelView("a", 0, [artifact("x", value, q_value=math.nan) for value in values])]
    assert len(visible(visit(render_audit(audit(labels=labels))), ".bars > bdi")) == 1
    frame = pd.DataFrame({"worker": [1, 2], "answers": [1, 0], "error_rate": [0.0, math.nan]})
    tasks = [TaskView("t", "", math.nan, [], []), TaskView("u", "", 0, [Slot("", math.nan)], [])]
    page = visit(render_aggregation(aggregation(workers=frame, tasks=tasks)))
    assert page.locator(".dots circle").count() == 1
    assert "Not drawn: 1 worker with no error rate" in page.inner_text("#workers aside")
