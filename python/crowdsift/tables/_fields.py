"""Finds the columns of a form's fields, and matches them up across files."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from crowdsift.errors import InputError
from crowdsift.tables._names import (
    choose,
    matching,
    not_found,
    require_distinct,
    simplified,
    unique,
)
from crowdsift.tables._printable import listed, quoted
from crowdsift.tables._questions import Questions
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Column, Request
from crowdsift.tables._sources import warn
from crowdsift.tables.kinds._base import TEXT_CELLS, CellKind
from crowdsift.tables.platforms._layout import Layout


class Field(NamedTuple):
    """A scan's column of answers. `name` is that in the file, and the first has the `number` 0."""

    name: str
    kind: CellKind
    number: int = 0
    # Whether its texts come from a short list, so that no new one may be made of their words.
    is_choice: bool = False

    @property
    def key(self) -> str:
        """Its name in the scan's schema. Checkpoints hold these, whatever the kind."""
        return f"text.{self.number}" if self.number else "text"


class KeptColumn(NamedTuple):
    """A scan's column of text that belongs to the task, and is only carried along."""

    name: str
    key: str


class _Wish(NamedTuple):
    """One name, number or pattern that the user gave. `None` asks for the recognised column."""

    # None for a column to keep.
    kind: CellKind | None
    given: Column | None
    # For a question that was recognised: its column by the number of the file.
    columns: Mapping[int, int] | None = None

    @property
    def flag(self) -> str:
        return f"--{self.kind.name}" if self.kind else "--keep"


def is_pattern(reader: Reader, given: Column | None) -> bool:
    return isinstance(given, str) and "*" in given and not matching(reader, given)


def fitting(reader: Reader, pattern: str) -> list[int]:
    """Return the named columns that fit a pattern, in which `*` stands for any text."""
    fits = re.compile(".*".join(map(re.escape, pattern.strip().split("*"))), re.I | re.S).fullmatch
    return [
        number
        for number, name in enumerate(reader.names)
        if name and any(map(fits, (name, *reader.aliases.get(number, ()))))
    ]


def choose_field(layout: Layout, flag: str, given: Column | None, candidates: list[int]) -> int:
    """Choose a column. One that holds a whole form as JSON stands for the form's only field."""
    column = choose(layout.reader, flag, given, candidates)
    if column not in layout.forms:
        return column
    inside = layout.forms[column]
    return choose(layout.reader, flag, None, [n for n in inside if n in candidates] or inside)


def _named_column(layout: Layout, wish: _Wish, taken: Collection[int]) -> int:
    if wish.kind is None:
        return choose(layout.reader, wish.flag, wish.given)
    if wish.given is None and layout.stacked is not None:
        return layout.stacked
    candidates = [n for n in wish.kind.recognised(layout) if n not in taken]
    return choose_field(layout, wish.flag, wish.given, candidates)


def _columns_in(
    layout: Layout,
    file: int,
    kinds: Sequence[CellKind],
    wishes: Sequence[_Wish],
    roles: dict[int, str],
) -> list[list[int]]:
    """Return each wish's columns in one file. `roles` has the flags of those already in use."""
    reader, roles = layout.reader, dict(roles)
    found: list[list[int]] = [[] for _ in wishes]
    patterns = {
        n: str(wish.given) for n, wish in enumerate(wishes) if is_pattern(reader, wish.given)
    }
    for n, wish in enumerate(wishes):
        if wish.columns is not None:
            found[n] = [wish.columns[file]] if file in wish.columns else []
        elif n not in patterns and (wish.given is None or matching(reader, wish.given)):
            found[n] = [_named_column(layout, wish, roles)]
            if wish.kind:
                require_distinct(reader, roles, wish.flag, found[n])
    taken = {*roles, *layout.dropped, *layout.forms, *(c for columns in found for c in columns)}
    known = {column: kind for kind in kinds for column in kind.recognised(layout)}
    claims = []
    for n, pattern in patterns.items():
        kind = wishes[n].kind
        columns = [c for c in fitting(reader, pattern) if c not in taken]
        if kind:
            columns = [c for c in columns if c in layout.answers] or columns
        # Of two patterns, the longer one gets a column, or else the one of the column's own kind.
        claims += [(-len(pattern), not kind or known.get(c) is not kind, n, c) for c in columns]
    owners = {column: n for *_, n, column in sorted(claims, reverse=True)}
    for column in sorted(owners):
        found[owners[column]].append(column)
    return found


def find_fields(
    layouts: Sequence[Layout],
    roles: Sequence[dict[int, str]],
    request: Request,
    kinds: Sequence[CellKind],
    questions: Questions,
) -> tuple[list[Field], list[KeptColumn], list[dict[str, int]]]:
    """Return the fields, the kept columns, and for each file the column of each key that it has."""
    wishes = [
        _Wish(it, given) for it in kinds for name, given in request.answers if name == it.name
    ]
    wishes = wishes or [_Wish(kind, None, columns) for kind, columns in questions.recognised()]
    wishes += [_Wish(None, it) for it in request.keep]
    found = [_columns_in(it, n, kinds, wishes, roles[n]) for n, it in enumerate(layouts)]
    fields: list[Field] = []
    kept: list[KeptColumn] = []
    columns: list[dict[str, int]] = [{} for _ in layouts]
    for n, wish in enumerate(wishes):
        matched: dict[str, Field | KeptColumn] = {}
        for layout, in_file, own in zip(layouts, found, columns, strict=True):
            seen: set[str] = set()
            for column in in_file[n]:
                name = layout.column_name(column)
                # A pattern's columns are matched up by name. Any other wish is a single field.
                by_name = is_pattern(layout.reader, wish.given)
                seen.add(identity := unique(simplified(name) if by_name else "", seen))
                if identity not in matched:
                    if wish.kind and wish.columns is None and not request.is_audit:
                        questions.check(layout, column, wish.kind, request.exact_labels)
                    is_text = wish.kind is not None and wish.kind.name == TEXT_CELLS.name
                    is_choice = is_text and questions.is_choice(layout, column)
                    matched[identity] = _add(fields, kept, name, wish.kind, is_choice)
                own[(first := matched[identity]).key] = column
                is_renamed = simplified(first.name) != simplified(name)
                if is_renamed and column in layout.optional and isinstance(wish.given, str):
                    note = f"is read as the field {quoted(first.name)} of another file"
                    warn(layout.reader.source.error(f"{quoted(name)} {note}"))
        if not matched:
            raise _missing(layouts[0].reader, wish)
    everything: list[Field | KeptColumn] = [*fields, *kept]
    for layout, own in zip(layouts, columns, strict=True):
        if not any(field.key in own for field in fields):
            raise _missing(layout.reader, wishes[0])
        if absent := [it.name for it in everything if it.key not in own]:
            cause = f"has no column {listed(absent)}, which other files have"
            warn(layout.reader.source.error(cause))
    return fields, kept, columns


def _add(
    fields: list[Field], kept: list[KeptColumn], name: str, kind: CellKind | None, is_choice: bool
) -> Field | KeptColumn:
    name = unique(name, [it.name for it in fields] + [it.name for it in kept])
    if kind is None:
        kept.append(KeptColumn(name, f"keep.{len(kept)}"))
        return kept[-1]
    fields.append(Field(name, kind, len(fields), is_choice))
    return fields[-1]


def _missing(reader: Reader, wish: _Wish) -> InputError:
    given = quoted(str(wish.given))
    cause = f"no unused column fits {given}" if "*" in given else f"no column {given}"
    return not_found(reader, f"{cause} for {wish.flag}", wish.flag)
