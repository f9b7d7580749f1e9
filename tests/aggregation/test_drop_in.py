"""`compat.crowdkit` has crowd-kit's modules and errors, and the classes work in scikit-learn."""

from importlib import import_module

import pandas as pd
import pytest

import crowdsift
from crowdsift.compat import crowdkit
from crowdsift.compat.crowdkit.aggregation import base, utils

LABELS = pd.DataFrame(
    {"task": [1, 1, 1, 2, 2, 2], "worker": list("abcabc"), "label": list("xxyyyx")}
)


@pytest.mark.parametrize(
    "path",
    [
        "aggregation:KOS",
        "aggregation.pairwise:BradleyTerry",
        "aggregation.classification.m_msr:MMSR",
        "metrics.data:consistency",
        "metrics.workers:accuracy_on_aggregates",
        "postprocessing:entropy_threshold",
    ],
)
def test_the_modules_have_the_flat_names(path):
    module, name = path.split(":")
    assert getattr(import_module(f"{crowdkit.__name__}.{module}"), name) is getattr(crowdkit, name)


def test_what_is_left_out_says_so():
    with pytest.raises(ImportError, match="crowdsift has no SegmentationEM"):
        from crowdsift.compat.crowdkit.aggregation import SegmentationEM  # noqa: F401
    with pytest.raises(ImportError, match="crowdsift has no load_dataset"):
        from crowdsift.compat.crowdkit.datasets import load_dataset  # noqa: F401


def test_bases_errors_and_labels_are_as_in_crowd_kit():
    assert isinstance(utils.clone_aggregator(crowdkit.Wawa()), base.BaseClassificationAggregator)
    assert not isinstance(crowdkit.Wawa(), base.BasePairwiseAggregator)
    with pytest.raises(KeyError, match=r"^the column 'worker' is missing"):
        crowdkit.DawidSkene().fit(LABELS.drop(columns="worker"))
    sets = LABELS.assign(label=[frozenset(it) for it in ("ab", "ab", "a", "a", "bc", "bc")])
    assert crowdkit.MajorityVote().fit_predict(sets).tolist() == [frozenset("ab"), frozenset("bc")]
    vote = crowdkit.MajorityVote(on_missing_skill="ignore").fit(LABELS, {"a": 1, "b": 1})
    assert vote.skills_.index.tolist() == ["a", "b"]
    assert "agreeing_" not in dir(vote)
    gold = pd.Series(list("xyy"), [1, 1, 2])
    assert crowdkit.GoldMajorityVote().fit(LABELS, gold).skills_.tolist() == [1, 1, 0.5]


@pytest.mark.extras
@pytest.mark.parametrize(
    "name",
    ["Wawa", "ZeroBasedSkill", "MMSR", "KOS", "DawidSkene", "GLAD", "MACE", "LabelConsensus"],
)
def test_a_pipeline(name):
    from sklearn.base import clone
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    method = getattr(crowdkit, name, getattr(crowdsift, name))()
    pipeline = clone(make_pipeline(FunctionTransformer(), method))
    assert pipeline.fit_predict(LABELS).tolist() == ["x", "y"]
    assert not hasattr(method, "predict") or pipeline.fit(LABELS).predict(LABELS).tolist() == [
        "x",
        "y",
    ]
