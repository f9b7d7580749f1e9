"""Where Toloka, Mechanical Turk, Label Studio and plain tables keep tasks, workers and answers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from crowdsift.tables import _names
from crowdsift.tables._json import decode
from crowdsift.tables._names import Column, bare, choose, named, prefixed
from crowdsift.tables._reader import Reader
from crowdsift.tables._terminal import listed

_LABEL_STUDIO_BOOKKEEPING = (
    *("id", "annotator", "annotationid", "createdat", "updatedat", "leadtime"),
    *("wascancelled", "groundtruth", "agreement"),
)
_MEDIA = re.compile(
    r"(/|s3://|gs://|azure-blob://)\S+|\S+\.(wav|mp3|ogg|flac|m4a|mp4|jpe?g|png|pdf)(\?\S*)?",
    re.IGNORECASE,
)

Unpack = Callable[[str], str | None]


@dataclass(frozen=True)
class Layout:
    """Candidate columns for each role."""

    task: list[int]
    worker: list[int]
    text: list[int]
    # Whether the task columns together make the id, and are not rivals.
    joint_task: bool = False
    status: int | None = None
    # From a status in lower case to the reason for leaving its row out.
    dropped: dict[str, str] = field(default_factory=dict)
    is_label_studio: bool = False


def recognise(reader: Reader) -> Layout:
    if sum(bool(prefixed(reader, kind)) for kind in ("input:", "output:", "assignment:")) > 1:
        return Layout(
            # Sorted, so that files with another column order give the same ids.
            task=sorted(prefixed(reader, "input:"), key=lambda n: bare(reader.names[n])),
            worker=named(reader, ["assignment:workerid"]),
            text=prefixed(reader, "output:"),
            joint_task=bool(prefixed(reader, "input:")),
            status=next(iter(named(reader, ["assignment:status"])), None),
            dropped={status: status for status in ("rejected", "skipped", "expired")},
        )
    if named(reader, ["assignmentstatus"]) or len(named(reader, ["hitid", "workerid"])) > 1:
        return Layout(
            task=named(reader, ["hitid"], _names.TASK),
            worker=named(reader, ["workerid"], _names.WORKER),
            text=prefixed(reader, "answer.") or named(reader, _names.ANSWER),
            status=next(iter(named(reader, ["assignmentstatus"])), None),
            dropped={"rejected": "rejected"},
        )
    if all(named(reader, [name]) for name in ("id", "annotator", "annotationid")):
        return Layout(
            task=named(reader, ["id"]),
            worker=named(reader, ["annotator"]),
            text=_label_studio_answers(reader),
            status=next(iter(named(reader, ["wascancelled"])), None),
            dropped={"true": "cancelled", "1": "cancelled"},
            is_label_studio=True,
        )
    return Layout(
        task=named(reader, _names.TASK, _names.TASK_LIKE),
        worker=named(reader, _names.WORKER),
        text=named(reader, _names.ANSWER),
    )


def _label_studio_answers(reader: Reader) -> list[int]:
    if reader.answer_names:
        return [n for n, name in enumerate(reader.names) if name in reader.answer_names]
    # The CSV does not tell the task's data from answers, but a link to media is never an answer.
    return [
        number
        for number, name in enumerate(reader.names)
        if bare(name) not in ("", *_LABEL_STUDIO_BOOKKEEPING)
        and {bool(_MEDIA.fullmatch(str(cell))) for cell in reader.sample(number) if cell} != {True}
    ]


def choose_field(
    reader: Reader, flag: str, given: Column | None, candidates: list[int]
) -> tuple[int, Unpack | None]:
    """A column, and how to take the field out of its cells if they are Mechanical Turk's forms."""
    forms = named(reader, ["answer.taskanswers"])
    if forms and isinstance(given, str) and _names.as_number(given) is None:
        key = bare(given).removeprefix("answer.")
        if not named(reader, [bare(given)]):
            return forms[0], _form_reader(reader, flag, forms[0], key)
    column = choose(reader, flag, given, candidates)
    return column, _form_reader(reader, flag, column, None) if column in forms else None


def choose_answer(
    reader: Reader, layout: Layout, given: Column | None
) -> tuple[int, Unpack | None]:
    column, unpack = choose_field(reader, "--text", given, layout.text)
    return column, _text_area if layout.is_label_studio and not reader.answer_names else unpack


def _form_fields(cell: str) -> dict[str, Any]:
    forms = decode(cell)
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
    keys: dict[str, None] = {}
    for cell in reader.sample(column):
        try:
            fields = _form_fields(str(cell))
        except (ValueError, RecursionError):
            continue  # The scan itself reports this cell, with its line.
        keys |= {key: None for key, value in fields.items() if isinstance(value, str)}
    found = [key for key in keys if given in (None, bare(key))]
    if len(found) != 1:
        raise reader.source.error(
            f"the text fields in Answer.taskAnswers are {listed(list(keys)) or 'none'}; "
            f"choose one with {flag}"
        )
    return partial(_form_field, found[0])


def _text_area(cell: str) -> str:
    """A control's cell in Label Studio's CSV: plain text, or JSON around several entries."""
    if not cell.startswith(('["', '{"', '[{"')):
        return cell
    try:
        value = decode(cell)
    except ValueError:
        return cell
    entries: list[Any] = []
    for item in value if isinstance(value, list) else [value]:
        text = item.get("text") if isinstance(item, dict) else item
        entries += text if isinstance(text, list) else [text]
    return "\n".join(entries) if all(isinstance(entry, str) for entry in entries) else cell
