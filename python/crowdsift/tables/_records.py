"""The grammar of delimited text, read one record at a time.

The `csv` module cannot say that a text ends inside a quoted cell, cannot step back from a quote
that opens nothing, and caps cell length for the whole process.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_QUOTED = r'"(?:[^"]++|"")*+"'
_WHOLE_QUOTED = re.compile(_QUOTED)
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n|\n|\r|\Z)")
# Past this, an open quote is taken to be stray, which bounds the text held back for it.
_LONGEST_ROW = 32 << 20


class Record(NamedTuple):
    cells: list[str]
    end: int
    lines: int = 1
    # The quoting was malformed, so the line was split at every delimiter.
    stray_quote: bool = False
    # A quoted cell joins lines that would each be a whole row without it.
    joins_rows: bool = False


def count_lines(text: str) -> int:
    feeds = text.count("\n")
    return feeds + text.count("\r") - text.count("\r\n") if "\r" in text else feeds


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"')


@dataclass(frozen=True)
class Grammar:
    delimiter: str
    quotes: bool | None

    def records(self, text: str, *, final: bool, widths: range | None = None) -> Iterator[Record]:
        """Split text that ends at a line end. Unless `final`, stop before an open quoted cell."""
        mark = re.escape(self.delimiter)
        cell = rf'(?:{_QUOTED}|[^"{mark}\r\n][^{mark}\r\n]*+|)'
        well_formed = re.compile(rf"({cell}(?:{mark}{cell})*+)(?:\r\n|\n|\r|\Z)").match
        left_open = re.compile(rf'(?:{cell}{mark})*+"(?:[^"]++|"")*+\Z').match
        split = re.compile(rf"({cell}){mark}").findall
        start = 0
        while start < len(text) and (line := _LINE.match(text, start)):
            if self.quotes is False or '"' not in line[1]:
                record = Record(line[1].split(self.delimiter), line.end())
            elif whole := well_formed(text, start):
                cells = split(whole[1] + self.delimiter)
                cells = [_unquote(cell) if cell[:1] == '"' else cell for cell in cells]
                record = Record(cells, whole.end())
                if whole.end() > line.end():
                    record = self._several_lines(record, whole[1], widths)
                if widths and len(cells) not in widths and self.delimiter == "\t":
                    literal = self._literal(line)
                    record = literal if len(literal.cells) in widths else record
            elif not final and len(text) - start < _LONGEST_ROW and left_open(text, start):
                return
            else:
                record = self._literal(line)
            start = record.end
            yield record

    def _literal(self, line: re.Match[str]) -> Record:
        cells = line[1].split(self.delimiter)
        cells = [_unquote(cell) if _WHOLE_QUOTED.fullmatch(cell) else cell for cell in cells]
        return Record(cells, line.end(), stray_quote=True)

    def _several_lines(self, record: Record, text: str, widths: range | None) -> Record:
        lines = [line for line in re.split(r"[\r\n]+", text) if line.strip()]
        joins_rows = widths is not None and all(
            line.count(self.delimiter) + 1 in widths for line in lines
        )
        return record._replace(lines=count_lines(text) + 1, joins_rows=joins_rows)

    def plain_pattern(self, width: int) -> str:
        """An RE2 pattern for text in which no record has a stray quote or joins rows.

        A cell that swallows a row holds a row's worth of delimiters as well as a line end.
        """
        mark = rf"\x{{{ord(self.delimiter):x}}}"
        if self.quotes:
            quoted = '"(?:[^"]|"")*"'
        else:
            run = f'(?:[^"{mark}]|"")*'
            marks = max(0, min(width - 2, 4))
            quoted = rf'"(?:[^"\r\n]|"")*"|"{run}(?:{mark}{run}){{0,{marks}}}"'
        cell = rf'(?:{quoted}|[^"{mark}\r\n][^{mark}\r\n]*|)'
        return rf"\A{cell}(?:[{mark}\r\n]{cell})*\z"
