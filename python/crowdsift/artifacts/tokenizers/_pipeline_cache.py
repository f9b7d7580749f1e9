"""Keeps a tokenizer from the Hugging Face Hub on disk, in the form that transformers gave it.

Importing transformers takes longer than a whole audit of most data sets. The model's own
tokenizer.json cannot stand in, because transformers changes some pipelines when it loads them.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from crowdsift._engine.workspace import publishing
from crowdsift.artifacts.tokenizers._word_lists import digest_of

# A file of version 1 may hold a tokenizer whose vocabulary was missing.
_FORMAT_VERSION = 2


def cached_pipeline(name: str, load: Callable[[str], object]) -> object:
    """Returns `load(name)`. If that is a pipeline's JSON, later processes read it from a file."""
    if (path := _path_for(name)) is None:
        return load(name)
    with suppress(OSError, UnicodeError):
        checksum, _, pipeline = path.read_text("utf-8").partition("\n")
        if checksum == _checksum(pipeline):
            return pipeline
    if isinstance(loaded := load(name), str):
        with suppress(OSError), publishing(path) as partial:
            partial.write_text(f"{_checksum(loaded)}\n{loaded}", "utf-8")
    return loaded


def _checksum(pipeline: str) -> str:
    return str(zlib.crc32(pipeline.encode()))


def _path_for(name: str) -> Path | None:
    """A file's name that changes with the model's commit, and with each library's version."""
    from huggingface_hub import cached_assets_path, hf_hub_download

    try:
        # Like transformers, this asks the Hub for the latest commit, and works offline too.
        commit = Path(hf_hub_download(name, "config.json")).parent.name
        libraries = map(version, ("transformers", "tokenizers"))
        key = digest_of([_FORMAT_VERSION, name, commit, *libraries])
        return cached_assets_path("crowdsift", subfolder="tokenizers") / key
    except Exception:  # If the name is at fault, transformers gives the better message.
        return None
