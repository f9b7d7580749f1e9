"""The real answer sets, invented ones, and the comparison of two fitted aggregators."""

import re

import numpy as np
import pandas as pd

import crowdsift

REAL_SETS = ("dev-clean", "dev-other", "T1", "T2")


def real_files(data_dir, name):
    if name.startswith("dev"):
        stem = data_dir / "crowdspeech" / f"crowdspeech-{name}"
        return f"{stem}-crowd.tsv", f"{stem}-gt.txt"
    stem = data_dir / "crowdwsa" / f"CrowdWSA2019_{name}"
    return f"{stem}_label_anonymous.tsv", f"{stem}_gt.tsv"


def read_real(data_dir, name):
    answers, gold = real_files(data_dir, name)
    task = None if name.startswith("dev") else "sentence"
    data, truth = crowdsift.read_answers(answers, task=task), crowdsift.read_gold(gold)
    # pandas copies attrs at every step, which would slow a peer down unfairly.
    data.attrs, truth.attrs = {}, {}
    return data, truth


def normalised(text):
    """As the published CrowdSpeech figures compare texts."""
    return " ".join(re.sub(r"[^\w'\s]", "", text.lower()).split())


def with_embeddings(data, vectors):
    return data.rename(columns={"text": "output"}).assign(embedding=list(vectors))


def invented_answers(seed=0, tasks=60, workers=12, answers=5, words=10):
    """Random sentences, copied by workers whose error rate rises with their number."""
    random = np.random.default_rng(seed)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    vocabulary = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(400)]
    rows, truth = [], {}
    for task in (f"t{number:04}" for number in range(tasks)):
        sentence = [vocabulary[k] for k in random.integers(400, size=words)]
        truth[task] = " ".join(sentence)
        for worker in random.choice(workers, answers, replace=False):
            rate, written = 0.03 + 0.5 * worker / workers, []
            for word, draw, other in zip(
                sentence, random.random(words), random.integers(400, size=words), strict=True
            ):
                if draw > rate:
                    written.append(word)
                elif draw > rate / 4:
                    written += [vocabulary[other]] + [word] * int(draw > 0.85 * rate)
            rows.append((task, f"w{worker:02}", " ".join(written) or "eh"))
    data = pd.DataFrame(rows, columns=["task", "worker", "text"])
    return data.sample(frac=1, random_state=seed).reset_index(drop=True), pd.Series(truth)


def assert_same_winners(ours, theirs, tolerance):
    """The peer's winner is ours, or one that our own scores tie with it."""
    mine, other = ours.embeddings_and_outputs_["output"], theirs.embeddings_and_outputs_["output"]
    assert mine.index.tolist() == other.index.tolist()
    for task in mine.index[mine.to_numpy() != other.to_numpy()]:
        scores = ours.scores_.loc[[task]]
        tied = scores["output"][scores["score"] <= scores["score"].min() + tolerance]
        assert other[task] in set(tied), task


def assert_same_skills(ours, theirs, tolerance):
    assert ours.skills_.index.tolist() == theirs.skills_.index.tolist()
    np.testing.assert_allclose(ours.skills_, theirs.skills_, rtol=tolerance)
