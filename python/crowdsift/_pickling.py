"""Makes pickles name our classes by their public names, so that private modules can move.

Stored pickles refer to `new` in this module, so neither may ever be renamed.
"""

import copyreg
from typing import Any

import crowdsift


def new(name: str) -> Any:
    return object.__new__(getattr(crowdsift, name))


def register(public: type) -> None:
    copyreg.pickle(public, lambda it: (new, (public.__name__,), it.__getstate__()))
