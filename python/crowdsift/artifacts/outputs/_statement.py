"""Writes an artifacts statement (Ramponi and Tonelli 2022) as text, Markdown, LaTeX or TSV."""

import csv
import io
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

import pandas as pd
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.checks import one_of
from crowdsift._engine.workspace import StrPath
from crowdsift.tables import atomic_path
from crowdsift.tables.formats import open_writer

StatementFormat: TypeAlias = Literal["tsv", "txt", "md", "tex"]
FORMATS: tuple[StatementFormat, ...] = get_args(StatementFormat)
_METHOD = (
    "Tokens are ranked by their pointwise mutual information with the class, weighted by the "
    "number of texts that have both; its logarithm is scaled from 0 to 1 within each class "
    "(Ramponi and Tonelli 2022, aclanthology.org/2022.naacl-main.221)."
)
_COUNTS = (
    "count is the number of texts with the token and the class, and token_count the number with "
    "the token. q_value is the false discovery rate of Fisher's exact test: at 0.05 or more, the "
    "association may be chance."
)
_UNDEFINED = "(to be filled in: the definition that the annotators were given)"
TopToken: TypeAlias = tuple[str, float, *tuple[object, ...]]


@dataclass(frozen=True)
class Statement:
    """`tops` has each label's top rows: a token, its score, and a value for each of `more`.

    `facts` describes the data and the method.
    """

    tops: Mapping[str, Sequence[TopToken]]
    facts: Mapping[str, str]
    definitions: Mapping[str, str] = field(default_factory=dict)
    more: Sequence[str] = ()

    @classmethod
    def of_table(
        cls,
        rows: pd.DataFrame,
        labels: Sequence[str],
        by: str,
        facts: Mapping[str, str],
        definitions: Mapping[str, str],
    ) -> "Statement":
        names = dict.fromkeys(["count", "token_count", "q_value", by, "field"])
        more = [name for name in names if name in rows and name != "score"]
        tops: dict[str, list[TopToken]] = {label: [] for label in labels}
        shown = rows[["label", "token", "score", *more]]
        for label, token, score, *cells in shown.itertuples(index=False):
            tops[label].append((token, score, *cells))
        method = _METHOD.replace("ranked", "scored") + f" They are ranked by {by}."
        about = {"Method": _METHOD if by == "score" else method, "Columns": _COUNTS}
        return cls(tops, {**about, **facts}, definitions, more)

    def render(self, output_format: str, *, guard: bool = False) -> str:
        if one_of("output_format", output_format, FORMATS) == "tsv":
            return self._tab_separated(guard)
        return "\n\n".join(self._blocks(_STYLES[output_format])) + "\n"

    def _rows(self, label: str) -> list[tuple[str, ...]]:
        rows, ranks = [], Counter[object]()
        for token, score, *more in self.tops[label]:
            ranks[text_field := more[-1] if "field" in self.more else ""] += 1
            rows.append((str(ranks[text_field]), token, str(round(score, 2)), *map(_cell, more)))
        return rows

    def _tab_separated(self, guard: bool) -> str:
        out = io.StringIO()
        writer = csv.writer(out, delimiter="\t", lineterminator="\n")
        quoting = csv.writer(out, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL)
        skipped = 1 if len(self.tops) == 1 else 0
        names = ["label", "rank", "token", "score", *self.more]
        rows = [(label, *row) for label in self.tops for row in self._rows(label)]
        if guard and rows:
            return _guarded(pa.table(list(zip(*rows, strict=True))[skipped:], names[skipped:]))
        writer.writerow(names[skipped:])
        for row in rows:
            # Before Python 3.13, the csv module does not quote a carriage return by itself.
            (quoting if "\r" in "".join(row) else writer).writerow(row[skipped:])
        return out.getvalue()

    def _blocks(self, style: "_Style") -> Iterator[str]:
        escape = style.escape
        yield style.opening
        yield style.section.format("Top lexical artifacts")
        for label in self.tops:
            yield style.subsection.format(f"Class: {escape(label)}")
            rows = [
                (n, escape(token), score, *map(escape, more))
                for n, token, score, *more in self._rows(label)
            ]
            yield style.table([escape(name) for name in self.more], rows)
        yield style.section.format("Class definitions")
        for label in self.tops:
            definition = self.definitions.get(label, _UNDEFINED)
            yield style.item.format(escape(label), escape(" ".join(definition.split())))
        yield style.section.format("Methods and resources")
        facts = {"Method": _METHOD, **self.facts, "Software": f"crowdsift {_core.VERSION}"}
        for name, fact in facts.items():
            yield style.item.format(name, escape(fact))
        if style.closing:
            yield style.closing


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"
    return str(value)


