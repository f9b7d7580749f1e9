"""RASA as a NumPy expert would write it, as a rival: sparse products, and no Python loop."""

import numpy as np
import pandas as pd
from scipy import sparse, special


def numpy_rasa(
    data: pd.DataFrame, n_iter: int = 100, tol: float = 1e-9
) -> tuple[pd.Series, pd.DataFrame]:
    """The skills, and each task's winning row."""
    tasks, _ = pd.factorize(data["task"], sort=True)
    workers, names = pd.factorize(data["worker"], sort=True)
    vectors = np.stack(data["embedding"].to_numpy())
    members = sparse.csr_array((np.ones(len(tasks), vectors.dtype), (tasks, np.arange(len(tasks)))))
    prior = special.chdtri(np.bincount(workers), 0.025)
    skills, previous, offsets = np.ones(len(names)), None, np.empty_like(vectors)
    for _ in range(n_iter):
        weights = skills[workers]
        members.data[:] = (weights / np.bincount(tasks, weights)[tasks])[members.indices]
        centres = members @ vectors
        np.take(centres, tasks, axis=0, out=offsets, mode="clip")
        offsets -= vectors
        distances = np.einsum("ij,ij->i", offsets, offsets)
        skills = prior / np.maximum(np.bincount(workers, distances), 1e-5)
        if (
            previous is not None
            and np.square(centres - previous).sum() < tol * np.square(centres).sum()
        ):
            break
        previous = centres
    cosines = np.einsum("ij,ij->i", vectors, centres[tasks]) / np.linalg.norm(vectors, axis=1)
    winners = pd.Series(cosines).groupby(tasks).idxmax()
    return pd.Series(skills, names), data.iloc[winners].set_index("task")[["output", "embedding"]]
