import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

import crowdsift
from crowdsift import HRRASA, RASA, ROVER, ClosestToAverage, Consensus, TextHRRASA, TextRASA

ON_EMBEDDINGS = [RASA, HRRASA, ClosestToAverage]
ON_TEXTS = [TextRASA, TextHRRASA, ROVER, Consensus]
VECTORS = np.array([[1, 2, 3], [9, 1, 1], [1, 2, 4], [8, 2, 1], [5, 5, 0], [7, 1, 2]], np.float64)
TEXTS = ["a b", "x y", "a b c", "x y z", "d", "x y"]
IDS = {"task": ["t2", "t1"] * 3, "worker": ["u", "u", "v", "v", "w", "w"]}
PLAIN = IDS | {"output": TEXTS, "text": TEXTS}


def answers(**changes):
    return pd.DataFrame(PLAIN | {"embedding": list(VECTORS)} | changes)


def winners(method, data, **options):
    result = method().fit_predict(data, **options)
    return (result["output"] if method in ON_EMBEDDINGS else result).to_dict()


def unaligned():
    matrix = np.zeros(VECTORS.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(VECTORS.shape)
    matrix[:] = VECTORS
    return matrix


def fixed(matrix):
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), 3)


FORMS = {
    "lists": VECTORS.tolist,
    "tuples": lambda: [tuple(row) for row in VECTORS.astype(int).tolist()],
    "f32": lambda: VECTORS.astype(np.float32),
    "f16 rows": lambda: list(VECTORS.astype(np.float16)),
    "int8": lambda: VECTORS.astype(np.int8),
    "mixed rows": lambda: [VECTORS[0].astype(np.float32), *VECTORS[1:5], VECTORS[5].tolist()],
    "read-only": lambda: np.frombuffer(VECTORS.tobytes()).reshape(6, 3),
    "strided": lambda: np.repeat(VECTORS, 2, axis=1)[:, ::2],
    "reversed": lambda: VECTORS[::-1].copy()[::-1],
    "Fortran": lambda: np.asfortranarray(VECTORS),
    "Fortran rows": lambda: list(np.asfortranarray(VECTORS)),
    "unaligned": unaligned,
    "unaligned rows": lambda: list(unaligned()),
    "byte-swapped": lambda: VECTORS.astype(VECTORS.dtype.newbyteorder()),
    "byte-swapped rows": lambda: list(VECTORS.astype(VECTORS.dtype.newbyteorder())),
    "wide frame": lambda: pd.DataFrame(VECTORS),
    "Arrow list": lambda: pa.array(VECTORS.tolist()),
    "sliced list": lambda: pa.array([[0.0], *VECTORS.tolist(), None])[1:7],
    "sliced fixed": lambda: fixed(np.vstack([VECTORS[3:], VECTORS]))[3:],
    "chunked": lambda: pa.chunked_array(
        [fixed(VECTORS)[:1], fixed(VECTORS)[:0], fixed(VECTORS)[1:]]
    ),
    "Arrow in pandas": lambda: pd.Series(pd.arrays.ArrowExtensionArray(fixed(VECTORS))),
    "Polars list": lambda: pl.Series(VECTORS.tolist()),
    "Polars array": lambda: pl.Series(VECTORS),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", ON_EMBEDDINGS)
def test_every_form_of_embeddings_gives_the_clean_result(method, form):
    found = method().fit_predict_scores(pd.DataFrame(PLAIN), embeddings=FORMS[form]())
    expected = method().fit_predict_scores(answers())
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-6)
    assert np.array_equal(np.stack(found["embedding"]), VECTORS)


def test_contiguous_embeddings_are_not_copied(tmp_path):
    np.save(tmp_path / "vectors.npy", VECTORS.astype(np.float32))
    mapped = np.load(tmp_path / "vectors.npy", mmap_mode="r")
    for source, given in [(mapped, mapped), (VECTORS, list(VECTORS)), (VECTORS, fixed(VECTORS))]:
        result = RASA().fit_predict(pd.DataFrame(PLAIN), embeddings=given)
        assert np.shares_memory(result["embedding"].iloc[0], source)


