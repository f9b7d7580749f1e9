"""Argilla's records: nested as `to_json` writes them, or flat as `to_datasets` does."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from crowdsift.tables._literals import JsonNumber, json_value
from crowdsift.tables._names import documents
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.platforms._layout import Layout

_FLAT_SUFFIXES = (".responses", ".responses.users", ".responses.status")
_KINDS = {"label_selection": "label", "multi_label_selection": "label", "text": "text"}
_KINDS |= {"rating": "rating", "span": "spans", "ranking": "ranking"}


def layout(reader: Reader, request: Request) -> Layout | None:
    at = {name: number for number, name in enumerate(reader.names)}
    is_nested = {"id", "fields", "responses"} <= at.keys()
    if not is_nested and not any(name.endswith(".responses.users") for name in at):
        return None
    keys = [name for name in at if name.endswith(_FLAT_SUFFIXES)]
    keys = (
        [name for name in ("responses", "fields", "metadata") if name in at] if is_nested else keys
    )
    inputs, parse = [at[key] for key in keys], partial(_responses, keys)
    shown: dict[str, str | None] = {}
    for row in parsed_records(reader, inputs, parse):
        for key, value in row.items():
            is_number = isinstance(value, int | float | JsonNumber)
            shown[key] = shown.get(key) or (
                "label" if isinstance(value, list) else "rating" if is_number else None
            )
    names = {key: _name(key, at) for key in ("user_id", "response_status", *shown)}
    view = ParsedView(reader, inputs, parse, names, adds_rows=True)
    columns = {key: number for number, key in view.keys.items()}
    aliases = {
        n: [key.removesuffix(".responses").split(".", 1)[-1], key] for key, n in columns.items()
    }
    view.aliases = aliases
    questions = {n: key for key, n in columns.items() if key.endswith(".responses")}
    settings = _stated_kinds(reader)
    stated = {n: settings.get(key.rpartition(".")[0]) for n, key in questions.items()}
    kinds = {n: stated[n] or shown[key] or "text" for n, key in questions.items()}
    labels = [number for number, kind in kinds.items() if kind != "text"]
    fields = [number for key, number in columns.items() if key.startswith("fields.")]
    return Layout(
        "an Argilla export",
        view,
        task=[at[name] for name in ("id", "_server_id") if name in at][:1],
        worker=[columns["user_id"]],
        text=[number for number in questions if number not in labels],
        label=labels,
        maybe_label=list(questions),
        document=documents(view, "fields.") or fields or documents(reader, ""),
        answers=list(questions),
        is_form=True,
        kinds={number: kind for number, kind in kinds.items() if kind not in ("text", "label")},
        unstated=[number for number in questions if not stated[number]],
        entries=[number for number in questions if stated[number] == "text"],
        consumed=inputs,
        content=fields,
        # The records do not say which of several fields a question marks.
        marked_text=fields if is_nested else None,
        counts_utf16=True,
        dropped={columns["response_status"]: {"draft": "draft", "discarded": "discarded"}},
        identity=[at["_server_id"]] if "_server_id" in at else [],
    )


def _name(key: str, taken: dict[str, int]) -> str:
    question = key.removesuffix(".responses")
    return question if question not in taken else f"{question} (response)"


def _stated_kinds(reader: Reader) -> dict[str, str | None]:
    """The kinds of the questions, by name, which their values alone do not show."""
    kinds: dict[str, str | None] = {
        name.removesuffix(".suggestion"): "label" for name in reader.kinds
    }
    with suppress(OSError, ValueError, KeyError, TypeError):
        path = reader.source.path.parent / ".argilla" / "settings.json"
        for question in json.loads(path.read_bytes())["questions"] if reader.source.is_file else ():
            kinds[question["name"]] = _KINDS.get(question.get("settings", question)["type"])
    return kinds


def _responses(keys: Sequence[str], *cells: object) -> list[dict[str, object]]:
    """Return a row for each user who responded to a record, or one empty row if nobody did."""
    record = dict(zip(keys, map(json_value, cells), strict=True))
    data = {
        f"{part}.{name}": value
        for part in ("fields", "metadata")
        for name, value in (record.get(part) or {}).items()
    }
    responses = dict(record.get("responses") or {})
    for key in keys:
        if key.endswith(".responses") and (values := record[key]):
            users = record[f"{key}.users"]
            statuses = record.get(f"{key}.status") or [None] * len(values)
            if not len(values) == len(users) == len(statuses):
                raise ValueError(f"the lists of {key} differ in length")
            responses[key.removesuffix(".responses")] = [
                {"value": value, "user_id": user, "status": status}
                for value, user, status in zip(values, users, statuses, strict=True)
            ]
    rows: dict[tuple[object, object], dict[str, object]] = {}
    for question, entries in responses.items():
        for entry in entries or ():
            user, status = entry["user_id"], entry.get("status")
            row = rows.setdefault(
                (user, status), {"user_id": user, "response_status": status, **data}
            )
            row[f"{question}.responses"] = entry["value"]
    return list(rows.values()) or [data]
