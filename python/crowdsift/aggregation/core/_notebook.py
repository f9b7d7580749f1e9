"""What a notebook shows for the result of an aggregation."""

from html import escape

import pandas as pd

_MOST_ROWS = 10


def results_html(title: str, results: pd.DataFrame | None) -> str:
    """A heading and, under it, the tasks that most need a second look."""
    heading = f"<p><b>{escape(title)}</b></p>"
    if results is None:
        return heading
    by = next((name for name in ("confidence", "agreeing") if name in results), None)
    shown = (results if by is None else results.sort_values(by, kind="stable"))[:_MOST_ROWS]
    order = "" if by is None else f", lowest {by} first"
    table = shown.map(lambda it: it[:300] if isinstance(it, str) else it).to_html(
        float_format="{:.2f}".format, justify="left", classes="tex2jax_ignore mathjax_ignore"
    )
    return f"{heading}<p>{len(shown):,} of {len(results):,} tasks{order}:</p>{table}"