def _guarded(table: pa.Table) -> str:
    """Writes TSV as all other output is written, so that no cell runs as a formula."""
    with ExitStack() as cleanup:
        open_writer(out := io.BytesIO(), ".tsv", "the statement", False, cleanup).write(table)
        return out.getvalue().decode()


def write_text(text: str, path: StrPath) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def _code_point(character: str) -> str:
    return f"<U+{ord(character):04X}>"


def _plain(text: str) -> str:
    """Spells out control codes, line ends and direction marks, such as `<U+001B>`.

    The invisible joiners and tags that emoji are built from stay as they are.
    """

    def is_hidden(character: str) -> bool:
        kind = unicodedata.category(character)
        joins = character in "\u200c\u200d" or character >= "\U000e0020"
        return kind in ("Cc", "Cs", "Zl", "Zp") or (kind == "Cf" and not joins)

    return "".join(_code_point(c) if is_hidden(c) else c for c in text)


_MARKDOWN = {ord(c): f"\\{c}" for c in string.punctuation if c not in "\"'(),./:;?%-+="}
_LATEX = {
    **{c: f"\\{c}" for c in "#$%&_{}"},
    # Braces stop LaTeX from reading these as part of a ligature or as an optional argument.
    **{c: f"{{{c}}}" for c in "[]*"},
    **{c: f"{c}{{}}" for c in "-'!?"},
    **{c: f"\\texttt{{\\symbol{{{ord(c)}}}}}" for c in '"^~'},
    "`": r"\`{}",
    "\\": r"\textbackslash{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}
# The accents that LaTeX's default fonts can put on any letter.
_LATEX_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327",
        "`'^~=u.\"rvc",
        strict=True,
    )
)


def _latex_character(character: str) -> str:
    if " " <= character <= "~":
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter in string.ascii_letters and len(marks) == 1 and marks[0] in _LATEX_ACCENTS:
        base = r"\i" if letter == "i" else letter
        return f"\\{_LATEX_ACCENTS[marks[0]]}{{{base}}}"
    return f"\\texttt{{{_code_point(character)}}}"


_TableBody = Sequence[tuple[str, ...]]


def _plain_table(more: Sequence[str], rows: _TableBody) -> str:
    lines = [("rank", "token", "score", *more), *rows]
    # Without further columns the token ends the line, and needs no padding.
    width = min(30, max(len(line[1]) for line in lines)) if more else 0
    return "\n".join(
        f"{n:>4}  {score:<5}  {token:<{width}}" + "".join(f"  {cell:>11}" for cell in cells)
        for n, token, score, *cells in lines
    )


def _markdown_table(more: Sequence[str], rows: _TableBody) -> str:
    lines = [("Rank", "Token", "Score", *more), ("---:", "---", *["---:"] * (1 + len(more))), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _latex_table(more: Sequence[str], rows: _TableBody) -> str:
    head, *body = (" & ".join(line) + r" \\" for line in [("Rank", "Token", "Score", *more), *rows])
    opening = rf"\begin{{longtable}}{{rlr{'r' * len(more)}}}"
    return "\n".join([opening, head, r"\hline", *body, r"\end{longtable}"])


@dataclass(frozen=True)
class _Style:
    escape: Callable[[str], str]
    table: Callable[[Sequence[str], _TableBody], str]
    opening: str
    section: str
    subsection: str
    item: str
    closing: str = ""


_STYLES = {
    "txt": _Style(_plain, _plain_table, "LEXICAL ARTIFACTS STATEMENT", "== {} ==", "{}", "{}: {}"),
    "md": _Style(
        lambda text: _plain(text).translate(_MARKDOWN),
        _markdown_table,
        "# Lexical artifacts statement",
        "## {}",
        "### {}",
        "- **{}**: {}",
    ),
    "tex": _Style(
        lambda text: "".join(map(_latex_character, text)),
        _latex_table,
        "\\documentclass{article}\n\\usepackage{longtable}\n\\begin{document}\n"
        "\\section*{Lexical artifacts statement}",
        r"\subsection*{{{}}}",
        r"\subsubsection*{{{}}}",
        r"\noindent\textbf{{{}}}: {}",
        r"\end{document}",
    ),
}


def tokenization_facts(
    tokenizer: str, special_tokens: Sequence[str], emojis: str, stopwords: int
) -> dict[str, str]:
    """Returns the statement's lines about how the texts were split into tokens."""
    emoji = {
        "keep": "each is a token",
        "merge": "all count as one token",
        "plain": "left to the tokenizer",
    }
    return {
        "Tokenizer": tokenizer,
        "Special tokens": ", ".join(special_tokens) or "none",
        "Emoji": emoji[emojis],
        "Stop words": f"{stopwords:,} left out" if stopwords else "none left out",
    }
