"""Finds the columns of a form's fields, and matches them up across files."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

from crowdsift.errors import InputError
from crowdsift.tables._names import choose, matching, not_found, require_distinct, simplified
from crowdsift.tables._printable import listed, quoted
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Column, Request
from crowdsift.tables._sources import warn
from crowdsift.tables.platforms._layout import Layout

Kind: TypeAlias = Literal["text", "label", "keep"]


class Field(NamedTuple):
    """A column of a scan: its `name` in the file, its `kind`, and its `key` in the schema."""

    name: str
    kind: Kind
    key: str


class _Wish(NamedTuple):
    """One name, number or pattern that the user gave. `None` asks for the recognised column."""

    kind: Kind
    given: Column | None

    @property
    def flag(self) -> str:
        return f"--{self.kind}"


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
    if wish.kind == "keep":
        return choose(layout.reader, wish.flag, wish.given)
    candidates = [
        n for n in (layout.text if wish.kind == "text" else layout.label) if n not in taken
    ]
    return choose_field(layout, wish.flag, wish.given, candidates)


def _columns_in(layout: Layout, wishes: Sequence[_Wish], roles: dict[int, str]) -> list[list[int]]:
    """Return each wish's columns in one file. `roles` has the flags of those already in use."""
    reader, roles = layout.reader, dict(roles)
    found: list[list[int]] = [[] for _ in wishes]
    patterns = {
        n: str(wish.given) for n, wish in enumerate(wishes) if is_pattern(reader, wish.given)
    }
    for n, wish in enumerate(wishes):
        if n not in patterns and (wish.given is None or matching(reader, wish.given)):
            found[n] = [_named_column(layout, wish, roles)]
            if wish.kind != "keep":
                require_distinct(reader, roles, wish.flag, found[n])
    taken = {*roles, *layout.dropped, *layout.forms, *(c for columns in found for c in columns)}
    known = {"text": {*layout.text} - {*layout.label}, "label": {*layout.label}, "keep": set()}
    claims = []
    for n, pattern in patterns.items():
        kind = wishes[n].kind
        columns = [c for c in fitting(reader, pattern) if c not in taken]
        if kind != "keep":
            columns = [c for c in columns if c in layout.answers] or columns
        # Of two patterns, the longer one gets a column, or else the one of the column's own kind.
        claims += [(-len(pattern), c not in known[kind], n, c) for c in columns]
    owners = {column: n for *_, n, column in sorted(claims, reverse=True)}
    for column in sorted(owners):
        found[owners[column]].append(column)
    return found


def _recognised(layout: Layout, taken: Collection[int]) -> list[_Wish]:
    has_text = any(number not in taken for number in layout.text)
    if layout.is_form and layout.answers:
        names = layout.reader.names
        return [_Wish("text", names[n]) for n in layout.text if n not in taken] + [
            _Wish("label", names[n]) for n in layout.label if n not in taken
        ]
    return [_Wish("label" if layout.label and not has_text else "text", None)]


def unique(name: str, used: Collection[str]) -> str:
    numbered = (f"{name} ({n})" for n in range(2, len(used) + 2))
    return name if name not in used else next(other for other in numbered if other not in used)


def find_fields(
    layouts: Sequence[Layout], roles: Sequence[dict[int, str]], request: Request
) -> tuple[list[Field], list[dict[str, int]]]:
    """Return the fields and kept columns, and for each file the column of each key that it has."""
    wishes = [_Wish("text", it) for it in request.text] + [
        _Wish("label", it) for it in request.label
    ]
    if not wishes:
        each = [_recognised(*pair) for pair in zip(layouts, roles, strict=True)]
        forms = [wish for own in each for wish in own if wish.given is not None]
        wishes = sorted(dict.fromkeys(forms), key=lambda it: it.kind != "text") or each[0]
    wishes += [_Wish("keep", it) for it in request.keep]
    found = [_columns_in(it, wishes, own) for it, own in zip(layouts, roles, strict=True)]
    fields: list[Field] = []
    columns: list[dict[str, int]] = [{} for _ in layouts]
    for n, wish in enumerate(wishes):
        keys: dict[str, str] = {}
        for layout, in_file, own in zip(layouts, found, columns, strict=True):
            seen: set[str] = set()
            for column in in_file[n]:
                name = layout.reader.names[column] or str(column + 1)
                # A pattern's columns are matched up by name. Any other wish is a single field.
                by_name = is_pattern(layout.reader, wish.given)
                seen.add(identity := unique(simplified(name) if by_name else "", seen))
                if identity not in keys:
                    fields.append(_next_field(fields, name, wish.kind))
                    keys[identity] = fields[-1].key
                own[keys[identity]] = column
                if column in layout.optional and isinstance(wish.given, str):
                    first = next(it.name for it in fields if it.key == keys[identity])
                    if simplified(first) != simplified(name):
                        note = (
                            f"{quoted(name)} is read as the field {quoted(first)} of another file"
                        )
                        warn(layout.reader.source.error(note))
        if not keys:
            raise _missing(layouts[0].reader, wish)
    for layout, own in zip(layouts, columns, strict=True):
        _check_complete(layout.reader, fields, own, wishes[0])
    return fields, columns


def _next_field(fields: Sequence[Field], name: str, kind: Kind) -> Field:
    before = sum((field.kind == "keep") == (kind == "keep") for field in fields)
    key = f"keep.{before}" if kind == "keep" else f"text.{before}" if before else "text"
    return Field(unique(name, [field.name for field in fields]), kind, key)


def _missing(reader: Reader, wish: _Wish) -> InputError:
    given = quoted(str(wish.given))
    cause = f"no unused column fits {given}" if "*" in given else f"no column {given}"
    return not_found(reader, f"{cause} for {wish.flag}", wish.flag)


def _check_complete(
    reader: Reader, fields: Sequence[Field], own: Collection[str], first: _Wish
) -> None:
    if not any(field.key in own for field in fields if field.kind != "keep"):
        raise _missing(reader, first)
    if absent := [field.name for field in fields if field.key not in own]:
        warn(reader.source.error(f"has no column {listed(absent)}, which other files have"))
