"""The model file, which holds the entries of a history for each field.

It is a NumPy .npz archive. Its `header` is JSON, in which `{"array": NAME}` stands for an array.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from crowdsift._engine.urls import as_path
from crowdsift._engine.workspace import StrPath
from crowdsift._stored import versions

# Only Consensus's own code can turn the gold's texts of version 1 into counts.
from crowdsift.aggregation.text._gold_lessons import Lessons
from crowdsift.errors import InputError

# Arrays, and values that JSON can hold.
Entries: TypeAlias = dict[str, Any]

_COUNTS_OF_VERSION_1 = ("answers", "right", "confusions", "tasks", "workers", "labels", "rows")
_ARRAY = "array"


def no_records() -> Entries:
    """The entries that are no counts, as they are before the first batch."""
    found: Entries = {"groups": [], "alike": [], "batches": {}, "bans": {}, "recent": {}}
    return found | {"field": "", "samples": np.zeros((0, 3), np.uint64)}


def _encoded(value: object, arrays: dict[str, np.ndarray]) -> object:
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {_ARRAY: name}
    if isinstance(value, dict):
        return {key: _encoded(it, arrays) for key, it in value.items()}
    return value


def _decoded(value: object, arrays: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and isinstance(value.get(_ARRAY), str):
        return arrays[value[_ARRAY]]
    return {key: _decoded(it, arrays) for key, it in value.items()}


def write(path: Path, fields: Mapping[str, Entries]) -> None:
    arrays: Entries = {}
    header = {"format": "crowdsift-model", "version": versions.MODEL, "fields": dict(fields)}
    try:
        text = json.dumps(_encoded(header, arrays))
    except TypeError as error:
        raise InputError(f"a model file needs labels that are text or numbers: {error}") from None
    with path.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def from_version_1(stored: Entries) -> Entries:
    """Version 1 did not know its batches, and held the gold's texts. It took a group for copiers
    without evidence, so its groups become workers who nearly always agree."""
    found: Entries = no_records() | dict(stored) | {"groups": [], "alike": stored["groups"]}
    content = json.dumps(stored["workers"]).encode() + stored["skills"].tobytes()
    found["batches"] = {hashlib.sha256(content).hexdigest()[:16]: True}
    if stored["kind"] == "text":
        gold = found.pop("gold_results"), found.pop("gold_truths"), found.pop("gold_confidences")
        found |= Lessons.of(*gold, Lessons()).entries()
        required = {"evidence", "terms", "term_counts"}
    else:
        found["trials"] = np.zeros((3, 113))
        names = stored["labels"] if stored["has_sets"] else [""][: len(stored["labels"])]
        required = {f"{name}:{it}" for name in names for it in _COUNTS_OF_VERSION_1}
    if missing := required - found.keys():
        raise KeyError(missing)
    return found


def _fields(header: Entries, arrays: Mapping[str, np.ndarray]) -> dict[str, Entries]:
    if header["version"] > 1:
        return dict(_decoded(header["fields"], arrays))
    for key in set(arrays) - {"header"}:
        number, name = key.split(".", 1)
        list(header["fields"].values())[int(number)][name] = arrays[key]
    return {name: from_version_1(it) | {"field": name} for name, it in header["fields"].items()}


def read(path: StrPath) -> dict[str, Entries]:
    """Each field's history, by the field's name."""
    try:
        file = as_path(path).open("rb")
    except FileNotFoundError:
        raise InputError(f"{path}: no such model file; leave it out for the first batch") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    try:
        with file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if (version := header["version"]) <= versions.MODEL:
                return _fields(header, arrays)
    # A damaged archive makes zipfile, zlib and NumPy raise errors of nearly every class.
    except Exception:
        raise InputError(f"{path} is not a crowdsift model, or it is damaged") from None
    raise InputError(f"{path} {versions.too_new(version, versions.MODEL)}")
