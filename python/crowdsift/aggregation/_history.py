"""What a method keeps from past batches, and the model file that holds it.

A history is a flat dict of arrays and of values that JSON can hold. All have `workers`, the ids as
text, `skills`, by which those rank, and `groups`, the lists of workers who copy.
"""

import json
import zlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift._engine.workspace import StrPath
from crowdsift.errors import InputError

MODEL_VERSION = 1


class History(dict[str, Any]):
    """It never changes once it is made. A method may keep in `prepared` what it builds from it."""

    prepared: Any = None

    @cached_property
    def workers(self) -> Any:
        return pd.Index(self["workers"], dtype=object)

    @cached_property
    def labels(self) -> Any:
        """The labels as text, if it is the history of a method for labels."""
        return pd.Index(list(map(str, self["labels"])), dtype=object)


def rows_of(history: History, name: str, workers: "pd.Index[Any]") -> NDArray[Any]:
    """The rows of an array by worker for these workers, with zeros for those who are new."""
    values, places = history[name], history.workers.get_indexer(workers)
    found = np.zeros((len(workers), *values.shape[1:]), values.dtype)
    found[places >= 0] = values[places[places >= 0]]
    return found


def all_workers(history: History | None, workers: "pd.Index[Any]") -> tuple[list[str], Any]:
    """The history's workers followed by the new ones, and the places of `workers` among them."""
    known = pd.Index([*(history["workers"] if history else ()), *workers], dtype=object).unique()
    return known.tolist(), known.get_indexer(workers)


def all_groups(history: History | None, found: list[list[str]]) -> list[list[str]]:
    """Groups with a member in common become one."""
    groups: list[set[str]] = []
    for group in map(set, [*(history["groups"] if history else ()), *found]):
        joined = group.union(*(it for it in groups if it & group))
        groups = [*(it for it in groups if not it & group), joined]
    return sorted(map(sorted, groups))


def write_model(path: Path, fields: Mapping[str, History]) -> None:
    """The file is a NumPy .npz archive: the arrays, and a header in JSON with all the rest."""
    arrays: dict[str, Any] = {}
    header: Any = {"format": "crowdsift-model", "version": MODEL_VERSION, "fields": {}}
    for number, (field, history) in enumerate(fields.items()):
        own = {name: it for name, it in history.items() if isinstance(it, np.ndarray)}
        arrays |= {f"{number}.{name}": it for name, it in own.items()}
        header["fields"][field] = {name: it for name, it in history.items() if name not in own}
    try:
        text = json.dumps(header)
    except TypeError as error:
        raise InputError(f"a model file needs labels that are text or numbers: {error}") from None
    with path.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_model(path: StrPath) -> dict[str, History]:
    """Each field's history, by the field's name."""
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            header = json.loads(stored["header"].tobytes())
            version, fields = header["version"], header["fields"]
            if version <= MODEL_VERSION:
                for key in set(stored) - {"header"}:
                    number, name = key.split(".", 1)
                    list(fields.values())[int(number)][name] = stored[key]
    except FileNotFoundError:
        raise InputError(f"{path}: no such model file; leave it out for the first batch") from None
    except (ValueError, LookupError, TypeError, EOFError, BadZipFile, zlib.error):
        raise InputError(f"{path} is not a crowdsift model, or it is damaged") from None
    if version > MODEL_VERSION:
        raise InputError(f"{path} has format version {version}: upgrade crowdsift")
    return {name: History(it) for name, it in fields.items()}
