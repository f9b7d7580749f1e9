"""The methods and measures for labels beside the installed crowd-kit, as a black box."""

import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation as peer
from crowdkit.metrics import data as peer_metrics
from crowdkit.metrics.workers import accuracy_on_aggregates
from crowdkit.postprocessing import entropy_threshold

from crowdsift.compat import crowdkit as ours
from tests.reference.comparisons import invented_comparisons
from tests.reference.labels import invented_labels, read_real

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
DATA, TRUTH = invented_labels(tasks=120, answers=4)
DATA = pd.concat([DATA, DATA[:9]], ignore_index=True)


def assert_same(found, expected):
    check = pd.testing.assert_frame_equal if found.ndim == 2 else pd.testing.assert_series_equal
    # The peer keeps whole numbers as objects in one index of columns.
    types = {"check_column_type": False} if found.ndim == 2 else {}
    check(found, expected, rtol=0, atol=1e-6, **types)


@pytest.fixture(params=["invented", "alike_tasks", "bird", "cf", "music", "zc_us"])
def crowd(request, data_dir):
    if request.param == "alike_tasks":
        # Tasks with the very same answers are worked out once, unless one of them is gold.
        return invented_labels(tasks=200, workers=5, labels=3, answers=3, seed=1)
    return (DATA, TRUTH) if request.param == "invented" else read_real(data_dir, request.param)


def test_the_vote(crowd):
    found, expected = (module.MajorityVote().fit(crowd[0]) for module in (ours, peer))
    for name in ("labels_", "probas_", "skills_"):
        assert_same(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize("method", ["Wawa", "ZeroBasedSkill", "GoldMajorityVote"])
def test_votes_by_skill(crowd, method):
    data, gold = crowd[0], crowd[1:] if method.startswith("Gold") else ()
    found, expected = (getattr(module, method)().fit(data, *gold) for module in (ours, peer))
    assert_same(found.skills_, expected.skills_)
    # The peer's own `predict` fails with today's scikit-learn.
    vote = peer.MajorityVote(expected.skills_.mean(), "value").fit(data, expected.skills_)
    voted = vote.probas_.notna().all(axis=1)
    assert_same(found.probas_[voted], vote.probas_[voted])
    assert found.labels_[voted].tolist() == vote.labels_[voted].tolist()


@pytest.mark.parametrize("method", ["DawidSkene", "OneCoinDawidSkene", "with gold"])
def test_dawid_skene(crowd, method):
    gold, method = ([crowd[1][::5]], "DawidSkene") if method == "with gold" else ([], method)
    found, expected = (getattr(module, method)().fit(crowd[0], *gold) for module in (ours, peer))
    for name in ("labels_", "probas_", "priors_", "errors_", *["skills_"] * ("Coin" in method)):
        assert_same(getattr(found, name), getattr(expected, name))
    np.testing.assert_allclose(found.loss_history_, expected.loss_history_, atol=1e-6)


@pytest.mark.parametrize("strategy", ["assign", "addition"])
def test_initial_errors(strategy):
    start = peer.DawidSkene(1).fit(DATA).errors_
    found, expected = (
        module.DawidSkene(3, 1e-5, strategy).fit_predict_proba(DATA, None, start.copy())
        for module in (ours, peer)
    )
    assert_same(found, expected)


def test_binary_relevance():
    data = DATA.assign(label=[[it, "extra"][: 1 + n % 2] for n, it in enumerate(DATA["label"])])
    found, expected = (module.BinaryRelevance().fit_predict(data) for module in (ours, peer))
    assert found.to_dict() == expected.to_dict()


def test_measures():
    skills = peer.MajorityVote().fit(DATA).skills_
    for name, options in [
        ("alpha_krippendorff", {}),
        ("alpha_krippendorff", {"distance": lambda a, b: abs(int(a[-1]) - int(b[-1]))}),
        ("consistency", {}),
        ("consistency", {"workers_skills": skills * 0.9, "by_task": True}),
        ("uncertainty", {}),
        ("uncertainty", {"workers_skills": skills, "compute_by": "worker", "aggregate": False}),
    ]:
        found, expected = (getattr(it, name)(DATA.copy(), **options) for it in (ours, peer_metrics))
        assert_same(pd.Series(found), pd.Series(expected))
    weighted = DATA.assign(weight=DATA["task"].str[-1].astype(int) + 1)
    for data, options in [
        (DATA, {}),
        (DATA, {"by": "worker"}),
        (weighted, {"aggregates": TRUTH[:50]}),
    ]:
        found, expected = (
            ours.accuracy_on_aggregates(data, **options),
            accuracy_on_aggregates(data, **options),
        )
        assert_same(pd.Series(found), pd.Series(expected))
    assert_same(ours.entropy_threshold(DATA, percentile=30), entropy_threshold(DATA, percentile=30))


@pytest.mark.parametrize("options", [(0,), (1,), (100,), (30, 0)])
def test_bradley_terry(options):
    data, _ = invented_comparisons(400, 12)
    assert_same(*(it.BradleyTerry(*options).fit_predict(data) for it in (ours, peer)))


def test_mmsr_and_kos(data_dir):
    data, _ = read_real(data_dir, "bird")
    found, expected = (it.MMSR().fit(data) for it in (ours, peer))
    # The two decide in different ways whether a worker with mixed agreements is worse than chance.
    assert_same(found.skills_.abs(), expected.skills_.abs())
    assert (found.skills_ * expected.skills_ > 0).mean() > 0.9
    assert_same(*(it.KOS().fit_predict(data) for it in (ours, peer)))
