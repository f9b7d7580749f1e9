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
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from crowdsift._engine.atomic import replacement_of
from crowdsift._engine.parsing import load_arrays
from crowdsift._engine.urls import Url, as_path, is_remote, local_copy
from crowdsift.errors import CrowdsiftError, InputError

StrPath: TypeAlias = str | os.PathLike[str]
Value = TypeVar("Value")

MANIFEST = "crowdsift-checkpoint.json"
PARTIAL = ".crowdsift-partial"
CHECKSUMS = ".checksums"


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, and renames it to `path` if the block succeeds.

    A reader therefore never finds a half-written file at `path`.
    """
    replacement = replacement_of(path, PARTIAL)
    try:
        yield replacement.temporary
        if (checksums := path.with_name(CHECKSUMS)).is_dir():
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


def check_files(folder: Path) -> None:
    known: dict[str, set[str]] = {}
    for entry in (folder / CHECKSUMS).iterdir():
        known.setdefault(entry.stem, set()).add(entry.suffix[1:])
    for name, checksums in known.items():
        if (path := folder / name).exists() and _checksum(local_copy(path)) not in checksums:
            raise damaged(path)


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
    # In object storage, a folder comes into being with its first object.
    if temp_dir is not None and not (is_remote(path := as_path(temp_dir)) or path.is_dir()):
        raise InputError(f"the temporary folder {temp_dir} does not exist")


def new_folder(temp_dir: StrPath | None) -> Path:
    """Its suffix keeps a killed run's folder from being read as input."""
    check_temp_dir(temp_dir)
    parent = None if temp_dir is None else as_path(temp_dir)
    if parent is None or not is_remote(parent):
        return Path(tempfile.mkdtemp(PARTIAL, "crowdsift-", parent)).resolve()
    folder = (parent / f"crowdsift-{os.urandom(8).hex()}{PARTIAL}").resolve()
    folder.mkdir()
    return folder


@contextmanager
def working_folder(temp_dir: StrPath | None, checkpoint: Path | None) -> Iterator[Path]:
    """Yields the checkpoint, or else a temporary folder that is removed afterwards."""
    folder = checkpoint or new_folder(temp_dir)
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
            remove_folder(folder)


def _unmap_files(error: BaseException | None) -> None:
    """A traceback keeps our steps' tables mapped, and Windows cannot remove a mapped file."""
    while error is not None:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith("crowdsift."):
                # Frames that are still running cannot be cleared.
                with suppress(RuntimeError):
                    frame.clear()
        error = error.__context__


def remove_folder(folder: Path | Url) -> None:
    if isinstance(folder, Url):
        folder.remove_folder()
        return
    # The folder is renamed first, so that steps still running on a cluster cannot add files to it.
    renamed = folder.with_name(folder.name + PARTIAL)
    try:
        folder.rename(renamed)
    except OSError:
        renamed = folder
    shutil.rmtree(renamed, ignore_errors=True)


def write_table(path: Path, table: pa.Table) -> None:
    with publishing(path) as partial, pa.ipc.new_file(str(partial), table.schema) as writer:
        writer.write_table(table)


def read_mapped(path: Path) -> pa.Table:
    """Maps the file, so only the slices that are used take memory."""
    try:
        with pa.memory_map(str(local_copy(path))) as file:
            return pa.ipc.open_file(file).read_all()
    except (pa.ArrowInvalid, FileNotFoundError) as error:
        raise InputError(
            f"{path} is damaged or out of reach ({error}): remove its folder. On a cluster, "
            "--temp-dir or --checkpoint must name a folder that every worker shares"
        ) from None


def load_array(path: Path) -> tuple[np.ndarray, int]:
    """Also gives its bytes."""
    (array,) = load_arrays(local_copy(path))
    return array, array.nbytes


def save_array(array: np.ndarray, path: Path) -> None:
    with publishing(path) as partial, partial.open("wb") as file:
        np.save(file, array)
