"""Our tokens are exactly those of `tokenizer.tokenize`."""

import copy
import random
import unicodedata
from functools import cache

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AddedToken, AutoTokenizer

import crowdsift
from benches.invented import SCRIPTS
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.tokenizers._tokenizers import resolve_tokenizer
from crowdsift.artifacts.tokenizers._word_lists import all_emoji
from tests.reference import pipelines
from tests.reference.corpora import all_corpora

NAMES = [
    "bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/roberta-base",
    "openai-community/gpt2",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
]
SPECIAL = ("@user", "New York", "[URL]")
AWKWARD = [
    *" \t\n\r\x0b\x0c\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000\ufeff\0\x7f\ufffd",
    *"\u0301\u0323\u034f\u0600\u0d4e\u093f\u200d\ufe0f\u20e3\u302e\U0001d165\U0001d16d\u061d",
    *"▁Ġ#'’İΣßﬁ¨①ｶﾞ한中\uf900.,1aZ",
    *["  ", "\r\n", "'s", "'ll", "'T", "##", "the", "unbelievably", "x" * 101, "é" * 100],
    *["[MASK]", "[UNK]", "<mask>", "<s>", "</s>", "<unk>", "<|endoftext|>", "<extra_id_1>"],
    *SPECIAL,
]
fragments = st.sampled_from(AWKWARD) | st.just(" ") | st.sampled_from(all_emoji())
awkward_texts = st.lists(fragments | st.text(max_size=3), max_size=12).map("".join)


@cache
def pair(name):
    """The reference with the special tokens and emoji added, and ours."""
    reference = AutoTokenizer.from_pretrained(name)
    resolved = resolve_tokenizer(reference, SPECIAL, "keep")
    assert resolved.function is None
    reference.add_special_tokens({"additional_special_tokens": [*SPECIAL, *all_emoji()]})
    return reference, resolved.compiled()


def our_tokens(ours, texts):
    return ours.tokenize(to_buffers(pa.array(texts, pa.large_string())))


def assert_same(reference, ours, texts):
    for text, tokens in zip(texts, our_tokens(ours, texts), strict=True):
        assert tokens == reference.tokenize(text), ascii(text[:200])


def joined(texts, size):
    return [" ".join(texts[at : at + size]) for at in range(0, len(texts), size)]


@pytest.mark.parametrize("name", NAMES)
def test_real_corpora(name, data_dir):
    # Joined, because the reference spends more on a call than on a short text.
    assert_same(*pair(name), joined(all_corpora(data_dir)[0], 16))


@pytest.mark.parametrize("name", NAMES)
def test_sweep_of_unicode(name):
    def is_swept(code):
        kind = unicodedata.category(chr(code))
        is_in_a_uniform_block = kind == "Co" or (code >= 0x20000 and not 0xE0000 <= code < 0xE0200)
        return kind != "Cs" and (code % 32 in (0, 31) or not is_in_a_uniform_block)

    characters = map(chr, filter(is_swept, range(0x110000)))
    assert_same(*pair(name), joined([f"a{c} {c}1" for c in characters], 64))


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=60)
@given(texts=st.lists(awkward_texts, min_size=5, max_size=20))
def test_emoji_special_tokens_and_odd_white_space(name, texts):
    assert_same(*pair(name), texts)


@pytest.mark.parametrize("name", NAMES)
def test_awkward_neighbours_and_long_words(name):
    rng = random.Random(0)
    texts = ["".join(rng.choices([*AWKWARD, *" " * 20], k=20)) for _ in range(1500)]
    for alphabet in (
        "a",
        "ab",
        "=-",
        "etaoinshr",
        "中文字𠀀",
        "\U00010300\U00010301a",
        "1.",
        "a\u0301",
    ):
        texts.append("".join(rng.choices(alphabet, k=3000)))
    assert_same(*pair(name), texts)


@pytest.mark.parametrize("name", ["MPNet", *pipelines.BUILT])
def test_current_pipelines_are_cached_by_chunk_and_stay_exact(name, data_dir):
    texts, rng = all_corpora(data_dir)[0][::20], random.Random(2)
    reference = pipelines.load(name, texts)
    ours = resolve_tokenizer(reference, SPECIAL, "keep").compiled()
    reference.add_special_tokens({"additional_special_tokens": [*SPECIAL, *all_emoji()]})
    assert ours.is_native
    pieces = [*AWKWARD, *" " * 20, "<UNK>", "👍", "123456"]
    awkward = ["".join(rng.choices(pieces, k=rng.randint(1, 20))) for _ in range(2500)]
    swept = [f"a{chr(code)} {chr(code)}1" for code in range(0x3100)]
    assert_same(reference, ours, joined(texts, 16) + awkward + joined(swept, 64))


