"""The checkpoint: a folder from which a stopped run resumes, with the same input and options."""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import pyarrow as pa

from crowdsift._data.ids import id_keys
from crowdsift._data.label_lists import lists_of_keys
from crowdsift._engine.urls import as_path
from crowdsift._engine.workspace import (
    CHECKSUMS,
    MANIFEST,
    PARTIAL,
    StrPath,
    check_files,
    damaged,
    publishing,
    read_mapped,
    remembered,
    working_folder,
    write_table,
)
from crowdsift._stored import versions
from crowdsift.errors import InputError

_is_coded = pa.types.is_dictionary


def workspace(
    *,
    temp_dir: StrPath | None,
    checkpoint: StrPath | None,
    files: Sequence[StrPath],
    options: Mapping[str, object],
) -> AbstractContextManager[Path]:
    """The folder for a run's files. A checkpoint can be used again only with the same `files` and
    `options`. Without one, the folder is temporary."""
    kept = None if checkpoint is None else _opened(as_path(checkpoint).resolve(), files, options)
    return working_folder(temp_dir, kept)


def _comparable(options: Mapping[str, object]) -> dict[str, object]:
    """Earlier versions recorded the options as they were typed. Version 2 also recorded `respell`,
    though nothing that a checkpoint holds depends on it."""
    found = dict(options) | {"respell": None}
    for name, value in found.items():
        if isinstance(value, list) and len(value) < 2 and name != "exclude_workers":
            found[name] = next(iter(value), None)
    return found | ({"delimiter": "\t"} if found.get("delimiter") in ("tab", "\\t") else {})


def _opened(folder: Path, files: Sequence[StrPath], options: Mapping[str, object]) -> Path:
    inputs = []
    for file in map(as_path, files):
        if not file.is_file():
            raise InputError(f"a checkpoint needs files that can be read again, unlike {file}")
        inputs.append([str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns])
    wanted = json.loads(
        json.dumps({"version": versions.CHECKPOINT, "inputs": inputs, "options": dict(options)})
    )
    folder.mkdir(parents=True, exist_ok=True)
    entries = [entry for entry in folder.iterdir() if entry.suffix != PARTIAL]
    if entries and not (folder / MANIFEST).exists():
        raise InputError(f"{folder} is not a checkpoint and not empty: name a new folder")
    try:
        found = remembered(folder / MANIFEST, lambda: wanted)
        version = found["version"]
        if version in range(1, versions.CHECKPOINT + 1):
            found = {"inputs": list(found["inputs"]), "options": dict(found["options"])}
    except (ValueError, KeyError, TypeError):
        raise damaged(folder / MANIFEST) from None
    if version not in range(1, versions.CHECKPOINT + 1):
        raise InputError(f"{folder} {versions.too_new(version, versions.CHECKPOINT)}")
    if found["inputs"] != wanted["inputs"]:
        raise InputError(
            f"the checkpoint {folder} was made from other input, or the files have changed: "
            "name a new folder"
        )
    both = _comparable(found["options"]), _comparable(wanted["options"])
    for option in sorted({*both[0], *both[1]}):
        before, now = (it.get(option) for it in both)
        if before != now:
            raise InputError(
                f"the checkpoint {folder} was made with {option}={before!r}, not {now!r}: "
                "name a new folder"
            )
    for partial in folder.glob(f"*{PARTIAL}"):
        shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)
    (folder / CHECKSUMS).mkdir(exist_ok=True)
    check_files(folder)
    return folder


def _version_of(folder: Path) -> int | None:
    """None for a temporary folder."""
    manifest = folder / MANIFEST
    return int(json.loads(manifest.read_bytes())["version"]) if manifest.exists() else None


def text_pieces(folder: Path) -> dict[str, bool]:
    """How `Scan.pieces` should treat text files. In version 1, each file is one piece."""
    return {} if _version_of(folder) == 1 else {"join_text": True, "split_text": True}


def may_have_cut_words(folder: Path) -> bool:
    """See `unspaced_tokens`."""
    return _version_of(folder) in (1, 2)


def upgrade_answers(folder: Path, schema: pa.Schema) -> None:
    """Brings the answers and the gold that an earlier version has spilled to today's `schema`."""
    runs = list(folder.glob("*-*.arrow"))
    if (version := _version_of(folder)) and version < 3:
        ids = (
            it[n] for it in map(read_mapped, runs) for n in {"task", "worker"} & {*it.column_names}
        )
        # Only this version writes codes.
        if starts_again := any(id_keys(it) is not it for it in ids if not _is_coded(it.type)):
            # The spellings of one id may lie in different buckets, and have different codes.
            for path in [*folder.glob("[!.]*"), *(folder / CHECKSUMS).iterdir()]:
                if path.name != MANIFEST:
                    path.unlink()
            runs = []
        if starts_again or version == 2:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            with publishing(folder / MANIFEST) as partial:
                partial.write_text(json.dumps(manifest | {"version": versions.CHECKPOINT}))
    for path in runs:
        stored = pa.schema(
            schema.field(it.name) if _is_coded(it.type) and it.name in schema.names else it
            for it in read_mapped(path).schema
        )
        is_other = any(
            it.type not in (pa.large_string(), schema.field(it.name).type)
            for it in stored
            if it.name in schema.names
        )
        if is_other or {it for it in stored.names if it.startswith("text")} != {
            it for it in schema.names if it.startswith("text")
        }:
            raise InputError(
                f"{folder} is the checkpoint of a run that read other questions of these files. "
                "Remove it, or name another folder"
            )
        # Version 2 had each list of labels as one text.
        if not set(stored) <= set(schema):
            table = pa.ipc.open_file(path.read_bytes()).read_all()
            columns = [
                it if it.type == schema.field(name).type else lists_of_keys(it)
                for name, it in zip(table.column_names, table.columns, strict=True)
            ]
            write_table(path, pa.table(columns, table.column_names))


def recorded_option(checkpoint: StrPath | None, name: str) -> object:
    """What a checkpoint was made with, if there is one. Damage is reported when it is opened."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return (
            checkpoint
            and json.loads((as_path(checkpoint) / MANIFEST).read_bytes())["options"][name]
        )
    return None
