"""Models on ONNX Runtime. Each is a table with a vector for each token, written out by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import crowdsift
from crowdsift import CrowdsiftWarning, InputError
from crowdsift.aggregation.embedding._text_model import TextModel

pytestmark = pytest.mark.extras

WORDS = {"[PAD]": 0, "oak": 1, "elm": 2, "ash": 3}
TABLE = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
TEXTS, MEANS = ["oak elm", "ash"], [TABLE[1:3].mean(0), TABLE[3]]
FLOAT, INT32, INT64 = 1, 6, 7
NAME, EXPORT = "sentence-transformers/tiny", "Xenova/tiny"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """A protocol buffer from pairs of a field's number in onnx.proto and its value."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(value)) + value
    return encoded


def graph(output="last_hidden_state", kind=INT64, key="input_ids", weights=None, pools=False):
    def typed(name, kind):
        return message((1, name), (2, message((1, message((1, kind))))))

    stored = [(9, TABLE.tobytes())]
    if weights:
        stored = [(13, message((1, "location"), (2, weights))), (14, 1)]
    table = message((1, 4), (1, 4), (2, FLOAT), (8, "table"), *stored)
    nodes = [message((1, "table"), (1, key), (2, "rows" if pools else output), (4, "Gather"))]
    if pools:
        axes = message((1, "axes"), (8, 1), (20, 7))
        flat = message((1, "keepdims"), (3, 0), (20, 2))
        nodes.append(message((1, "rows"), (2, output), (4, "ReduceMean"), (5, axes), (5, flat)))
    inputs = [(11, typed(it, kind)) for it in dict.fromkeys(["input_ids", "attention_mask", key])]
    body = [*((1, it) for it in nodes), (2, "g"), (5, table), *inputs, (12, typed(output, FLOAT))]
    return message((1, 8), (7, message(*body)), (8, message((2, 13))))


def modules(*kinds):
    kinds = {"Transformer": "", "Pooling": "1_Pooling"} | dict.fromkeys(kinds, "2")
    return [{"type": f"sentence_transformers.models.{k}", "path": it} for k, it in kinds.items()]


def make(folder, changes=None):
    tokenizer = Tokenizer(models.WordLevel(WORDS, "[PAD]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    files = {"onnx/model.onnx": graph(), "tokenizer.json": tokenizer.to_str().encode()}
    files |= {"modules.json": modules(), "config.json": {"hidden_size": 4}}
    files |= {POOLING: {"pooling_mode_mean_tokens": True}} | (changes or {})
    for name, it in files.items():
        if it is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(it if isinstance(it, bytes) else json.dumps(it).encode())
    return str(folder)


ONNX, POOLING = "onnx/model.onnx", "1_Pooling/config.json"
GENERAL = "config_sentence_transformers.json"
PROMPT = {GENERAL: {"prompts": {"query": "ash "}, "default_prompt_name": "query"}}
EXTERNAL = {ONNX: graph(weights="model.onnx_data"), "onnx/model.onnx_data": TABLE.tobytes()}
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, MEANS),
        ({"modules.json": None}, MEANS),
        ({POOLING: {"pooling_mode": "cls"}}, TABLE[[1, 3]]),
        ({POOLING: {"pooling_mode": ["cls"]}}, TABLE[[1, 3]]),
        ({POOLING: {"pooling_mode_cls_token": True}}, TABLE[[1, 3]]),
        (PROMPT, [TABLE[1:].mean(0), TABLE[3]]),
        (
            {GENERAL: {"truncate_dim": 2}, "modules.json": modules("Normalize")},
            [it[:2] / np.linalg.norm(it) for it in MEANS],
        ),
        ({"sentence_roberta_config.json": {"max_seq_length": 1}}, TABLE[[1, 3]]),
        ({ONNX: graph(kind=INT32)}, MEANS),
        ({ONNX: graph(key="position_ids")}, [TABLE[:2].mean(0), TABLE[0]]),
        (EXTERNAL, MEANS),
    ],
)
def test_a_models_settings_apply(tmp_path, changes, expected):
    np.testing.assert_allclose(
        TextModel(make(tmp_path, changes), 1, None).encode(TEXTS), expected, 1e-5
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({ONNX: graph("logits", pools=True)}, "'logits', which is no embedding"),
        ({ONNX: graph("logits")}, "no embedding"),
        ({ONNX: graph("out", pools=True), "config.json": {"hidden_size": 768}}, "no embedding"),
        ({ONNX: graph(key="pixel_values")}, "takes pixel_values"),
        ({ONNX: POINTER}, "git lfs pull"),
        ({"tokenizer.json": POINTER}, "git lfs pull"),
        (EXTERNAL | {"onnx/model.onnx_data": POINTER}, "git lfs pull"),
        (EXTERNAL | {"onnx/model.onnx_data": None}, "model.onnx_data, which is missing"),
        ({ONNX: graph()[:-30]}, "cannot be loaded"),
        ({POOLING: None}, "lacks 1_Pooling"),
        ({POOLING: b"{"}, "not valid JSON"),
        ({POOLING: {"pooling_mode": ["cls", "mean"]}}, r"pooling cls\+mean"),
        (PROMPT | {POOLING: {"include_prompt": False}}, "prompt that is left out"),
        ({"modules.json": modules("Dense")}, "Dense"),
        ({GENERAL: {"default_prompt_name": "query"}}, "malformed"),
        ({"modules.json": None, "config.json": {"architectures": ["XForCausalLM"]}}, "lasttoken"),
    ],
)
def test_a_model_that_cannot_be_matched_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        TextModel(make(tmp_path, changes), 1, None).encode(TEXTS)


