"""Makes pickles name our classes by their public names, so that private modules can move.

Stored pickles refer to `new` in this module, so neither may ever be renamed.
"""

import copyreg

_CLASSES: dict[str, type] = {}


def new(name: str) -> object:
    return object.__new__(_CLASSES[name])


def register(public: type) -> None:
    _CLASSES[public.__name__] = public
    copyreg.pickle(public, lambda it: (new, (public.__name__,), it.__getstate__()))
