"""Sorts values into numbered parts on disk, to be read back one part at a time."""

import pickle
import tempfile
from collections import defaultdict
from typing import Generic, Self, TypeVar

from crowdsift._engine.urls import local_folder
from crowdsift._engine.workspace import StrPath

Value = TypeVar("Value")
_BYTES_KEPT_IN_MEMORY = 8 << 20


class Spool(Generic[Value]):
    """Its file has no name, so nothing else can change it, and it vanishes with the process."""

    def __init__(self, folder: StrPath | None) -> None:
        place = local_folder(folder)
        where = str(place) if place else None
        self._file = tempfile.SpooledTemporaryFile(_BYTES_KEPT_IN_MEMORY, dir=where)  # noqa: SIM115
        self._starts = defaultdict[int, list[int]](list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, part: int, value: Value) -> None:
        self._starts[part].append(self._file.seek(0, 2))
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)

    def read(self, part: int) -> list[Value]:
        """In the order in which they were added."""
        values = []
        for start in self._starts[part]:
            self._file.seek(start)
            values.append(pickle.load(self._file))
        return values
