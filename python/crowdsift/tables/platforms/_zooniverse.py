"""Zooniverse's export of classifications, whose `annotations` hold a volunteer's whole form."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

from crowdsift.tables._literals import json_value
from crowdsift.tables._names import named, simplified
from crowdsift.tables._printable import listed
from crowdsift.tables._reader import Reader
from crowdsift.tables._regions import reading_order
from crowdsift.tables._request import Request
from crowdsift.tables._shapes import UNREADABLE
from crowdsift.tables._sources import warn
from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.platforms._layout import Layout

# A field's workflow, task key and menu. A key such as "T2" has meaning only within one workflow.
Key = tuple[str, str, str]
_UNREAD = {"follow-up": "it is a follow-up to each choice of a survey; read it with --label"}
_UNREAD["marks"] = UNREADABLE
_MARKUP = re.compile(r"!\[[^\]]*\]\([^)]*\)|<[^>]*>|[#*`]")


@dataclass
class _Question:
    prompts: dict[str, None] = field(default_factory=dict)
    kinds: set[str] = field(default_factory=set)


def layout(reader: Reader, request: Request) -> Layout | None:
    form, subjects = named(reader, ["annotations"])[:1], named(reader, ["subjectids"])
    if not form or not (subjects or named(reader, ["classificationid"])):
        return None
    inputs = form + named(reader, ["workflowid"], ["workflowname"])[:1]
    questions: dict[Key, _Question] = {}
    for row in parsed_records(reader, inputs, _answers):
        for key, (prompt, kind, _) in row.items():
            question = questions.setdefault(key, _Question())
            question.prompts[prompt] = None
            question.kinds.add(kind)
    view = ParsedView(reader, inputs, _values, _names(reader, questions))
    view.aliases = {n: _aliases(key, questions[key]) for n, key in view.keys.items()}
    kinds = {number: questions[key].kinds for number, key in view.keys.items()}
    unread = {n: reason for kind, reason in _UNREAD.items() for n in kinds if kind in kinds[n]}
    answers = [number for number in kinds if number not in unread]
    labels = [n for n in answers if "label" in kinds[n] and not kinds[n] & {"text", "typed"}]
    return Layout(
        "a Zooniverse export",
        _with_subject_data(view) if request.keep or request.task or request.is_audit else view,
        task=subjects or named(reader, ["subjectid"]),
        worker=named(reader, ["username"], ["userid"]),
        text=[number for number in answers if number not in labels],
        label=labels,
        maybe_label=answers,
        answers=answers,
        is_form=True,
        unstated=[number for number in answers if "text" in kinds[number]],
        entries=[number for number in answers if "typed" in kinds[number]],
        unread=unread,
        renames_workers=True,
        consumed=named(reader, ["userid", "userip"]),
        forms={form[0]: answers},
        optional=list(kinds),
        identity=named(reader, ["classificationid"])[:1],
        gold_flag=named(reader, ["goldstandard"])[:1],
    )


def _title(prompt: str) -> str:
    lines = (line.strip(" :_") for line in _MARKUP.sub("", prompt).splitlines())
    return next(filter(None, lines), "")[:60].strip()


def _aliases(key: Key, question: _Question) -> list[str]:
    workflow, task, menu = key
    short = [task, f"{task}.{menu}"] if menu else [task]
    return [*short, *(f"{workflow}.{it}" for it in short), *map(_title, question.prompts)]


def _names(reader: Reader, questions: dict[Key, _Question]) -> dict[Key, str]:
    """Name each field after its latest prompt, and add its key where that is not unique."""
    several_workflows = len({workflow for workflow, _, _ in questions}) > 1
    titles = {}
    for key, question in questions.items():
        own = list(dict.fromkeys(filter(None, map(_title, question.prompts))))
        if len(set(map(simplified, own))) > 1:
            note = f"the question {key[1]} was asked as {listed(own)}, which are read as one field"
            warn(reader.source.error(note))
        titles[key] = (
            own[-1] if own and not own[-1].isdecimal() else ".".join(filter(None, key[1:]))
        )
    uses = Counter(map(simplified, (*reader.names, *titles.values())))
    keys = {key: f"{key[0]}.{key[1]}" if several_workflows else key[1] for key in questions}
    return {
        key: title if uses[simplified(title)] == 1 else f"{title} ({keys[key]})"
        for key, title in titles.items()
    }


def _values(*cells: object) -> dict[Key, object]:
    return {key: value for key, (_, _, value) in _answers(*cells).items()}


def _answers(cell: object, workflow: object = "") -> dict[Key, tuple[str, str, object]]:
    """Map each field that the volunteer was asked to its prompt, kind and value."""
    found: dict[Key, tuple[str, str, object]] = {}
    for task, menu, prompt, kind, value in _fields(json_value(cell) or []):
        while (key := (str(workflow), task, menu)) in found:
            menu += "+"  # Two menus of one task may have the same name.
        found[key] = (menu or prompt, kind, "" if value is None else value)
    return found


def _fields(annotations: Sequence[dict[str, Any]]) -> Iterator[tuple[str, str, str, str, object]]:
    for annotation in (it for it in annotations if "markIndex" not in it):
        task, value = str(annotation["task"]), annotation.get("value")
        prompt = annotation.get("task_label") or ""
        parts = value if isinstance(value, list) else [value]
        objects = [part for part in parts if isinstance(part, dict)]
        if objects and all("task" in part for part in objects):
            yield from _fields(objects)
        elif objects and all("select_label" in part for part in objects):
            for menu in objects:
                chosen = menu.get("label", menu.get("value"))
                kind = "typed" if chosen not in (None, "") and not menu.get("option") else "label"
                yield task, menu["select_label"] or "", prompt, kind, chosen
        elif objects and all("choice" in part for part in objects):
            yield task, "", prompt, "label", [part["choice"] for part in objects]
            follow_ups: dict[str, list[str]] = {}
            for part in objects:
                for question, answer in (part.get("answers") or {}).items():
                    own = answer if isinstance(answer, list) else [answer]
                    follow_ups.setdefault(question, []).extend(
                        f"{part['choice']}: {it}" for it in own
                    )
            yield from ((task, name, "", "follow-up", it) for name, it in follow_ups.items())
        elif objects:
            yield task, "", prompt, "marks", value
            yield from _details(task, objects, annotations)
        elif isinstance(value, list) or annotation.get("taskType") == "single":
            yield task, "", prompt, "label", value
        else:
            yield (
                task,
                "",
                prompt,
                ("typed" if annotation.get("taskType") == "text" else "text") if value else "",
                value,
            )


def _region(mark: dict[str, Any]) -> dict[str, float]:
    """A mark has a corner, a centre, the two ends of a line, or a path."""
    point = (mark.get("points") or [mark])[0]
    x, y = (
        next(float(point[it]) for it in (axis, f"{axis}_center", f"{axis}1") if it in point)
        for axis in "xy"
    )
    height = float(mark.get("height") or 0)
    return {"x": x, "y": y - height / 2 * ("y_center" in mark), "height": height}


def _details(
    task: str, marks: Sequence[dict[str, Any]], annotations: Sequence[dict[str, Any]]
) -> Iterator[tuple[str, str, str, str, object]]:
    """What was typed for each mark becomes the lines of one text, in reading order. Newer exports
    list it after the drawing, and older ones inside each mark."""
    values: dict[str, dict[int, object]] = {}
    for it in annotations:
        if "markIndex" in it and str(it["task"]).startswith(f"{task}."):
            values.setdefault(str(it["task"]), {})[int(it["markIndex"])] = it.get("value")
    for index, mark in enumerate(marks):
        for number, detail in enumerate(mark.get("details") or ()):
            if "value" in detail:
                values.setdefault(f"{task}.{mark.get('tool', 0)}.{number}", {})[index] = detail[
                    "value"
                ]
    for key, own in values.items():
        lines = None
        if all(type(it) in (str, NoneType) for it in own.values()):
            with suppress(StopIteration, RuntimeError, TypeError, ValueError):
                lines = [own.get(at) for at in reading_order(list(map(_region, marks)))]
        yield key, "", "", "marks" if lines is None else "typed", lines or list(own.values())


def _with_subject_data(reader: Reader) -> Reader:
    """Add what was uploaded with a subject as the columns `subject.<key>`."""
    if not (inputs := named(reader, ["subjectdata"])[:1]):
        return reader
    keys = {key: key for row in parsed_records(reader, inputs, _subject_data) for key in row}
    return ParsedView(reader, inputs, _subject_data, keys)


def _subject_data(cell: object) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {}
    for subject in (json_value(cell) or {}).values():
        for key, value in subject.items():
            found.setdefault(f"subject.{key}", []).append(value)
    return found
