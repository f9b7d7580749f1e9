"""Mechanical Turk's batch results.

Answers are either in `Answer.*` columns, or all together as a JSON form in `Answer.taskAnswers`.
"""

from functools import partial
from typing import Any

from crowdsift.tables import _names
from crowdsift.tables._cells import decode_json
from crowdsift.tables._names import Column, choose, named, prefixed, simplified
from crowdsift.tables._printable import listed
from crowdsift.tables._reader import Reader
from crowdsift.tables.platforms._layout import Layout, Unpack


def layout(reader: Reader) -> Layout | None:
    status = named(reader, ["assignmentstatus"])[:1]
    if not status and len(named(reader, ["hitid", "workerid"])) < 2:
        return None
    return Layout(
        task=named(reader, ["hitid"], _names.TASK),
        worker=named(reader, ["workerid"], _names.WORKER),
        text=prefixed(reader, "answer.") or named(reader, _names.ANSWER),
        status=status,
        dropped={"rejected": "rejected"},
    )


def choose_field(
    reader: Reader, flag: str, given: Column | None, candidates: list[int]
) -> tuple[int, Unpack | None]:
    """Choose a column. If its cells are JSON forms, also return how to take the field out."""
    forms = named(reader, ["answer.taskanswers"])
    if forms and isinstance(given, str) and _names.as_number(given) is None:
        key = simplified(given).removeprefix("answer.")
        if not named(reader, [simplified(given)]):
            return forms[0], _form_reader(reader, flag, forms[0], key)
    column = choose(reader, flag, given, candidates)
    return column, _form_reader(reader, flag, column, None) if column in forms else None


def _form_fields(cell: str) -> dict[str, Any]:
    forms = decode_json(cell)
    forms = forms if isinstance(forms, list) else [forms]
    if not all(isinstance(form, dict) for form in forms):
        raise ValueError("expected a list of objects")
    fields = {key: value for form in forms for key, value in form.items()}
    if len(fields) < sum(map(len, forms)):
        raise ValueError("a field is answered more than once")
    return fields


def _form_field(key: str, cell: str) -> str | None:
    value = _form_fields(cell).get(key)
    if value is not None and not isinstance(value, str):
        raise ValueError("the field does not hold text")
    return value


def _form_reader(reader: Reader, flag: str, column: int, given: str | None) -> Unpack:
    """Find the text field that the user named, or the only one, and return its reader."""
    keys: dict[str, None] = {}
    for cell in reader.sample(column):
        try:
            fields = _form_fields(str(cell))
        except (ValueError, RecursionError):
            continue  # The scan itself reports this cell, with its line.
        keys |= {key: None for key, value in fields.items() if isinstance(value, str)}
    found = [key for key in keys if given in (None, simplified(key))]
    if len(found) != 1:
        raise reader.source.error(
            f"the text fields in Answer.taskAnswers are {listed(list(keys)) or 'none'}; "
            f"choose one with {flag}"
        )
    return partial(_form_field, found[0])
