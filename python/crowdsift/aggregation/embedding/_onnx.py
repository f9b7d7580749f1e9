"""Runs sentence-transformers models on ONNX Runtime, so that torch is not needed."""

import mmap
import os
import re
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdsift.aggregation.embedding._model_files import MAKERS, ModelFiles
from crowdsift.aggregation.embedding._model_settings import read_settings
from crowdsift.errors import CrowdsiftError, CrowdsiftWarning, InputError

_ONNX_FILES = ("onnx/model.onnx", "model.onnx")
# This account has ONNX exports of the same models. The exports lack the pooling settings.
_EXPORTS = "Xenova/"
# So few keep a run within the caches of one core.
_TOKENS_PER_RUN = 512
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_INPUT_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(float)": np.float32}
# The best first. Only the last has a vector for each text instead of each token.
_OUTPUTS = ("token_embeddings", "last_hidden_state", "sentence_embedding")
# How ONNX's protocol buffer names a file of weights: the key, a tag, and the name's length.
_WEIGHTS_FILE = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


def find_graph(files: ModelFiles) -> Path | None:
    """Returns the ONNX file, after fetching any weights that it keeps in other files."""
    for name in _ONNX_FILES:
        if (graph := files.find(name)) is None:
            continue
        if not graph.stat().st_size:
            raise InputError(f"{name} of {files} is empty")
        with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            spans = [(found.end(), found[1][0]) for found in _WEIGHTS_FILE.finditer(data)]
            weights = {data[start : start + size].decode(errors="replace") for start, size in spans}
        for other in sorted(weights):
            if files.find(Path(name).parent.joinpath(other).as_posix()) is None:
                raise InputError(
                    f"{name} of {files} keeps its weights in {other}, which is missing"
                )
        return graph
    return None


def find_export(files: ModelFiles) -> Path | None:
    if files.is_folder or not files.source.startswith(MAKERS):
        return None
    export = ModelFiles(_EXPORTS + files.source.removeprefix(MAKERS))
    advice = f"to use one version of it, name '{export.source}@REVISION'"
    if files.revision is not None:
        raise InputError(f"{files} has no ONNX file. There may be an export in {export}: {advice}")
    if (graph := find_graph(export)) is not None:
        message = f"{files} has no ONNX file, so the latest export in {export} is used; {advice}"
        warnings.warn(message, CrowdsiftWarning, stacklevel=2)
    return graph


class OnnxBackend:
    """Each thread runs batches of its own, so that no thread waits for another within a layer."""

    is_gpu = False

    def __init__(self, files: ModelFiles, graph: Path, threads: int) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
        except ImportError:
            raise CrowdsiftError("a model as encoder needs crowdsift's extra 'encode'") from None

        self._files, self._settings = files, read_settings(files)
        self.tokens_per_run, self.runs_at_once = _TOKENS_PER_RUN, threads
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Its errors are raised, and need not be logged too.
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                str(graph), options, ["CPUExecutionProvider"]
            )
        except Exception as error:
            # The library has no base class of its own for errors.
            raise InputError(f"{files} cannot be loaded: {error}") from error
        for it in self._session.get_inputs():
            if it.name not in _INPUTS or it.type not in _INPUT_TYPES:
                raise InputError(f"{files} takes {it.name} as {it.type}, unlike a text encoder")
        self.masks = any(it.name == "attention_mask" for it in self._session.get_inputs())
        outputs = [it.name for it in self._session.get_outputs()]
        self._output = next((it for it in _OUTPUTS if it in outputs), outputs[0])

    def set_half_precision(self, is_half: bool) -> bool:
        return False

    def running(self) -> nullcontext[None]:
        return nullcontext()

    def run(
        self, ids: NDArray[np.int64], mask: NDArray[np.bool_]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        positions = np.arange(mask.shape[1]) + self._settings.first_position
        values = (ids, mask, np.zeros_like(ids), np.broadcast_to(positions, ids.shape))
        known = dict(zip(_INPUTS, values, strict=True))
        inputs = {
            it.name: np.ascontiguousarray(known[it.name], _INPUT_TYPES[it.type])
            for it in self._session.get_inputs()
        }
        try:
            (states,) = self._session.run([self._output], inputs)
        except Exception as error:
            raise InputError(f"{self._files} failed to run: {error}") from error
        states = np.asarray(states, np.float32)
        if not self._is_embedding(states, mask):
            raise InputError(
                f"{self._files} gives {self._output!r}, which is no embedding: export the model "
                "for the task feature-extraction"
            )
        return states, mask.astype(np.float32)

    def collected(self, parts: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        return np.concatenate(parts)

    def _is_embedding(self, states: NDArray[np.float32], mask: NDArray[np.bool_]) -> bool:
        """A classifier gives scores for its classes instead, for each text or for each token."""
        if states.shape[:-1] not in (mask.shape, mask.shape[:1]):
            return False
        if self._output in _OUTPUTS or "embed" in self._output:
            return True
        is_head = "logits" in self._output or self._output == "pooler_output"
        return not is_head and states.shape[-1] == self._settings.width