def arrow(kind=None):
    table = pa.table(PLAIN | {"embedding": VECTORS.tolist()})
    return (
        table.cast(pa.schema([*((name, kind) for name in PLAIN), table.field(4)]))
        if kind
        else table
    )


FRAMES = {
    "Arrow": arrow,
    "sliced and chunked": lambda: pa.concat_tables([arrow()[3:], arrow()[:2], arrow()[2:]])[3:],
    "string views": lambda: arrow(pa.string_view()),
    "Polars": lambda: pl.from_arrow(arrow()),
    "Polars categories": lambda: pl.from_arrow(arrow()).cast(dict.fromkeys(PLAIN, pl.Categorical)),
    "repeated index": lambda: answers().set_axis([7] * 6),
    "objects": lambda: answers().astype(object),
    "categories": lambda: answers().astype(dict.fromkeys(PLAIN, "category")),
    "unused category": lambda: answers(task=pd.Categorical(IDS["task"], ["t0", "t1", "t2"])),
    "string dtype": lambda: answers().astype(dict.fromkeys(PLAIN, "string")),
    "Arrow dtype": lambda: arrow().to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("form", FRAMES)
@pytest.mark.parametrize("method", ON_EMBEDDINGS + ON_TEXTS)
def test_every_form_of_frame_gives_the_clean_result(method, form):
    assert winners(method, FRAMES[form]()) == winners(method, answers())


@pytest.mark.parametrize("method", ON_EMBEDDINGS + ON_TEXTS)
@pytest.mark.parametrize(
    "ids",
    [(2, 1), ((1, "b"), (1, "a")), ("x", 1), ("a\0c", "a\0b"), (0.5, -1.0), ((1, 2), "a")],
    ids=str,
)
def test_ids_of_any_kind(method, ids):
    expected, found = winners(method, answers()), winners(method, answers(task=list(ids) * 3))
    assert found == {ids[0]: expected["t2"], ids[1]: expected["t1"]}


@pytest.mark.parametrize("method", ON_EMBEDDINGS + ON_TEXTS)
def test_an_empty_frame_gives_an_empty_result(method):
    for empty in (answers()[:0], pd.DataFrame(columns=answers().columns), arrow()[:0]):
        result = method().fit_predict(empty)
        assert (len(result), result.index.name) == (0, "task")


def with_row_4(value, column=None):
    rows = list(VECTORS if column is None else PLAIN[column])
    rows[4:] = [value, value]
    return answers(**{column or "embedding": pd.Series(rows, dtype=object)})


@pytest.mark.parametrize("method", ON_EMBEDDINGS)
@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (np.array([1, np.nan, 1]), "NaN"),
        (np.array([1, -np.inf, 1]), "infinite"),
        (np.array([1, 1e200, 1]), "longer than"),
        ([1, None, 1], "null"),
        (None, "is null"),
        (np.ones(2), "has 2 values, and the first has 3"),
        (np.ones((1, 3)), "flat vector"),
        ("1 2 3", "found str"),
        ([1j, 1, 1], "real numbers"),
    ],
)
def test_a_bad_embedding_is_named(method, value, problem):
    with pytest.raises((ValueError, TypeError), match=f"'embedding', row 4.*{problem}"):
        method().fit(with_row_4(value))


@pytest.mark.parametrize("value", [None, [1.0], [1.0, None, 1.0]])
def test_a_bad_arrow_embedding_is_named(value):
    column = pa.chunked_array([VECTORS[:3].tolist(), [VECTORS[3].tolist(), value, value]])
    with pytest.raises(ValueError, match="'embedding', row 4"):
        RASA().fit(pa.table(PLAIN | {"embedding": column}))


