"""What it takes for two audits to be the same."""

import pandas as pd


def assert_same_audit(found, expected):
    pd.testing.assert_frame_equal(found.table, expected.table, check_exact=True)
    pd.testing.assert_series_equal(found.labels, expected.labels)
    for figure in ("n_texts", "n_dropped", "n_conflicts", "predictability"):
        assert getattr(found, figure) == getattr(expected, figure), figure
