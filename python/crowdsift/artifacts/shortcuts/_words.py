"""Counts the rows of a study again, to show people whole words and named categories."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.counting import _table
from crowdsift.artifacts.counting._corpus import Corpus, count_tokens, joined_fields
from crowdsift.artifacts.counting._settings import Settings
from crowdsift.artifacts.shortcuts._copies import codes_of, label_sets
from crowdsift.artifacts.shortcuts._model import ShortcutStudy
from crowdsift.artifacts.tokenizers._tokenizers import Tokenizer


def count_fields(
    corpus: Corpus, settings: Settings, tokenizer: Tokenizer, threads: int
) -> list[_core.TokenCounts]:
    rules = tokenizer.rules(settings.stopwords)
    fields = map(corpus.field, range(len(settings.field_names)))
    return [count_tokens(it, tokenizer, rules, settings.ngrams, threads) for it in fields]


def significant_rows(
    counts: Sequence[_core.TokenCounts], settings: Settings, threads: int
) -> pd.DataFrame:
    tables = [_table.significant(it, settings, threads) for it in counts]
    return _table.stacked(tables, settings.fields)


def without_pieces(rows: pd.DataFrame) -> pd.DataFrame:
    """The best that counts alone allow: no token that continues a word, and no marks."""
    tokens = pa.array(rows["token"], pa.large_string())
    is_whole = pc.invert(pc.match_substring_regex(tokens, r"(^| )##."))
    if pc.match_substring_regex(tokens, "^[Ġ▁]").true_count:
        is_whole = pc.match_substring_regex(tokens, r"^[Ġ▁]\S+( [Ġ▁]\S+)*$")
    words = pc.replace_substring_regex(tokens, "[Ġ▁]", "").to_numpy(zero_copy_only=False)
    return rows.assign(token=words).loc[np.asarray(is_whole)]


def without_copies(study: ShortcutStudy) -> Corpus:
    texts = codes_of(joined_fields(study.corpus.columns[: len(study.fields)]))
    rows = pd.DataFrame({"text": texts, "labels": label_sets(study.labels)})
    return study.corpus.filter(~rows.duplicated().to_numpy())


def shortcut_values(study: ShortcutStudy) -> pd.DataFrame:
    """The audit's table, with the categories of each shortcut in place of tokens."""
    tables, rows = [], len(study.labels)
    no_texts = np.zeros(rows + 1, np.int64), np.zeros(0, np.uint8)
    settings = replace(study.settings, min_count=1)
    for shortcut in study.shortcuts:
        values = pc.if_else(pc.equal(shortcut.values, ""), "(empty)", shortcut.values)
        tokens = np.arange(rows + 1, dtype=np.int64), to_buffers(values.take(shortcut.codes))
        counter = _core.TokenCounter(_core.TokenRules((), False, (), ""), 1, False)
        counter.add(no_texts, tokens, study.labels.buffers(), study.threads)
        table = _table.table_of(counter.finish(study.threads), settings, None, study.threads)
        tables.append(table.assign(shortcut=shortcut.name, field=shortcut.fields[0]))
    names = {"token": "value", "token_count": "value_count"}
    table = pd.concat(tables).sort_values("g2", ascending=False, kind="stable")
    shown = ["field", "shortcut", "value", "label", "count", "value_count", "g2", "q_value"]
    return table.rename(columns=names)[shown].reset_index(drop=True)
