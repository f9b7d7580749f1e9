"""Warns of tasks whose embeddings cannot tell their answers apart."""

import warnings

import numpy as np

from crowdsift import _core
from crowdsift._data.columns import take
from crowdsift.aggregation.core._shard import Answers, row_of_task
from crowdsift.errors import CrowdsiftWarning


def warn_of_zeros(answers: Answers, vectors: _core.Vectors) -> None:
    tasks = answers.tasks
    one_each = row_of_task(tasks.codes, tasks.count)
    usable = np.bincount(tasks.codes, ~vectors.are_zero(), tasks.count)
    usable[answers.truths.tasks] = 1
    rows = np.flatnonzero(usable[tasks.codes] == 0).astype(np.uint32)
    own, others = (take(answers.outputs, it).tolist() for it in (rows, one_each[tasks.codes[rows]]))
    # Blank texts rightly get zeros, and then it does not matter which one wins.
    if any(str(a).strip() != str(b).strip() for a, b in zip(own, others, strict=True)):
        message = (
            "some tasks have different answers whose embeddings are all zero, so their winners "
            "are arbitrary: check the encoder or the stored embeddings"
        )
        warnings.warn(message, CrowdsiftWarning, stacklevel=2)
