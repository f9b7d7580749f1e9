"""`audit`, for texts that are in memory."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal

from crowdsift._data.checks import one_of, thread_count
from crowdsift._data.frames import Frame
from crowdsift._data.label_spelling import label_spellings
from crowdsift.artifacts._audit import Audit
from crowdsift.artifacts.counting import _named_columns
from crowdsift.artifacts.counting._choices import starts_of
from crowdsift.artifacts.counting._corpus import Corpus, FieldCounters, corpus_of
from crowdsift.artifacts.counting._counts import AuditCounts
from crowdsift.artifacts.counting._fingerprints import Fingerprints, SortedRun
from crowdsift.artifacts.counting._scores import median_of, split_at
from crowdsift.artifacts.counting._settings import check_options
from crowdsift.artifacts.counting._texts import AuditTexts
from crowdsift.artifacts.outputs._warnings import check_and_warn
from crowdsift.artifacts.tokenizers._tokenizers import WORDS
from crowdsift.errors import InputError, InputTypeError


def audit(
    texts: Any,
    labels: Any = None,
    *,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    metadata: str | Sequence[str] | None = None,
    chosen: str | None = None,
    rejected: str | None = None,
    options: str | Sequence[str] | None = None,
    numeric: bool | None = None,
    reference: object = None,
    exact_labels: bool | None = None,
    tokenizer: Any = WORDS,
    ngrams: int = 1,
    min_count: int = 1,
    stopwords: str | Collection[str] | None = None,
    special_tokens: Collection[str] = (),
    emojis: Literal["keep", "merge", "plain"] = "keep",
    missing: Literal["raise", "drop"] = "raise",
    n_jobs: int | None = None,
) -> Audit:
    """Finds lexical artifacts: the tokens and phrases that give a label away.

    A model can learn such tokens as a shortcut, in place of the real task. All labels are audited
    in one pass over the texts.

    Args:
        texts: A sequence, Series, or Arrow or Polars column of strings. Or a whole table: a
            DataFrame, an Arrow table, a Hugging Face `Dataset`, or a `DatasetDict`, whose splits
            are audited together.
        labels: Each text's label or list of labels, in the same order as `texts`. Labels are
            compared as strings. Omit them for a table.
        text: The table's column of texts, by default "text". Several, such as a premise and a
            hypothesis, are counted apart.
        label: The table's column of labels, by default "label".
        metadata: The table's columns that should not give the label away, such as the annotator.
        chosen, rejected: The table's columns with the two sides of preference pairs. Each holds
            texts or lists of chat messages. `text` then names the prompt, if there is one.
        options: For multiple choice, the column with each question's list of options, or a column
            for each option. `label` then names the right one, by its place, letter or text.
        numeric: Whether the labels are scores. By default they are if they are over 11 different
            numbers that do not look like the numbers of classes.
        reference: A label to compare each other label with, in place of all the remaining texts.
        exact_labels: True compares the labels exactly as they are. By default, "Spam" and "spam"
            are one label and "spam,ads" may be a list, and a doubt such as "a" and "A" is an error.
            False takes "a" and "A" for one label, and a doubtful list for a name.
        tokenizer: How texts are split into tokens. Give the name or folder of a Hugging Face
            tokenizer, a tokenizer object, or a function from a string to a list of strings.
            The default, "words", splits into lower-cased words, and needs no download.
        ngrams: The longest phrase to count, from 1 to 3 tokens.
        min_count: The table leaves out a token and label that occur together in fewer texts than
            this. The figures in the other rows do not change.
        stopwords: Words to leave out: a collection, or a language code such as "en" for the list
            in the stopwordsiso package. Case is ignored, as are the marks `Ġ` and `▁` that some
            tokenizers put at the start of a word.
        special_tokens: Strings that the tokenizer must never split, such as "[URL]".
        emojis: "keep" makes each emoji a token, "merge" counts them all as `[EMOJI]`, and
            "plain" leaves them to the tokenizer.
        missing: What to do with a row whose text or label is null. "raise" stops with an error,
            and "drop" leaves the row out and counts it in `n_dropped`.
        n_jobs: The number of threads. By default, all cores are used. The result is the same for
            any number.

    Example:
        >>> data = pd.read_csv("examples/reviews.csv")
        >>> found = crowdsift.audit(data["text"], data["label"])
        >>> found.top("negative", 2)[["token", "count", "token_count"]]
            token  count  token_count
        0  refund      6            6
        1  monday      5            5
    """
    threads, drop = thread_count(n_jobs), one_of("missing", missing, ("raise", "drop")) == "drop"
    fields = _named_columns.names_of("text", text) or ("text",)
    extra = _named_columns.names_of("metadata", metadata)
    parts: dict[object, tuple[Corpus, int]] = {}
    choices, has_choices = {"chosen": chosen, "rejected": rejected, "options": options}, False
    if labels is not None:
        if any(it is not None for it in (text, label, metadata, *choices.values())):
            raise InputTypeError("text, label and metadata name a table's columns: omit labels")
        parts[None] = corpus_of(texts, labels, drop_missing=drop)
    elif (tables := _named_columns.splits_of(texts)) is None:
        raise InputTypeError("give the texts and their labels, or a table and its columns' names")
    else:
        asked = {"text": text, "label": label, "metadata": metadata}
        label = "label" if label is None else label
        if label in (*fields, *extra):
            raise InputError(f"the label's column {label!r} cannot also be a text or metadata")
        for name, table in tables.items():
            frame = Frame(table)
            try:
                questions = _named_columns.questions_of(frame, asked, choices, drop)
                has_choices = questions is not None
                parts[name] = questions or _named_columns.corpus_of_frame(
                    frame, fields, label, extra, drop
                )
            except InputError as error:
                raise error if name is None else InputError(f"split {name!r}: {error}") from None
    settings, loaded = check_options(
        tokenizer, ngrams, min_count, stopwords, special_tokens, emojis
    )
    settings = settings.for_columns(fields[:1] if has_choices else fields, extra, reference)
    corpora, splits, rows = [], dict[str, int](), 0
    labelled = [corpus.labels for corpus, _ in parts.values()]
    counts = sum((Counter(it.counts()) for it in labelled), Counter[str]())
    has_lists = any(len(it.codes) > len(it) for it in labelled)
    total, numeric = (
        sum(map(len, labelled)),
        False if reference is not None or has_choices else numeric,
    )
    median = median_of(counts, total, str(label or getattr(labels, "name", "")), numeric)
    settings = replace(settings, choices=has_choices, median=median)
    spellings = (
        label_spellings(counts, total, exact_labels, has_lists=has_lists) if median is None else {}
    )
    for name, (corpus, dropped) in parts.items():
        corpus = split_at(replace(corpus, labels=corpus.labels.respelled(spellings)), median)
        corpora.append(replace(corpus, rows=corpus.rows + rows) if rows else corpus)
        splits |= {} if name is None else {str(name): rows}
        rows += dropped + (len(starts_of(corpus)) - 1 if has_choices else len(corpus))
    counters = FieldCounters(settings, loaded, threads)
    prints = Fingerprints(map(SortedRun.of, counters.count(corpora)))
    dropped = sum(it for _, it in parts.values())
    found = Audit(
        AuditCounts(counters.finish(), prints, settings, dropped, loaded, n_jobs),
        AuditTexts([(0, corpora)], text_name=fields[0], splits=splits),
    )
    check_and_warn(found._measurements)
    return found
