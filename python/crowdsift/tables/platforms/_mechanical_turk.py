"""Mechanical Turk's batch results.

Answers are either in `Answer.*` columns, or all together as a JSON form in `Answer.taskAnswers`.
"""

import re
from functools import partial

from crowdsift.tables import _names
from crowdsift.tables._literals import json_value
from crowdsift.tables._names import documents, named, prefixed
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.platforms._layout import Layout


def layout(reader: Reader, request: Request) -> Layout | None:
    status = named(reader, ["assignmentstatus"])[:1]
    if not status and len(named(reader, ["hitid", "workerid"])) < 2:
        return None
    form = named(reader, ["answer.taskanswers"])[:1]
    answers = prefixed(reader, "answer.") or named(reader, _names.ANSWER)
    answers = [number for number in answers if number not in form]
    # A crowd element can also be spread out, as in `Answer.mood.label` or `Answer.topic.sport`.
    labels = [n for n in answers if reader.names[n].lower().endswith((".label", ".labels"))]
    view, groups = _with_box_groups(reader, answers)
    boxes = {box for own in groups.values() for box in own}
    own_columns = prefixed(view, "answer.") + prefixed(view, "input.")
    view.aliases = {number: _short_names(view.names[number]) for number in own_columns}
    view, is_choice = _with_form_fields(view, form[0]) if form else (view, {})
    labels += [*groups, *(number for number in is_choice if is_choice[number])]
    text = [number for number in answers if number not in (*boxes, *labels)]
    text = [*text, *(number for number in is_choice if not is_choice[number])]
    answers = [number for number in (*answers, *groups, *is_choice) if number not in boxes]
    return Layout(
        "a Mechanical Turk batch",
        view,
        task=named(reader, ["hitid"], _names.TASK),
        worker=named(reader, ["workerid"], _names.WORKER),
        text=text,
        label=labels or named(reader, _names.LABEL),
        document=documents(reader, "input."),
        answers=answers,
        is_form=True,
        consumed=boxes,
        marked_text=documents(reader, "input."),
        dropped={column: {"rejected": "rejected"} for column in status},
        forms={number: list(is_choice) for number in form},
        identity=named(reader, ["assignmentid"])[:1],
        blank="{}",
        separator="|",
    )


def _short_names(name: str) -> list[str]:
    element = re.sub(r"\.labels?$", "", name)
    return [element, element.partition(".")[2], name.partition(".")[2]]


def _with_box_groups(reader: Reader, answers: list[int]) -> tuple[Reader, dict[int, list[int]]]:
    """Add a column for each group of boxes whose own columns say `true` or `false`."""
    dotted = [number for number in answers if reader.names[number].count(".") > 1]
    groups: dict[str, list[int]] = {}
    for number, cells in zip(dotted, reader.sample(dotted), strict=True):
        values = {str(cell).lower() for cell in cells if cell not in ("", None)}
        if values and values <= {"true", "false"}:
            groups.setdefault(".".join(reader.names[number].split(".")[:2]), []).append(number)
    groups = {
        name: own for name, own in groups.items() if len(own) > 1 and name not in reader.names
    }
    if not groups:
        return reader, {}
    inputs = [number for own in groups.values() for number in own]
    parse = partial(_ticked, [reader.names[number].split(".", 2) for number in inputs])
    view = ParsedView(reader, inputs, parse, {name: name for name in groups})
    return view, {number: groups[name] for number, name in view.keys.items()}


def _ticked(boxes: list[list[str]], *cells: object) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for (prefix, group, label), cell in zip(boxes, cells, strict=True):
        if cell not in ("", None):
            ticked = groups.setdefault(f"{prefix}.{group}", [])
            ticked += [label] if str(cell).lower() == "true" else []
    return groups


def _with_form_fields(reader: Reader, form: int) -> tuple[Reader, dict[int, bool]]:
    """Add a column for each field of the form, and tell of each whether it is a choice."""
    is_choice: dict[str, bool] = {}
    for record in parsed_records(reader, [form], _form_fields):
        for key, value in record.items():
            is_choice[key] = is_choice.get(key) or isinstance(value, list | bool)
    names = {key: f"Answer.{key}" if key in reader.names else key for key in is_choice}
    view = ParsedView(reader, [form], _form_fields, names)
    view.aliases = {**reader.aliases, **{n: [f"Answer.{key}"] for n, key in view.keys.items()}}
    return view, {number: is_choice[key] for number, key in view.keys.items()}


def _form_fields(cell: object) -> dict[str, object]:
    forms = json_value(cell) or []
    forms = forms if isinstance(forms, list) else [forms]
    if not all(isinstance(form, dict) for form in forms):
        raise ValueError("expected a list of objects")
    fields = {key: _chosen(value) for form in forms for key, value in form.items()}
    if len(fields) < sum(map(len, forms)):
        raise ValueError("a field is answered more than once")
    return fields


def _chosen(value: object) -> object:
    """Take the labels out of a classifier's result, or out of a group of boxes or buttons."""
    if not isinstance(value, dict):
        return value
    for key in ("label", "labels"):
        if isinstance(value.get(key), str | list):
            return value[key] if isinstance(value[key], list) else [value[key]]
    if all(isinstance(ticked, bool | None) for ticked in value.values()):
        return [name for name, ticked in value.items() if ticked]
    return value
