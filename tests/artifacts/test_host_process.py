"""The audit inside someone else's process: threads, fork, signals and exceptions."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import crowdsift
from tests.reference.audits import assert_same_audit

TEXTS = [f"text {n % 977} of kind {n % 13} é{n % 101}" for n in range(20_000)]
LABELS = [n % 13 % 4 for n in range(20_000)]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def audit(n_jobs=2):
    return crowdsift.audit(TEXTS, LABELS, ngrams=2, n_jobs=n_jobs)


def test_any_thread_count_and_calls_at_once_agree():
    expected = audit(1)
    with ThreadPoolExecutor(4) as threads:
        for found in threads.map(audit, [1, 2, 3, 8]):
            assert_same_audit(found, expected)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_after_a_call():
    expected = audit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(crowdsift.audit, (TEXTS, LABELS), {"ngrams": 2}).get(60)
    assert_same_audit(found, expected)


@posix_only
@pytest.mark.parametrize(
    ("tokenizer", "alphabet"),
    [("bert-base-uncased", b"ab,"), ("FacebookAI/roberta-base", b"aeln"), ("words", b"ab,")],
)
@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_stops_long_texts_without_a_space(tokenizer, alphabet):
    letters = np.random.default_rng(0).integers(len(alphabet), size=50_000_000, dtype=np.uint8)
    text = np.frombuffer(alphabet, np.uint8)[letters].tobytes().decode()
    crowdsift.audit(["a", "b"], [1, 2], tokenizer=tokenizer)
    timer = threading.Timer(0.6, os.kill, (os.getpid(), signal.SIGINT))
    started = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            crowdsift.audit([text] * 2, [1, 2], tokenizer=tokenizer, ngrams=3, n_jobs=1)
    finally:
        timer.cancel()
    assert time.monotonic() - started < 1.6
    assert crowdsift.audit(["a", "b"], [1, 2], tokenizer=tokenizer).n_texts == 2


def test_an_exception_in_a_callable_comes_through_unchanged():
    error = TypeError("mine")

    def failing(text):
        yield text
        raise error

    with pytest.raises(TypeError) as raised:
        crowdsift.audit(["a"], [1], tokenizer=failing)
    assert raised.value is error


def test_heavy_libraries_load_on_use():
    code = (
        "import sys, crowdsift.lexical_artifacts, crowdsift.compat.lexartifacts\n"
        "crowdsift.audit(['a', 'b'], [1, 2], tokenizer='words', emojis='plain').table\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"transformers", "scipy", "emoji", "stopwordsiso", "pyarrow.parquet"}
