"""Runs a sentence-transformers model by its name or folder, on ONNX Runtime or on torch."""

import os
import shutil
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from importlib.util import find_spec
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from crowdsift._engine.runners import in_threads
from crowdsift.aggregation.embedding._model_files import ModelFiles
from crowdsift.aggregation.embedding._model_settings import read_settings
from crowdsift.aggregation.embedding._onnx import OnnxBackend, find_export, find_graph
from crowdsift.errors import InputError

# A GPU works on one such part while the next is tokenized.
_TEXTS_PER_PART = 4096


class OnDevice(str):
    """A model's name or folder, with the device that the user chose for it."""

    device: str


def with_device(encoder: Any, device: str | None) -> Any:
    if device is None:
        return encoder
    if not isinstance(encoder, str | os.PathLike):
        raise InputError(
            "a device can be chosen only for an encoder that is a model's name or folder"
        )
    named = OnDevice(os.fspath(encoder))
    named.device = device
    return named


class Backend(Protocol):
    """Its arrays are those of NumPy or of torch, which spell the steps of pooling alike."""

    tokens_per_run: int
    runs_at_once: int
    is_gpu: bool
    # Whether padding leaves the vectors as they are.
    masks: bool

    def run(self, ids: NDArray[np.int64], mask: NDArray[np.bool_]) -> tuple[Any, Any]:
        """The vectors of the tokens or of the texts, and the mask. Raises `MemoryError`."""

    def collected(self, parts: Sequence[Any]) -> NDArray[np.float32]: ...


def _backend(files: ModelFiles, threads: int, device: str | None) -> Backend:
    has_torch = find_spec("torch") is not None
    # Importing torch takes seconds, so it is asked about a GPU only where there is a driver for
    # one.
    if device is None and has_torch and shutil.which("nvidia-smi"):
        import torch

        device = "cuda" if torch.cuda.is_available() and files.has_weights() else None
    if device in (None, "cpu"):
        graph = find_graph(files) or (None if has_torch else find_export(files))
        if graph is not None:
            return OnnxBackend(files, graph, threads)
        if not (has_torch and files.has_weights()):
            raise _incomplete(files)
    from crowdsift.aggregation.embedding._torch import TorchBackend

    return TorchBackend(files, device or "cpu")


def _incomplete(files: ModelFiles) -> InputError:
    return InputError(
        f"found no onnx/model.onnx with a tokenizer.json in {files}: give a folder or a Hugging "
        "Face model that has both, or install crowdsift's extra 'gpu' to run a model on its own "
        "weights"
    )


class TextModel:
    def __init__(self, name: str, threads: int, device: str | None) -> None:
        from tokenizers import Tokenizer

        files = ModelFiles.named(name)
        if (vocabulary := files.find("tokenizer.json")) is None:
            raise _incomplete(files)
        self._backend, self._settings = _backend(files, threads, device), read_settings(files)
        self.is_gpu = self._backend.is_gpu
        try:
            self._tokenizer = Tokenizer.from_file(str(vocabulary))
        except Exception as error:
            # The library has no base class of its own for errors.
            raise InputError(f"{files} cannot be loaded: {error}") from error
        self._tokenizer.enable_truncation(self._settings.most_tokens)
        self._tokenizer.no_padding()

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        backend, orders, parts = self._backend, [], list[Any]()
        for start in range(0, len(texts), _TEXTS_PER_PART):
            tokens = self._tokens(texts[start : start + _TEXTS_PER_PART])
            order = np.argsort([-len(ids) for ids in tokens], kind="stable")
            batches = self._batches([tokens[row] for row in order])
            parts += chain.from_iterable(in_threads(self._run, batches, backend.runs_at_once))
            orders.append(start + order)
        return backend.collected(parts)[np.argsort(np.concatenate(orders))]

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        texts = [self._settings.prompt + text for text in texts]
        texts = [text.lower() for text in texts] if self._settings.lowers else texts
        # The batch call hangs in a forked child process, where a GPU cannot be used anyway.
        encode = (
            self._tokenizer.encode_batch if self.is_gpu else partial(map, self._tokenizer.encode)
        )
        return [it.ids for it in encode(texts)]

    def _batches(self, tokens: list[list[int]]) -> Iterator[list[list[int]]]:
        """The longest texts come first."""
        start, backend = 0, self._backend
        while start < len(tokens):
            count = backend.tokens_per_run // max(1, len(tokens[start])) if backend.masks else 1
            yield tokens[start : (start := start + max(1, count))]

    def _run(self, tokens: list[list[int]]) -> list[Any]:
        lengths = np.array([len(ids) for ids in tokens])
        mask = np.arange(max(1, lengths.max())) < lengths[:, None]
        ids = np.full(mask.shape, self._settings.padding, np.int64)
        ids[mask] = np.fromiter(chain.from_iterable(tokens), np.int64)
        try:
            return [self._pooled(*self._backend.run(ids, mask))]
        except MemoryError:
            if len(tokens) == 1:
                raise
        self._backend.tokens_per_run = mask.size // 2
        return [part for it in self._batches(tokens) for part in self._run(it)]

    def _pooled(self, states: Any, mask: Any) -> Any:
        settings = self._settings
        if states.ndim == 2:
            pooled = states
        elif settings.pooling == "cls":
            # The product is a copy, so that the other tokens' vectors can be freed.
            pooled = states[:, 0] * 1
        else:
            pooled = (mask[:, None] @ states)[:, 0] / mask.sum(1).clip(1)[:, None]
        if settings.normalizes:
            pooled = pooled / ((pooled * pooled).sum(1) ** 0.5).clip(1e-12)[:, None]
        # sentence-transformers does not normalize again after cutting.
        return pooled[:, : settings.kept_dimensions]


@lru_cache(maxsize=2)
def _load(name: str, threads: int, device: str | None, process: int) -> TextModel:
    return TextModel(name, threads, device)


def load_model(name: "str | os.PathLike[str]", threads: int) -> TextModel:
    # Each process loads its own model, because a forked child lacks its parent's threads.
    return _load(str(os.fspath(name)), threads, getattr(name, "device", None), os.getpid())
