"""Every field at its longest, in the characters that cost most once escaped or encoded."""

import pytest

from crowdsift._report import (
    MOST_ARTIFACTS,
    MOST_EXAMPLES,
    MOST_LABELS,
    MOST_TASKS,
    AnswerView,
    ArtifactView,
    Example,
    LabelView,
    Slot,
    TaskView,
    _aggregation_page,
    _audit_page,
    render_aggregation,
    render_audit,
)
from tests.report.samples import aggregation, audit, workers

LIMIT = 5_000_000
UGLY = -1.23456789e-200
costly = pytest.mark.parametrize("character", ['"', "😀", "\u202e"], ids=ascii)


def bytes_in_full(page, tag, budget):
    """The page's size if its sections used their whole budget."""
    start, stop = page.index(f"<{tag}"), page.rindex(f"</{tag}>")
    assert len(page[start:stop].encode()) <= budget
    return len((page[:start] + page[stop:]).encode()) + budget


def huge_task(text, slots, answers):
    cells = [(index, text, False) for index in range(slots)]
    return TaskView(
        text, text, 0.5, [Slot(text, 0.5)] * slots, [AnswerView(text, UGLY, cells)] * answers
    )


@costly
def test_the_worst_aggregation_fits(character):
    text = character * 2_000_000
    frame = workers(1200).assign(skill=UGLY)
    frame["worker"] = character * 500
    report = aggregation(
        sources=[text] * 1000,
        method=text,
        facts=[(text, text)] * 1000,
        certainty_name=text,
        certainty_note=text,
        workers=frame,
        tasks=[huge_task(text, 50_000, 40), *[huge_task(text, 14, 6)] * 2 * MOST_TASKS],
    )
    page = render_aggregation(report)
    assert page.count("<details") == MOST_TASKS
    assert bytes_in_full(page, "details", _aggregation_page._BYTES_FOR_TASKS) < LIMIT


@costly
def test_the_worst_audit_fits(character):
    text = character * 2_000_000
    examples = [Example(text, 500_000, 1_500_000)] * (MOST_EXAMPLES + 1)
    artifact = ArtifactView(text, UGLY, 10**12, 10**12 + 1, UGLY, UGLY, 0.0612345678, examples)
    labels = [LabelView(text, 10**12, [artifact] * (MOST_ARTIFACTS + 1))] * 5000
    report = audit(
        sources=[text] * 1000,
        facts=[(text, text)] * 1000,
        measure=text,
        labels=labels,
        total_labels=5000,
    )
    page = render_audit(report)
    assert page.count("<article") == MOST_LABELS
    assert "with 4,800 not shown" in page
    assert f"of {MOST_ARTIFACTS + 1} tokens" in page
    assert bytes_in_full(page, "article", _audit_page._BYTES_FOR_LABELS) < LIMIT