@pytest.mark.parametrize("method", ON_EMBEDDINGS + ON_TEXTS)
@pytest.mark.parametrize("value", [None, np.nan, ["t"], "t\ud800"], ids=ascii)
def test_a_bad_id_is_named(method, value):
    with pytest.raises(crowdsift.CrowdsiftError, match="'task', row 4"):
        method().fit(with_row_4(value, "task"))
    with pytest.raises(ValueError, match="'task' is missing"):
        method().fit(answers().drop(columns="task"))


@pytest.mark.parametrize("method", ON_TEXTS)
def test_a_bad_text_is_named(method):
    for value in (5, "a\udfff") if method is Consensus else (5, "a\udfff", None):
        with pytest.raises(crowdsift.CrowdsiftError, match="'text', row 4"):
            method().fit(with_row_4(value, "text"))
    assert winners(method, answers(text="a\0b c")) == {"t1": "a\0b c", "t2": "a\0b c"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_iter", -1),
        ("n_iter", 1.5),
        ("tol", np.nan),
        ("alpha", 0),
        ("alpha", 2),
        ("n_jobs", 0),
        ("lambda_emb", -1),
        ("output_similarity", "gleu"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(crowdsift.CrowdsiftError, match=name):
        HRRASA(**{name: value}).fit(answers())


def test_bad_arguments_are_named():
    for arguments, message in [
        ({"embeddings": VECTORS[:5]}, "embeddings has 5 rows, and data has 6"),
        ({"true_embeddings": pd.Series([VECTORS[0]] * 2, ["t1", "t1"])}, "'t1' more than once"),
        ({"true_embeddings": {"t1": [1, 2]}}, "task 't1' has 2 values"),
        ({"true_embeddings": {"t2": [1, 2, np.nan]}}, "task 't2' holds a NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            RASA().fit(answers(), **arguments)
    with pytest.raises(ValueError, match="distance must be one of"):
        ClosestToAverage("manhattan").fit(answers())
    with pytest.raises(ValueError, match="distance gave nan for row 0"):
        ClosestToAverage(lambda a, b: np.nan).fit(answers())


def test_input_and_results_stay_apart():
    data = answers()
    fitted = HRRASA().fit(data)
    pd.testing.assert_frame_equal(data, answers())
    data.loc[:, ["task", "output"]] = "changed"
    pd.testing.assert_frame_equal(fitted.scores_, HRRASA().fit_predict_scores(answers()))


@pytest.mark.parametrize("method", ON_EMBEDDINGS + ON_TEXTS)
def test_estimators_clone_pickle_and_refit(method):
    fitted = method(n_jobs=1).fit(answers())
    name = "embeddings_and_outputs_" if method in ON_EMBEDDINGS else "texts_"
    assert repr(clone(fitted)) == f"{method.__name__}(n_jobs=1)"
    with pytest.raises(AttributeError, match="call fit first"):
        getattr(clone(fitted), name)
    stored = pickle.dumps(fitted)
    assert b"crowdsift.aggregation" not in stored
    assert repr(getattr(pickle.loads(stored), name)) == repr(getattr(fitted, name))
    assert len(getattr(fitted.fit(answers()[::2]), name)) == 1


def test_set_parameters_take_effect():
    method = TextRASA()
    method.n_iter = 1
    assert method.fit(answers()).n_iter_ == 1
    assert method.set_params(n_iter=2).fit(answers()).n_iter_ == 2


def test_ids_are_equal_whether_or_not_they_are_one_object():
    shared = [f"task {number}" for number in range(20_000)]
    tasks = [*shared, *shared[::-1], *(f"task {number}" for number in range(20_000))]
    data = pd.DataFrame({"task": pd.Series(tasks, dtype=object), "text": tasks})
    fitted = ROVER().fit(data)
    assert fitted.texts_.index.tolist() == fitted.texts_.tolist() == sorted(shared)
    assert set(fitted.agreeing_) == {3}
