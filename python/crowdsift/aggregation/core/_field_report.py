"""From the totals of a single field to what its report shows."""

import math

import pandas as pd

from crowdsift._report import AggregationReport
from crowdsift.aggregation.core._method import SomeMethod
from crowdsift.aggregation.core._totals import Totals


def facts(totals: Totals, answers: int, workers: int, rows_left_out: int) -> list[tuple[str, str]]:
    counts = {"Tasks": totals.tasks, "Answers": answers, "Workers": workers}
    counts |= {"Gold tasks": totals.gold_tasks, "Rows left out": rows_left_out}
    return [(name, f"{count:,}") for name, count in counts.items() if count]


def agreement_facts(totals: Totals, prefix: str = "") -> list[tuple[str, str]]:
    if totals.agreement is None or math.isnan(totals.agreement.value):
        return []
    return [(prefix + totals.agreement.name, f"{totals.agreement.value:.2f}")]


def field_report(
    name: str,
    method: SomeMethod,
    state: object,
    totals: Totals,
    workers: pd.DataFrame,
    rows_left_out: int = 0,
) -> AggregationReport:
    """`name` is that of the method."""
    workers = workers.set_axis(workers.index.map(str).rename("worker"))
    tally, kind, spellings = totals.tally, method.kind, method.spellings(state)
    answers = totals.answers.sum() or workers["answers"].sum()
    has_confidence = totals.with_confidence > 0
    return AggregationReport(
        sources=[],
        method=name,
        facts=facts(totals, answers, len(workers), rows_left_out) + agreement_facts(totals),
        certainty_name="confidence" if has_confidence else "agreement",
        certainty_note=kind.confidence_note if has_confidence else kind.agreement_note,
        histogram=totals.histogram.tolist(),
        workers=workers.reset_index(),
        tasks=[method.view(state, task, workers) for task in totals.doubtful],
        tasks_note=kind.tasks_note,
        has_words=kind.is_free_text,
        confusions=tally.most_confused() if tally else None,
        spellings=sorted((rule[:3] for rule in spellings.rules), key=lambda it: -it[2]),
        are_spellings_applied=spellings.are_applied,
    )
