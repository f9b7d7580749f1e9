"""Large invented answer sets, and texts in other scripts."""

import re
from collections.abc import Callable
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def ids(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def embedded_answers(
    answers: int,
    per_task: int = 7,
    dimensions: int = 384,
    workers: int = 10_000,
    shuffled: bool = False,
    tasks: np.ndarray | None = None,
    seed: int = 0,
) -> pa.Table:
    """Each answer is its task's point plus noise, more of it from some workers."""
    random = np.random.default_rng(seed + 1)
    tasks = np.arange(answers) // per_task if tasks is None else tasks
    by = random.integers(workers, size=answers)
    if shuffled:
        random.shuffle(tasks)
    vectors = np.empty((answers, dimensions), np.float32)
    points = np.random.default_rng(0).random((1024, dimensions), np.float32) - 0.5
    for start in range(0, answers, 4096):
        rows, part = slice(start, start + 4096), vectors[start : start + 4096]
        random.random(dtype=np.float32, out=part)
        part -= 0.5
        part *= (0.2 + by[rows, None] % 7 / 7).astype(np.float32)
        part += points[tasks[rows] % len(points)]
    columns = {"task": ids("task-", tasks), "worker": ids("worker-", by)}
    embedding = pa.FixedSizeListArray.from_arrays(vectors.ravel(), dimensions)
    return pa.table(
        columns | {"output": ids("answer ", np.arange(answers)), "embedding": embedding}
    )


def _ethiopic(text: str) -> str:
    """One sign stands for a consonant and the vowel after it."""

    def sign(found: re.Match[str]) -> str:
        consonant, vowel = found[1] or "a", found[2] or " "
        return chr(0x1200 + 8 * (ord(consonant) % 9) + "euiao ".index(vowel))

    return re.sub("(?=[a-z])([^aeiou])?([aeiou])?", sign, text.lower())


_ARABIC = str.maketrans(ascii_lowercase, "ابثدعفغهيجكلمنؤطقرستوظشخذز")
_ACCENTED = str.maketrans({"a": "à", "e": "ẹ\u0301", "i": "í", "o": "ọ", "s": "ṣ"})
SCRIPTS: dict[str, Callable[[str], str]] = {
    "Ethiopic": _ethiopic,
    "Arabic": lambda text: text.lower().translate(_ARABIC),
    "accented Latin": lambda text: text.translate(_ACCENTED),
}
