"""Fills in the HTML templates of the report on forms of several fields."""

from crowdsift._report._aggregation_page import MOST_TASKS
from crowdsift._report._page import first_that_fits, render, render_page
from crowdsift._report._views import FormReport, FormView
from crowdsift._report._workers import worker_section

# A field with a lower confidence is marked for review.
DOUBTFUL_BELOW = 0.8
_BYTES_FOR_FORMS = 3_500_000
# Each size is (fields, answers, characters). The last one fits its share of the page with any text.
_SIZES = ((200, 12, 600), (60, 8, 300), (30, 5, 120), (12, 3, 60), (6, 2, 30))
_FORMS_OPEN_AT_FIRST = 2


def render_forms(report: FormReport) -> str:
    """Returns one self-contained page of under 5 MB, to be saved as UTF-8."""
    forms = report.forms[:MOST_TASKS]
    sections = [
        _section(form, rank, _BYTES_FOR_FORMS // len(forms)) for rank, form in enumerate(forms)
    ]
    return render_page(
        "forms",
        "aggregation",
        report=report,
        limit=DOUBTFUL_BELOW,
        workers=worker_section(report.workers),
        sections=sections,
    )


def _section(form: FormView, rank: int, most_bytes: int) -> str:
    def version(most_fields: int, answers: int, length: int) -> str:
        shown = sorted(form.fields, key=lambda it: it.certainty)[:most_fields]
        names = {it.name for it in shown}
        fields = [it for it in form.fields if it.name in names]
        sizes = {"answers": answers, "length": length, "limit": DOUBTFUL_BELOW}
        is_open = rank < _FORMS_OPEN_AT_FIRST
        return render("form.html", form=form, fields=fields, is_open=is_open, **sizes)

    return first_that_fits((version(*size) for size in _SIZES), most_bytes)
