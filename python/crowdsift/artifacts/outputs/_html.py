"""Shows an audit as HTML: the full report, and a short summary for notebooks."""

from collections import defaultdict
from html import escape
from typing import TypeAlias

import pandas as pd

from crowdsift import _report
from crowdsift._data.checks import one_of
from crowdsift._report._clipping import ends
from crowdsift.artifacts.counting._table import RANKING_COLUMNS, SIGNIFICANCE
from crowdsift.artifacts.outputs._findings import shown_rows, shows_candidates
from crowdsift.artifacts.shortcuts._listing import Listing, likeliest_first
from crowdsift.artifacts.shortcuts._measurements import Measurements
from crowdsift.tables import printable

_NOTEBOOK_LABELS, _NOTEBOOK_TOKENS, _NOTEBOOK_CHARACTERS = 10, 5, 60
_MOST_SHORTCUTS, _MOST_VALUES = 20, 10
# A label and a field, with their rows.
_Group: TypeAlias = tuple[tuple[str, str], pd.DataFrame]


def notebook_summary(audit: Measurements, verdict: str) -> str:
    figures = _headline_figures(audit)
    top, rows = shown_rows(audit, _NOTEBOOK_TOKENS, None), []
    groups = _groups(audit, top)
    for (label, field), own in groups[:_NOTEBOOK_LABELS]:
        words = " · ".join(map(_shortened, own["token"]))
        rows.append((_shortened(_title(label, field)), f"{audit.counts.labels[label]:,}", words))
    heading = "Strongest words" if shows_candidates(audit) else "Significant words"
    table = pd.DataFrame(rows, columns=["Label", "Texts", heading]).to_html(index=False)
    table = table if rows else ""
    headline = "<br>".join(f"{name}: <b>{escape(_shortened(value))}</b>" for name, value in figures)
    if len(rows) < len(groups):
        table += f"<p>These are the first {len(rows)} of {len(groups):,} labels.</p>"
    # The classes keep Jupyter from reading a token's dollar signs as the start of a formula.
    opening = f"<p><b>{escape(printable(verdict))}</b></p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{opening}<p>{headline}</p>{table}</div>'


def _groups(audit: Measurements, rows: pd.DataFrame) -> list[_Group]:
    """The rows of each label and field, with the strongest evidence first."""
    rows = rows if audit.counts.settings.fields else rows.assign(field="")
    grouped = rows.groupby(["label", "field"], sort=False)
    groups = [((str(label), str(field)), own) for (label, field), own in grouped]
    return sorted(groups, key=lambda group: -round(group[1]["g2"].max(), 6))


def _title(label: str, field: str) -> str:
    return f"{label} ({field})" if field else label


def _shortened(text: str) -> str:
    return ends(text, _NOTEBOOK_CHARACTERS)


def _headline_figures(audit: Measurements) -> list[tuple[str, str]]:
    return [
        ("Texts", f"{audit.counts.n_texts:,}"),
        ("Labels", f"{len(audit.counts.labels):,}"),
        ("Repeated with other labels", f"{audit.n_conflicts:,}"),
        ("Tokenizer", audit.counts.settings.tokenizer),
    ]


def report_page(audit: Measurements, verdict: str, by: str | None) -> str:
    by = one_of("by", "g2" if by is None else by, RANKING_COLUMNS)
    groups = _groups(audit, shown_rows(audit, _report.MOST_ARTIFACTS, by))
    shown = groups[: _report.MOST_LABELS]
    examples = _examples(audit, shown)
    views, n_texts = [], audit.counts.labels
    for (label, field), rows in shown:
        figures = rows[["token", by, "count", "token_count", "npmi", "log_odds_z", "q_value"]]
        artifacts = [
            _report.ArtifactView(*row, examples[field, row[0], label])  # type: ignore[call-arg]
            for row in figures.itertuples(index=False)
        ]
        views.append(
            _report.LabelView(
                _title(label, field),
                int(n_texts[label]),
                artifacts,
                n_texts[label] / audit.counts.n_texts,
            )
        )
    held_out = audit.counts.predictability
    report = _report.AuditReport(
        sources=list(audit.texts.file_names),
        facts=_headline_figures(audit),
        measure=by,
        # The shortcut model answers the same question better.
        predictability=(held_out.accuracy, held_out.baseline, held_out.n_held_out)
        if held_out and audit.shortcut_model is None
        else None,
        total_labels=len(groups),
        labels=views,
    )
    return _report.render_audit(report, _findings(audit, verdict))


def _examples(
    audit: Measurements, groups: list[_Group]
) -> dict[tuple[str, str, str], list[_report.Example]]:
    pairs, examples = defaultdict[str, list[tuple[str, str]]](list), defaultdict(list)
    for (label, field), rows in groups if audit.texts.sources else ():
        pairs[field] += [(token, label) for token in rows["token"]]
    for field, own in pairs.items():
        found = audit.examples(own, _report.MOST_EXAMPLES, field or None, words=True)
        for it in found.to_dict("records"):
            example = _report.Example(it["text"], it["start"], it["end"])
            examples[field, it["token"], it["label"]].append(example)
    return examples


def _findings(audit: Measurements, verdict: str) -> _report.Findings:
    if (model := audit.shortcut_model) is None:
        return _report.Findings(verdict)
    alone = audit.shortcuts[1:].sort_values("accuracy", ascending=False, kind="stable")
    accuracies = pd.concat([audit.shortcuts[:1], alone[:_MOST_SHORTCUTS]]).to_dict("records")
    values = audit.shortcut_values
    strongest = values[values["q_value"] < SIGNIFICANCE][:_MOST_VALUES].to_dict("records")
    recalls = sorted(model.recall.items(), key=lambda it: -it[1])[:_MOST_SHORTCUTS]
    doubtful = likeliest_first(audit.modelled().wrong_labels())[:_MOST_SHORTCUTS]
    doubtful = Listing(audit).described(doubtful)
    texts = doubtful[[it for it in audit.counts.settings.row_fields if it in doubtful]]
    wrong = doubtful.assign(shown=texts.values.tolist()).to_dict("records")
    is_choice = audit.counts.settings.choices
    return _report.Findings(
        verdict, model.baseline, accuracies, strongest, recalls, wrong, is_choice
    )
