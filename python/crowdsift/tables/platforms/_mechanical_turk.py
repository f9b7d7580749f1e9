"""Mechanical Turk's batch results.

Answers are either in `Answer.*` columns, or all together as a JSON form in `Answer.taskAnswers`.
"""

from typing import Any

import pyarrow.compute as pc

from crowdsift.tables import _names
from crowdsift.tables._cells import json_value
from crowdsift.tables._names import documents, named, prefixed
from crowdsift.tables._reader import Chunk, Reader
from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.platforms._layout import Layout


def layout(reader: Reader) -> Layout | None:
    status = named(reader, ["assignmentstatus"])[:1]
    if not status and len(named(reader, ["hitid", "workerid"])) < 2:
        return None
    forms = named(reader, ["answer.taskanswers"])[:1]
    answers = prefixed(reader, "answer.") or named(reader, _names.ANSWER)
    answers = [number for number in answers if number not in forms]
    # A crowd element's choice can also be spread out, as in `Answer.sentiment.label`.
    labels = [n for n in answers if reader.names[n].lower().endswith((".label", ".labels"))]
    view, is_choice = _with_form_fields(reader, forms[0]) if forms else (reader, {})
    labels += [number for number in is_choice if is_choice[number]]
    answers += is_choice
    return Layout(
        "a Mechanical Turk batch",
        view,
        task=named(reader, ["hitid"], _names.TASK),
        worker=named(reader, ["workerid"], _names.WORKER),
        text=[number for number in answers if number not in labels],
        label=labels or named(reader, _names.LABEL),
        document=documents(reader, "input."),
        answers=answers,
        dropped={column: {"rejected": "rejected"} for column in status},
        forms={form: list(is_choice) for form in forms},
        decode=_without_braces,
        separator="|",
    )


def _without_braces(_: Chunk, cells: Any) -> Any:
    """A box that was left empty is written as `{}`."""
    return pc.if_else(pc.equal(pc.utf8_trim_whitespace(cells), "{}"), "", cells)


def _with_form_fields(reader: Reader, form: int) -> tuple[Reader, dict[int, bool]]:
    """Add a column for each field of the form, and tell of each whether it is a choice."""
    is_choice: dict[str, bool] = {}
    for record in parsed_records(reader, [form], _form_fields):
        for key, value in record.items():
            is_choice[key] = is_choice.get(key) or not isinstance(value, str | None)
    names = {key: f"Answer.{key}" if key in reader.names else key for key in is_choice}
    view = ParsedView(reader, [form], _form_fields, names)
    view.aliases = {**reader.aliases, **{n: [f"Answer.{key}"] for n, key in view.keys.items()}}
    return view, {number: is_choice[key] for number, key in view.keys.items()}


def _form_fields(cell: Any) -> dict[str, Any]:
    forms = json_value(cell) or []
    forms = forms if isinstance(forms, list) else [forms]
    if not all(isinstance(form, dict) for form in forms):
        raise ValueError("expected a list of objects")
    fields = {key: _chosen(value) for form in forms for key, value in form.items()}
    if len(fields) < sum(map(len, forms)):
        raise ValueError("a field is answered more than once")
    return fields


def _chosen(value: Any) -> Any:
    """Take the labels out of a classifier's result, or out of a group of boxes or buttons."""
    if not isinstance(value, dict):
        return value
    for key in ("label", "labels"):
        if isinstance(value.get(key), str | list):
            return value[key] if isinstance(value[key], list) else [value[key]]
    if all(isinstance(ticked, bool | None) for ticked in value.values()):
        return [name for name, ticked in value.items() if ticked]
    return value
