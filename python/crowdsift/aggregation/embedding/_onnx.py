"""Runs sentence-transformers models on ONNX Runtime, so that torch is not needed."""

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdsift.errors import CrowdsiftError, InputError

_ONNX_FILES = ("onnx/model.onnx", "model.onnx")
_MAKERS = "sentence-transformers/"
# This account has ONNX exports of the same models. The exports lack the pooling settings.
_EXPORTS = "Xenova/"
_TOKENS_PER_RUN = 2048


def _find(source: str, *names: str) -> Path | None:
    """Returns the first of `names` that exists in `source`, a folder or a Hugging Face model."""
    from huggingface_hub import hf_hub_download

    for name in names:
        if os.path.isdir(source):
            if (path := Path(source, name)).is_file():
                return path
            continue
        try:
            return Path(hf_hub_download(source, name))
        except (OSError, ValueError):
            continue
        except Exception as error:
            # huggingface_hub's errors have no base class that all of its versions share.
            if not type(error).__module__.startswith("huggingface_hub"):
                raise
    return None


def _settings(source: str, name: str) -> Any:
    path = _find(source, name)
    return json.loads(path.read_text(encoding="utf-8")) if path else {}


class OnnxModel:
    def __init__(self, name: str, threads: int) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
        except ImportError:
            raise CrowdsiftError("a model as encoder needs crowdsift's extra 'encode'") from None
        from tokenizers import Tokenizer

        source = name if os.path.isdir(name) or "/" in name else _MAKERS + name
        graph = _find(source, *_ONNX_FILES)
        if graph is None and source.startswith(_MAKERS):
            graph = _find(_EXPORTS + source.removeprefix(_MAKERS), *_ONNX_FILES)
        vocabulary = graph and _find(source, "tokenizer.json")
        if graph is None or vocabulary is None:
            raise InputError(
                f"found no onnx/model.onnx with a tokenizer.json in {name!r}: give a folder or a "
                "Hugging Face model that has both, and check the connection"
            )
        self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._configure(source, name)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(str(graph), options, ["CPUExecutionProvider"])

    def _configure(self, source: str, name: str) -> None:
        """Reads the model's settings, such as how it pools its tokens' vectors into one.

        A model that does not say gets the mean of the vectors, as in sentence-transformers.
        """
        config, modules = _settings(source, "config.json"), _settings(source, "modules.json")
        origin = str(config.get("_name_or_path", ""))
        if not modules and origin.startswith(_MAKERS):
            source, modules = origin, _settings(origin, "modules.json")
            if not modules:
                raise InputError(f"{name!r} needs modules.json and its companions from {origin}")
        paths = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
        pooling = _settings(source, f"{paths['Pooling']}/config.json") if "Pooling" in paths else {}
        modes = [key for key, on in pooling.items() if key.startswith("pooling_mode_") and on]
        mode = str(pooling.get("pooling_mode") or "+".join(modes) or "mean")
        self._pooling = mode.removeprefix("pooling_mode_").removesuffix("s").removesuffix("_token")
        self._normalizes = "Normalize" in paths
        unknown = paths.keys() - {"Transformer", "Pooling", "Normalize"}
        if unknown or self._pooling not in ("mean", "cls"):
            raise InputError(
                f"{name!r} uses {', '.join(unknown) or mode}, which needs sentence-transformers: "
                "pass a SentenceTransformer as the encoder"
            )
        own = _settings(source, "sentence_bert_config.json")
        self._lowers = bool(own.get("do_lower_case"))
        stated = _settings(source, "tokenizer_config.json").get("model_max_length", 512)
        longest = own.get("max_seq_length") or min(
            stated, config.get("max_position_embeddings", 512)
        )
        self._tokenizer.enable_truncation(int(longest))
        self._padding = config.get("pad_token_id") or 0
        self._tokenizer.no_padding()

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        # Texts are tokenized one by one, because the batch call hangs in a forked child process.
        cleaned = (text.strip().lower() if self._lowers else text.strip() for text in texts)
        tokens = [self._tokenizer.encode(text).ids for text in cleaned]
        order = np.argsort([-len(ids) for ids in tokens], kind="stable")
        parts, start = [], 0
        while start < len(order):
            count = max(1, _TOKENS_PER_RUN // max(1, len(tokens[order[start]])))
            parts.append(self._run([tokens[row] for row in order[start : start + count]]))
            start += count
        return np.concatenate(parts)[np.argsort(order)]

    def _run(self, tokens: list[list[int]]) -> NDArray[np.float32]:
        lengths = np.array([len(ids) for ids in tokens])
        mask = np.arange(max(1, lengths.max())) < lengths[:, None]
        ids = np.full(mask.shape, self._padding, np.int64)
        ids[mask] = np.concatenate(tokens)
        known = {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
        }
        inputs = {it.name: known[it.name] for it in self._session.get_inputs()}
        states = self._session.run(None, inputs)[0]
        if states.ndim == 2:
            pooled = states
        elif self._pooling == "cls":
            pooled = states[:, 0]
        else:
            pooled = (states * mask[:, :, None]).sum(1) / np.maximum(lengths, 1)[:, None]
        if self._normalizes:
            pooled = pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)
        return np.asarray(pooled, np.float32)


@lru_cache(maxsize=2)
def _load(name: str, threads: int, process: int) -> OnnxModel:
    return OnnxModel(name, threads)


def load_model(name: str, threads: int) -> OnnxModel:
    # Each process loads its own model, because a forked child lacks its parent's ONNX threads.
    return _load(name, threads, os.getpid())
