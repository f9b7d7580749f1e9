"""Runs a sentence-transformers model by its name or folder, on ONNX Runtime or on torch."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.columns import Codes, Integers
from crowdsift._data.texts import offsets_of, text_column, to_buffers
from crowdsift._engine.runners import in_threads
from crowdsift.aggregation.embedding._model_files import ModelFiles
from crowdsift.aggregation.embedding._model_settings import read_settings
from crowdsift.aggregation.embedding._onnx import OnnxBackend, find_export, find_graph
from crowdsift.errors import InputError

# A GPU works on one such part while the next is tokenized.
_TEXTS_PER_PART = 4096
_TRIED_TEXTS = ["Yes", "The old bridge is closed for repairs until 14 May, so take the ferry. " * 8]
# An error of this share of a vector's length leaves a cosine of 0.9999.
_MOST_ROUNDING = 0.014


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

    def set_half_precision(self, is_half: bool) -> bool:
        """Returns whether that has changed anything."""

    def running(self) -> AbstractContextManager[object]:
        """The time in which `run` is called."""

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

    return TorchBackend(files, device or "cpu", threads)


def _incomplete(files: ModelFiles) -> InputError:
    return InputError(
        f"found no onnx/model.onnx with a tokenizer.json in {files}: give a folder or a Hugging "
        "Face model that has both, or install crowdsift's extra 'gpu' to run a model on its own "
        "weights"
    )


class _Rows(NamedTuple):
    """Texts by where their tokens start among the `ids`, and by how many they have."""

    ids: Codes
    starts: Integers
    lengths: Integers

    def take(self, rows: slice | Integers) -> "_Rows":
        return _Rows(self.ids, self.starts[rows], self.lengths[rows])


class TextModel:
    def __init__(self, name: str, threads: int, device: str | None) -> None:
        files = ModelFiles.named(name)
        if (vocabulary := files.find("tokenizer.json")) is None:
            raise _incomplete(files)
        self._backend, self._settings = _backend(files, threads, device), read_settings(files)
        self.is_gpu, self._threads = self._backend.is_gpu, threads
        try:
            most = self._settings.most_tokens
            self._tokenizer = _core.ModelTokenizer(vocabulary.read_bytes(), most)
        except ValueError as error:
            raise InputError(f"{files} cannot be loaded: {error}") from error
        if self.is_gpu:
            self._try_half_precision()

    def _try_half_precision(self) -> None:
        """It is several times as fast on a GPU, but the numbers of some models outgrow it."""
        exact = self.encode(_TRIED_TEXTS)
        self._backend.set_half_precision(True)
        rough = self.encode(_TRIED_TEXTS)
        sizes = np.linalg.norm(exact, axis=1)
        if (np.linalg.norm(rough - exact, axis=1) > _MOST_ROUNDING * sizes).any():
            self._backend.set_half_precision(False)

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        backend, orders = self._backend, []

        def batches() -> Iterator[_Rows]:
            starts = range(0, len(texts), _TEXTS_PER_PART)
            parts = (texts[at : at + _TEXTS_PER_PART] for at in starts)
            for start, rows in zip(
                starts, in_threads(self._tokens, parts, 1 + self.is_gpu), strict=True
            ):
                orders.append(start + (order := np.argsort(-rows.lengths, kind="stable")))
                yield from self._batches(rows.take(order))

        with backend.running():
            parts = list(
                chain.from_iterable(in_threads(self._run, batches(), backend.runs_at_once))
            )
        vectors = backend.collected(parts)[np.argsort(np.concatenate(orders))]
        if not np.isfinite(vectors).all() and backend.set_half_precision(False):
            return self.encode(texts)
        return vectors

    def _tokens(self, texts: list[str]) -> _Rows:
        texts = [self._settings.prompt + text for text in texts]
        texts = [text.lower() for text in texts] if self._settings.lowers else texts
        ids, lengths = self._tokenizer.ids(to_buffers(text_column(texts, "texts")), self._threads)
        return _Rows(ids, offsets_of(lengths)[:-1], lengths.astype(np.int64))

    def _batches(self, rows: _Rows) -> Iterator[_Rows]:
        """The longest texts come first."""
        start, backend = 0, self._backend
        while start < len(rows.lengths):
            count = backend.tokens_per_run // max(1, rows.lengths[start]) if backend.masks else 1
            yield rows.take(slice(start, start := start + max(1, count)))

    def _run(self, rows: _Rows) -> list[Any]:
        places = np.arange(max(1, rows.lengths[0]))
        mask = places < rows.lengths[:, None]
        ids = np.full(mask.shape, self._settings.padding, np.int64)
        ids[mask] = rows.ids[(rows.starts[:, None] + places)[mask]]
        try:
            return [self._pooled(*self._backend.run(ids, mask))]
        except MemoryError:
            if len(ids) == 1:
                raise
        self._backend.tokens_per_run = mask.size // 2
        return [part for it in self._batches(rows) for part in self._run(it)]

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
