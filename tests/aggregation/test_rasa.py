import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import distance

from crowdsift import HRRASA, RASA, ClosestToAverage, InputError
from crowdsift.compat import crowdkit
from tests.reference import aggregation as naive


def frame(seed, sizes, workers=6, dimensions=5, dtype=float):
    """Workers may answer a task twice, and rows are shuffled."""
    random = np.random.default_rng(seed)
    tasks = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = random.normal(size=(len(sizes), dimensions)) + 1
    vectors = points[tasks] + 0.5 * random.normal(size=(len(tasks), dimensions))
    words = ["a", "b", "ab", "é", "c\t"]
    outputs = [" ".join(random.choice(words, random.integers(7))) for _ in tasks]
    columns = {
        "task": tasks,
        "worker": random.integers(workers, size=len(tasks)),
        "output": outputs,
    }
    return pd.DataFrame(columns | {"embedding": list(vectors.astype(dtype))})


def assert_matches(fitted, expected, tolerance=1e-8):
    np.testing.assert_allclose(fitted.skills_, expected.skills, rtol=tolerance)
    np.testing.assert_allclose(fitted.scores_["score"], expected.scores, atol=tolerance)
    np.testing.assert_allclose(fitted.loss_history_, expected.losses, rtol=1e-4, atol=1e-14)
    centres = fitted.aggregated_embeddings_.tolist()
    np.testing.assert_allclose(centres, expected.centres, rtol=tolerance, atol=tolerance)
    scores = fitted.scores_.reset_index()
    best = scores.loc[scores.groupby("task")["score"].idxmin()]
    assert fitted.embeddings_and_outputs_["output"].tolist() == best["output"].tolist()


# Sizes above 12 take the direct formula at these dimensions; the others take pair distances.
cases = st.builds(
    frame,
    st.integers(0, 999),
    st.lists(st.sampled_from([1, 2, 3, 4, 7, 9, 14]), min_size=1, max_size=12),
    dimensions=st.sampled_from([2, 5, 12]),
)


@settings(max_examples=60)
@given(cases, st.integers(0, 4), st.booleans())
def test_rasa_follows_the_formula(data, n_iter, with_truth):
    truths = pd.Series({0: data["embedding"][0] + 1, 99: None}) if with_truth else None
    fitted = RASA(n_iter=n_iter, alpha=0.1).fit(data, truths)
    assert_matches(fitted, naive.rasa(data, truths, n_iter, alpha=0.1))


@settings(max_examples=40)
@given(cases, st.integers(0, 4), st.booleans(), st.booleans())
def test_hrrasa_follows_the_formula(data, n_iter, with_truth, compat):
    truths = pd.Series({0: data["embedding"][0] + 1}) if with_truth else None
    kind = crowdkit.HRRASA if compat else HRRASA
    fitted = kind(n_iter, lambda_emb=0.3, lambda_out=0.7, calculate_ranks=True).fit(data, truths)
    similarity = naive.character_gleu if compat else naive.word_gleu
    expected = naive.rasa(data, truths, n_iter, lambdas=(0.3, 0.7), similarity=similarity)
    assert_matches(fitted, expected)
    np.testing.assert_allclose(fitted.weights_["weight"], expected.weights, rtol=1e-8)
    np.testing.assert_allclose(fitted.ranks_["rank"], expected.ranks, rtol=1e-8)
    assert fitted.weights_.index.tolist() == list(zip(data["task"], data["worker"], strict=True))


def test_it_stops_when_the_formula_does():
    data = frame(1, [5] * 60, dimensions=20)
    fitted, expected = RASA().fit(data), naive.rasa(data)
    assert_matches(fitted, expected)
    assert 2 < fitted.n_iter_ == len(expected.losses) + 1 < 100


def test_any_similarity_gets_any_outputs():
    data = frame(2, [3, 4, 2]).assign(output=[{"size": size} for size in range(9)])

    def similarity(own, other):
        return own["size"] / (1 + other["size"])

    fitted = HRRASA(3, output_similarity=similarity).fit(data)
    assert_matches(fitted, naive.rasa(data, n_iter=3, lambdas=(0.5, 0.5), similarity=similarity))
    with pytest.raises(InputError, match="finite numbers"):
        HRRASA(output_similarity=lambda own, other: np.nan).fit(data)


