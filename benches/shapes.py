"""Large inputs compared with the speed of memory, and unusual inputs that could be slow."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial

import numpy as np
import pandas as pd
from crowdkit import aggregation as crowdkit

import crowdsift
from benches.aggregation import read
from benches.harness import median_seconds, peak_megabytes, side_by_side
from benches.invented import embedded_answers
from benches.tables import MEMORY, OVERHEAD, SHAPES, THREADS, add_growth, duration, times
from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift._data.frames import Frame
from crowdsift.aggregation.core._shard import NOTHING_GIVEN, answer_embeddings, read_ids
from tests.reference.crowds import assert_same_skills


def _two_against_one(work: str, call: partial) -> None:
    one, two = side_by_side(partial(call, 1), partial(call, 2))
    THREADS.add(work, duration(two), times(one / two))


def million_answers(quick: bool) -> None:
    count, threads = 20_000 if quick else 1_000_000, thread_count(None)
    table = embedded_answers(count)
    words = table["embedding"].chunk(0).values.to_numpy().view(np.uint64)

    def read_once() -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(np.max, np.array_split(words, threads)))

    tasks, workers = read_ids(Frame(table), None)
    vectors = answer_embeddings(Frame(table), None).vectors
    pairs = partial(_core.Rasa.prepare, vectors, tasks.coded, workers.coded, NOTHING_GIVEN, None)
    fit = partial(lambda jobs: crowdsift.RASA(n_iter=50, tol=0, n_jobs=jobs).fit(table))
    calls = {
        f"RASA's pair distances for {count:,} answers": pairs,
        f"RASA on {count:,} answers, 50 iterations": fit,
    }
    for work, call in calls.items():
        seconds, read_seconds = side_by_side(partial(call, threads), read_once, repeats=11)
        OVERHEAD.compare(work, seconds, "reading the embeddings once", read_seconds)
    assert fit(1).skills_.equals(fit(2).skills_)
    for work, call in calls.items():
        _two_against_one(work, call)

    make = "import crowdsift, scipy.special\nfrom benches.invented import embedded_answers\n"
    make += f"data = embedded_answers({count})"
    beyond = peak_megabytes(f"{make}\ncrowdsift.RASA().fit_predict(data)") - peak_megabytes(make)
    MEMORY.add(f"RASA on {count:,} answers, beyond the input itself", f"{beyond:,.0f} MB")

    texts, _ = read("dev-clean", quick)
    copies = pd.concat(texts.assign(task=texts["task"] + str(number)) for number in range(20))
    copies = copies.astype("string[pyarrow]")
    for method in (crowdsift.ROVER, crowdsift.Consensus):
        call = partial(lambda method, jobs: method(n_jobs=jobs).fit(copies), method)
        _two_against_one(f"{method.__name__} on {len(copies):,} answers", call)


def _growth(
    shape: str,
    ours: object,
    make: Callable,
    size: int,
    peer: object,
    peer_size: int,
    unit: str = "answers",
) -> float:
    """Adds a row, and gives how many times longer the input takes than a tenth of it.

    The peer gets a smaller input of the same shape, as it would need hours.
    """
    small = make(peer_size)
    peer_seconds, _ = median_seconds(partial(peer.fit_predict, small), 1)
    seconds, _ = median_seconds(partial(ours.fit_predict, small))
    if hasattr(ours, "skills_") and hasattr(peer, "skills_"):
        assert_same_skills(ours, peer, 1e-4)
    elif isinstance(ours, crowdsift.ROVER):
        assert ours.texts_.equals(peer.texts_)
    # An estimator for each size, or the small fit would pay for freeing the large one's results.
    calls = (partial(copy(ours).fit_predict, make(n)) for n in (size // 10, size))
    tenth, whole = side_by_side(*calls, repeats=3)
    work, growth = f"{type(ours).__name__} on {size:,} {unit}, {shape}", whole / tenth
    against_peer = f"{peer_size:,} {unit}", times(peer_seconds / seconds)
    SHAPES.add(work, duration(whole), f"{growth:.1f}×", *against_peer)
    return growth


def _embedded(shape: dict, answers: int) -> pd.DataFrame:
    sized = {name: answers if value == "all" else value for name, value in shape.items()}
    return embedded_answers(answers, **sized).to_pandas()


def _texts(per_task: int | None, repeats: bool, answers: int) -> pd.DataFrame:
    words = np.random.default_rng(0).integers(30 if repeats else 1 << 62, size=(answers, 10))
    if repeats:
        words = np.where(words < 3, words + 10, np.arange(10))
    rows = np.arange(answers)
    texts = [" ".join(f"w{word}" for word in text) for text in words.tolist()]
    return pd.DataFrame({"task": rows // (per_task or answers), "worker": rows, "text": texts})


def _one_word(size: int) -> pd.DataFrame:
    return pd.DataFrame({"task": 0, "worker": [0, 1, 2], "text": ["ab" * (size // 2), "a", "a"]})


def odd_shapes(quick: bool) -> None:
    scale, growths = 20 if quick else 1, []
    for work, shape, size in [
        ("2 for each task", {"per_task": 2}, 500_000),
        ("50 for each task", {"per_task": 50}, 500_000),
        ("all for one task", {"per_task": "all"}, 100_000),
        ("with 8 dimensions", {"dimensions": 8}, 1_000_000),
        ("with 4,096 dimensions", {"dimensions": 4096}, 100_000),
        ("in shuffled order", {"shuffled": True}, 500_000),
        ("with as many workers as answers", {"workers": "all"}, 1_000_000),
    ]:
        # A fixed number of iterations, few enough that no skill has run away to its ceiling.
        ours, peer = crowdsift.RASA(n_iter=5, tol=0), crowdkit.RASA(n_iter=5, tol=0)
        make = partial(_embedded, {"workers": 100} | shape)
        growths.append(_growth(work, ours, make, size // scale, peer, 7000 // scale))
    add_growth("RASA", growths)
    peer = crowdkit.ROVER(str.split, " ".join)
    cases = [
        ("all for one task", partial(_texts, None, True), 100_000, 2000, "answers"),
        ("words that never repeat", partial(_texts, 7, False), 200_000, 2000, "answers"),
        ("one text without a space", _one_word, 50_000_000, 50_000_000, "bytes"),
    ]
    for ours in (crowdsift.ROVER(), crowdsift.Consensus()):
        growths = [
            _growth(work, ours, make, size // scale, peer, peer_size // scale, unit)
            for work, make, size, peer_size, unit in cases
        ]
        add_growth(type(ours).__name__, growths)
