"""Warns when an audit's options or data would make its results misleading."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

from crowdsift.artifacts.counting._corpus import count_fields
from crowdsift.artifacts.counting._counts import unknown_label
from crowdsift.artifacts.counting._table import significant
from crowdsift.artifacts.shortcuts._measurements import Measurements
from crowdsift.errors import CrowdsiftWarning, InputError

_UNKNOWN_TOKENS, _MOST_UNKNOWN = ("[UNK]", "<unk>"), 0.05
_MOST_COPIES, _LEAST_COPIES = 0.1, 100
# A strong artifact is far beyond chance, and makes its label at least 1.4 times as likely.
_STRONG_Q, _STRONG_PMI = 0.001, 0.5
_STOP_WORD_MEMORY, _STOP_WORDS_NAMED = 200_000_000, 5


def check_and_warn(audit: Measurements) -> None:
    """Refuses a reference that cannot be used, and gives the warnings."""
    if (reference := audit.counts.settings.reference) is not None:
        if reference not in audit.counts.labels.index:
            raise unknown_label(reference, audit.counts.labels.index.tolist())
        if audit.counts.labels.sum() > audit.counts.n_texts:
            raise InputError("a reference label needs data in which each text has one label")
    for message in _messages(audit):
        warnings.warn(message, CrowdsiftWarning, stacklevel=3)


def _messages(audit: Measurements) -> Iterator[str]:
    counts = audit.counts
    if len(counts.labels) == 1:
        yield "all texts have the same label, so no token can tell labels apart"
    unknown = max(own.token_share(it) for own in counts.by_field for it in _UNKNOWN_TOKENS)
    if unknown > _MOST_UNKNOWN:
        yield (
            f"{unknown:.0%} of the tokens are unknown to the tokenizer, so it cannot find their "
            "artifacts: use the tokenizer 'words', or a multilingual one such as 'xlm-roberta-base'"
        )
    copies = 0 if counts.settings.choices else counts.n_copies
    if copies >= max(_LEAST_COPIES, _MOST_COPIES * counts.n_texts):
        yield (
            f"{copies:,} of the {counts.n_texts:,} texts are copies of another. Each counts as new "
            "evidence, so chance can look significant: remove the duplicates and audit again"
        )
    if counts.settings.stopwords and (hidden := _hidden_artifacts(audit)):
        yield f"the stop words hide strong artifacts: {hidden}; audit without them to see all"


def _hidden_artifacts(audit: Measurements) -> str:
    if (corpus := audit.sample(min(audit.study_memory, _STOP_WORD_MEMORY))) is None:
        return ""
    used, threads = audit.counts.settings, audit.counts.threads
    settings = replace(used, stopwords=(), ngrams=1)
    counts = count_fields(corpus, settings, audit.counts.tokenizer(), threads)
    rows = significant(counts, settings, threads)
    rows = rows[(rows["q_value"] < _STRONG_Q) & (rows["pmi"] >= _STRONG_PMI)]
    # This is how the counter compares a token with the stop words.
    folded = rows["token"].astype(str).str.lstrip("Ġ▁").str.lower().str.replace("’", "'")
    stopwords = {it.lstrip("Ġ▁").lower().replace("’", "'") for it in used.stopwords}
    strongest = rows[folded.isin(stopwords)].sort_values("g2", ascending=False, kind="stable")
    named = strongest.drop_duplicates("token")[["token", "label"]][:_STOP_WORDS_NAMED].to_numpy()
    return ", ".join(f"{token!r} for {label!r}" for token, label in named)
