"""Invented comparisons, with the items' true scores."""

import numpy as np
import pandas as pd


def invented_comparisons(count, items, seed=0):
    random = np.random.default_rng(seed)
    truth = pd.Series(random.normal(size=items), [f"item-{it}" for it in range(items)])
    left = random.integers(items, size=count)
    right = (left + random.integers(1, items, size=count)) % items
    leads, names = truth.to_numpy()[left] - truth.to_numpy()[right], truth.index.to_numpy()
    winners = np.where(leads + random.logistic(size=count) > 0, left, right)
    columns = {"left": names[left], "right": names[right], "label": names[winners]}
    return pd.DataFrame(
        {"worker": random.integers(10, size=count), **columns}
    ), truth - truth.mean()
