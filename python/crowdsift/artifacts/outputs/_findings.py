"""What people read first: the verdict, the headline figures, and the words worth showing."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from crowdsift.artifacts.counting import _table
from crowdsift.artifacts.shortcuts import _words
from crowdsift.artifacts.shortcuts._measurements import Measured

# Below this many texts, hardly anything can be significant, so the best candidates are shown.
_FEW_TEXTS = 100
_CLEAR_GAIN, _NOTABLE_GAIN = 0.1, 0.02
_MOST_NAMED, _LONGEST_NAME = 4, 40


def shows_candidates(audit: Measured) -> bool:
    return audit.n_texts < _FEW_TEXTS and audit._significant.empty


def shown_rows(audit: Measured, k: int | None, by: str | None) -> pd.DataFrame:
    """The significant words. Only a tiny data set without any gets its strongest ones instead."""
    rows, settings = audit._significant, audit._settings
    if shows_candidates(audit):
        tables = [_table.table_of(it, settings, None, audit._threads) for it in audit._word_counts]
        rows = audit._as_words(_table.stacked(tables, settings.fields))
    return _table.top_by(rows, k, by or "g2")


def verdict(audit: Measured) -> str:
    parts = (_about_the_model, _about_words, _about_copies, _about_the_sample)
    return " ".join(sentence for part in parts for sentence in part(audit))


def _about_the_model(audit: Measured) -> Iterator[str]:
    if (model := audit.shortcut_model) is None:
        yield f"There is no shortcut model: {audit._obstacle}."
        return
    if model.low > model.baseline:
        is_clear = model.accuracy - model.baseline >= _CLEAR_GAIN
        yield f"Shortcuts give {'much' if is_clear else 'a little'} of the labelling away."
    elif len(audit._significant):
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
    if named := [f"{_name(audit, it)} {it['accuracy']:.1%}" for it in alone.to_dict("records")]:
        yield f"Alone: {'; '.join(named)}."


def _about_the_sample(audit: Measured) -> Iterator[str]:
    if audit._study is not None and (size := len(audit._study.corpus)) < audit.n_texts:
        users = ["the model"] * (audit.shortcut_model is not None)
        if users := users + ["the count of words"] * audit._has_pieces:
            yield (
                f"To fit the memory limit, {' and '.join(users)} used a random sample of {size:,} "
                f"of the {audit.n_texts:,} texts."
            )


def _name(audit: Measured, row: dict[Any, Any]) -> str:
    field, shortcut = row["field"][:_LONGEST_NAME], row["shortcut"][: 2 * _LONGEST_NAME]
    if shortcut in ("this field alone", "metadata"):
        return str(field)
    return f"{field}'s {shortcut}" if audit._settings.fields else str(shortcut)


def _about_words(audit: Measured) -> Iterator[str]:
    if count := len(audit._significant):
        yield f"{count:,} {'artifact is' if count == 1 else 'artifacts are'} significant."
    elif shows_candidates(audit):
        yield "No artifact is significant in so few texts, so any words shown may be chance."
    else:
        yield "No artifact is significant."
    if (reference := audit._settings.reference) is not None:
        yield f"Each label's words are compared with those of {reference[:_LONGEST_NAME]!r}."


def _about_copies(audit: Measured) -> Iterator[str]:
    study, count = audit._study, len(audit._significant)
    if study is None or not audit._n_copies:
        return
    if count and len(study.corpus) == audit.n_texts:
        corpus, settings = _words.without_copies(study), audit._settings
        counts = _words.count_fields(corpus, settings, audit._word_tokenizer(), audit._threads)
        if (left := len(_words.significant_rows(counts, settings, audit._threads))) < 0.9 * count:
            yield f"Copies inflate that number: without them, it is {left:,}."
    if len(audit._splits) > 1 and len(study.corpus) == audit.n_texts:
        splits = audit.duplicates().groupby("first_row")["split"].nunique()
        if shared := int((splits > 1).sum()):
            yield f"Texts that are in more than one split: {shared:,}."


def figures(audit: Measured) -> dict[str, Any]:
    model = audit.shortcut_model
    return {
        "shortcut_accuracy": model and model.accuracy,
        "shortcut_accuracy_low": model and model.low,
        "shortcut_accuracy_high": model and model.high,
        "baseline": model and model.baseline,
        "n_texts": audit.n_texts,
        "n_modelled": model.n_texts if model else 0,
        "n_labels": len(audit.labels),
        "n_copies": audit._n_copies,
        "n_conflicts": audit.n_conflicts,
        "n_significant": len(audit._significant),
        "shortcuts": audit.shortcuts.to_dict("records") if model else [],
    }
