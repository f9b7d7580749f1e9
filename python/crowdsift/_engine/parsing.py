"""Makes threads take turns at Python's own parser, where it is not safe for them.

Before 3.12.2, two threads in `ast` at once can raise a `SystemError` (CPython's gh-106905). NumPy
parses the header of each stored array with it.
"""

import sys
import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np

PARSING = threading.Lock() if sys.version_info < (3, 12, 2) else nullcontext()


def load_arrays(path: Path) -> list[np.ndarray]:
    """The one array of an `.npy` file, or those of an `.npz` file."""
    with path.open("rb") as file, PARSING:
        stored = np.load(file)
        return [stored] if isinstance(stored, np.ndarray) else list(stored.values())
