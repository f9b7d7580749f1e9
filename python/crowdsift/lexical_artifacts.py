"""Scores the lexical artifacts of one label, with the same interface as variationist.

A lexical artifact is a token that gives a label away (Ramponi and Tonelli 2022). `compute` does
the whole job. `get_counts`, `compute_pmi` and `normalize_pmi` are its three steps. For new code,
prefer `crowdsift.audit`: it covers all labels at once, and adds significance, phrases and examples.
"""

import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import one_of, thread_count, whole_number
from crowdsift._data.texts import from_buffers, text_column
from crowdsift._engine.workspace import StrPath
from crowdsift.artifacts.counting._corpus import Corpus, corpus_of, count_tokens
from crowdsift.artifacts.counting._counts import unknown_label
from crowdsift.artifacts.counting._labels import Labels
from crowdsift.artifacts.outputs._statement import Statement, tokenization_facts, write_text
from crowdsift.artifacts.tokenizers._tokenizers import (
    DEFAULT_TOKENIZER,
    Tokenizer,
    resolve_tokenizer,
)
from crowdsift.artifacts.tokenizers._word_lists import stopword_list, word_set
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
    """Scores every token, from 0 to 1, by how strongly it points to one label.

    Of `N` texts, let `n_l` have the label, `n_w` the token and `n_wl` both. The score is
    `max(0, log2(n_wl * log2(n_wl * N / (n_w * n_l))))`, scaled so that the top token gets 1.

    Args:
        texts: A sequence or column of strings.
        labels: Each text's label, in the same order. Labels are compared as strings.
        label_of_interest: The label to score. All other labels are treated as one.
        method: Only "pmi", pointwise mutual information, is available.
        special_tokens: Strings that the tokenizer must never split, such as "[URL]".
        add_emojis: True makes each emoji a token of its own. False counts them all as `[EMOJI]`.
        stopwords: Words to leave out: a collection, or a language code such as "en" for the list
            in the stopwordsiso package. Case matters.
        pretrained_tokenizer: Anything that `crowdsift.audit` takes as its `tokenizer`.
        n_jobs: The number of threads. By default, all cores are used.

    Returns:
        One column of scores, indexed by token. The highest comes first, and ties are sorted by
        token.

    Example:
        >>> from crowdsift.lexical_artifacts import compute
        >>> texts = ["Great film", "Great cast", "Dull film", "Dull plot"] * 30
        >>> labels = ["good", "good", "bad", "bad"] * 30
        >>> compute(texts, labels, "good", pretrained_tokenizer="words").head(3).round(2)
               good
        great  1.00
        cast   0.83
        dull   0.00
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
    """Counts the tokens of texts that all have one label. This is the first step of `compute`.

    Args:
        texts: A sequence or column of strings.
        curr_label: The label of all these texts. It is counted as "other" unless it equals
            `label_of_interest`.
        label_of_interest: The label to score.
        tokenizer: Anything that `crowdsift.audit` takes. No special tokens or emoji are added.
        tokenizer_type: Ignored. It is accepted because variationist has it.
        stopwords: Words to leave out, as in `compute`. The default is the English list.

    Returns:
        Three counters of texts: by token, by label, and by (token, label) pair.

    Example:
        >>> from crowdsift.lexical_artifacts import get_counts
        >>> texts = ["Superb film", "A superb, superb cast"]
        >>> by_token, by_label, by_pair = get_counts(texts, "good", "good", "words")
        >>> by_token["superb"], by_label["good"], by_pair["film", "good"]
        (2, 2, 1)
    """
    label = label_of_interest if curr_label == label_of_interest else "other"
    column, threads = text_column(texts, "texts"), thread_count(None)
    rows = np.arange(len(column), dtype=np.int64)
    corpus = Corpus(column, Labels.one_each(["this"], np.zeros_like(rows)), rows)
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
    """Turns counts into weighted pointwise mutual information, the second step of `compute`.

    Each value is `n_wl * log2(n_wl * N / (n_w * n_l))`. A value of 0 or less becomes 1e-16, and
    a token and label that never occur together get NaN.

    Args:
        w_count: The number of texts with each token, `n_w`.
        l_count: The number of texts with each label, `n_l`.
        w_l_count: The number of texts with each (token, label) pair, `n_wl`.
        num_texts: The number of all texts, `N`.

    Returns:
        A frame with a row for each token and a column for each label.

    Example:
        >>> from crowdsift.lexical_artifacts import compute_pmi
        >>> pairs = {("great", "good"): 4, ("dull", "other"): 2}
        >>> compute_pmi({"great": 4, "dull": 2}, {"good": 4, "other": 4}, pairs, 8)
               good  other
        great   4.0    NaN
        dull    NaN    2.0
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
    """Turns the result of `compute_pmi` into scores from 0 to 1, the last step of `compute`.

    Each value becomes `max(0, log2(value))`, with NaN as 0. Each column is then scaled so that its
    lowest value is 0 and its highest is 1.

    Example:
        >>> from crowdsift.lexical_artifacts import normalize_pmi
        >>> normalize_pmi(pd.DataFrame({"good": [16, 4, 0.5]}, index=["great", "cast", "film"]))
               good
        great   1.0
        cast    0.5
        film    0.0
    """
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
    """Prints the top tokens from the result of `compute`, or writes them to a file.

    Args:
        artifacts_df: The result of `compute`.
        top_k: The number of tokens to list.
        output_format: "tsv" gives a table. "txt", "md" and "tex" give an artifacts statement: a
            short document with the top tokens and the method, to publish with a data set.
        output_filepath: The file to write. By default, the text is printed.

    Example:
        >>> from crowdsift.lexical_artifacts import make_report
        >>> make_report(pd.DataFrame({"good": [1.0, 0.5]}, index=["great", "cast"]))
        rank  token  score
        1     great  1.0
        2     cast   0.5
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
    return count_tokens(corpus, tokenizer, tokenizer.rules(stopwords, literal=True), 1, threads)


def _numbers(name: str, frame: pd.DataFrame, *, allow_nan: bool) -> NDArray[np.float64]:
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
    cause = cause or "no token is more strongly associated with it than any other"
    warnings.warn(f"every score for {label!r} is 0: {cause}", CrowdsiftWarning, stacklevel=3)
