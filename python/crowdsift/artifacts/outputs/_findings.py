"""What people read first: the verdict, the headline figures, and the words worth showing."""

from collections.abc import Iterator
from itertools import islice

import pandas as pd

from crowdsift.artifacts.counting import _table
from crowdsift.artifacts.counting._corpus import count_fields
from crowdsift.artifacts.outputs._statement import tokenization_facts
from crowdsift.artifacts.shortcuts._figures import is_under_chance
from crowdsift.artifacts.shortcuts._listing import Listing
from crowdsift.artifacts.shortcuts._measurements import Measurements

# Below this many texts, hardly anything can be significant, so the best candidates are shown.
_FEW_TEXTS = 100
_CLEAR_GAIN, _NOTABLE_GAIN, _UNEVEN = 0.1, 0.02, 0.05
_FURTHER_FIGURES = (
    "balanced_accuracy",
    "balanced_baseline",
    "recall",
    "gain",
    "explained_variance",
)
_MOST_NAMED, _LONGEST_NAME = 4, 40


def shows_candidates(audit: Measurements) -> bool:
    return audit.counts.n_texts < _FEW_TEXTS and audit.significant.empty


def shown_rows(audit: Measurements, k: int | None, by: str | None) -> pd.DataFrame:
    """The significant words. Only a tiny data set without any gets its strongest ones instead."""
    rows, settings, threads = audit.significant, audit.counts.settings, audit.counts.threads
    if shows_candidates(audit):
        rows = audit.as_words(_table.table_of_fields(audit.word_counts, settings, None, threads))
    rows = _table.top_by(rows, k, by or "g2")
    return rows.assign(base_rate=rows["label_count"] / audit.counts.n_texts)


def verdict(audit: Measurements) -> str:
    parts = (_about_the_model, _about_words, _about_copies, _about_the_sample)
    return " ".join(sentence for part in parts for sentence in part(audit))


def _about_the_model(audit: Measurements) -> Iterator[str]:
    if (model := audit.shortcut_model) is None:
        yield f"There is no shortcut model: {audit.obstacle}."
        return
    settings = audit.counts.settings
    is_beaten = model.low > model.baseline or model.balanced_low > model.balanced_baseline
    if is_beaten:
        amount = "much" if model.gain >= _CLEAR_GAIN else "a little"
        what = "choice" if settings.choices else "labelling"
        yield f"Shortcuts give {amount} of the {what} away."
    elif is_under_chance(model):
        yield (
            "There is no verdict, because the model does far worse than guessing. That happens "
            "when rows with different labels share a part, so name that part as a text of its own."
        )
    elif len(audit.significant):
        yield "Some words give a label away, but in too few texts to beat guessing overall."
    else:
        yield "Shortcuts do no better than guessing, within the margin of error."
    interval = f"(95% interval {model.low:.1%} to {model.high:.1%}), against {model.baseline:.1%}"
    if settings.choices:
        yield (
            f"Without understanding the question, a linear model picks the right option "
            f"{model.accuracy:.1%} of the time {interval} by chance."
        )
    else:
        if model.explained_variance is not None:
            yield (
                f"Shortcuts explain {model.explained_variance:.0%} of the variance of the scores. "
                f"Scores above {settings.median:g} count as high, and the others as low."
            )
        yield (
            f"A linear model over all tokens and shortcuts gets {model.accuracy:.1%} right "
            f"{interval} for always guessing the most frequent label."
        )
    # With labels that are about equally common, the balanced figures would only repeat the others.
    is_uneven = model.baseline > model.balanced_baseline + _UNEVEN and not settings.choices
    if is_uneven:
        recalls = sorted(model.recall.items(), key=lambda it: -it[1])[:_MOST_NAMED]
        shown = ", ".join(f"{share:.0%} of {name[:_LONGEST_NAME]!r}" for name, share in recalls)
        yield (
            f"If all labels count equally, its balanced accuracy is {model.balanced_accuracy:.1%}, "
            f"against {model.balanced_baseline:.1%}: it finds {shown}"
            f"{', and less of the others' * (len(model.recall) > _MOST_NAMED)}."
        )
    measure = "balanced_" * is_uneven
    alone = audit.shortcuts[1:].sort_values(f"{measure}accuracy", ascending=False, kind="stable")
    alone = alone[alone[f"{measure}low"] > alone[f"{measure}baseline"] + _NOTABLE_GAIN][
        :_MOST_NAMED
    ]
    rows = zip(alone["field"], alone["shortcut"], alone[f"{measure}accuracy"], strict=True)
    if named := [f"{_name(audit, field, name)} {share:.1%}" for field, name, share in rows]:
        yield f"Alone{', by balanced accuracy' * is_uneven}: {'; '.join(named)}."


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
    study, count = audit.whole_study, len(audit.significant)
    if study is None:
        return
    if count and audit.counts.n_copies and not audit.counts.settings.choices:
        settings, threads = audit.counts.settings, audit.counts.threads
        corpus, tokenizer = study.copies.distinct(), audit.counts.word_tokenizer()
        counts = count_fields(corpus, settings, tokenizer, threads)
        if (left := len(_table.significant(counts, settings, threads))) < 0.9 * count:
            yield f"Copies inflate that number: without them, it is {left:,}."
    if len(audit.texts.splits) > 1:
        listing = Listing(audit)
        splits = (
            listing.described(listing.duplicates(False)).groupby("first_row")["split"].nunique()
        )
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
        "n_copies": audit.n_copies,
        "n_conflicts": audit.n_conflicts,
        "n_significant": len(audit.significant),
        "shortcuts": audit.shortcuts.to_dict("records") if model else [],
        **{name: model and getattr(model, name) for name in _FURTHER_FIGURES},
    }


def statement_facts(audit: Measurements) -> dict[str, str]:
    counts, used = audit.counts, audit.counts.settings
    facts = tokenization_facts(
        used.tokenizer, used.special_tokens, used.emojis, len(used.stopwords)
    )
    facts["Longest phrase"] = f"{used.ngrams} token{'s' * (used.ngrams > 1)}"
    facts["Least count"] = f"{used.min_count:,}"
    facts["Texts"] = f"{counts.n_texts:,}, of which {audit.n_conflicts:,} recur with other labels"
    facts["Texts by class"] = ", ".join(f"{name} {n:,}" for name, n in counts.labels.items())
    if (found := counts.predictability) is not None:
        facts["Predictability"] = (
            f"each class's top {found.top_k} artifacts give a right label to "
            f"{found.accuracy:.1%} of {found.n_held_out:,} held-out texts, and the most "
            f"frequent class to {found.baseline:.1%}"
        )
    if used.reference is not None:
        facts["Reference class"] = used.reference
    if used.median is not None:
        facts["Scores"] = f"those above {used.median:g} are high, and the others low"
    if (model := audit.shortcut_model) is not None and used.choices:
        facts["Shortcut model"] = next(islice(_about_the_model(audit), 1, None))
    elif model is not None:
        facts["Shortcut model"] = (
            f"a linear model over all tokens and shortcuts gives a right label to "
            f"{model.accuracy:.1%} of {model.n_texts:,} texts in cross-validation (95% "
            f"interval {model.low:.1%} to {model.high:.1%}), and the most frequent class to "
            f"{model.baseline:.1%}"
        )
    return facts
