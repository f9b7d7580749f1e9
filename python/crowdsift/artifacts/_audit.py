"""The public `Audit`. It checks the arguments, and leaves the work to the parts that it holds."""

import io
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from crowdsift._data.checks import one_of, thread_count, whole_number
from crowdsift._data.frames import Frame, is_frame
from crowdsift._data.texts import text_column
from crowdsift._engine.workspace import StrPath
from crowdsift._stored.audits import migrated_state
from crowdsift.artifacts import _storage
from crowdsift.artifacts.counting import _matching, _named_columns
from crowdsift.artifacts.counting._corpus import Corpus
from crowdsift.artifacts.counting._counts import AuditCounts, Predictability
from crowdsift.artifacts.counting._labels import Labels
from crowdsift.artifacts.counting._pieces import FileTexts
from crowdsift.artifacts.counting._table import RANKING_COLUMNS, top_by
from crowdsift.artifacts.counting._texts import AuditTexts
from crowdsift.artifacts.outputs import _findings
from crowdsift.artifacts.outputs._statement import Statement, write_text
from crowdsift.artifacts.shortcuts._figures import ShortcutModel
from crowdsift.artifacts.shortcuts._listing import Listing
from crowdsift.artifacts.shortcuts._measurements import Measurements
from crowdsift.artifacts.tokenizers._tokenizers import Tokenizer
from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables import ReadSummary, atomic_path, scan_texts


