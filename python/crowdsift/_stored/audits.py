"""Migrates the counts of an audit, and the state of a pickled one."""

import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.names import label_texts
from crowdsift._data.texts import from_buffers, to_buffers
from crowdsift._stored.models import Entries

_UNSPACED = r"^[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def migrated(counts: _core.TokenCounts) -> _core.TokenCounts:
    """Stored counts may have the label "1.0" for "1". If they have both, those stay apart."""
    stored = from_buffers(counts.labels()[0])
    if (names := label_texts(stored)).equals(stored) or len(names.unique()) < len(names):
        return counts
    kinds, tokens, (offsets, codes, _), numbers, hashes = counts.records()
    return _core.TokenCounts(kinds, tokens, (offsets, codes, to_buffers(names)), numbers, hashes)


def unspaced_tokens(counts: _core.TokenCounts) -> list[str]:
    """The tokens in scripts without spaces. Before version 3, `words` cut those into characters
    even where the text had spaces between its words."""
    tokens = from_buffers(counts.records()[1][2])
    return list(tokens.filter(pc.match_substring_regex(tokens, _UNSPACED)).to_pylist())


def migrated_state(state: Entries) -> Entries:
    """Version 1 had a single column of text."""
    added = {"file_names": (), "text_name": "text", "splits": {}}
    return added | {"more_columns": [()] * len(state["texts"])} | state
