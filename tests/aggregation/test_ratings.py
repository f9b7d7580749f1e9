import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdsift
from crowdsift import InputError, LabelConsensus, MajorityVote, RatingConsensus, read_answers
from tests.reference.kinds import invented_ratings, one_task, real_ratings, with_guessers
from tests.reference.labels import invented_labels


@pytest.fixture(scope="module")
def real(data_dir):
    return real_ratings(data_dir)


def test_real_ratings_match_the_mean_and_resist_guessers(real):
    mean = np.mean([data.groupby("task")["rating"].mean().corr(gold) for data, gold in real])
    ours = np.mean([RatingConsensus().fit_predict(data).corr(gold) for data, gold in real])
    draws = [(with_guessers(data, seed), gold) for data, gold in real for seed in range(3)]
    assert ours >= mean - 0.01
    assert (
        np.mean([RatingConsensus().fit_predict(it).corr(gold) for it, gold in draws]) >= ours - 0.02
    )


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 3), st.floats(-1e100, 1e100)),
        min_size=1,
        max_size=20,
    )
)
def test_a_result_lies_within_its_answers(rows):
    data = pd.DataFrame(rows, columns=["task", "worker", "rating"])
    found, by_task = RatingConsensus().fit(data), data.groupby("task")["rating"]
    assert found.ratings_.between(by_task.min(), by_task.max()).all()
    assert found.confidence_.between(0, 1).all()


@pytest.mark.parametrize(
    "answers", [[85, 85, 850], [80, 85, 850], [80, 85, 82, 88, -1e9], [10, 80, 85]]
)
def test_one_wild_answer_does_not_drag_a_lone_task(answers):
    assert 79 < RatingConsensus().fit_predict(one_task("rating", answers))["t"] < 88


@pytest.mark.parametrize("answers", [2, 3, 5])
def test_nor_does_a_slip_of_a_good_worker(answers):
    data, truth = invented_ratings(answers=answers)
    data = data[data.groupby("task")["worker"].transform("max") < "w16"].reset_index(drop=True)
    row = data.index[data["rating"] > 50][0]
    data.loc[row, "rating"] *= 10
    assert abs(RatingConsensus().fit_predict(data) - truth)[data["task"][row]] < 10


def test_measurements_of_all_sizes_are_judged_by_their_own():
    data, _ = invented_ratings(workers=100)
    random = np.random.default_rng(0)
    sizes = 10 ** random.uniform(0, 5, 200)
    data["rating"] = np.repeat(sizes, 5) * random.normal(1, 0.02, 1000)
    data.loc[5 * sizes.argmin(), "rating"] *= 10
    assert np.allclose(RatingConsensus().fit_predict(data), sizes, rtol=0.05)


def test_the_uncertainty_covers_the_truth_and_the_workers_are_ranked():
    data, truth = invented_ratings(tasks=1000)
    data.loc[data["worker"] == "w03", "rating"] += 5
    found = RatingConsensus().fit(data)
    assert 0.9 < (abs(found.ratings_ - truth) < 2 * found.uncertainty_).mean() < 0.999
    assert np.allclose(found.spread_, data.groupby("task")["rating"].std())
    assert set(found.workers_["skill"].nsmallest(4).index) == {"w16", "w17", "w18", "w19"}
    assert found.workers_["bias"][:16].idxmax() == "w03"
    assert found.agreement_ == pytest.approx(crowdsift.alpha_krippendorff(data))


def read(*cells):
    rows = "".join(f"t;{n};{it}\n" for n, it in enumerate(cells))
    return read_answers(io.StringIO(f"task;worker;rating\n{rows}"))["rating"].tolist()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (
            ["2,5", " 3 ", "2.5", "+4", "−1,5", ",5", "1e2", "85 %", "３"],
            [2.5, 3, 2.5, 4, -1.5, 0.5, 100, 85, 3],
        ),
        (["1.234,5", "1 234,5", "1,234", "2.000"], [1234.5, 1234.5, 1.234, 2000]),
        (["1,234.5", "1,234", "1.234", "1'000"], [1234.5, 1234, 1.234, 1000]),
        (["0,125", "", "NA", "nan", "7"], [0.125, 7]),
    ],
)
def test_numbers_are_read_as_people_type_them(cells, numbers):
    assert read(*cells) == numbers


@pytest.mark.parametrize("cell", ["good", "4/5", "1,234", "1,2,3", "inf", "3 stars", "[1, 2]"])
def test_a_cell_that_is_no_number_is_an_error_with_its_line(cell):
    with pytest.raises(InputError, match="line 3: the rating"):
        read("4", cell)


def test_ratings_are_never_taken_for_labels(real):
    measurements = invented_ratings()[0]
    for data in (*(it for it, _ in real), measurements, measurements.round()):
        with pytest.raises(InputError, match="look like ratings"):
            LabelConsensus().fit(data.rename(columns={"rating": "label"}))
        with pytest.raises(InputError, match="--rating"):
            crowdsift.aggregate_files(data, label="rating")
    assert crowdsift.aggregate_files(measurements, label="rating", exact_labels=True).n_tasks == 200


def test_grades_and_numbers_of_classes_stay_labels():
    grades = invented_ratings()[0].assign(rating=lambda it: it["rating"].clip(0, 100) // 10)
    assert "label" in crowdsift.aggregate_files(grades, label="rating").results
    data, _ = invented_labels(500)
    data["label"] = np.random.default_rng(0).integers(77, size=len(data))
    assert len(MajorityVote().fit_predict(data)) == 500


# Krippendorff's own example, from "Computing Krippendorff's Alpha-Reliability" (2011).
OBSERVERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


@pytest.mark.parametrize(
    ("distance", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
)
def test_alpha_by_name_gives_the_published_values(distance, alpha):
    rows = [(task, int(it)) for own in OBSERVERS for task, it in enumerate(own) if it != "."]
    data = pd.DataFrame(rows, columns=["task", "label"])
    assert crowdsift.alpha_krippendorff(data, distance) == pytest.approx(alpha, abs=0.001)
