"""crowdsift as a guest in somebody else's process."""

import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import crowdsift
from tests.reference.crowds import invented_answers, with_embeddings

DATA, _ = invented_answers(tasks=600)
METHODS = [crowdsift.TextRASA, crowdsift.TextHRRASA, crowdsift.ROVER, crowdsift.Consensus]


def all_results(_=None):
    return [method(n_jobs=2).fit_predict(DATA).tolist() for method in METHODS]


def test_calls_from_several_threads_are_right():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(all_results, range(8))) == [all_results()] * 8


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_after_a_call_works():
    expected = all_results()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(all_results).get(timeout=60) == expected


def long_texts(count, words):
    random = np.random.default_rng(0)
    return [" ".join(random.integers(999, size=words).astype(str)) for _ in range(count)]


def long_calls():
    long = pd.DataFrame({"task": [0, 1] * 8, "worker": range(16), "text": long_texts(16, 45_000)})
    crowded = pd.DataFrame({"task": 0, "worker": range(20_000), "text": long_texts(20_000, 30)})
    huge, vectors = long_texts(2, 900_000), np.random.default_rng(0).random((20_000, 384))
    crowded["output"] = crowded["text"]
    return {
        "ROVER": lambda: crowdsift.ROVER().fit(long),
        "Consensus": lambda: crowdsift.Consensus().fit(long),
        "GLEU": lambda: crowdsift.TextHRRASA().fit(crowded),
        "local skills": lambda: crowdsift.HRRASA(lambda_out=0).fit(crowded, embeddings=vectors),
        "iterations": lambda: crowdsift.RASA(10**9, tol=0).fit(crowded, embeddings=vectors),
        "error rate": lambda: crowdsift.word_error_rate(*huge),
    }


def test_ctrl_c_stops_any_long_call_within_a_second():
    expected = all_results()
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for name, call in long_calls().items():
            started = time.monotonic()
            signal.setitimer(signal.ITIMER_REAL, 0.7)
            with pytest.raises(KeyboardInterrupt):
                call()
            assert time.monotonic() - started < 1.7, name
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert all_results() == expected


@pytest.mark.parametrize(
    "error", [ZeroDivisionError("mine"), TypeError("mine"), ValueError("mine")]
)
def test_an_exception_in_a_callable_comes_through_unchanged(error):
    def fail(*_):
        raise error

    class Model:
        def encode(self, _):
            raise error

    data = with_embeddings(DATA, np.ones((len(DATA), 2))).assign(text=DATA["text"])
    for method in [
        crowdsift.ClosestToAverage(fail),
        crowdsift.HRRASA(output_similarity=fail),
        crowdsift.TextRASA(fail),
        crowdsift.TextRASA(Model()),
        crowdsift.ROVER(tokenizer=fail),
        crowdsift.ROVER(detokenizer=fail),
    ]:
        with pytest.raises(type(error)) as raised:
            method.fit(data)
        assert raised.value is error


def test_heavy_libraries_load_on_use():
    heavy = "distributed emoji jinja2 onnxruntime rich scipy stopwordsiso torch transformers"
    code = f"import sys, crowdsift; print(*sys.modules.keys() & {set(heavy.split())})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


IMPORT_AND_COMPARE = """
import gc, logging, os, signal, sys, threading, warnings
# These add warnings filters of their own.
import numpy, pandas, pyarrow

def state():
    return {
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(it) for it in signal.valid_signals()],
        "warnings": (warnings.showwarning, *warnings.filters),
        "logging": (logging.root.level, *logging.root.handlers),
        "interpreter": (sys.excepthook, sys.getrecursionlimit(), *sys.path, *sys.meta_path),
        "threads": threading.enumerate(),
        "libraries": (numpy.geterr(), pyarrow.cpu_count(), pyarrow.io_thread_count()),
    }

del sys.argv, sys.orig_argv
before = state()
import crowdsift.cli
print(*(name for name, value in state().items() if value != before[name]))
"""


@pytest.mark.parametrize("first", ["", "import gc; gc.disable()"])
def test_the_import_reads_no_arguments_and_leaves_the_process_as_it_was(first):
    command = [sys.executable, "-c", first + IMPORT_AND_COMPARE]
    assert subprocess.check_output(command, text=True).split() == []


def test_an_array_that_is_resized_during_a_fit_is_refused():
    data, _ = invented_answers()
    vectors = np.ones((len(data), 4096), np.float32)

    def shrinking(one, other):
        vectors.resize((1, 4096), refcheck=False)
        return 1.0

    with pytest.raises(crowdsift.InputError, match="has changed its shape"):
        crowdsift.HRRASA(output_similarity=shrinking).fit(
            data.rename(columns={"text": "output"}), embeddings=vectors
        )
