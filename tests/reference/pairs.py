"""Invented data sets with a known shortcut, or with none."""

import numpy as np
import pandas as pd

PAIR = ["premise", "hypothesis"]


def noise(rows=400, clue=0.0, seed=0):
    """Random words. A share `clue` of the texts also has a word that gives its label away."""
    random = np.random.default_rng(seed)
    labels = np.resize(["yes", "no"], rows)
    words = np.char.add("w", random.integers(300, size=(rows, 8)).astype(str)).astype(object)
    has_clue = random.random(rows) < clue
    words[has_clue, 0] = np.where(labels == "yes", "surely", "never")[has_clue]
    return pd.DataFrame({"text": map(" ".join, words), "label": labels})


def pairs(unspaced=False):
    """The hypotheses with the label "yes" are made of their premise's words."""
    numbers = np.random.default_rng(0).integers(300, size=(400, 12))
    numbers[::2, 8:] = numbers[::2, :4]

    def spelled(row):
        return "".join(chr(0x4E00 + n) if unspaced else f"w{n} " for n in row).strip()

    texts = {"premise": map(spelled, numbers[:, :8]), "hypothesis": map(spelled, numbers[:, 8:])}
    return pd.DataFrame(texts | {"label": ["yes", "no"] * 200, "annotator": np.arange(400) % 7})
