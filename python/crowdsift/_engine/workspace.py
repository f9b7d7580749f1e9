"""Manages the folder in which a run on files keeps its shards.

The folder is either temporary, or a checkpoint from which a stopped run can resume.
"""

import errno
import json
import os
import shutil
import tempfile
import traceback
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from crowdsift._engine.atomic import Replacement
from crowdsift._engine.runners import LocalRunner, Runner
from crowdsift.errors import CrowdsiftError, InputError

StrPath: TypeAlias = str | os.PathLike[str]
Value = TypeVar("Value")

# Version 2 splits and joins text files, merges runs, and has checksums. Version 3 gathers the
# spellings of a task's id in one shard.
CHECKPOINT_VERSION = 3
_MANIFEST = "crowdsift-checkpoint.json"
_PARTIAL = ".crowdsift-partial"
_CHECKSUMS = ".checksums"


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, and renames it to `path` if the block succeeds.

    A reader therefore never finds a half-written file at `path`.
    """
    replacement = Replacement(path, _PARTIAL)
    try:
        yield replacement.temporary
        if (checksums := path.with_name(_CHECKSUMS)).is_dir():
            # The checksum is in the name, so a step that runs twice cannot leave a wrong one.
            (checksums / f"{path.name}.{_checksum(replacement.temporary)}").touch()
        replacement.commit()
    finally:
        replacement.discard()


def _checksum(path: Path) -> str:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged: remove the folder {path.parent}, and run again")


def _check_files(folder: Path) -> None:
    known: dict[str, set[str]] = {}
    for entry in (folder / _CHECKSUMS).iterdir():
        known.setdefault(entry.stem, set()).add(entry.suffix[1:])
    for name, checksums in known.items():
        if (path := folder / name).exists() and _checksum(path) not in checksums:
            raise damaged(path)


def version_of(folder: Path) -> int:
    manifest = folder / _MANIFEST
    return (
        int(json.loads(manifest.read_bytes())["version"])
        if manifest.exists()
        else CHECKPOINT_VERSION
    )


def start_again(folder: Path) -> None:
    """Empties a checkpoint, which then has today's version."""
    for path in [*folder.glob("[!.]*"), *(folder / _CHECKSUMS).iterdir()]:
        if path.name != _MANIFEST:
            path.unlink()
    manifest = json.loads((folder / _MANIFEST).read_bytes()) | {"version": CHECKPOINT_VERSION}
    with publishing(folder / _MANIFEST) as partial:
        partial.write_text(json.dumps(manifest), encoding="utf-8")


def text_pieces(folder: Path, runner: Runner) -> dict[str, bool]:
    """How `Scan.pieces` should treat text files. In version 1, each file is one piece."""
    is_checkpoint = (folder / _MANIFEST).exists()
    if version_of(folder) == 1:
        return {}
    # Splitting takes one more pass, which pays only if the run can resume or has a cluster.
    return {"join_text": True, "split_text": is_checkpoint or not isinstance(runner, LocalRunner)}


def remembered(path: Path, compute: Callable[[], Value]) -> Value:
    """Returns the JSON value stored at `path`, first computing and storing it if there is none."""
    if not path.exists():
        text = json.dumps(compute())
        with publishing(path) as partial:
            partial.write_text(text, encoding="utf-8")
    try:
        value: Value = json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        raise damaged(path) from None
    return value


def check_temp_dir(temp_dir: StrPath | None) -> None:
    if temp_dir is not None and not Path(temp_dir).is_dir():
        raise InputError(f"the temporary folder {temp_dir} does not exist")


@contextmanager
def workspace(
    *,
    temp_dir: StrPath | None,
    checkpoint: StrPath | None,
    files: Sequence[StrPath],
    options: Mapping[str, object],
) -> Iterator[Path]:
    """Yields the folder for a run's files.

    A temporary folder is removed afterwards. A checkpoint is kept, and can be used again only with
    the same `files` and `options`.
    """
    if checkpoint is not None:
        folder = _open_checkpoint(Path(checkpoint).resolve(), files, options)
    else:
        check_temp_dir(temp_dir)
        # The suffix keeps a killed run's folder from being read as input.
        folder = Path(tempfile.mkdtemp(_PARTIAL, "crowdsift-", temp_dir)).resolve()
    try:
        yield folder
    except BaseException as error:
        _unmap_files(error)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            flag = "--temp-dir" if checkpoint is None else "--checkpoint"
            message = f"no room left in {folder.parent}: free some, or name another with {flag}"
            raise CrowdsiftError(message) from None
        raise
    finally:
        if checkpoint is None:
            _remove(folder)


def _unmap_files(error: BaseException | None) -> None:
    """A traceback keeps our steps' tables mapped, and Windows cannot remove a mapped file."""
    while error is not None:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith("crowdsift."):
                # Frames that are still running cannot be cleared.
                with suppress(RuntimeError):
                    frame.clear()
        error = error.__context__


def _remove(folder: Path) -> None:
    # The folder is renamed first, so that steps still running on a cluster cannot add files to it.
    renamed = folder.with_name(folder.name + _PARTIAL)
    try:
        folder.rename(renamed)
    except OSError:
        renamed = folder
    shutil.rmtree(renamed, ignore_errors=True)


def _open_checkpoint(folder: Path, files: Sequence[StrPath], options: Mapping[str, object]) -> Path:
    inputs = []
    for file in map(Path, files):
        if not file.is_file():
            raise InputError(f"a checkpoint needs files that can be read again, unlike {file}")
        inputs.append([str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns])
    wanted = json.loads(
        json.dumps({"version": CHECKPOINT_VERSION, "inputs": inputs, "options": dict(options)})
    )
    folder.mkdir(parents=True, exist_ok=True)
    entries = [entry for entry in folder.iterdir() if entry.suffix != _PARTIAL]
    if entries and not (folder / _MANIFEST).exists():
        raise InputError(f"{folder} is not a checkpoint and not empty: name a new folder")
    try:
        found = remembered(folder / _MANIFEST, lambda: wanted)
        version = found["version"]
        if version in range(1, CHECKPOINT_VERSION + 1):
            found = {"inputs": list(found["inputs"]), "options": dict(found["options"])}
            # Version 2 recorded this, though nothing that a checkpoint holds depends on it.
            found["options"].pop("respell", None)
    except (ValueError, KeyError, TypeError):
        raise damaged(folder / _MANIFEST) from None
    if version not in range(1, CHECKPOINT_VERSION + 1):
        raise InputError(
            f"the checkpoint {folder} has format version {version}, and this crowdsift reads "
            f"up to version {CHECKPOINT_VERSION}: upgrade, or name a new folder"
        )
    if found["inputs"] != wanted["inputs"]:
        raise InputError(
            f"the checkpoint {folder} was made from other input, or the files have changed: "
            "name a new folder"
        )
    for option in sorted({*found["options"], *wanted["options"]}):
        before, now = found["options"].get(option), wanted["options"].get(option)
        if before != now:
            raise InputError(
                f"the checkpoint {folder} was made with {option}={before!r}, not {now!r}: "
                "name a new folder"
            )
    for partial in folder.glob(f"*{_PARTIAL}"):
        shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)
    (folder / _CHECKSUMS).mkdir(exist_ok=True)
    _check_files(folder)
    return folder


def save_array(array: Any, path: Path) -> None:
    with publishing(path) as partial, partial.open("wb") as file:
        np.save(file, array)
