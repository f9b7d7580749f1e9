"""Simulates workers who copy the true sentences of a data set, and make mistakes.

Transcribers tend to mishear in the same way, so a model that is fitted on them alone learns to
distrust a majority. The simulated workers mostly make independent mistakes, as OCR systems and
typists do. Each job has its own mix of the kinds of mistake.
"""

import numpy as np
import pandas as pd

LETTERS = list("abcdefghijklmnopqrstuvwxyz")
KINDS = ("replace", "misspell", "drop", "insert", "junk")


def _misspelt(word: str, random: np.random.Generator) -> str:
    place, letter = random.integers(len(word)), random.choice(LETTERS)
    ends = (letter + word[place:], letter + word[place + 1 :], word[place + 1 :])
    return word[:place] + ends[random.integers(3)]


def _copy(
    sentence: list[str],
    rate: float,
    mix: np.ndarray,
    vocabulary: list[str],
    random: np.random.Generator,
) -> str:
    written = []
    for word in sentence:
        kind = random.choice(KINDS, p=mix) if random.random() < rate else None
        other = vocabulary[random.integers(len(vocabulary))]
        if kind in ("replace", "insert"):
            written.append(other)
        elif kind in ("misspell", "junk"):
            written.append(_misspelt(word if kind == "misspell" else other + "x", random))
        if kind in (None, "insert"):
            written.append(word)
    return " ".join(written)


def invented_job(truth: pd.Series, random: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """Returns invented answers, and the true texts that they are copies of."""
    sentences = {task: text.split()[: random.integers(3, 30)] for task, text in truth.items()}
    vocabulary = [word for sentence in sentences.values() for word in sentence]
    if random.random() < 0.5:
        # Codes and lists of names have no grammar, and no word is commoner than another.
        vocabulary = sorted(set(vocabulary))[:: random.integers(1, 5)]
        sentences = {
            task: list(random.choice(vocabulary, len(it))) for task, it in sentences.items()
        }
    per_task, mix = random.choice([2, 3, 3, 4, 5, 5, 7, 10]), random.dirichlet(np.ones(len(KINDS)))
    rates = random.beta(1.5, random.uniform(3, 15), per_task * random.choice([1, 3, 10]))
    rows = [
        (task, worker, _copy(sentence, rates[worker], mix, vocabulary, random))
        for task, sentence in sentences.items()
        for worker in random.choice(len(rates), per_task, replace=False)
    ]
    texts = pd.Series({task: " ".join(sentence) for task, sentence in sentences.items()})
    return pd.DataFrame(rows, columns=["task", "worker", "text"]), texts


def invented_systems(truth: pd.Series, random: np.random.Generator) -> pd.DataFrame:
    """Returns the answers of a few systems to every task. Some systems share their mistakes."""
    vocabulary = [word for text in truth for word in text.split()]
    mix, count = random.dirichlet(np.ones(len(KINDS))), random.choice([3, 3, 4, 5])
    derived, rates = random.integers(2, count), random.beta(1.2, 25, count)
    shared_rate, rows = random.uniform(0.05, 0.3), []
    for task, text in truth.items():
        shared = _copy(text.split(), shared_rate, mix, vocabulary, random)
        for system, rate in enumerate(rates):
            source = shared if system < derived else text
            rows.append((task, system, _copy(source.split(), rate, mix, vocabulary, random)))
    return pd.DataFrame(rows, columns=["task", "worker", "text"])
