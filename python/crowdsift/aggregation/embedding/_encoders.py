"""Turns texts into embeddings, with the built-in encoder or with one that the user passes."""

import inspect
import os
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import naming, thread_count, whole_number
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.aggregation.core._shard import Answers, Given, row_of_task
from crowdsift.aggregation.core._vectors import Embeddings, Matrix, from_matrices, read_embeddings
from crowdsift.aggregation.embedding._text_model import load_model
from crowdsift.errors import CrowdsiftWarning, InputError, InputTypeError

# Texts for each call. A model that forms its own batches gets more, by whether it is on a GPU.
_BATCH, _BATCHES_OF_MODEL = 256, {False: 2048, True: 16_384}
# A `SentenceTransformer`'s own default of 32 texts leaves a GPU mostly idle.
_GPU_BATCH = 1024


class NgramEncoder:
    """Turns texts into embeddings without a model or a download.

    >>> a, b, c = crowdsift.NgramEncoder().encode(["The ferry", "the fairy", "a bakery"])
    >>> bool(a @ b > a @ c)
    True

    Each run of three or four characters is hashed to one of `dimensions` places, and the vector
    is scaled to length one. Texts that are spelt alike therefore get similar vectors. Case, common
    punctuation and the amount of white space are ignored, and a blank text gives zeros. A text's
    vector is the same on every platform and in every release.
    """

    def __init__(self, dimensions: int = 384, *, n_jobs: int | None = None) -> None:
        self.dimensions = whole_number("dimensions", dimensions, 1, 1 << 20)
        self.n_jobs = n_jobs

    def encode(self, texts: Any) -> NDArray[np.float32]:
        """Returns a matrix with a row for each of `texts`, or one vector for a single string."""
        if isinstance(texts, str):
            return self.encode([texts]).ravel()
        buffers = to_buffers(text_column(texts, "texts"))
        with naming(lambda row: f"texts, row {row}"):
            return _core.encode_ngrams(buffers, self.dimensions, thread_count(self.n_jobs))

    __call__ = encode

    def __repr__(self) -> str:
        return f"NgramEncoder(dimensions={self.dimensions})"


def batch_function(encoder: Any, threads: int) -> Callable[[list[str]], object]:
    """Turns any kind of encoder into a function from a list of texts to their embeddings."""
    if isinstance(encoder, str | os.PathLike):
        return load_model(encoder, threads).encode
    if (model := _sentence_transformer(encoder)) is not None:
        return partial(_in_large_batches, model)
    if getattr(encoder, "__name__", "") == "encode" and hasattr(encoder, "__self__"):
        return _batch_or_each(encoder)
    if not isinstance(encoder, bytes) and callable(getattr(encoder, "encode", None)):
        return _batch_or_each(encoder.encode)
    if callable(encoder):
        return lambda texts: [encoder(text) for text in texts]
    raise InputTypeError(
        f"encoder must be a model's name or folder, have encode, or be callable, unlike {encoder!r}"
    )


def _sentence_transformer(encoder: Any) -> Any:
    """A subclass may have another `encode`, so only the class itself counts."""
    model = (
        encoder.__self__ if inspect.ismethod(encoder) and encoder.__name__ == "encode" else encoder
    )
    kind = type(model)
    is_stock = kind.__name__ == "SentenceTransformer" and kind.__module__.startswith(
        "sentence_transformers."
    )
    return model if is_stock else None