@pytest.mark.parametrize("scales", [(1e-25,), (1e25,), (1, 1e-9, 1e-3), (1, 0, 1)])
def test_single_precision_survives_any_scale(scales):
    data = frame(3, [4] * 9)
    vectors = np.stack(data["embedding"]) * np.resize(scales, (36, 1))
    data["embedding"] = list(vectors.astype(np.float32))
    fitted, expected = RASA(3, tol=0).fit(data), naive.rasa(data, n_iter=3, tol=0)
    np.testing.assert_allclose(fitted.skills_, expected.skills, rtol=1e-4)
    np.testing.assert_allclose(fitted.scores_["score"], expected.scores, atol=1e-5)
    assert fitted.aggregated_embeddings_[0].dtype == np.float32


def test_near_identical_answers_do_not_cancel():
    data = frame(4, [5] * 20, dimensions=64)
    data["embedding"] = [(100 + 1e-2 * vector).astype(np.float32) for vector in data["embedding"]]
    expected = naive.rasa(data, n_iter=3, tol=0)
    np.testing.assert_allclose(RASA(3, tol=0).fit(data).skills_, expected.skills, rtol=1e-5)


def test_zero_local_skills_spread_no_nan():
    data = frame(5, [3] * 8)
    empty = (data["task"] == 0) | (data.index == data.index[data["task"] == 1][0])
    data["embedding"] = [
        vector * (not it) for vector, it in zip(data["embedding"], empty, strict=True)
    ]
    data.loc[empty, "output"] = ""
    fitted = HRRASA(calculate_ranks=True).fit(data)
    for values in (fitted.skills_, fitted.weights_, fitted.ranks_["rank"], fitted.loss_history_):
        assert np.isfinite(values).all(axis=None)
    assert np.isinf(fitted.scores_["score"]).tolist() == empty.tolist()


@pytest.mark.parametrize("method", [RASA, HRRASA, ClosestToAverage])
def test_a_tie_goes_to_the_earliest_row(method):
    same, other = np.array([0.3, 0.1, 0.7]), np.array([0.9, 0.2, 0.1])
    columns = {"task": 0, "worker": [3, 2, 1, 0], "output": ["w", "x", "y", "z"]}
    data = pd.DataFrame(columns | {"embedding": [other, same, same, same]})
    assert method().fit_predict(data)["output"].tolist() == ["x"]


@pytest.mark.parametrize("method", [RASA, HRRASA, ClosestToAverage])
def test_results_are_bit_identical_for_any_thread_count(method):
    data = frame(6, [7] * 20_000 + [30] * 40, workers=500, dimensions=16, dtype=np.float32)
    one, *others = (method(n_jobs=jobs).fit(data) for jobs in (1, 2, 5))
    for other in others:
        assert one.scores_["score"].equals(other.scores_["score"])
        assert np.array_equal(*(np.stack(it.aggregated_embeddings_) for it in (one, other)))
        assert method is ClosestToAverage or one.skills_.equals(other.skills_)


def test_many_blocks_add_up_to_the_formula():
    data = frame(7, [7] * 20_000, workers=300)
    vectors = np.stack(data["embedding"])
    offsets = vectors - pd.DataFrame(vectors).groupby(data["task"]).transform("mean").to_numpy()
    fitted = RASA(n_iter=1).fit(data)
    sums = np.bincount(data["worker"], (offsets**2).sum(1))
    np.testing.assert_allclose(fitted.skills_, fitted.prior_skills_.sort_index() / sums, rtol=1e-10)


def test_hrrasa_refuses_a_huge_task_and_rasa_takes_it():
    count = 20_001
    data = pd.DataFrame({"task": "big", "worker": np.arange(count), "output": "a"})
    with pytest.raises(InputError, match="task 'big' has 20001 answers"):
        HRRASA().fit(data, embeddings=np.ones((count, 2)))
    assert len(RASA().fit(data, embeddings=np.ones((count, 2))).skills_) == count


@settings(max_examples=30)
@given(cases, st.sampled_from(["cosine", "euclidean", "sqeuclidean", "cityblock"]), st.booleans())
def test_closest_follows_the_formula(data, name, by_name):
    function, first = getattr(distance, name), data["embedding"][0]
    aggregated, truths = pd.Series({0: first + 1, 1: first + 2}), pd.Series({1: first + 3})
    method = ClosestToAverage(name if by_name and name != "cityblock" else function)
    fitted = method.fit(data, aggregated, truths)
    centres = {task: np.mean(rows.tolist(), 0) for task, rows in data.groupby("task")["embedding"]}
    centres |= {0: first + 1, 1: first + 3}
    expected = [function(row.embedding, centres[row.task]) for row in data.itertuples()]
    np.testing.assert_allclose(fitted.scores_["score"], expected, atol=1e-12)
    lowest = fitted.scores_.reset_index().groupby("task")["score"].idxmin()
    assert fitted.embeddings_and_outputs_["output"].tolist() == data["output"][lowest].tolist()
