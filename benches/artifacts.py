"""Lexical artifacts beside variationist and the fastest tokenizers. Runs in `.venv-peers`."""

import json
import os
import random
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from transformers import AutoTokenizer

import crowdsift
from benches.harness import DATA, ROOT, median_seconds, peak_megabytes, side_by_side
from benches.invented import SCRIPTS
from benches.tables import (
    MEMORY,
    MORE_SPEED,
    OVERHEAD,
    SHAPES,
    SPEED,
    THREADS,
    add_growth,
    duration,
    times,
)
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.tokenizers import _tokenizers
from crowdsift.artifacts.tokenizers._tokenizers import DEFAULT_TOKENIZER
from crowdsift.artifacts.tokenizers._word_lists import all_emoji
from crowdsift.lexical_artifacts import compute
from tests.reference import pipelines
from tests.reference.corpora import all_corpora, read_corpus
from tests.reference.variationist import assert_same_scores, load_peer

TOKENIZERS = {
    "BERT": "bert-base-uncased",
    "RoBERTa": "FacebookAI/roberta-base",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
LABEL = "positive"


def corpora(quick):
    texts, labels = all_corpora(DATA)
    return (texts[::10], labels[::10]) if quick else (texts, labels)


def repeated(quick, corpus=None):
    """The corpora repeated to 100 MB, or to 2 MB, and that size."""
    texts, labels = corpus or corpora(quick)
    size = sum(len(text.encode()) for text in texts)
    copies = -(-(2 if quick else 100) * 10**6 // size)
    return texts * copies, labels * copies, f"{size * copies / 1e6:.0f} MB"


def beside_variationist(texts, labels, name, *, before=lambda: None, repeats=5):
    """Gives our seconds and variationist's, after checking that the scores agree."""

    def ours():
        before()
        return compute(texts, labels, LABEL, pretrained_tokenizer=name)

    peer = partial(load_peer().compute, texts, labels, LABEL, pretrained_tokenizer=name)
    # Both start with the tokenizer's files on disk.
    compute(*corpora(True), LABEL, pretrained_tokenizer=name)
    (seconds, found), (peer_seconds, expected) = (
        median_seconds(ours, repeats),
        median_seconds(peer, 1),
    )
    assert_same_scores(found, expected)
    return seconds, peer_seconds


def forget_tokenizers():
    for memory in (_tokenizers._from_hub, _tokenizers._compile, _tokenizers._digest):
        memory.cache_clear()


def compute_against_variationist(quick):
    texts, labels, size = repeated(quick)
    for model in ("BERT", "RoBERTa"):
        seconds, peer = beside_variationist(texts, labels, TOKENIZERS[model])
        work = f"Artifacts of one label in {size} of texts, with {model}'s tokenizer"
        SPEED.compare(work, seconds, "variationist", peer)
    work = "Artifacts of one label in the corpora, BERT"
    for more, before in [("", lambda: None), (", and loading the tokenizer", forget_tokenizers)]:
        seconds, peer = beside_variationist(*corpora(quick), TOKENIZERS["BERT"], before=before)
        MORE_SPEED.compare(work + more, seconds, "variationist", peer)


def other_scripts(quick):
    """The real tweets, respelt letter by letter."""
    parts = [read_corpus(DATA, name) for name in ("hausa", "portuguese")]
    tweets, labels = (a + b for a, b in zip(*parts, strict=True))
    for script, respell in SCRIPTS.items():
        texts, own_labels, size = repeated(quick, (list(map(respell, tweets)), labels))
        seconds, peer = beside_variationist(texts, own_labels, TOKENIZERS["BERT"])
        work = f"Artifacts of one label in {size} of tweets in {script} script"
        MORE_SPEED.compare(work, seconds, "variationist", peer)


def current_tokenizers(quick):
    texts, labels, size = repeated(quick)
    bert = partial(compute, texts, labels, LABEL, pretrained_tokenizer=TOKENIZERS["BERT"])
    for name in [*pipelines.DOWNLOADED, *pipelines.BUILT[:4]]:
        tokenizer = pipelines.load(name, corpora(True)[0])
        ours = partial(compute, texts, labels, LABEL, pretrained_tokenizer=tokenizer)
        seconds, bert_seconds = side_by_side(ours, bert, repeats=5)
        work = f"Artifacts of one label in {size} of texts, {name}"
        OVERHEAD.compare(work, seconds, "the same with BERT", bert_seconds)


def all_labels_against_one(quick):
    texts, labels = read_corpus(DATA, "banking77")
    names = sorted(set(labels))
    one_or_other = [label if label == names[0] else "other" for label in labels]
    every, table = median_seconds(
        lambda: crowdsift.audit(texts, labels, tokenizer=DEFAULT_TOKENIZER).table, 21
    )
    one, _ = median_seconds(
        lambda: crowdsift.audit(texts, one_or_other, tokenizer=DEFAULT_TOKENIZER).table, 21
    )
    scores_only, _ = median_seconds(lambda: compute(texts, labels, names[0]), 21)
    work = f"Audit of all {len(names)} labels in {len(texts):,} texts"
    OVERHEAD.compare(work, every, "an audit of one label", one)
    OVERHEAD.compare(work, every, "`compute` for one label, without statistics", scores_only)
    asked = names[:2] if quick else names
    peer, frames = median_seconds(lambda: [load_peer().compute(texts, labels, n) for n in asked], 1)
    for name, frame in zip(asked, frames, strict=True):
        ours = table[table["label"] == name].set_index("token")["score"]
        assert_same_scores(ours.reindex(frame.index, fill_value=0).to_frame(name), frame)
    SPEED.compare(work, every, f"variationist, called {len(asked)} times", peer)


def ngram_memory(quick):
    texts, labels, size = repeated(quick)
    rng = random.Random(0)
    shuffled = [" ".join(rng.sample(words, len(words))) for words in map(str.split, texts)]
    cases = [
        ("as they are", texts, 1),
        ("each text's words shuffled, with `min_count=5`", shuffled, 5),
    ]
    for work, column, min_count in cases:
        with tempfile.TemporaryDirectory() as folder:
            path, table = Path(folder, "texts.arrow"), pa.table({"text": column, "label": labels})
            with pa.ipc.new_file(str(path), table.schema) as file:
                file.write_table(table)
            peak = peak_megabytes(
                "import crowdsift, pyarrow as pa\n"
                f"data = pa.ipc.open_file(pa.OSFile({str(path)!r})).read_all()\n"
                f"found = crowdsift.audit(*data.columns, ngrams=3, min_count={min_count}, "
                f"tokenizer={DEFAULT_TOKENIZER!r})\n"
                f"assert found.n_texts == {len(labels)} and len(found.table)"
            )
        MEMORY.add(f"Audit with `ngrams=3` of {size} of texts, {work}", f"{peak:,.0f} MB")


def two_threads(quick):
    texts, labels, size = repeated(quick)
    columns = pa.array(texts, pa.large_string()), pa.array(labels)
    compute(*corpora(True), LABEL)
    calls = {
        "Artifacts of one label in": lambda n_jobs: compute(*columns, LABEL, n_jobs=n_jobs),
        "Audit with `ngrams=3` of": lambda n_jobs: (
            crowdsift.audit(*columns, ngrams=3, n_jobs=n_jobs).table
        ),
    }
    for work, call in calls.items():
        assert call(2).equals(call(1))
        one, two = side_by_side(partial(call, 1), partial(call, 2), repeats=5)
        THREADS.add(f"{work} {size} of texts", duration(two), times(one / two))


def unique_words(size):
    letters = np.random.default_rng(0).integers(
        ord("a"), ord("z") + 1, (size // 110, 110), np.uint8
    )
    letters[:, 10::11] = ord(" ")
    return [line.tobytes().decode() for line in letters]


def without_a_space(size):
    text = "".join("".join(all_corpora(DATA)[0]).split())
    return [(text * (size // len(text) + 1))[:size]]


def hard_shapes(quick):
    """Beside variationist on a tenth of each input, then alone on all of it to show the growth."""
    size, growths = 2_000_000 if quick else 50_000_000, []
    for shape, make in {
        "words that never repeat": unique_words,
        "one text without a space": without_a_space,
    }.items():
        inputs = []
        for texts in (make(size // 10), make(size)):
            texts += ["plain words", "other things"] * 60
            inputs.append((texts, [LABEL if n % 2 else "rest" for n in range(len(texts))]))
        for model, name in TOKENIZERS.items():
            seconds, peer = beside_variationist(*inputs[0], name)
            small, large = (
                median_seconds(partial(compute, *data, LABEL, pretrained_tokenizer=name), 1)[0]
                for data in inputs
            )
            growths.append(large / small)
            work = f"Artifacts of one label in {size / 1e6:g} MB, {shape}, {model}"
            against_peer = f"{size / 1e7:g} MB", times(peer / seconds)
            SHAPES.add(work, duration(large), f"{growths[-1]:.1f}×", *against_peer)
    add_growth("Artifacts of one label", growths)


def against_tokenizers(quick):
    """We tokenize, count and score. The rivals only tokenize, with the same emoji added."""
    texts, labels = corpora(quick)
    column, threads = to_buffers(pa.array(texts, pa.large_string())), 2
    for model, name in TOKENIZERS.items():
        ours = partial(compute, texts, labels, LABEL, pretrained_tokenizer=name, n_jobs=threads)
        ours()
        compiled = _tokenizers.resolve_tokenizer(name, (), "keep").compiled()
        tokens = sum(map(len, compiled.tokenize(column)))
        backend = AutoTokenizer.from_pretrained(name).backend_tokenizer
        backend.add_special_tokens(list(all_emoji()))
        with tempfile.TemporaryDirectory() as folder:
            backend.save(str(Path(folder, "tokenizer.json")))
            Path(folder, "texts.json").write_text(json.dumps(texts))
            for rival in ("tokie", "tokenizers"):
                runs = [
                    (*run_rival(rival, folder, threads), median_seconds(ours, 1)[0])
                    for _ in range(1 if quick else 9)
                ]
                theirs, _, seconds = map(statistics.median, zip(*runs, strict=True))
                # The rivals differ from transformers on a few characters.
                assert abs(runs[0][1] - tokens) <= 0.02 * tokens, (rival, model, runs, tokens)
                work = f"Artifacts of one label in the corpora, {model}"
                MORE_SPEED.compare(work, seconds, rival, theirs)


def run_rival(rival, folder, threads):
    python = ROOT / f".venv-{rival}" / "bin" / "python"
    command = [python, ROOT / "benches" / "rival_tokenizer.py", rival, folder, str(threads)]
    output = subprocess.check_output(command, env=os.environ | {"RAYON_NUM_THREADS": str(threads)})
    seconds, tokens = output.split()
    return float(seconds), int(tokens)