def _in_large_batches(model: Any, texts: list[str]) -> object:
    import torch

    size = 32 if model.device.type == "cpu" else _GPU_BATCH
    while True:
        try:
            # One tensor for all texts saves converting each text's vector by itself.
            vectors = model.encode(
                texts, batch_size=size, show_progress_bar=False, convert_to_tensor=True
            )
            return vectors.float().cpu().numpy()
        except torch.OutOfMemoryError:
            if (size := size // 2) == 0:
                raise


def _texts_per_call(encoder: Any, threads: int) -> int:
    if isinstance(encoder, str | os.PathLike):
        return _BATCHES_OF_MODEL[load_model(encoder, threads).is_gpu]
    model = _sentence_transformer(encoder)
    return _BATCH if model is None else _BATCHES_OF_MODEL[model.device.type != "cpu"]


def _batch_or_each(encode: Callable[[str | list[str]], Any]) -> Callable[[list[str]], object]:
    """Calls `encode` with a list of texts if it can take one, and otherwise with each text.

    crowd-kit always passes one string, so a program that worked there may have an `encode` that
    fails on a list. That error is reported as a warning.
    """
    takes_lists: bool | None = None

    def call(texts: list[str]) -> object:
        nonlocal takes_lists
        if takes_lists is not None:
            return encode(texts) if takes_lists else [encode(text) for text in texts]
        try:
            rows = encode(texts)
            takes_lists = len(rows) == len(texts) and np.ndim(rows[0]) > 0
        except (AssertionError, AttributeError, KeyError, TypeError, ValueError) as error:
            takes_lists, advice = False, "pass `lambda text: model.encode(text)` to do so silently"
            message = f"encode raised {error!r} for a list, so it gets one text at a time; {advice}"
            warnings.warn(message, CrowdsiftWarning, stacklevel=2)
            return call(texts)
        return rows if takes_lists else call(texts)

    return call


def encode_distinct(texts: pa.Array, encoder: Any, threads: int, progress: bool) -> Matrix:
    if encoder is None or type(encoder) is NgramEncoder:
        return NgramEncoder(getattr(encoder, "dimensions", 384), n_jobs=threads).encode(texts)
    from tqdm.auto import tqdm

    encode, size = batch_function(encoder, threads), _texts_per_call(encoder, threads)
    # A model pads each batch to its longest text, so texts of similar length go together.
    order = np.argsort(np.diff(to_buffers(texts)[0]), kind="stable")
    matrix: Matrix = np.zeros((0, 1), np.float32)
    with tqdm(total=len(texts), desc="Encoding", unit="text", disable=not progress) as bar:
        for start in range(0, len(texts), size):
            rows = order[start : start + size]
            batch = texts.take(rows).to_pylist()
            encoded = _checked(encode(batch), batch, matrix.shape[1] if start else None)
            if start == 0:
                matrix = np.empty((len(texts), encoded.shape[1]), encoded.dtype)
            elif encoded.itemsize > matrix.itemsize:
                matrix = matrix.astype(encoded.dtype)
            matrix[rows] = encoded
            bar.update(len(rows))
    return matrix


def _checked(encoded: object, batch: list[str], dimensions: int | None) -> Matrix:
    def name_row(row: int) -> str:
        return f"the encoder's vector for {batch[min(row, len(batch) - 1)][:60]!r}"

    vectors = read_embeddings(encoded, "the encoder's result", name_row).vectors
    if len(vectors) != len(batch):
        raise InputError(f"the encoder gave {len(vectors)} vectors for {len(batch)} texts")
    if dimensions not in (None, vectors.dimensions):
        raise InputError(f"{name_row(0)} has {vectors.dimensions} values, and others {dimensions}")
    with naming(name_row):
        vectors.check()
    return vectors.to_matrix()


def encode_answers(
    answers: Answers, encoder: Any, threads: int, progress: bool = False
) -> tuple[Embeddings, Given]:
    """Returns the embeddings of the answers, and those of the true texts."""
    count, truths = len(answers.tasks.codes), answers.truths
    texts = pa.chunked_array([*answers.texts().chunks, *truths.values.chunks], pa.large_string())
    with naming(lambda row: f"the column 'text', row {row}"):
        codes, first_rows = _core.factorize(to_buffers(texts), False, threads)
    matrix = encode_distinct(texts.take(first_rows).combine_chunks(), encoder, threads, progress)
    centres = matrix[codes[count:]].astype(np.float64).ravel()
    given = (row_of_task(truths.tasks, answers.tasks.count), centres)
    return from_matrices([matrix]).select(codes[:count]), given
