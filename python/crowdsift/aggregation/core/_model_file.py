"""The model file, which holds a history for each field.

It is a NumPy .npz archive. Its `header` is JSON, in which `{"array": NAME}` stands for an array.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation.core._batches import Room
from crowdsift.aggregation.core._history import History, records_of
from crowdsift.aggregation.core._method import Method
from crowdsift.aggregation.labels._calibration import NO_TRIALS
from crowdsift.aggregation.labels._checks import are_unrelated
from crowdsift.aggregation.labels._confusion_model import Counts
from crowdsift.aggregation.text._gold_lessons import Lessons
from crowdsift.errors import InputError
from crowdsift.tables import atomic_path, check_outputs, replacing_together

MODEL_VERSION = 2
_ARRAY = "array"


def _encoded(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {_ARRAY: name}
    if isinstance(value, dict):
        return {key: _encoded(it, arrays) for key, it in value.items()}
    return value


def _decoded(value: Any, arrays: Mapping[str, Any]) -> Any:
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and isinstance(value.get(_ARRAY), str):
        return arrays[value[_ARRAY]]
    return {key: _decoded(it, arrays) for key, it in value.items()}


def _write(path: Path, fields: Mapping[str, History]) -> None:
    arrays: dict[str, Any] = {}
    header = {"format": "crowdsift-model", "version": MODEL_VERSION, "fields": dict(fields)}
    try:
        text = json.dumps(_encoded(header, arrays))
    except TypeError as error:
        raise InputError(f"a model file needs labels that are text or numbers: {error}") from None
    with path.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def from_version_1(stored: Mapping[str, Any]) -> History:
    """Version 1 did not know its batches, and held the gold's texts. It took a group for copiers
    without evidence, so its groups become workers who nearly always agree."""
    found: dict[str, Any] = (
        records_of(None) | dict(stored) | {"groups": [], "alike": stored["groups"]}
    )
    content = json.dumps(stored["workers"]).encode() + stored["skills"].tobytes()
    found["batches"] = {hashlib.sha256(content).hexdigest()[:16]: True}
    if stored["kind"] == "text":
        gold = found.pop("gold_results"), found.pop("gold_truths"), found.pop("gold_confidences")
        found |= Lessons.of(*gold, Lessons()).entries()
        required = {"evidence", "terms", "term_counts"}
    else:
        found["trials"] = NO_TRIALS
        names = stored["labels"] if stored["has_sets"] else [""][: len(stored["labels"])]
        required = {f"{name}:{it}" for name in names for it in Counts._fields}
    if missing := required - found.keys():
        raise KeyError(missing)
    return History(found)


def _fields(header: dict[str, Any], arrays: Mapping[str, Any]) -> dict[str, History]:
    if header["version"] > 1:
        return {name: History(it) for name, it in _decoded(header["fields"], arrays).items()}
    for key in set(arrays) - {"header"}:
        number, name = key.split(".", 1)
        list(header["fields"].values())[int(number)][name] = arrays[key]
    return {name: from_version_1(it).changed(field=name) for name, it in header["fields"].items()}


def read_model(path: StrPath) -> dict[str, History]:
    """Each field's history, by the field's name."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except FileNotFoundError:
        raise InputError(f"{path}: no such model file; leave it out for the first batch") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    try:
        with file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if (version := header["version"]) <= MODEL_VERSION:
                return _fields(header, arrays)
    # A damaged archive makes zipfile, zlib and NumPy raise errors of nearly every class.
    except Exception:
        raise InputError(f"{path} is not a crowdsift model, or it is damaged") from None
    raise InputError(f"{path} has format version {version}: upgrade crowdsift")


def stored_name(fields: Mapping[str, History], name: str, kind: str) -> str | None:
    """The name under which a model has this field. Case plays no part, and a field that has no name
    goes with the only one of its kind."""
    same = [it for it in fields if it.strip().casefold() == name.strip().casefold()]
    if not same and len(fields) == 1 and "" in (name, *fields):
        same = [it for it in fields if fields[it]["kind"] == kind]
    return name if name in fields else next(iter(same), None)


def _overwritten(path: StrPath) -> InputError:
    return InputError(
        f"{path} holds another model, which this one cannot be added to, and saving would lose it. "
        "Pass it as --model or to load_model, or to start anew, remove it or name another file"
    )


def _merged(path: StrPath, method: Method, ours: History, theirs: History) -> History:
    """The file may hold batches that ours lacks, such as those of a run that has just ended."""
    labels = [it.get("labels", ()) for it in (ours, theirs)]
    if ours["kind"] != theirs["kind"] or (all(labels) and are_unrelated(*labels)):
        raise _overwritten(path)
    found, known = ours, theirs["batches"]
    if not known.keys() <= ours["batches"].keys():
        new = [it for it, counts in ours["batches"].items() if counts and it not in known]
        if not ours["recent"].keys() >= set(new):
            raise _overwritten(path)
        found = theirs
        for batch in new:
            room = Room.for_batch(method, found, batch, ours["recent"][batch]["sample"])
            found = found if room.is_held() else room.filled(method, batch, ours["recent"][batch])
    bans = {it: max(n, ours["bans"].get(it, 0)) for it, n in theirs["bans"].items()}
    return found.changed(bans=ours["bans"] | bans, field=ours["field"] or theirs["field"])


def _held(path: StrPath) -> dict[str, History]:
    return read_model(path) if os.path.isfile(path) and os.path.getsize(path) else {}


@contextmanager
def saving(
    path: StrPath, learned: list[tuple[Method, History]], others: Mapping[str, History]
) -> Iterator[None]:
    """Adds the histories to whatever the file holds when the block ends. All outputs of the block
    get their names together. `others` are the remaining fields of the model that they came from."""
    from filelock import FileLock

    check_outputs([path], [])
    target = Path(os.path.realpath(path))
    lock = FileLock(target.with_name(f".{target.name[:200]}.lock"))
    try:
        with replacing_together():
            yield
            lock.acquire()
            fields = dict(others) | _held(path)
            for method, history in learned:
                same = stored_name(fields, history["field"], history["kind"])
                if same is not None:
                    history = _merged(path, method, history, fields[same])
                elif fields and "" in (history["field"], *fields):
                    raise _overwritten(path)
                fields = {name: it for name, it in fields.items() if name != same}
                fields[history["field"]] = history
            with atomic_path(path) as partial:
                _write(partial, fields)
    finally:
        lock.release()
