"""Python tokenizers keep the digests that stored audits and checkpoints hold.

The expected values come from the release that wrote format version 1. Never update them.
"""

import re
import sys
from functools import partial

import pytest

from crowdsift.artifacts.tokenizers._tokenizers import resolve_tokenizer


def splitter(separator):
    return lambda text, most=9: text.lower().split(separator, most)


class WithVocabulary:
    do_lower_case = True
    tokenize = staticmethod(str.split)

    def get_vocab(self):
        return {"b": 1, "a": 0}


TOKENIZERS = {
    "builtin": str.split,
    "pattern": re.compile(r"\w+").findall,
    "partial": partial(str.split, sep=",", maxsplit=3),
    "vocabulary": WithVocabulary(),
    "closure": splitter(","),
}
DIGESTS = {
    "builtin": "python:66b74167c7b2df8431449c3d71ea2ab9",
    "pattern": "python:e506a90a29c743372c1dd011c970a9ff",
    "partial": "python:1448f777b3095fd98e61927f7601990b",
    "vocabulary": "python:df910c3ad10dcaa7bba9dda1466fdfbb",
    "closure": "python:96e50f55dc19230750e66b99b2d99145",
}


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_digests_stay_the_same(kind):
    if kind == "closure" and sys.version_info >= (3, 14):
        pytest.skip("Python 3.14 stores other constants in a function's code")
    assert resolve_tokenizer(TOKENIZERS[kind], (), "plain").digest == DIGESTS[kind]