class Hub:
    """Serves folders, through links as the real cache does."""

    def __init__(self, folder):
        self.folder, self.failing, self.asked = folder, None, []

    def download(self, name, file, revision=None):
        from huggingface_hub import errors

        self.asked.append((name, revision))
        if file == self.failing:
            raise errors.LocalEntryNotFoundError("the connection failed")
        if not (self.folder / name / file).exists():
            raise errors.EntryNotFoundError("no such file")
        link, blob = self.folder / "snapshot" / file, self.folder / "blobs" / str(len(self.asked))
        for path in (link, blob):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes((self.folder / name / file).read_bytes())
        link.unlink(missing_ok=True)
        link.symlink_to(blob)
        return str(link)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", (hub := Hub(tmp_path)).download)
    make(tmp_path / EXPORT)
    return hub


@pytest.mark.parametrize("file", [ONNX, POOLING, GENERAL, "modules.json", "config.json"])
def test_a_failed_download_is_not_an_absent_file(hub, file):
    make(hub.folder / NAME)
    hub.failing = file
    with pytest.raises(InputError, match=f"could not get {file}.*connection failed"):
        TextModel("tiny", 1, None)
    assert set(hub.asked) == {(NAME, None)}


def test_every_file_comes_from_the_pinned_revision(hub):
    make(hub.folder / NAME, EXTERNAL)
    np.testing.assert_allclose(TextModel("tiny@abc", 1, None).encode(TEXTS), MEANS, 1e-5)
    assert set(hub.asked) == {(NAME, "abc")}


def test_an_export_is_used_with_a_warning_unless_a_revision_is_pinned(hub):
    make(hub.folder / NAME, {ONNX: None, POOLING: {"pooling_mode": "cls"}})
    with pytest.warns(CrowdsiftWarning, match=f"export in '{EXPORT}' is used"):
        np.testing.assert_allclose(TextModel("tiny", 1, None).encode(TEXTS), TABLE[[1, 3]])
    with pytest.raises(InputError, match=f"{EXPORT}@REVISION"):
        TextModel("tiny@abc", 1, None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", [crowdsift.RASA, crowdsift.HRRASA, crowdsift.ClosestToAverage])
def test_zeros_that_decide_between_different_answers_give_a_warning(method):
    data = pd.DataFrame({"task": [0, 0, 1, 1], "worker": [0, 1] * 2, "output": ["a", "", "", " "]})
    vectors = np.array([[1.0, 2], [0, 0], [0, 0], [0, 0]])
    method().fit(data, embeddings=vectors)
    with pytest.warns(CrowdsiftWarning, match="all zero"):
        method().fit(data.assign(output=list("abcd")), embeddings=vectors)
