"""The part of an `Audit` that needs the rows: the shortcut model, remedies and copies."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.checks import one_of, whole_number
from crowdsift._data.texts import text_column
from crowdsift.artifacts.counting import _named_columns as _frames
from crowdsift.artifacts.counting import _table
from crowdsift.artifacts.counting._corpus import Corpus
from crowdsift.artifacts.counting._counts import Counted
from crowdsift.artifacts.counting._sample import RowSample
from crowdsift.artifacts.shortcuts import _copies, _words
from crowdsift.artifacts.shortcuts._model import ShortcutModel, ShortcutStudy
from crowdsift.errors import InputError

NO_TEXTS = "it needs the texts, which this audit does not hold, or whose files have changed"
_SHORTCUT_COLUMNS = ["field", "shortcut", "accuracy", "low", "high", "baseline", "n_texts"]


class Measured(Counted):
    @cached_property
    def shortcut_model(self) -> ShortcutModel | None:
        """The cross-validated accuracy of a linear model over all tokens and shortcuts.

        It is None if the audit has no texts, under 10 different ones, one label or over 1,000.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.shortcut_model.baseline
            0.5
        """
        return None if self._obstacle else self._modelled().fit().figures

    @cached_property
    def shortcuts(self) -> pd.DataFrame:
        """The accuracy of everything together, of each field alone, and of each shortcut alone.

        The columns are `field`, `shortcut`, and the attributes of `ShortcutModel`.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.shortcuts["shortcut"].tolist()
            ['everything', 'length', 'casing', 'punctuation', 'ending']
        """
        study = self._modelled()
        rows = [("", "everything", *asdict(study.fit().figures).values())]
        for field in study.fields if len(study.corpus.columns) > 1 else ():
            rows.append((field, "this field alone", *asdict(study.fit(field).figures).values()))
        for it in study.shortcuts:
            rows.append((it.fields[0], it.name, *asdict(study.fit_shortcut(it).figures).values()))
        return pd.DataFrame(rows, columns=_SHORTCUT_COLUMNS)

    @cached_property
    def shortcut_values(self) -> pd.DataFrame:
        """How often each value of a shortcut goes with each label, strongest evidence first.

        Of the `value_count` texts with the value, `count` have the label.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> list(found.shortcut_values)
            ['field', 'shortcut', 'value', 'label', 'count', 'value_count', 'g2', 'q_value']
        """
        return _words.shortcut_values(self._modelled())

    def significant(self, k: int | None = 20, *, by: str = "g2") -> pd.DataFrame:
        """Returns each label's artifacts with a q-value below 0.05, as whole words.

        The columns are those of `table`, with `word` in place of `token`. If the tokenizer cuts
        words into pieces, the texts are counted again by whole words.

        Args:
            k: The most rows for each label and field, or None for all of them.
            by: The column to rank by. The default ranks by the strength of the evidence.

        Example:
            >>> texts = [f"{word} film {n}" for n in range(20) for word in ("Great", "Dull")]
            >>> found = crowdsift.audit(texts, ["good", "bad"] * 20, tokenizer="words")
            >>> found.significant()[["label", "word", "count"]]
              label   word  count
            0   bad   dull     20
            1  good  great     20
        """
        k = None if k is None else whole_number("k", k, 0)
        one_of("by", by, _table.RANKING_COLUMNS)
        return _table.top_by(self._significant, k, by).rename(columns={"token": "word"})

    def rows(self, *, field: str | None = None, top_k: int = 20) -> pd.DataFrame:
        """Returns every audited row with how easy it is, and with two remedies for shortcuts.

        After `row`, the texts and the label, the columns are:

        - `probability`: what the shortcut model gave to the row's label, without training on it.
        - `hard`: whether that model got the row wrong.
        - `weight`: a weight for training, which is low for easy rows.
        - `keep`: whether z-filtering (Wu et al. 2022) keeps the row.

        Args:
            field: Use only this field's shortcuts, such as those of the hypothesis.
            top_k: How many features of each label the filter acts on at a time. More drops more.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> list(found.rows())
            ['row', 'text', 'label', 'probability', 'hard', 'weight', 'keep']
        """
        top_k = whole_number("top_k", top_k, 1, 2**32)
        if field is not None:
            one_of("field", field, self._settings.field_names)
        self._with_all_rows()
        study = self._modelled()
        fit = study.fit(field)
        results = {"probability": fit.probabilities, "hard": ~fit.is_right}
        results |= {"weight": study.weights(field), "keep": study.filter(field, top_k)}
        return self._described(pd.DataFrame(results))

    def duplicates(self, *, exact: bool = False) -> pd.DataFrame:
        """Returns the rows whose texts occur more than once, with each group's rows together.

        `first_row` names the group. `exact` says that all its texts are spelled alike, and
        `conflict` that its labels differ. With several fields, all of them must match.

        Args:
            exact: By default, case, punctuation and white space are ignored. True counts them.

        Example:
            >>> found = crowdsift.audit(["Fine!", "Dull", "fine"], [1, 0, 0], tokenizer="words")
            >>> found.duplicates()
               row   text label  first_row  exact  conflict
            0    0  Fine!     1          0  False      True
            1    2   fine     0          0  False      True
        """
        return self._described(_copies.duplicates(self._with_all_rows(), exact))

    def shared_with(self, test: Any) -> pd.DataFrame:
        """Returns the rows of a test split that are among the audited texts.

        Case, punctuation and white space are ignored. `row` is the position in `test`,
        `audited_row` is that of its match, and `exact` says whether they are spelled alike.

        Args:
            test: A column of texts. For an audit of several fields, a table that has them all.

        Example:
            >>> found = crowdsift.audit(["Dull", "Fine!"], ["bad", "good"], tokenizer="words")
            >>> found.shared_with(["fine", "New"])
               row  audited_row  exact  text
            0    0            1  False  fine
        """
        fields = self._settings.field_names
        if _frames.column_names(test) is not None:
            columns = _frames.text_fields(test, self._settings.fields or [self._text_name])
        elif len(fields) == 1:
            columns = [text_column(test, "test", allow_null=True)]
        else:
            raise InputError(f"test must be a table with the columns {', '.join(fields)}")
        columns = [it.fill_null("") for it in columns]
        found = _copies.shared(self._with_all_rows(), columns)
        for name, texts in zip(fields, columns, strict=True):
            found[_unused(name, found)] = texts.take(found["row"].to_numpy()).to_pandas()
        return found

    def _described(self, results: pd.DataFrame) -> pd.DataFrame:
        """Puts each row's number and content before the results, whose index is the position."""
        study, places = self._with_all_rows(), results.index.to_numpy()
        columns: dict[str, Any] = {"row": study.corpus.rows[places]}
        if self._splits:
            names, starts = np.array(list(self._splits), object), list(self._splits.values())
            columns["split"] = names[np.searchsorted(starts, columns["row"], "right") - 1]
        content = (*study.fields, *self._settings.metadata)
        for name, cells in zip(content, study.corpus.columns, strict=True):
            columns[_unused(name, [*columns, "label", *results])] = cells.take(places).to_pandas()
        labels = study.labels.names.take(study.labels.codes)
        if len(labels) == len(study.labels):
            columns["label"] = labels.take(places).to_pandas()
        else:
            lists = pa.LargeListArray.from_arrays(study.labels.offsets, labels)
            columns["label"] = pd.Series(lists.take(places).to_pylist(), dtype=object)
        return pd.concat([pd.DataFrame(columns), results.reset_index(drop=True)], axis=1)

    @property
    def _study_memory(self) -> int:
        """What the rows and their features may take. The model's weights take a quarter as much."""
        return self._spare_memory // 2

    def _sample(self, memory: int) -> Corpus | None:
        """The rows that fit the memory, or None if some of the audited texts are gone."""
        sample = self._piped or RowSample(memory, self._settings.ngrams)
        try:
            for part in () if self._piped else self._texts():
                sample.add(part)
        except (InputError, OSError):
            # The files were read once, so they have changed since. The counts still hold.
            return None
        return sample.finish(len(self.labels)) if sample.seen == self.n_texts > 0 else None

    @cached_property
    def _study(self) -> ShortcutStudy | None:
        if (corpus := self._sample(self._study_memory)) is None:
            return None
        memory = self._study_memory // 4
        return ShortcutStudy(corpus, self._settings, self._tokenizer(), self._threads, memory)

    @property
    def _obstacle(self) -> str | None:
        if self._study is None:
            return NO_TEXTS if self.n_texts else "there are no texts"
        return self._study.obstacle

    def _modelled(self) -> ShortcutStudy:
        if self._obstacle or self._study is None:
            raise InputError(f"there is no shortcut model: {self._obstacle}")
        return self._study

    def _with_all_rows(self) -> ShortcutStudy:
        if self._study is None:
            raise InputError(f"the rows cannot be listed: {self._obstacle}")
        if (fitting := len(self._study.corpus)) < self.n_texts:
            raise InputError(
                f"the rows cannot be listed, because only {fitting:,} of the {self.n_texts:,} fit "
                "the memory limit: raise it, or audit the data in parts"
            )
        return self._study

    @cached_property
    def _word_counts(self) -> list[_core.TokenCounts]:
        if self._study is None or not self._has_pieces:
            return self._counts
        corpus, tokenizer = self._study.corpus, self._word_tokenizer()
        return _words.count_fields(corpus, self._settings, tokenizer, self._threads)

    def _as_words(self, rows: pd.DataFrame) -> pd.DataFrame:
        return _words.without_pieces(rows) if self._has_pieces and not self._study else rows

    @cached_property
    def _significant(self) -> pd.DataFrame:
        rows = _words.significant_rows(self._word_counts, self._settings, self._threads)
        return self._as_words(rows)


def _unused(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name
