"""Tokenizers with the pipelines of current models. Some borrow a smaller model's vocabulary."""

import json

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
DOWNLOADED = {
    "MPNet": "sentence-transformers/all-mpnet-base-v2",
    "ModernBERT": "answerdotai/ModernBERT-base",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
BUILT = ["DeBERTa-v3 style", "Qwen style", "Llama 3 style", "Llama 2 style", "older Llama 2 style"]


def _backend(name):
    return AutoTokenizer.from_pretrained(name).backend_tokenizer


def split_by(pattern):
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])


def _built(style, texts):
    if style.startswith("DeBERTa"):
        found = _backend("google-t5/t5-small")
        spaces = normalizers.Replace(Regex(" {2,}"), " ")
        found.normalizer = normalizers.Sequence([normalizers.Strip(), found.normalizer, spaces])
        found.pre_tokenizer = pre_tokenizers.Metaspace()
    elif "Llama 2" in style:
        found = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
        found.pre_tokenizer = pre_tokenizers.Metaspace()
        special = ["<unk>", "<s>", "</s>"]
        found.train_from_iterator(
            texts, trainers.BpeTrainer(vocab_size=4000, special_tokens=special, show_progress=False)
        )
        found.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
        if style.startswith("older"):
            marks = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
            found.normalizer, found.pre_tokenizer = normalizers.Sequence(marks), None
    else:
        config = json.loads(_backend("openai-community/gpt2").to_str())
        config["model"]["ignore_merges"] = style.startswith("Llama")
        found = Tokenizer.from_str(json.dumps(config))
        found.normalizer = normalizers.NFC() if style.startswith("Qwen") else None
        digits = r"\p{N}" if style.startswith("Qwen") else r"\p{N}{1,3}"
        found.pre_tokenizer = split_by(_WORDS.replace("DIGITS", digits))
    return PreTrainedTokenizerFast(tokenizer_object=found)


def load(name, texts):
    """`texts` are for training, where a style needs that."""
    return _built(name, texts) if name in BUILT else AutoTokenizer.from_pretrained(DOWNLOADED[name])
