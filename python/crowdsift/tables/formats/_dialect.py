"""Splits delimited text into records, one at a time.

Python's `csv` module does not fit. It cannot report that a text ends inside a quoted cell, it
cannot go back and read an unclosed quote as plain text, and its limit on the length of a cell is
shared by the whole process.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from crowdsift.tables._sources import count_lines

_QUOTED = r'"(?:[^"]++|"")*+"'
_WHOLE_QUOTED = re.compile(_QUOTED)
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n|\n|\r|\Z)")
# A quote still open after this many characters counts as malformed, which bounds memory use.
_LONGEST_ROW = 32 << 20


class Record(NamedTuple):
    cells: list[str]
    end: int
    lines: int = 1
    # The quoting was malformed, so the line was split at every delimiter.
    stray_quote: bool = False
    # A quoted cell joins lines that would each be a whole row without it.
    joins_rows: bool = False


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: bool | None
    # A space follows each delimiter, as in files typed by hand.
    padded: bool = False

    def records(self, text: str, *, final: bool, widths: range | None = None) -> Iterator[Record]:
        """Split whole lines into records.

        Unless `final` is true, more text will follow, so stop before a record with an unclosed
        quoted cell. `widths` is the range of cell counts that a row may have.
        """
        mark = re.escape(self.delimiter)
        cell = rf'(?:{_QUOTED}|[^"{mark}\r\n][^{mark}\r\n]*+|)'
        gap = f"{mark} ?+" if self.padded else mark
        well_formed = re.compile(rf"({cell}(?:{gap}{cell})*+)(?:\r\n|\n|\r|\Z)").match
        left_open = re.compile(rf'(?:{cell}{gap})*+"(?:[^"]++|"")*+\Z').match
        split = re.compile(rf"({cell}){gap}").findall
        start = 0
        while start < len(text) and (line := _LINE.match(text, start)):
            if self.quotes is False or '"' not in line[1]:
                record = Record(self._split(line[1]), line.end())
            elif whole := well_formed(text, start):
                cells = split(whole[1] + self.delimiter)
                cells = [_unquote(cell) if cell[:1] == '"' else cell for cell in cells]
                record = Record(cells, whole.end())
                if whole.end() > line.end():
                    joins_rows = widths is not None and self.looks_like_rows(whole[1], widths)
                    record = record._replace(lines=count_lines(whole[1]) + 1, joins_rows=joins_rows)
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
        cells = self._split(line[1])
        cells = [_unquote(cell) if _WHOLE_QUOTED.fullmatch(cell) else cell for cell in cells]
        return Record(cells, line.end(), stray_quote=True)

    def _split(self, line: str) -> list[str]:
        cells = line.split(self.delimiter)
        if self.padded:
            cells[1:] = [cell.removeprefix(" ") for cell in cells[1:]]
        return cells

    def looks_like_rows(self, text: str, widths: range) -> bool:
        """Whether each line would be a whole row if quotes meant nothing."""
        lines = (line for line in re.split(r"[\r\n]+", text) if line.strip())
        return all(line.count(self.delimiter) + 1 in widths for line in lines)
