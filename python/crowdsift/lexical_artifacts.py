"""Lexical artifacts of one label (Ramponi and Tonelli 2022), with variationist's interface.

`crowdsift.audit` covers all labels at once, and adds significance, phrases and examples.
"""

import warnings
from collections import Counter, deque
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._checks import one_of, thread_count, whole_number
from crowdsift._texts import from_buffers, text_column
from crowdsift._workspace import StrPath
from crowdsift.artifacts._audit import unknown_label
from crowdsift.artifacts._corpus import Corpus, corpus_of, count_into
from crowdsift.artifacts._labels import Labels
from crowdsift.artifacts._statement import Statement, tokenization_facts, write_text
from crowdsift.artifacts._tokenizers import DEFAULT_TOKENIZER, Tokenizer, resolve_tokenizer
from crowdsift.artifacts._word_lists import stopword_list, word_set
from crowdsift.errors import CrowdsiftWarning, InputError, InputTypeError

__all__ = ["compute", "compute_pmi", "get_counts", "make_report", "normalize_pmi"]

_FEW_TEXTS = 100
_FLOOR = 1e-16
_FACTS = "crowdsift"


def compute(
    texts: Any,
    labels: Any,
    label_of_interest: object,
    method: str = "pmi",
    special_tokens: Collection[str] = (),
    add_emojis: bool = True,
    stopwords: str | Collection[str] | None = "",
    pretrained_tokenizer: Any = DEFAULT_TOKENIZER,
    *,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Every token's score for one label against all others, the highest first and ties by token.

    Of `N` texts, `n_l` have the label, `n_w` the token and `n_wl` both. The score is
    `max(0, log2(n_wl * log2(n_wl * N / (n_w * n_l))))`, scaled from 0 to 1.

    Args:
        texts, labels: Sequences or columns, paired by position. Labels compare as strings.
        special_tokens: Strings that always stay whole.
        add_emojis: Whether each emoji is a token of its own, or all count as `[EMOJI]`.
        stopwords: A stopwordsiso language code or a collection. Matched by exact case.
        pretrained_tokenizer: Whatever `crowdsift.audit` takes as its tokenizer.
    """
    one_of("method", method, ["pmi"])
    threads, name = thread_count(n_jobs), str(label_of_interest)
    corpus, _ = corpus_of(texts, labels, as_variationist=True)
    names = corpus.labels.names.to_pylist()
    is_other = corpus.labels.codes != (names.index(name) if name in names else len(names))
    if is_other.all():
        raise unknown_label(name, sorted(names))
    words, special = stopword_list(stopwords), word_set("special_tokens", special_tokens)
    tokenizer = resolve_tokenizer(pretrained_tokenizer, special, "keep" if add_emojis else "merge")
    if len(corpus) <= _FEW_TEXTS:
        message = f"scores from only {len(corpus)} texts are mostly chance"
        warnings.warn(message, CrowdsiftWarning, stacklevel=2)
    corpus = replace(corpus, labels=Labels.one_each(["this", "other"], is_other))
    tokens, scores = _count(corpus, tokenizer, words, threads).scores("this", threads)
    if not scores.any():
        _warn_of_zeros(name, None if is_other.any() else "all texts have that label")
    index = pd.Index(from_buffers(tokens).to_pandas(deduplicate_objects=False))
    frame = pd.DataFrame({name: scores}, index=index)
    frame.attrs[_FACTS] = tokenization_facts(tokenizer.name, special, tokenizer.emojis, len(words))
    having = len(corpus) - np.count_nonzero(is_other)
    frame.attrs[_FACTS]["Texts"] = f"{len(corpus):,}, of which {having:,} are in the class"
    return frame


def get_counts(
    texts: Any,
    curr_label: Hashable,
    label_of_interest: Hashable,
    tokenizer: Any,
    tokenizer_type: object = None,
    stopwords: str | Collection[str] | None = "en",
) -> tuple[Counter[str], Counter[Hashable], Counter[tuple[str, Hashable]]]:
    """How many of these texts, which all have `curr_label`, have each token, label and pair.

    The label counted is `label_of_interest` if `curr_label` equals it, else "other". The
    tokenizer is used as it is, and `tokenizer_type` not at all.
    """
    label = label_of_interest if curr_label == label_of_interest else "other"
    column, threads = text_column(texts, "texts"), thread_count(None)
    rows = np.arange(len(column), dtype=np.int64)
    corpus = Corpus(column, Labels.one_each(["this"], np.zeros(len(rows))), rows)
    words, loaded = stopword_list(stopwords), resolve_tokenizer(tokenizer, (), "plain")
    _, tokens, counts, _, _ = _count(corpus, loaded, words, threads).table(1, None, threads)
    by_token = Counter(dict(zip(from_buffers(tokens).to_pylist(), counts.tolist(), strict=True)))
    by_pair = Counter({(token, label): count for token, count in by_token.items()})
    return by_token, +Counter({label: len(column)}), by_pair


def compute_pmi(
    w_count: Mapping[Any, int],
    l_count: Mapping[Any, int],
    w_l_count: Mapping[tuple[Any, Any], int],
    num_texts: int,
) -> pd.DataFrame:
    """`n_wl * log2(n_wl * N / (n_w * n_l))` with a row for each token and a column for each label.

    A value of 0 or less becomes 1e-16, and a pair that never occurs NaN.
    """
    total = whole_number("num_texts", num_texts, 1 if w_l_count else 0)
    pairs = [pair for pair, count in w_l_count.items() if count]
    both = np.array([w_l_count[pair] for pair in pairs], np.float64)
    tokens = np.array([w_count.get(token, 0) for token, _ in pairs], np.float64)
    labels = np.array([l_count.get(label, 0) for _, label in pairs], np.float64)
    is_usable = (both > 0) & (tokens > 0) & (labels > 0) & np.isfinite(both + tokens + labels)
    if not is_usable.all():
        pair = pairs[int(np.argmin(is_usable))]
        raise InputError(f"the pair {pair!r}, its token and its label all need a positive count")
    rows = {token: row for row, token in enumerate(w_count)}
    columns = {label: column for column, label in enumerate(l_count)}
    lmi = _core.local_mutual_information(both, tokens, labels, total)
    values = np.full((len(rows), len(columns)), np.nan)
    places = [rows[token] for token, _ in pairs], [columns[label] for _, label in pairs]
    values[places] = np.where(lmi > 0, lmi, _FLOOR)
    return pd.DataFrame(values, index=list(rows), columns=list(columns))


def normalize_pmi(pmi_scores: pd.DataFrame) -> pd.DataFrame:
    """The positive part of each value's logarithm, with each column scaled from 0 to 1."""
    values = _numbers("pmi_scores", pmi_scores, allow_nan=True)
    for column, label in enumerate(pmi_scores.columns):
        values[:, column] = _core.artifact_scores(np.ascontiguousarray(values[:, column]))
        if len(values) and not values[:, column].any():
            _warn_of_zeros(label, None)
    return pd.DataFrame(values, index=pmi_scores.index, columns=pmi_scores.columns)


def make_report(
    artifacts_df: pd.DataFrame,
    top_k: int = 20,
    output_format: str = "tsv",
    output_filepath: StrPath | None = None,
) -> None:
    """Prints or writes the top tokens of `compute`'s result.

    "tsv" is a table; "txt", "md" and "tex" are an artifacts statement.
    """
    top_k, tops = whole_number("top_k", top_k, 1), {}
    values = _numbers("artifacts_df", artifacts_df, allow_nan=False)
    for label, scores in zip(artifacts_df.columns, values.T, strict=True):
        best = np.argsort(-scores, kind="stable")[:top_k]
        tops[str(label)] = [(str(artifacts_df.index[row]), float(scores[row])) for row in best]
    text = Statement(tops, artifacts_df.attrs.get(_FACTS, {})).render(output_format)
    if output_filepath is None:
        print(text, end="")
    else:
        write_text(text, output_filepath)


def _count(
    corpus: Corpus, tokenizer: Tokenizer, stopwords: tuple[str, ...], threads: int
) -> _core.TokenCounts:
    counter = _core.TokenCounter(tokenizer.rules(stopwords, literal=True), 1, False)
    deque(count_into(counter, [corpus], tokenizer, threads), maxlen=0)
    return counter.finish(threads)


def _numbers(name: str, frame: pd.DataFrame, *, allow_nan: bool) -> Any:
    if not isinstance(frame, pd.DataFrame):
        raise InputTypeError(f"{name} must be a DataFrame, not {type(frame).__name__}")
    try:
        values = frame.to_numpy(np.float64, copy=True, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputTypeError(f"{name} must hold scores only, with tokens as its index") from None
    if (is_bad := np.isinf(values) if allow_nan else ~np.isfinite(values)).any():
        row, column = np.argwhere(is_bad)[0]
        raise InputError(f"{name}, column {frame.columns[column]!r}, row {row} is not finite")
    return values


def _warn_of_zeros(label: object, cause: str | None) -> None:
    cause = cause or "no token is tied to it more than the others are"
    warnings.warn(f"every score for {label!r} is 0: {cause}", CrowdsiftWarning, stacklevel=3)
