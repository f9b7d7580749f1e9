"""Shows an audit as HTML: the full report, and a short summary for notebooks."""

from collections import defaultdict
from html import escape

import pandas as pd

from crowdsift import _report
from crowdsift._report._clipping import ends
from crowdsift.artifacts._audit import Audit

_NOTEBOOK_LABELS, _NOTEBOOK_TOKENS, _NOTEBOOK_CHARACTERS = 10, 5, 60


def notebook_summary(audit: Audit) -> str:
    figures = _headline_figures(audit)
    if held_out := audit.predictability:
        accuracy = f"{held_out.accuracy:.1%} (most frequent label: {held_out.baseline:.1%})"
        figures.append(("Accuracy from the top artifacts alone", accuracy))
    top, rows = audit.top(k=_NOTEBOOK_TOKENS), []
    for label, size in audit.labels[:_NOTEBOOK_LABELS].items():
        tokens = " · ".join(map(_shortened, top["token"][top["label"] == label]))
        rows.append((_shortened(str(label)), f"{size:,}", tokens))
    table = pd.DataFrame(rows, columns=["Label", "Texts", "Top tokens"]).to_html(index=False)
    headline = "<br>".join(f"{name}: <b>{escape(_shortened(value))}</b>" for name, value in figures)
    if len(rows) < len(audit.labels):
        table += f"<p>These are the first {len(rows)} of {len(audit.labels):,} labels.</p>"
    # The classes keep Jupyter from reading a token's dollar signs as the start of a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{headline}</p>{table}</div>'


def _shortened(text: str) -> str:
    return ends(text, _NOTEBOOK_CHARACTERS)


def _headline_figures(audit: Audit) -> list[tuple[str, str]]:
    return [
        ("Texts", f"{audit.n_texts:,}"),
        ("Labels", f"{len(audit.labels):,}"),
        ("Repeated with other labels", f"{audit.n_conflicts:,}"),
        ("Tokenizer", audit._settings.tokenizer),
    ]


def report_page(audit: Audit, by: str) -> str:
    sizes = audit.labels.sort_values(ascending=False, kind="stable")[: _report.MOST_LABELS]
    rows = audit.top(k=_report.MOST_ARTIFACTS, by=by)
    rows = rows[rows["label"].isin(sizes.index)]
    examples = defaultdict(list)
    pairs = list(zip(rows["token"], rows["label"], strict=True))
    if audit._sources:
        for it in audit._examples(pairs, _report.MOST_EXAMPLES).to_dict("records"):
            example = _report.Example(it["text"], it["start"], it["end"])
            examples[it["token"], it["label"]].append(example)
    views = {label: _report.LabelView(str(label), int(size), []) for label, size in sizes.items()}
    for pair, row in zip(pairs, rows.to_dict("records"), strict=True):
        figures = (row[name] for name in ("count", "token_count", "npmi", "log_odds_z", "q_value"))
        count, token_count, npmi, z, q_value = figures
        view = _report.ArtifactView(
            pair[0], row[by], count, token_count, npmi, z, q_value, examples[pair]
        )
        views[pair[1]].artifacts.append(view)
    held_out = audit.predictability
    report = _report.AuditReport(
        sources=audit._file_names,
        facts=_headline_figures(audit),
        measure=by,
        predictability=(held_out.accuracy, held_out.baseline, held_out.n_held_out)
        if held_out
        else None,
        total_labels=len(audit.labels),
        labels=list(views.values()),
    )
    return _report.render_audit(report)
