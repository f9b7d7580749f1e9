"""crowdsift beside the installed crowd-kit, as a black box."""

import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation as peer
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import distance

from crowdsift import NgramEncoder
from crowdsift.compat import crowdkit as ours
from tests.reference.crowds import (
    REAL_SETS,
    assert_same_skills,
    assert_same_winners,
    invented_answers,
    normalised,
    read_real,
    with_embeddings,
)

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
ENCODER = NgramEncoder()
WIDTHS = [(np.float32, 1e-4), (np.float64, 1e-8)]


def embedded(data, dtype):
    return with_embeddings(data, ENCODER.encode(data["text"]).astype(dtype))


@pytest.mark.parametrize(("dtype", "tolerance"), WIDTHS)
@pytest.mark.parametrize(
    ("method", "name"),
    [("RASA", "dev-clean"), ("RASA", "T1"), ("HRRASA", "dev-clean"), ("HRRASA", "T2")],
)
def test_skills_and_winners_on_real_data(data_dir, method, name, dtype, tolerance):
    data, _ = read_real(data_dir, name)
    if method == "HRRASA":
        # crowd-kit counts each of a worker's k answers to a task k times.
        data = data.drop_duplicates(["task", "worker"], ignore_index=True)
    data = embedded(data, dtype)
    mine, theirs = getattr(ours, method)(), getattr(peer, method)()
    mine.fit_predict(data), theirs.fit_predict(data)
    assert_same_skills(mine, theirs, tolerance)
    assert_same_winners(mine, theirs, tolerance / 100)


@pytest.mark.parametrize("function", [distance.cosine, distance.euclidean, distance.cityblock])
def test_closest_on_real_data(data_dir, function):
    data = embedded(read_real(data_dir, "dev-other")[0], np.float64)
    mine, theirs = (module.ClosestToAverage(function).fit(data) for module in (ours, peer))
    np.testing.assert_allclose(mine.scores_["score"], theirs.scores_["score"], atol=1e-12)
    assert_same_winners(mine, theirs, 1e-12)


@pytest.mark.parametrize("method", ["RASA", "HRRASA"])
@pytest.mark.parametrize("n_iter", [0, 1, 100])
@pytest.mark.parametrize("ids", [str, lambda it: int(it[1:])])
def test_every_attribute_has_the_peers_shape(method, n_iter, ids):
    data, truth = invented_answers()
    data = embedded(data.assign(task=data["task"].map(ids), worker=data["worker"].map(ids)), float)
    known = truth[:5].map(lambda text: ENCODER(text).astype(float)).rename(ids)
    mine, theirs = (getattr(module, method)(n_iter=n_iter) for module in (ours, peer))
    for call in ("fit_predict", "fit_predict_scores"):
        found, expected = (getattr(it, call)(data, known) for it in (mine, theirs))
        pd.testing.assert_frame_equal(found, expected, atol=1e-9)
    # Listed differences: without an iteration, workers are in no order and RASA has no centres.
    if n_iter == 0:
        theirs.skills_ = theirs.skills_.sort_index().rename_axis("worker")
    has_centres = (method, n_iter) != ("RASA", 0)
    for name in ["skills_", "prior_skills_"] + ["aggregated_embeddings_"] * has_centres:
        pd.testing.assert_series_equal(getattr(mine, name), getattr(theirs, name), rtol=1e-8)
    if method == "HRRASA":
        pd.testing.assert_frame_equal(mine.weights_, theirs.weights_, rtol=1e-8)
        np.testing.assert_allclose(mine.loss_history_, theirs.loss_history_, rtol=1e-6)


@pytest.mark.parametrize("method", ["TextRASA", "TextHRRASA"])
def test_text_classes(method):
    data, _ = invented_answers()
    mine, theirs = (
        getattr(it, method)(lambda text: ENCODER(text).astype(float)) for it in (ours, peer)
    )
    pd.testing.assert_series_equal(mine.fit_predict(data, None), theirs.fit_predict(data, None))
    found, expected = (it.fit_predict_scores(data, None) for it in (mine, theirs))
    pd.testing.assert_frame_equal(found, expected, atol=1e-9)


@pytest.mark.parametrize("name", REAL_SETS)
def test_rover_on_real_data(data_dir, name):
    data, _ = read_real(data_dir, name)
    if name in ("dev-other", "T2"):
        data["text"] = data["text"].map(normalised)
    expected = peer.ROVER(str.split, " ".join).fit_predict(data)
    pd.testing.assert_series_equal(ours.ROVER().fit_predict(data), expected)


@settings(max_examples=400)
@given(st.lists(st.text("ab  é", max_size=9), min_size=1, max_size=6))
def test_rover_with_empty_tokens(answers):
    data, tools = (
        pd.DataFrame({"task": 0, "text": answers}),
        (lambda text: text.split(" "), "|".join),
    )
    assert ours.ROVER(*tools).fit_predict(data)[0] == peer.ROVER(*tools).fit_predict(data)[0]
