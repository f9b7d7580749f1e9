"""Runs a model on its own weights with torch, on a GPU or on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdsift.aggregation.embedding._model_files import ModelFiles
from crowdsift.errors import CrowdsiftError, InputError

_TOKENS_ON_GPU, _TOKENS_ON_CPU = 32_768, 1024


class TorchBackend:
    runs_at_once, masks = 1, True

    def __init__(self, files: ModelFiles, device: str) -> None:
        try:
            import torch
        except ImportError:
            raise CrowdsiftError(f"the device {device!r} needs crowdsift's extra 'gpu'") from None
        from transformers import AutoModel

        self.is_gpu = device != "cpu"
        self.tokens_per_run = _TOKENS_ON_GPU if self.is_gpu else _TOKENS_ON_CPU
        try:
            model = AutoModel.from_pretrained(
                files.source, revision=files.revision, trust_remote_code=False
            )
            self._model = model.eval().to(device, torch.float16 if self.is_gpu else torch.float32)
        except Exception as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise InputError(
                f"{files} cannot be loaded on the device {device!r}: {cause}"
            ) from error
        if self._model.config.is_encoder_decoder:
            self._model = self._model.get_encoder()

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
