"""Lists the files that paths, globs and folders stand for."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from crowdsift._engine.stores import StoreError
from crowdsift._engine.urls import as_path, fetch_small, is_remote
from crowdsift._engine.workspace import MANIFEST, PARTIAL
from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables._names import RequestedColumns
from crowdsift.tables._printable import listed, printable
from crowdsift.tables._sources import (
    INPUT_FLAGS,
    STDIN,
    Source,
    Sources,
    format_suffix,
    path_error,
    warn,
)

_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx"),
    *(".arrow", ".feather", ".trn", ".ctm"),
}
_TEXT_SUFFIXES = ("", ".txt", ".tab", ".dat")
# Plain text that can hold answers without a header: Kaldi's `text`, and Hive's or Spark's parts.
_HEADERLESS = re.compile(r"(.*\.txt|text|part-[^.]*|\d+_\d+)(\.gz)?", re.IGNORECASE)
# What programs leave beside their data: unfinished work, markers, locks and checksums.
_LEFTOVER = re.compile(
    r"_temporary|_SUCCESS|_(common_|spark_)?metadata|_(started|committed)_.*|__MACOSX|~\$.*|.*\.crc"
)
_NOTES = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)
# These keep old and deleted rows in their folders, and only a log says which files still count.
_VERSIONED = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "an Apache Hudi table",
    "metadata/*.metadata.json": "an Apache Iceberg table",
}


def resolve(sources: Sources) -> list[Path]:
    """List the files that a path, glob, folder, `-` or a sequence of them stands for.

    Standard input is `Path("-")`. A file that is named twice is an error.
    """
    named = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not isinstance(named, Sequence) or not all(isinstance(s, str | os.PathLike) for s in named):
        raise InputTypeError(
            "sources must be a path, a glob, a folder, '-', an open file, a list of them or a frame"
        )
    if not named:
        raise InputError("no input file was given")
    files: dict[object, Path] = {}
    try:
        names = _without_leftovers([os.fspath(source) for source in named])
        for path in (path for name in names for path in _expand(name)):
            status = None if path == STDIN else path.stat()
            identity = (status.st_dev, status.st_ino) if status and status.st_ino else path
            if identity in files:
                raise path_error(path, "the same file is given twice")
            files[identity] = path
        if (
            len(files) > 1
            or len(named) > 1
            or str(as_path(named[0])) not in map(str, files.values())
        ):
            _refuse_versioned([path for path in files.values() if path != STDIN])
    except OSError as error:
        raise InputError(f"{printable(str(error.filename))}: {error.strerror}") from error
    return list(files.values())


def _expand(name: str) -> list[Path]:
    if name == "-":
        return [STDIN]
    if is_remote(given := as_path(name)):
        is_pattern = any(it in name for it in "*?[") and not given.is_file()
        matches = _remote_glob(given) if is_pattern else [given] if given.exists() else []
    else:
        own = str(given) if name.startswith("file://") else name
        matches = (
            [given] if os.path.exists(own) else list(map(Path, _glob(os.path.expanduser(own))))
        )
    if not matches:
        raise path_error(name, "no such file")
    files = []
    for path in matches:
        files += _in_folder(path) if path.is_dir() else [path.absolute() if path == STDIN else path]
    if not files:
        raise path_error(name, "no CSV, TSV, JSON, Parquet or xlsx file in the folder")
    return files


def _glob(pattern: str) -> list[str]:
    matches = sorted(glob.glob(pattern, recursive=True))
    if "**" in pattern:
        # Such a pattern matches a folder as well as its files, which would then be read twice.
        matches = [match for match in matches if not os.path.isdir(match)]
    return [match for match in matches if not _is_leftover(Path(match), pattern)]


def _remote_glob(pattern: Path) -> list[Path]:
    matches = pattern.parents[-1].glob("/".join(pattern.parts[1:]))
    matches = (it for it in matches if "**" not in str(pattern) or not it.is_dir())
    return [it for it in matches if not _is_leftover(it, str(pattern))]


def _without_leftovers(names: list[str]) -> list[str]:
    """The shell expands a glob before it gets here, so a list is treated as one."""
    kept = [name for name in names if not _is_leftover(as_path(name))] or names
    if skipped := [it for it in set(names) - set(kept) if "_temporary" in Path(it).parent.parts]:
        warn(InputError(f"did not read the unfinished files {listed(sorted(skipped))}"))
    return kept


def _is_leftover(path: Path, given: str = "") -> bool:
    """Whether a program left this beside its data. `given` is the glob or folder that led here."""
    is_unfinished = "_temporary" in path.parts and "_temporary" not in given
    is_spilled = PARTIAL in str(path) and PARTIAL not in given
    if is_unfinished or is_spilled or _LEFTOVER.fullmatch(path.name):
        return True
    if is_remote(path) and not given:
        # Each look at its neighbours would cost a request.
        return False
    if (path.parent / MANIFEST).exists():
        return True
    # A data set that Hugging Face saved has descriptions and caches beside its data files.
    if path.name == "dataset_dict.json":
        return True
    # Saving again leaves the folders of splits that were removed.
    split = path if path.is_dir() else path.parent
    if given and split.name not in Path(given).parts:
        with suppress(OSError, ValueError, KeyError, TypeError):
            splits = json.loads(split.with_name("dataset_dict.json").read_bytes())["splits"]
            if split.name not in splits:
                return True
    if path.name in ("state.json", "dataset_info.json") or path.suffix == ".arrow":
        with suppress(OSError, ValueError, KeyError, TypeError):
            state = json.loads(path.with_name("state.json").read_bytes())
            return path.name not in [entry["filename"] for entry in state["_data_files"]]
    return False


def _has(folder: Path, marker: str) -> bool:
    if not is_remote(folder):
        return bool(glob.glob(marker, root_dir=folder))
    # A user may be allowed to read a folder, but not those above it.
    with suppress(StoreError):
        return (folder / marker.partition("/")[0]).exists() and (
            "/" not in marker or any(folder.glob(marker))
        )
    return False


def _refuse_versioned(files: Sequence[Path]) -> None:
    folders = {path.absolute().parent for path in files if format_suffix(path) != ".csv"}
    for folder in sorted({above for own in folders for above in (own, *own.parents)}):
        for marker, kind in _VERSIONED.items():
            if _has(folder, marker):
                raise path_error(
                    folder,
                    f"this is {kind}, whose folder also holds deleted rows; load it with its own "
                    "library, and pass the frame or save it as plain Parquet",
                )


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or _NOTES.fullmatch(path.name):
            continue
        if _is_leftover(path, str(folder)):
            continue
        if path.is_dir() and not path.name.startswith("_"):
            yield from _walk(path)
        else:
            yield path


def _starts_like_table(path: Path) -> bool:
    with Source(path, printable(str(path)), INPUT_FLAGS).binary() as file:
        start = file.read(1 << 16)
    if start.startswith(b"PAR1") or format_suffix(path) not in _TEXT_SUFFIXES:
        return start.startswith(b"PAR1")
    return RequestedColumns.of(()).finds_header(start.decode("utf-8", "replace").splitlines())


def _in_folder(folder: Path) -> list[Path]:
    """List a folder's tables, and name in a warning each file that is passed over."""
    found = list(_walk(folder))
    fetch_small(it for it in found if format_suffix(it) not in _TABLE_SUFFIXES and it.is_file())
    usable = [path for path in found if not path.name.startswith("_")]
    files = [
        path
        for path in usable
        if format_suffix(path) in _TABLE_SUFFIXES
        or path.name == "text"
        or (path.is_file() and _starts_like_table(path))
    ]
    files = files or [path for path in usable if _HEADERLESS.fullmatch(path.name)]
    _refuse_versioned(files)
    if files and (skipped := sorted(set(found) - set(files))):
        names = listed([str(path.relative_to(folder)) for path in skipped])
        warn(path_error(folder, f"did not read {names}; to read such a file, give its own path"))
    return files
