"""Fills in the HTML templates of an audit's report."""

import math
from dataclasses import dataclass

from crowdsift._report._charts import linear_axis
from crowdsift._report._clipping import direction, head, tail
from crowdsift._report._page import first_that_fits, render, render_page
from crowdsift._report._views import AuditReport, Example, Findings, LabelView

MOST_LABELS = 200
MOST_ARTIFACTS = 20
MOST_EXAMPLES = 3
_MOST_BARS = 10
_SIGNIFICANCE = 0.05
# The rest of the page takes under 0.4 MB, because its rows and text lengths are limited.
_BYTES_FOR_LABELS = 4_500_000
# Each size is (artifacts, examples of each, characters on each side of a match). A label gets the
# first size that fits its share of the page. The last one fits any text.
_SIZES = (
    (MOST_ARTIFACTS, MOST_EXAMPLES, 70),
    (MOST_ARTIFACTS, 2, 50),
    (MOST_ARTIFACTS, 1, 40),
    (12, 1, 30),
    (8, 1, 24),
)


@dataclass(frozen=True)
class Excerpt:
    before: str
    match: str
    after: str
    direction: str


def render_audit(report: AuditReport, findings: Findings | None = None) -> str:
    """Returns one self-contained page of under 5 MB, to be saved as UTF-8."""
    labels = report.labels[:MOST_LABELS]
    return render_page(
        "audit",
        report=report,
        findings=findings,
        labels=labels,
        significance=_SIGNIFICANCE,
        label_sections=[
            _label_section(label, number, report.measure, _BYTES_FOR_LABELS // len(labels))
            for number, label in enumerate(labels, 1)
        ],
    )


def _label_section(label: LabelView, number: int, measure: str, most_bytes: int) -> str:
    def version(most_artifacts: int, most_examples: int, context: int) -> str:
        artifacts = label.artifacts[:most_artifacts]
        bars = [artifact for artifact in artifacts[:_MOST_BARS] if math.isfinite(artifact.value)]
        values = [0.0, *(bar.value for bar in bars)]
        return render(
            "label.html",
            label=label,
            number=number,
            measure=measure,
            significance=_SIGNIFICANCE,
            bars=bars,
            axis=linear_axis(min(values), max(values)),
            rows=[
                (artifact, [_excerpt(one, context) for one in artifact.examples[:most_examples]])
                for artifact in artifacts
            ],
            most_examples=most_examples,
            examples_clipped=any(len(one.examples) > most_examples for one in artifacts),
        )

    return first_that_fits((version(*size) for size in _SIZES), most_bytes)


def _excerpt(example: Example, context: int) -> Excerpt:
    text, start, end = example.text, example.start, example.end
    before = text[max(start - context - 1, 0) : start]
    match = text[start : min(end, start + context + 1)]
    after = text[end : end + context + 1]
    return Excerpt(
        tail(before, context),
        head(match, context),
        head(after, context),
        direction(before + match + after),
    )
