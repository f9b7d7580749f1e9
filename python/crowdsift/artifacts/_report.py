"""From an audit to what its report shows."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from crowdsift import _report
from crowdsift.artifacts._audit import Audit


def render(audit: Audit, files: Sequence[Path], by: str) -> str:
    sizes = audit.labels.sort_values(ascending=False, kind="stable")[: _report.MOST_LABELS]
    rows = audit._ranked(_report.MOST_ARTIFACTS, by)
    rows = rows[rows["label"].isin(sizes.index)]
    examples = defaultdict(list)
    pairs = list(zip(rows["token"], rows["label"], strict=True))
    for it in audit._examples(pairs, _report.MOST_EXAMPLES).to_dict("records"):
        examples[it["token"], it["label"]].append(
            _report.Example(it["text"], it["start"], it["end"])
        )
    views = {label: _report.LabelView(str(label), int(size), []) for label, size in sizes.items()}
    for pair, row in zip(pairs, rows.to_dict("records"), strict=True):
        figures = (row[name] for name in ("count", "token_count", "npmi", "log_odds_z", "q_value"))
        count, token_count, npmi, z, q_value = figures
        view = _report.ArtifactView(
            pair[0], row[by], count, token_count, npmi, z, q_value, examples[pair]
        )
        views[pair[1]].artifacts.append(view)
    held_out = audit.predictability
    facts = [
        ("Texts", f"{audit.n_texts:,}"),
        ("Labels", f"{len(audit.labels):,}"),
        ("Repeated with other labels", f"{audit.n_conflicts:,}"),
        ("Tokenizer", audit._settings.tokenizer),
    ]
    report = _report.AuditReport(
        sources=[file.name for file in files],
        facts=facts,
        measure=by,
        predictability=(held_out.accuracy, held_out.baseline, held_out.n_held_out)
        if held_out
        else None,
        total_labels=len(audit.labels),
        labels=list(views.values()),
    )
    return _report.render_audit(report)
