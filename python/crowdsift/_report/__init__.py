"""Self-contained HTML reports of an aggregation and of an audit."""

from crowdsift._report._aggregation_page import MOST_TASKS, render_aggregation
from crowdsift._report._audit_page import MOST_ARTIFACTS, MOST_EXAMPLES, MOST_LABELS, render_audit
from crowdsift._report._form_page import DOUBTFUL_BELOW, render_forms
from crowdsift._report._page import require_jinja
from crowdsift._report._views import (
    AggregationReport,
    AnswerView,
    ArtifactView,
    AuditReport,
    Example,
    FieldSummary,
    FieldView,
    Findings,
    FormReport,
    FormView,
    LabelView,
    Mark,
    MarkedTask,
    Slot,
    TaskView,
)

__all__ = [
    "DOUBTFUL_BELOW",
    "MOST_ARTIFACTS",
    "MOST_EXAMPLES",
    "MOST_LABELS",
    "MOST_TASKS",
    "AggregationReport",
    "AnswerView",
    "ArtifactView",
    "AuditReport",
    "Example",
    "FieldSummary",
    "FieldView",
    "Findings",
    "FormReport",
    "FormView",
    "LabelView",
    "Mark",
    "MarkedTask",
    "Slot",
    "TaskView",
    "render_aggregation",
    "render_audit",
    "render_forms",
    "require_jinja",
]
