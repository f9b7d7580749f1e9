"""What it takes for two audits to be the same."""

import io

import pandas as pd


def assert_same_audit(found, expected, is_sum_with_saved=False):
    """A saved audit has no held-out texts, so a sum with one has no predictability."""
    pd.testing.assert_frame_equal(found.table, expected.table, check_exact=True)
    pd.testing.assert_series_equal(found.labels, expected.labels)
    for figure in ("n_texts", "n_dropped", "n_conflicts"):
        assert getattr(found, figure) == getattr(expected, figure), figure
    assert found.predictability == (None if is_sum_with_saved else expected.predictability)


def held_out(found):
    """The records of the held-out texts, which only a pickle has."""
    return pd.read_parquet(io.BytesIO(found.__getstate__()["counts"])).query("kind == 'held_out'")