class Audit:
    """The result of an audit: how often each token occurs with each label, and what that implies.

    Get one from `audit`, `audit_files` or `Audit.load`, or by adding two audits with `+`.

    Attributes:
        n_dropped: The number of rows that were left out because their text or label was missing.
        summary: For files, the numbers of rows that were `read`, `used` and `left_out`. It is
            None for other input.
        n_filtered_out: How many rows filtering dropped, if `audit_files` wrote `rows` or
            `filtered`.
        n_guarded: The number of cells in the `output` file of `audit_files` that were given a
            leading apostrophe, so that a spreadsheet does not run them as formulas.

    Example:
        >>> found = crowdsift.audit_files("examples/reviews.csv")
        >>> found
        <Audit of 24 texts, 2 labels, tokenizer 'words'>
        >>> found.top("negative", 2)["token"].tolist()
        ['refund', 'monday']
    """

    def __init__(
        self, counts: AuditCounts, texts: AuditTexts, summary: ReadSummary | None = None
    ) -> None:
        self._counts, self._texts, self._measurements = counts, texts, Measurements(counts, texts)
        self._listing = Listing(self._measurements)
        self.n_dropped, self.summary, self.n_guarded = counts.n_dropped, summary, 0
        self.n_filtered_out: int | None = None

    def __repr__(self) -> str:
        size = f"{self.n_texts:,} texts, {len(self.labels):,} labels"
        return f"<Audit of {size}, tokenizer {self._counts.settings.tokenizer!r}>"

    def _repr_html_(self) -> str:
        """What a notebook shows: the verdict, and the significant words of the first labels."""
        from crowdsift.artifacts.outputs._html import notebook_summary

        return notebook_summary(self._measurements, self.verdict)

    @property
    def n_texts(self) -> int:
        """The number of texts that were counted.

        Example:
            >>> crowdsift.audit(["Great", "Dull"], ["good", "bad"]).n_texts
            2
        """
        return self._counts.n_texts

    @property
    def n_conflicts(self) -> int:
        """The number of distinct texts that appear more than once with different labels.

        Texts are compared as `duplicates` compares them.

        Example:
            >>> crowdsift.audit(["Fine", "Fine"], ["good", "bad"]).n_conflicts
            1
        """
        return self._measurements.n_conflicts

    @property
    def labels(self) -> "pd.Series[int]":
        """The number of texts with each label.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.labels.to_dict()
            {'negative': 12, 'positive': 12}
        """
        return self._counts.labels

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each label and token that occur together, sorted by label and then by score.

        `count` is the number of texts with both, `token_count` the number with the token, and
        `label_count` the number with the label. The other columns measure how strongly the two
        are associated. `score` ranks a label's tokens from 0 to 1, and a `q_value` below 0.05
        means that the association is unlikely to be chance. docs/audit.md defines every column.
        With several fields, each has its own rows, and a last column `field` names it.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.table[["label", "token", "count", "token_count", "score"]].head(2).round(2)
                  label   token  count  token_count  score
            0  negative  refund      6            6    1.0
            1  negative  monday      5            5    0.9
        """
        return self._counts.top_rows(None)

    @property
    def predictability(self) -> Predictability | None:
        """How well the top artifacts alone predict the labels of held-out texts.

        It is None if there are too few distinct texts to hold any out. With several fields, it
        is about the last one. `shortcut_model` is the fuller measure.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.predictability.accuracy, found.predictability.baseline
            (0.5, 0.25)
        """
        return self._counts.predictability

    def top(self, label: object = None, k: int | None = 20, *, by: str = "score") -> pd.DataFrame:
        """Returns the rows of `table` for the tokens that are most associated with a label.

        Args:
            label: The label. By default, the top rows of every label are returned.
            k: The number of rows for each label, or None for all of them.
            by: The column to rank by. The highest values come first, except for `p_value` and
                `q_value`, where the lowest do.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.top("positive", 2)["token"].tolist()
            ['great', 'love']
            >>> found.top(k=1, by="g2")[["label", "token", "count"]]
                  label   token  count
            0  negative  refund      6
            1  positive   great      6
        """
        k = None if k is None else whole_number("k", k, 0)
        one_of("by", by, RANKING_COLUMNS)
        if label is not None:
            return top_by(self.table[self.table["label"] == self._counts.label(label)], k, by)
        if by == "score":
            return self._counts.top_rows(k)
        return pd.concat(self._counts.top_in_parts(k, by), ignore_index=True)

    def examples(
        self, token: str, label: object, k: int = 5, *, field: str | None = None
    ) -> pd.DataFrame:
        """Returns the first `k` texts that have both the token and the label.

        The columns are `row`, `text`, `start` and `end`. `row` is the text's position in the
        input, and `text[start:end]` is the first place where the token occurs. With several fields,
        `field` says which to search, by default the last.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.examples("monday", "negative", 1)
               row                                           text  start  end
            0   12  The kettle leaked on Monday. I want a refund.     21   27
        """
        if not isinstance(token, str):
            raise InputTypeError(f"token must be a string, not {token!r}")
        pair, k = (token, self._counts.label(label)), whole_number("k", k, 0)
        if not self._texts.sources:
            raise InputError("this audit has no texts to show: it was loaded from its counts")
        return self._measurements.examples([pair], k, field).drop(columns=["token", "label"])

    def mask(self, texts: Any, tokens: Any, *, replacement: str = "[ARTIFACT]") -> Any:
        """Replaces the chosen tokens in the texts, and leaves everything else as it is.

        Args:
            texts: Any texts. They need not be the ones that were audited.
            tokens: Rows of `table` or of `significant`, or a collection of tokens and phrases.
                Spell them as `table` does, which for many tokenizers is in lower case. A piece of
                a word masks that whole word.
            replacement: The text to put in place of each match.

        Returns:
            A Series for a Series, an Arrow column for an Arrow or Polars column, and otherwise
            a list.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.mask(["It broke on Monday."], ["monday"])
            ['It broke on [ARTIFACT].']
        """
        if isinstance(tokens, pd.DataFrame) and "word" in tokens and "token" not in tokens:
            tokens, tokenizer = tokens["word"], self._counts.word_tokenizer()
        else:
            tokenizer = self._counts.tokenizer()
        return _matching.replace_tokens(texts, tokens, replacement, tokenizer, self._counts.threads)

    def remove(self, texts: Any, tokens: Any) -> Any:
        """Works like `mask`, but deletes the tokens. The white space around them stays.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.remove(["It broke on Monday."], ["monday"])
            ['It broke on .']
        """
        return self.mask(texts, tokens, replacement="")

    @property
    def shortcut_model(self) -> ShortcutModel | None:
        """The cross-validated accuracy of a linear model over all tokens and shortcuts.

        It is None if the audit has no texts, under 10 different ones, one label or over 1,000.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.shortcut_model.baseline
            0.5
        """
        return self._measurements.shortcut_model

    @property
    def shortcuts(self) -> pd.DataFrame:
        """The accuracy of everything together, of each field alone, and of each shortcut alone.

        The columns are `field`, `shortcut`, and the attributes of `ShortcutModel`.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.shortcuts["shortcut"].tolist()
            ['everything', 'length', 'casing', 'punctuation', 'ending']
        """
        return self._measurements.shortcuts

    @property
    def shortcut_values(self) -> pd.DataFrame:
        """How often each value of a shortcut goes with each label, strongest evidence first.

        Of the `value_count` texts with the value, `count` have the label. `base_rate` is the share
        of all texts that have it.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> list(found.shortcut_values)
            ['field', 'shortcut', 'value', 'label', 'count', 'value_count', 'g2', 'q_value',
            'base_rate']
        """
        return self._measurements.shortcut_values

    def significant(self, k: int | None = 20, *, by: str = "g2") -> pd.DataFrame:
        """Returns each label's artifacts with a q-value below 0.05, as whole words.

        The columns are those of `table`, with `word` in place of `token`. If the tokenizer cuts
        words into pieces, the texts are counted again by whole words.

        Args:
            k: The most rows for each label and field, or None for all of them.
            by: The column to rank by. The default ranks by the strength of the evidence.

        Example:
            >>> texts = [f"{word} film {n}" for n in range(20) for word in ("Great", "Dull")]
            >>> found = crowdsift.audit(texts, ["good", "bad"] * 20)
            >>> found.significant()[["label", "word", "count"]]
              label   word  count
            0   bad   dull     20
            1  good  great     20
        """
        k = None if k is None else whole_number("k", k, 0)
        one_of("by", by, RANKING_COLUMNS)
        return top_by(self._measurements.significant, k, by).rename(columns={"token": "word"})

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
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> list(found.rows())
            ['row', 'text', 'label', 'probability', 'hard', 'weight', 'keep']
        """
        top_k = whole_number("top_k", top_k, 1, 2**32)
        if field is not None:
            one_of("field", field, self._counts.settings.field_names)
        return self._listing.described(self._listing.rows(field, top_k))

    def wrong_labels(self) -> pd.DataFrame:
        """Returns the rows whose label is most likely wrong, with the likeliest first.

        `suggested` is the label that the shortcut model gives to a row without training on it.
        `suggested_probability` is that label's probability, and `probability` that of the row's
        own.

        Example:
            >>> texts = [f"{word} film {n}" for n in range(20) for word in ("Great", "Dull")]
            >>> found = crowdsift.audit(texts, ["bad", "bad"] + ["good", "bad"] * 19)
            >>> found.wrong_labels()[["row", "text", "label", "suggested"]]
               row          text label suggested
            0    0  Great film 0   bad      good
        """
        return self._listing.described(self._listing.wrong_labels())

    def duplicates(self, *, exact: bool = False) -> pd.DataFrame:
        """Returns the rows whose texts recur or nearly do, with each group's rows together.

        `first_row` names the group. `exact` says that all its texts are spelled alike, and
        `conflict` that the row's text recurs with other labels. With several fields, all of them
        must match.

        Args:
            exact: By default, case, white space, most punctuation, handles and links are ignored,
                and texts that share 80% of their sequences of three words are in one group. True
                lists only the texts that are spelled alike.

        Example:
            >>> found = crowdsift.audit(["Fine!", "Dull", "fine"], [1, 0, 0])
            >>> found.duplicates()
               row   text label  first_row  exact  conflict
            0    0  Fine!     1          0  False      True
            1    2   fine     0          0  False      True
        """
        return self._listing.described(self._listing.duplicates(exact))

    def shared_with(self, test: Any) -> pd.DataFrame:
        """Returns the rows of a test split that are among the audited texts.

        Texts match as they do in `duplicates`. `row` is the position in `test`,
        `audited_row` is that of its match, and `exact` says whether they are spelled alike.

        Args:
            test: A column of texts. For an audit of several fields, a table that has them all.

        Example:
            >>> found = crowdsift.audit(["Dull", "Fine!"], ["bad", "good"])
            >>> found.shared_with(["fine", "New"])
               row  audited_row  exact  text
            0    0            1  False  fine
        """
        fields = self._counts.settings.row_fields
        if self._counts.settings.choices and is_frame(test):
            parts = FileTexts([scan_texts(test, choices={}, needs_labels=False)], {})
            return self._listing.shared_with(parts)
        if is_frame(test):
            names = self._counts.settings.fields or [self._texts.text_name]
            columns = _named_columns.text_fields(Frame(test), names)
        elif len(fields) == 1:
            columns = [text_column(test, "test", allow_null=True)]
        else:
            raise InputError(f"test must be a table with the columns {', '.join(fields)}")
        return self._listing.shared([it.fill_null("") for it in columns])

    @cached_property
    def verdict(self) -> str:
        """A few sentences that say how far shortcuts give the labels away.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> "against 50.0% for always guessing" in found.verdict
            True
        """
        return _findings.verdict(self._measurements)

    def headline(self) -> dict[str, Any]:
        """Returns the main figures as plain values. This is what `--summary` writes as JSON.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> figures = found.headline()
            >>> figures["shortcut_accuracy"] > figures["baseline"]
            True
        """
        return {"verdict": self.verdict, **_findings.figures(self._measurements)}

    def merge(self, other: "Audit") -> "Audit":
        """Returns the audit of both sets of texts together. `first + second` does the same.

        The result is exactly that of auditing all the texts at once. Both audits must have been
        made with the same tokenizer and options.

        Example:
            >>> may = crowdsift.audit(["Great film", "Dull"], ["good", "bad"])
            >>> june = crowdsift.audit(["Great cast", "Slow"], ["good", "bad"])
            >>> may.merge(june).top("good", 1)[["token", "count"]]
               token  count
            0  great      2
        """
        if not isinstance(other, Audit):
            raise InputTypeError(f"can only merge with another Audit, not {type(other).__name__}")
        counts = self._counts.merge(other._counts)
        if self._counts.folded or other._counts.folded:
            ours, theirs = self._measurements.folded, other._measurements.folded
            counts.folded = ours and theirs and ours + theirs
        return Audit(
            counts,
            self._texts.followed_by(other._texts, self.n_texts + self.n_dropped),
            self.summary + other.summary if self.summary and other.summary else None,
        )

    def __add__(self, other: "Audit") -> "Audit":
        return self.merge(other) if isinstance(other, Audit) else NotImplemented

    def save(self, path: StrPath) -> None:
        """Writes the counts to a Parquet file, which `Audit.load` reads.

        The file holds counts of tokens and hashes of texts, and no text.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.save("counts.parquet")
        """
        with atomic_path(path) as partial, partial.open("wb") as file:
            _storage.write(file, self._counts, self._measurements.folded, is_private=False)

    def __getstate__(self) -> dict[str, Any]:
        """Holds only the counts file and plain values, so that private classes can change."""
        _storage.write(
            counts := io.BytesIO(), self._counts, self._measurements.folded, is_private=True
        )
        # Texts in files are not pickled, because the files may change or disappear.
        held = all(isinstance(parts, list) for _, parts in self._texts.sources)
        parts = list(self._texts) if held else []
        return {
            "counts": counts.getvalue(),
            "texts": [
                (it.texts, it.rows, it.labels.names, it.labels.offsets, it.labels.codes)
                for it in parts
            ],
            "tokenizer": self._counts.known_tokenizer and vars(self._counts.known_tokenizer),
            "summary": self.summary and vars(self.summary),
            "n_jobs": self._counts.n_jobs,
            "file_names": list(self._texts.file_names),
            "more_columns": [it.more for it in parts],
            "splits": self._texts.splits,
            "text_name": self._texts.text_name,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrated_state(state)
        parts = [
            Corpus(texts, Labels(*labels).with_plain_numbers(), rows, tuple(own))
            for (texts, rows, *labels), own in zip(
                state["texts"], state["more_columns"], strict=True
            )
        ]
        about = state["file_names"], state["text_name"], state["splits"]
        texts = AuditTexts([(0, parts)] if parts else [], *about)
        tokenizer = state["tokenizer"] and Tokenizer(**state["tokenizer"])
        counts = _storage.read(io.BytesIO(state["counts"]), tokenizer, state["n_jobs"])
        Audit.__init__(self, counts, texts, state["summary"] and ReadSummary(**state["summary"]))

    @classmethod
    def load(cls, path: StrPath, *, tokenizer: Any = None, n_jobs: int | None = None) -> "Audit":
        """Reads an audit that `save` wrote. It has no texts, so it cannot give `examples`.

        Args:
            path: The saved file.
            tokenizer: The tokenizer that the audit was made with. Only `mask` and `remove` need
                it, and only if it cannot be loaded by its name, as is the case for a callable.
            n_jobs: The number of threads. By default, all cores are used.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> found.save("counts.parquet")
            >>> crowdsift.Audit.load("counts.parquet")
            <Audit of 24 texts, 2 labels, tokenizer 'words'>
        """
        thread_count(n_jobs)
        counts = _storage.read(path, None, n_jobs)
        if tokenizer is not None:
            counts.restore_tokenizer(tokenizer)
        return cls(counts, AuditTexts())

    def statement(
        self,
        *,
        top_k: int = 20,
        output_format: Literal["md", "txt", "tex", "tsv"] = "md",
        definitions: Mapping[Any, str] | None = None,
        path: StrPath | None = None,
        by: str = "score",
        raw: bool = False,
    ) -> str:
        """Returns an artifacts statement, a short document to publish with a data set.

        It lists each label's top tokens, each label's definition, and the method that was used
        (Ramponi and Tonelli 2022).

        Args:
            top_k: The number of tokens for each label.
            output_format: "md" for Markdown, "txt" for plain text or "tex" for LaTeX. "tsv"
                gives only the table of top tokens.
            definitions: The definition of each label. Others get a placeholder to fill in.
            path: A file to write the statement to as well.
            by: The column of `table` to rank the tokens by.
            raw: In "tsv", a cell that a spreadsheet would run as a formula gets a leading
                apostrophe. True turns that off.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> print(found.statement(top_k=1, output_format="tsv"))
            label     rank  token   score  count  token_count  q_value
            negative  1     refund  1.0    6      6            0.69
            positive  1     great   1.0    6      6            0.69
        """
        given = definitions or {}
        defined = {self._counts.label(label): str(text) for label, text in given.items()}
        rows = self.top(k=whole_number("top_k", top_k, 1), by=by)
        labels = [it for it in self.labels.index if it != self._counts.settings.reference]
        facts = _findings.statement_facts(self._measurements)
        text = Statement.of_table(rows, labels, by, facts, defined).render(
            output_format, guard=not raw
        )
        if path is not None:
            write_text(text, path)
        return text

    def report(self, path: StrPath | None = None, *, by: str | None = None) -> str:
        """Returns a self-contained HTML page: the verdict, and significant words with examples.

        It needs the extra `crowdsift[report]`. If the audit has no texts, as after `Audit.load`,
        the page has no examples.

        Args:
            path: A file to write the page to as well. It appears only once it is complete.
            by: The column of `table` to rank the words by. The default is the evidence, `g2`.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv")
            >>> page = found.report("audit.html")
            >>> "<mark>Monday</mark>" in page
            True
        """
        from crowdsift.artifacts.outputs._html import report_page

        page = report_page(self._measurements, self.verdict, by)
        if path is not None:
            write_text(page, path)
        return page


def shown_rows(audit: Audit, k: int | None, by: str | None) -> pd.DataFrame:
    return _findings.shown_rows(audit._measurements, k, by)
