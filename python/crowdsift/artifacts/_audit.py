"""The `Audit`: how it is merged, stored and shared. Its base classes hold its results."""

import io
from collections.abc import Mapping
from functools import cached_property
from typing import Any, BinaryIO, Literal

from crowdsift._data.checks import one_of, thread_count, whole_number
from crowdsift._data.label_spelling import case_may_matter, label_key
from crowdsift._engine.workspace import StrPath
from crowdsift.artifacts import _storage
from crowdsift.artifacts.counting._corpus import Corpus
from crowdsift.artifacts.counting._table import RANKING_COLUMNS
from crowdsift.artifacts.outputs import _findings
from crowdsift.artifacts.outputs._statement import Statement, tokenization_facts, write_text
from crowdsift.artifacts.shortcuts._measurements import Measured
from crowdsift.artifacts.tokenizers._tokenizers import Tokenizer
from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables import ReadSummary, atomic_path


class Audit(Measured):
    """The result of an audit: how often each token occurs with each label, and what that implies.

    Get one from `audit`, `audit_files` or `Audit.load`, or by adding two audits with `+`.

    Attributes:
        n_dropped: The number of rows that were left out because their text or label was missing.
        summary: For files, the numbers of rows that were `read`, `used` and `left_out`. It is
            None for other input.
        n_guarded: The number of cells in the `output` file of `audit_files` that were given a
            leading apostrophe, so that a spreadsheet does not run them as formulas.

    Example:
        >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
        >>> found
        <Audit of 24 texts, 2 labels, tokenizer 'words'>
        >>> found.top("negative", 2)["token"].tolist()
        ['refund', 'monday']
    """

    def __repr__(self) -> str:
        size = f"{self.n_texts:,} texts, {len(self.labels):,} labels"
        return f"<Audit of {size}, tokenizer {self._settings.tokenizer!r}>"

    def _repr_html_(self) -> str:
        """What a notebook shows: the verdict, and the significant words of the first labels."""
        from crowdsift.artifacts.outputs._html import notebook_summary

        return notebook_summary(self)

    @cached_property
    def verdict(self) -> str:
        """A few sentences that say how far shortcuts give the labels away.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> "against 50.0% for always guessing" in found.verdict
            True
        """
        return _findings.verdict(self)

    def headline(self) -> dict[str, Any]:
        """Returns the main figures as plain values. This is what `--summary` writes as JSON.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> figures = found.headline()
            >>> figures["shortcut_accuracy"] > figures["baseline"]
            True
        """
        return {"verdict": self.verdict, **_findings.figures(self)}

    def merge(self, other: "Audit") -> "Audit":
        """Returns the audit of both sets of texts together. `first + second` does the same.

        The result is exactly that of auditing all the texts at once. Both audits must have been
        made with the same tokenizer and options.

        Example:
            >>> may = crowdsift.audit(["Great film", "Dull"], ["good", "bad"], tokenizer="words")
            >>> june = crowdsift.audit(["Great cast", "Slow"], ["good", "bad"], tokenizer="words")
            >>> may.merge(june).top("good", 1)[["token", "count"]]
               token  count
            0  great      2
        """
        if not isinstance(other, Audit):
            raise InputTypeError(f"can only merge with another Audit, not {type(other).__name__}")
        self._settings.require_same(other._settings, "merge")
        own = {label_key(it): it for it in self.labels.index.difference(other.labels.index)}
        for label in other.labels.index.difference(self.labels.index):
            if (same := own.get(label_key(label))) and not case_may_matter([same, label]):
                raise InputError(
                    f"one audit has the label {same!r} and the other {label!r}. Counts cannot be "
                    "respelled, so audit the texts together, or give the label one spelling"
                )
        rows = self.n_texts + self.n_dropped
        return Audit(
            [ours.merge(theirs) for ours, theirs in zip(self._counts, other._counts, strict=True)],
            self._fingerprints + other._fingerprints,
            self._settings,
            self.n_dropped + other.n_dropped,
            tokenizer=self._known_tokenizer or other._known_tokenizer,
            n_jobs=self._n_jobs,
            sources=[*self._sources, *((rows + first, texts) for first, texts in other._sources)],
            summary=self.summary + other.summary if self.summary and other.summary else None,
            file_names=[*self._file_names, *other._file_names],
            memory=self._memory or other._memory,
            text_name=self._text_name,
        )

    def __add__(self, other: "Audit") -> "Audit":
        return self.merge(other) if isinstance(other, Audit) else NotImplemented

    def save(self, path: StrPath) -> None:
        """Writes the counts to a Parquet file, which `Audit.load` reads.

        The file includes the tokens of the held-out texts, about a fifth of the data. Share it
        only where you would share the data.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.save("counts.parquet")
        """
        with atomic_path(path) as partial, partial.open("wb") as file:
            self._write(file)

    def _write(self, file: BinaryIO) -> None:
        _storage.write(file, self._counts, self._fingerprints, self._settings, self.n_dropped)

    def __getstate__(self) -> dict[str, Any]:
        """Holds only the counts file and plain values, so that private classes can change."""
        self._write(counts := io.BytesIO())
        # Texts in files are not pickled, because the files may change or disappear.
        held = all(isinstance(parts, list) for _, parts in self._sources)
        return {
            "counts": counts.getvalue(),
            "texts": [part.to_arrays() for part in self._texts()] if held else [],
            "tokenizer": self._known_tokenizer and vars(self._known_tokenizer),
            "summary": self.summary and vars(self.summary),
            "n_jobs": self._n_jobs,
            "file_names": self._file_names,
            "more_columns": [part.more for part in self._texts()] if held else [],
            "splits": self._splits,
            "text_name": self._text_name,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        more = state.get("more_columns") or [()] * len(state["texts"])
        parts = zip(state["texts"], more, strict=True)
        Audit.__init__(
            self,
            *_storage.read(io.BytesIO(state["counts"])),
            tokenizer=state["tokenizer"] and Tokenizer(**state["tokenizer"]),
            n_jobs=state["n_jobs"],
            sources=[(0, [Corpus.from_arrays(*part, more=more)]) for part, more in parts],
            summary=state["summary"] and ReadSummary(**state["summary"]),
            file_names=state.get("file_names", ()),
            splits=state.get("splits"),
            text_name=state.get("text_name", "text"),
        )

    @classmethod
    def load(cls, path: StrPath, *, tokenizer: Any = None, n_jobs: int | None = None) -> "Audit":
        """Reads an audit that `save` wrote. It has no texts, so it cannot give `examples`.

        Args:
            path: The saved file.
            tokenizer: The tokenizer that the audit was made with. Only `mask` and `remove` need
                it, and only if it cannot be loaded by its name, as is the case for a callable.
            n_jobs: The number of threads. By default, all cores are used.

        Example:
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> found.save("counts.parquet")
            >>> crowdsift.Audit.load("counts.parquet")
            <Audit of 24 texts, 2 labels, tokenizer 'words'>
        """
        thread_count(n_jobs)
        loaded = cls(*_storage.read(path), tokenizer=None, n_jobs=n_jobs)
        if tokenizer is not None:
            loaded._restore_tokenizer(tokenizer)
        return loaded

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
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> print(found.statement(top_k=1, output_format="tsv"))
            label     rank  token   score  count  token_count  q_value
            negative  1     refund  1.0    6      6            0.69
            positive  1     great   1.0    6      6            0.69
        """
        defined = {self._label(label): str(text) for label, text in (definitions or {}).items()}
        rows = self.top(k=whole_number("top_k", top_k, 1), by=one_of("by", by, RANKING_COLUMNS))
        labels = [it for it in self.labels.index if it != self._settings.reference]
        statement = Statement.of_table(rows, labels, by, self._facts(), defined)
        text = statement.render(output_format, guard=not raw)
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
            >>> found = crowdsift.audit_files("examples/reviews.csv", tokenizer="words")
            >>> page = found.report("audit.html")
            >>> "<mark>Monday</mark>" in page
            True
        """
        from crowdsift.artifacts.outputs._html import report_page

        page = report_page(self, by)
        if path is not None:
            write_text(page, path)
        return page

    def _facts(self) -> dict[str, str]:
        used = self._settings
        facts = tokenization_facts(
            used.tokenizer, used.special_tokens, used.emojis, len(used.stopwords)
        )
        facts["Longest phrase"] = f"{used.ngrams} token{'s' * (used.ngrams > 1)}"
        facts["Least count"] = f"{used.min_count:,}"
        facts["Texts"] = f"{self.n_texts:,}, of which {self.n_conflicts:,} recur with other labels"
        facts["Texts by class"] = ", ".join(f"{name} {n:,}" for name, n in self.labels.items())
        if (found := self.predictability) is not None:
            facts["Predictability"] = (
                f"each class's top {found.top_k} artifacts give a right label to "
                f"{found.accuracy:.1%} of {found.n_held_out:,} held-out texts, and the most "
                f"frequent class to {found.baseline:.1%}"
            )
        if used.reference is not None:
            facts["Reference class"] = used.reference
        if (model := self.shortcut_model) is not None:
            facts["Shortcut model"] = (
                f"a linear model over all tokens and shortcuts gives a right label to "
                f"{model.accuracy:.1%} of {model.n_texts:,} texts in cross-validation (95% "
                f"interval {model.low:.1%} to {model.high:.1%}), and the most frequent class to "
                f"{model.baseline:.1%}"
            )
        return facts