@pytest.mark.parametrize("name", [NAMES[0], NAMES[3], NAMES[5]])
@pytest.mark.parametrize("script", SCRIPTS)
def test_other_scripts_whose_words_are_cached_by_their_hash(name, script, data_dir):
    texts = list(map(SCRIPTS[script], all_corpora(data_dir)[0][-600:]))
    assert_same(*pair(name), joined(texts * 2, 16))


def test_a_pattern_that_reaches_across_spaces_is_not_cached():
    reference = pipelines.load("Qwen style", [])
    reference.backend_tokenizer.pre_tokenizer = pipelines.split_by(r"in th|\p{L}+|\s+")
    ours = resolve_tokenizer(reference, (), "plain").compiled()
    assert not ours.is_native
    assert_same(reference, ours, ["in the end"])


@pytest.mark.parametrize("name", NAMES[:5])
def test_common_pipelines_run_natively(name):
    assert pair(name)[1].is_native


def test_a_full_cache_starts_again():
    words = [f"w{n:x}" if n % 3 else f"a-rather-long-word-{n}" for n in range(400_000)]
    texts = joined(words + words[:1000], 100)
    ours = resolve_tokenizer("words", (), "plain").compiled()
    assert our_tokens(ours, texts) == [text.replace("-", " ").split() for text in texts]


@pytest.mark.parametrize(
    ("name", "options", "added", "is_native"),
    [
        (NAMES[0], {}, [AddedToken("The", normalized=True)], True),
        (NAMES[0], {}, [AddedToken("the", single_word=True, normalized=False)], False),
        (NAMES[0], {}, [AddedToken("the", lstrip=True, rstrip=True, normalized=False)], True),
        (NAMES[0], {"strip_accents": False, "tokenize_chinese_chars": False}, [], True),
        (NAMES[3], {"add_prefix_space": True}, [AddedToken("the")], True),
        # Not on RoBERTa: see the limits in docs/audit.md.
        (NAMES[4], {"add_prefix_space": True}, [AddedToken("the", rstrip=True)], True),
    ],
)
def test_other_configurations(name, options, added, is_native):
    reference = AutoTokenizer.from_pretrained(name, **options)
    reference.add_tokens(added)
    ours = resolve_tokenizer(reference, (), "plain").compiled()
    rng = random.Random(1)
    assert ours.is_native == is_native
    texts = ["".join(rng.choices([*AWKWARD, *["the", " "] * 15], k=12)) for _ in range(600)]
    assert_same(reference, ours, texts)


def test_a_tokenizer_object_is_left_unchanged_and_never_truncates():
    tokenizer = AutoTokenizer.from_pretrained(NAMES[0])
    tokenizer.backend_tokenizer.enable_truncation(2)
    tokenizer.backend_tokenizer.enable_padding(length=9)
    texts, labels = ["one two three 😀 @user", "four"], ["a", "b"]
    for added in ([], ["normalized"]):
        tokenizer.add_tokens(added)
        before = tokenizer.backend_tokenizer.to_str()
        found = crowdsift.audit(texts, labels, tokenizer=tokenizer, special_tokens=["@user"])
        assert set(found.table["token"]) == {"one", "two", "three", "four", "😀", "@user"}
        assert tokenizer.backend_tokenizer.to_str() == before


def test_a_name_and_its_object_merge():
    by_name = crowdsift.audit(["a", "b"], [1, 2], tokenizer=NAMES[0])
    by_object = crowdsift.audit(
        ["a", "b"], [1, 2], tokenizer=AutoTokenizer.from_pretrained(NAMES[0])
    )
    assert (by_name + by_object).table["count"].tolist() == [2, 2]


def test_an_overridden_tokenize_method_is_respected():
    plain = AutoTokenizer.from_pretrained(NAMES[0])

    class Shouting(type(plain)):
        def tokenize(self, text):
            return [token.upper() for token in super().tokenize(text)]

    shouting = copy.deepcopy(plain)
    shouting.__class__ = Shouting
    found = crowdsift.audit(["hi😀", "yo"], ["a", "b"], tokenizer=shouting)
    assert set(found.table["token"]) == {"HI", "😀", "YO"}
    assert len(shouting) == len(plain)


def test_unicode_words():
    ours = resolve_tokenizer("words", ("<URL>",), "keep").compiled()
    expected = ["don't", "pay", "3.50", "für", "<URL>", "👍🏽", "中", "文"]
    assert our_tokens(ours, ["Don't  pay $3.50\nFÜR<URL>👍🏽, 中文!"]) == [expected]
