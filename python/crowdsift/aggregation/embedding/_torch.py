"""Runs a model on its own weights with torch, on a GPU or on the CPU."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdsift.aggregation.embedding._model_files import ModelFiles
from crowdsift.errors import CrowdsiftError, InputError

_TOKENS_ON_GPU, _TOKENS_ON_CPU = 65_536, 512


class TorchBackend:
    """On the CPU each thread runs batches of its own, so that none waits for another."""

    masks = True

    def __init__(self, files: ModelFiles, device: str, threads: int) -> None:
        if find_spec("torch") is None:
            raise CrowdsiftError(f"the device {device!r} needs crowdsift's extra 'gpu'")
        self._files, self._device, self.is_gpu = files, device, device != "cpu"
        self.tokens_per_run = _TOKENS_ON_GPU if self.is_gpu else _TOKENS_ON_CPU
        self.runs_at_once = 1 if self.is_gpu else threads
        self._model, self._is_half = self._load(), False

    def _load(self) -> Any:
        import torch
        from transformers import AutoModel

        files = self._files
        try:
            model = AutoModel.from_pretrained(
                files.source, revision=files.revision, trust_remote_code=False
            )
            model = model.get_encoder() if model.config.is_encoder_decoder else model
            model = model.eval().to(self._device, torch.float32)
        except Exception as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise InputError(
                f"{files} cannot be loaded on the device {self._device!r}: {cause}"
            ) from error
        is_x86 = platform.machine() in ("x86_64", "AMD64")
        if not self.is_gpu and is_x86 and torch.backends.mkldnn.is_available():
            # This layout makes torch multiply with oneDNN, which is twice as fast on AMD's cores.
            for layer in (it for it in model.modules() if type(it) is torch.nn.Linear):
                layer.register_forward_pre_hook(lambda _, given: given[0].to_mkldnn())
                layer.register_forward_hook(lambda _, __, product: product.to_dense())
        return model

    def set_half_precision(self, is_half: bool) -> bool:
        if is_changed := is_half != self._is_half:
            self._model, self._is_half = self._model.half() if is_half else self._load(), is_half
        return is_changed

    @contextmanager
    def running(self) -> Iterator[None]:
        import torch

        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def run(self, ids: NDArray[np.int64], mask: NDArray[np.bool_]) -> tuple[Any, Any]:
        import torch

        try:
            with torch.inference_mode():
                given, kept = (torch.from_numpy(it).to(self._model.device) for it in (ids, mask))
                states = self._model(input_ids=given, attention_mask=kept.long())[0]
                return states.float(), kept.float()
        except torch.OutOfMemoryError:
            raise MemoryError("the GPU has no room for even one text") from None

    def collected(self, parts: Sequence[Any]) -> NDArray[np.float32]:
        import torch

        return np.asarray(torch.cat(list(parts)).cpu().numpy())
