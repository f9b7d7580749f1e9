"""Finds a model's files, in a folder or on the Hugging Face Hub."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from crowdsift.errors import InputError

MAKERS = "sentence-transformers/"
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class ModelFiles:
    """`source` is a folder, or the name of a model on the Hub."""

    source: str
    revision: str | None = None

    @classmethod
    def named(cls, name: str) -> Self:
        if os.path.isdir(name):
            return cls(name)
        source, _, revision = name.partition("@")
        return cls(source if "/" in source else MAKERS + source, revision or None)

    def __str__(self) -> str:
        return repr(self.source + (f"@{self.revision}" if self.revision else ""))

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.source)

    def find(self, *names: str) -> Path | None:
        """Returns the first of `names` that exists. If that cannot be told, it is an error."""
        for name in names:
            path = Path(self.source, name) if self.is_folder else self._download(name)
            # A broken link is a file that cannot be read, and not one that is absent.
            if path is not None and os.path.lexists(path):
                self._check(path, name)
                return path
        return None

    def has_weights(self) -> bool:
        """Whether torch can load the model. An export for ONNX has no such file."""
        names = ("model.safetensors", "pytorch_model.bin")
        return self.find(*names, *(f"{it}.index.json" for it in names)) is not None

    def settings(self, *names: str) -> Any:
        """The JSON in the first of `names` that exists, or else an empty dict."""
        if (path := self.find(*names)) is None:
            return {}
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}") from None

    def _check(self, path: Path, name: str) -> None:
        try:
            with path.open("rb") as file:
                start = file.read(len(_LFS_POINTER))
        except OSError as error:
            raise InputError(f"{name} of {self} cannot be read: {error.strerror}") from None
        if start == _LFS_POINTER:
            raise InputError(
                f"{name} of {self} is only a Git LFS pointer: run `git lfs pull` there"
            )

    def _download(self, name: str) -> Path | None:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.source, name, revision=self.revision))
        except Exception as error:
            # The Hub's errors and those of its HTTP library have no common base class.
            if self._is_absent(name, error):
                return None
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
            raise InputError(
                f"could not get {name} of {self}, which must be a folder or a Hugging Face model: "
                f"{cause}"
            ) from error

    def _is_absent(self, name: str, error: Exception) -> bool:
        from huggingface_hub import (
            _CACHED_NO_EXIST,
            cached_assets_path,
            errors,
            try_to_load_from_cache,
        )

        if not isinstance(error, errors.LocalEntryNotFoundError):
            return isinstance(error, errors.EntryNotFoundError)
        key = hashlib.sha1(f"{self}/{name}".encode()).hexdigest()
        note = cached_assets_path("crowdsift", subfolder="absent") / key
        # A mirror answers 404 without the Hub's own error code, and the cache then keeps no note.
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404:
            with suppress(OSError):
                note.touch()
            return True
        # Without a connection, the cache knows which files the Hub has said it lacks.
        cached = try_to_load_from_cache(self.source, name, revision=self.revision)
        return cached is _CACHED_NO_EXIST or note.exists()
