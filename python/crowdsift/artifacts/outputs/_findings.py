"""What people read first: the verdict, the headline figures, and the words worth showing."""

from collections.abc import Iterator

import pandas as pd

from crowdsift.artifacts.counting import _table
from crowdsift.artifacts.counting._corpus import count_fields
from crowdsift.artifacts.outputs._statement import tokenization_facts
from crowdsift.artifacts.shortcuts import _copies
from crowdsift.artifacts.shortcuts._measurements import Measurements

# Below this many texts, hardly anything can be significant, so the best candidates are shown.
_FEW_TEXTS = 100
_CLEAR_GAIN, _NOTABLE_GAIN = 0.1, 0.02
_MOST_NAMED, _LONGEST_NAME = 4, 40


def shows_candidates(audit: Measurements) -> bool:
    return audit.counts.n_texts < _FEW_TEXTS and audit.significant.empty


def shown_rows(audit: Measurements, k: int | None, by: str | None) -> pd.DataFrame:
    """The significant words. Only a tiny data set without any gets its strongest ones instead."""
    rows, settings, threads = audit.significant, audit.counts.settings, audit.counts.threads
    if shows_candidates(audit):
        rows = audit.as_words(_table.table_of_fields(audit.word_counts, settings, None, threads))
    return _table.top_by(rows, k, by or "g2")


def verdict(audit: Measurements) -> str:
    parts = (_about_the_model, _about_words, _about_copies, _about_the_sample)
    return " ".join(sentence for part in parts for sentence in part(audit))


def _about_the_model(audit: Measurements) -> Iterator[str]:
    if (model := audit.shortcut_model) is None:
        yield f"There is no shortcut model: {audit.obstacle}."
        return
    if model.low > model.baseline:
        is_clear = model.accuracy - model.baseline >= _CLEAR_GAIN
        yield f"Shortcuts give {'much' if is_clear else 'a little'} of the labelling away."
    elif len(audit.significant):
        # With a rare label, even a sure clue to it hardly moves the accuracy.
        yield "Some words give a label away, but in too few texts to beat guessing overall."
    else:
        yield "Shortcuts do no better than guessing, within the margin of error."
    yield (
        f"A linear model over all tokens and shortcuts gets {model.accuracy:.1%} right (95% "
        f"interval {model.low:.1%} to {model.high:.1%}), against {model.baseline:.1%} for always "
        "guessing the most frequent label."
    )
    alone = audit.shortcuts[1:].sort_values("accuracy", ascending=False, kind="stable")
    alone = alone[alone["low"] > model.baseline + _NOTABLE_GAIN][:_MOST_NAMED]
    rows = zip(alone["field"], alone["shortcut"], alone["accuracy"], strict=True)
    if named := [f"{_name(audit, field, name)} {share:.1%}" for field, name, share in rows]:
        yield f"Alone: {'; '.join(named)}."


def _about_the_sample(audit: Measurements) -> Iterator[str]:
    if audit.study is not None and (size := len(audit.study.corpus)) < audit.counts.n_texts:
        users = ["the model"] * (audit.shortcut_model is not None)
        if users := users + ["the count of words"] * audit.counts.has_pieces:
            yield (
                f"To fit the memory limit, {' and '.join(users)} used a random sample of {size:,} "
                f"of the {audit.counts.n_texts:,} texts."
            )


def _name(audit: Measurements, field: str, shortcut: str) -> str:
    field, shortcut = field[:_LONGEST_NAME], shortcut[: 2 * _LONGEST_NAME]
    if shortcut in ("this field alone", "metadata"):
        return field
    return f"{field}'s {shortcut}" if audit.counts.settings.fields else shortcut


def _about_words(audit: Measurements) -> Iterator[str]:
    if count := len(audit.significant):
        yield f"{count:,} {'artifact is' if count == 1 else 'artifacts are'} significant."
    elif shows_candidates(audit):
        yield "No artifact is significant in so few texts, so any words shown may be chance."
    else:
        yield "No artifact is significant."
    if (reference := audit.counts.settings.reference) is not None:
        yield f"Each label's words are compared with those of {reference[:_LONGEST_NAME]!r}."


def _about_copies(audit: Measurements) -> Iterator[str]:
    study, count = audit.study, len(audit.significant)
    if study is None or not audit.counts.n_copies or len(study.corpus) < audit.counts.n_texts:
        return
    if count:
        settings, threads = audit.counts.settings, audit.counts.threads
        corpus, tokenizer = _copies.without_copies(study), audit.counts.word_tokenizer()
        counts = count_fields(corpus, settings, tokenizer, threads)
        if (left := len(_table.significant(counts, settings, threads))) < 0.9 * count:
            yield f"Copies inflate that number: without them, it is {left:,}."
    if len(audit.texts.splits) > 1:
        splits = audit.duplicates(exact=False).groupby("first_row")["split"].nunique()
        if shared := int((splits > 1).sum()):
            yield f"Texts that are in more than one split: {shared:,}."


def figures(audit: Measurements) -> dict[str, object]:
    model = audit.shortcut_model
    return {
        "shortcut_accuracy": model and model.accuracy,
        "shortcut_accuracy_low": model and model.low,
        "shortcut_accuracy_high": model and model.high,
        "baseline": model and model.baseline,
        "n_texts": audit.counts.n_texts,
        "n_modelled": model.n_texts if model else 0,
        "n_labels": len(audit.counts.labels),
        "n_copies": audit.counts.n_copies,
        "n_conflicts": audit.counts.n_conflicts,
        "n_significant": len(audit.significant),
        "shortcuts": audit.shortcuts.to_dict("records") if model else [],
    }


def statement_facts(audit: Measurements) -> dict[str, str]:
    counts, used = audit.counts, audit.counts.settings
    facts = tokenization_facts(
        used.tokenizer, used.special_tokens, used.emojis, len(used.stopwords)
    )
    facts["Longest phrase"] = f"{used.ngrams} token{'s' * (used.ngrams > 1)}"
    facts["Least count"] = f"{used.min_count:,}"
    facts["Texts"] = f"{counts.n_texts:,}, of which {counts.n_conflicts:,} recur with other labels"
    facts["Texts by class"] = ", ".join(f"{name} {n:,}" for name, n in counts.labels.items())
    if (found := counts.predictability) is not None:
        facts["Predictability"] = (
            f"each class's top {found.top_k} artifacts give a right label to "
            f"{found.accuracy:.1%} of {found.n_held_out:,} held-out texts, and the most "
            f"frequent class to {found.baseline:.1%}"
        )
    if used.reference is not None:
        facts["Reference class"] = used.reference
    if (model := audit.shortcut_model) is not None:
        facts["Shortcut model"] = (
            f"a linear model over all tokens and shortcuts gives a right label to "
            f"{model.accuracy:.1%} of {model.n_texts:,} texts in cross-validation (95% "
            f"interval {model.low:.1%} to {model.high:.1%}), and the most frequent class to "
            f"{model.baseline:.1%}"
        )
    return facts
