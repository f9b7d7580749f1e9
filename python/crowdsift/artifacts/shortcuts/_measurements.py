"""What takes an audit's texts as well as its counts. Each part is computed on first use."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.checks import one_of
from crowdsift._data.texts import to_buffers
from crowdsift.artifacts.counting import _table
from crowdsift.artifacts.counting._choices import CHOSEN
from crowdsift.artifacts.counting._corpus import Corpus, count_fields
from crowdsift.artifacts.counting._counts import AuditCounts
from crowdsift.artifacts.counting._fingerprints import FingerprintArray, Fingerprints
from crowdsift.artifacts.counting._matching import find_examples
from crowdsift.artifacts.counting._sample import RowSample
from crowdsift.artifacts.counting._texts import AuditTexts
from crowdsift.artifacts.shortcuts._choice_model import ChoiceStudy
from crowdsift.artifacts.shortcuts._copies import Copies
from crowdsift.artifacts.shortcuts._figures import ShortcutModel
from crowdsift.artifacts.shortcuts._model import ShortcutStudy
from crowdsift.errors import InputError

NO_TEXTS = "it needs the texts, which this audit does not hold, or whose files have changed"


@dataclass(frozen=True, eq=False)
class Measurements:
    counts: AuditCounts
    texts: AuditTexts

    @cached_property
    def shortcut_model(self) -> ShortcutModel | None:
        return None if self.obstacle else self.modelled().fit().figures

    @cached_property
    def shortcuts(self) -> pd.DataFrame:
        study = self.modelled()
        fits = [("", "everything", study.fit()), *study.alone()]
        rows = pd.DataFrame(
            {"field": it, "shortcut": name, **asdict(fit.figures)} for it, name, fit in fits
        )
        unused = ["recall"] + ["explained_variance"] * (self.counts.settings.median is None)
        return rows.drop(columns=unused)

    @cached_property
    def folded(self) -> Fingerprints | None:
        """None if they were not saved, and some of the texts are gone."""
        counts, sizes = self.counts, list[int]()
        if counts.folded is None and "study" in vars(self) and self.whole_study is not None:
            return Fingerprints.of([self.whole_study.copies.fingerprints()], None)

        def arrays() -> Iterator[FingerprintArray]:
            for part in self.texts:
                sizes.append(len(part))
                yield Copies.of(part, counts.settings, counts.threads).fingerprints()

        if counts.folded is None:
            with suppress(InputError, OSError):
                found = Fingerprints.of(arrays(), self.texts.temp_dir)
                return found if sum(sizes) == counts.n_texts else None
        return counts.folded

    @property
    def n_conflicts(self) -> int:
        return (self.folded or self.counts.fingerprints).conflicts

    @property
    def n_copies(self) -> int:
        """For choices, these are whole questions, because many options recur by design."""
        if self.counts.settings.choices and self.folded:
            return int(self.counts.labels.get(CHOSEN, 0)) - self.folded.distinct
        return self.counts.n_copies

    @cached_property
    def shortcut_values(self) -> pd.DataFrame:
        """The audit's table, with the categories of each shortcut in place of tokens."""
        study = self.modelled()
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
        table = pd.concat(tables, ignore_index=True).sort_values(
            "g2", ascending=False, kind="stable"
        )
        shown = ["field", "shortcut", "value", "label", "count", "value_count", "g2", "q_value"]
        table = table.rename(columns=names)[shown].assign(base_rate=table["label_count"] / rows)
        return table.reset_index(drop=True)

    def examples(
        self,
        pairs: Sequence[tuple[str, str]],
        k: int,
        field: str | None = None,
        words: bool = False,
    ) -> pd.DataFrame:
        """Finds examples of many (token, label) pairs in one pass over the texts."""
        fields = self.counts.settings.field_names
        number = len(fields) - 1 if field is None else fields.index(one_of("field", field, fields))
        texts = (part.field(number) for part in self.texts)
        tokenizer = self.counts.word_tokenizer() if words else self.counts.tokenizer()
        return find_examples(texts, pairs, k, tokenizer, self.counts.threads)

    @property
    def study_memory(self) -> int:
        """What the rows and their features may take. The model's weights take a quarter as much."""
        return self.counts.spare_memory // 2

    def sample(self, memory: int) -> Corpus | None:
        """The rows that fit the memory, or None if some of the audited texts are gone."""
        sample = RowSample(memory, self.counts.settings.ngrams)
        try:
            for part in self.texts:
                sample.add(part)
        except (InputError, OSError):
            # The files were read once, so they have changed since. The counts still hold.
            return None
        is_complete = sample.seen == self.counts.n_texts > 0
        return sample.finish(len(self.counts.labels)) if is_complete else None

    @cached_property
    def study(self) -> ShortcutStudy | None:
        return None if (corpus := self.sample(self.study_memory)) is None else self.study_of(corpus)

    def study_of(self, corpus: Corpus) -> ShortcutStudy:
        counts, memory = self.counts, self.study_memory // 4
        kind = ChoiceStudy if counts.settings.choices else ShortcutStudy
        return kind(corpus, counts.settings, counts.tokenizer(), counts.threads, memory)

    @property
    def obstacle(self) -> str | None:
        if self.study is None:
            return NO_TEXTS if self.counts.n_texts else "there are no texts"
        return self.study.obstacle

    def modelled(self) -> ShortcutStudy:
        if self.obstacle or self.study is None:
            raise InputError(f"there is no shortcut model: {self.obstacle}")
        return self.study

    @property
    def whole_study(self) -> ShortcutStudy | None:
        """The study, if it has all rows."""
        is_whole = self.study is not None and len(self.study.corpus) == self.counts.n_texts
        return self.study if is_whole else None

    @cached_property
    def word_counts(self) -> list[_core.TokenCounts]:
        if self.study is None or not self.counts.has_pieces:
            return self.counts.by_field
        corpus, tokenizer = self.study.corpus, self.counts.word_tokenizer()
        return count_fields(corpus, self.counts.settings, tokenizer, self.counts.threads)

    def as_words(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The best that counts alone allow: no token that continues a word, and no marks."""
        if not self.counts.has_pieces or self.study:
            return rows
        tokens = pa.array(rows["token"], pa.large_string())
        is_whole = pc.invert(pc.match_substring_regex(tokens, r"(^| )##."))
        if pc.match_substring_regex(tokens, "^[Ġ▁]").true_count:
            is_whole = pc.match_substring_regex(tokens, r"^[Ġ▁]\S+( [Ġ▁]\S+)*$")
        words = pc.replace_substring_regex(tokens, "[Ġ▁]", "").to_numpy(zero_copy_only=False)
        return rows.assign(token=words).loc[np.asarray(is_whole)]

    @cached_property
    def significant(self) -> pd.DataFrame:
        rows = _table.significant(self.word_counts, self.counts.settings, self.counts.threads)
        return self.as_words(rows)
