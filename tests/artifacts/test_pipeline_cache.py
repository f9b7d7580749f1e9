import subprocess
import sys

import huggingface_hub
import pytest

from crowdsift.artifacts.tokenizers import _pipeline_cache
from crowdsift.artifacts.tokenizers._pipeline_cache import cached_pipeline


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub whose latest commit can be changed, and a loader that records its calls."""
    state = {"commit": "first", "loads": 0}

    def load(name):
        state["loads"] += 1
        return f'{{"name": "{name}", "commit": "{state["commit"]}", "token": "é\\r\\n"}}'

    download = lambda name, file: f"/hub/{name}/{state['commit']}/{file}"  # noqa: E731
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *_, **__: tmp_path)
    return state, load


def test_a_pipeline_is_loaded_again_when_anything_behind_it_changes(hub, monkeypatch):
    state, load = hub
    assert cached_pipeline("a", load) == cached_pipeline("a", load)
    assert state["loads"] == 1
    assert '"b"' in cached_pipeline("b", load)
    state["commit"] = "second"
    assert "second" in cached_pipeline("a", load)
    monkeypatch.setattr(_pipeline_cache, "version", lambda _: "99")
    cached_pipeline("a", load)
    assert state["loads"] == 4


@pytest.mark.parametrize("damage", [lambda it: it[:-5], lambda it: it[:-9] + b"\xff" + it[-8:]])
def test_a_damaged_file_is_replaced(hub, tmp_path, damage):
    state, load = hub
    pipeline = cached_pipeline("a", load)
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [cached_pipeline("a", load) for _ in range(2)] == [pipeline] * 2
    assert state["loads"] == 2


def test_a_folder_that_cannot_be_written_costs_only_time(hub, tmp_path):
    state, load = hub
    tmp_path.rmdir()
    assert cached_pipeline("a", load) == cached_pipeline("a", load)
    assert state["loads"] == 2


def test_a_second_process_gets_the_same_tokenizer_without_transformers(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path))
    code = (
        "import sys; from crowdsift.artifacts.tokenizers._tokenizers import resolve_tokenizer\n"
        "found = resolve_tokenizer('bert-base-uncased', (), 'keep')\n"
        "print(found.digest, 'transformers' in sys.modules)"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", code]).split() for _ in "12")
    assert (first[1], second) == (b"True", [first[0], b"False"])
