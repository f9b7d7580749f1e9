"""Prodigy's JSON Lines, in which `answer` is the button that the annotator pressed."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from crowdsift.tables._literals import json_value
from crowdsift.tables._names import ANSWER, matching, named, unique
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables._shapes import UNREADABLE
from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.platforms._layout import Layout

_KEYS = (
    *("answer", "label", "accept", "_view_id", "_input_hash", "_task_hash"),
    *("_annotator_id", "_session_id", "spans", "options"),
)
# Elsewhere, `spans` are a part of the question.
_MARKING_VIEWS = (None, "ner_manual", "spans_manual", "pos_manual", "relations", "blocks", "review")
_TYPED = ("userinput", *(name for name in ANSWER if name not in ("text", "answer")))
# For each text, the label that each question about it gave.
_Gathered = dict[object, dict[object, object]]


class _Line(NamedTuple):
    """What `_decision` finds that bears on other lines."""

    status: object
    input: object
    question: object
    label: object
    worker: object
    options: Any
    is_binary: object
    is_marking: object
    has_drawings: object


def layout(reader: Reader, request: Request) -> Layout | None:
    at = {name: number for number, name in enumerate(reader.names)}
    hashes = [at[name] for name in ("_task_hash", "_input_hash") if name in at]
    if "answer" not in at or not hashes:
        return None
    typed = named(reader, _TYPED)
    keys = [key for key in _KEYS if key in at] + [reader.names[number] for number in typed]
    inputs = [at[key] for key in keys]
    asks_button = any(matching(reader, it) == [at["answer"]] for it in request.answer_columns)
    asks_options = "accept" in request.answer_columns
    parse = partial(_decision, keys, asks_button, {}, {})
    lines = [
        _Line._make(map(it.get, _Line._fields)) for it in parsed_records(reader, inputs, parse)
    ]
    seen = [it for it in lines if not it.status]
    tasks = _task_ids(lines) if len(hashes) == 2 else {}
    parse = partial(
        _decision, keys, asks_button, _labels_by_input(seen) if request.is_audit else {}, tasks
    )
    spans = [at["spans"]] if "spans" in at and any(it.is_marking for it in seen) else []
    replaced = {key: at[key] for key in keys if key == "label" or key not in _KEYS}
    added = {"status": "_status"} | ({} if "label" in at else {"label": "label"})
    # Either key can be missing from a line, so the first that the file has stands for both.
    workers = [at[key] for key in ("_annotator_id", "_session_id") if key in at][:1]
    replaced |= {"worker": workers[0]} if workers else {}
    replaced |= ({"spans": spans[0]} if spans else {}) | ({"task": hashes[0]} if tasks else {})
    view = ParsedView(reader, inputs, parse, added, replaced=replaced)
    labels = [view.names.index("label")] if "label" in at or "accept" in at else []
    reasons = ("skipped", "rejected", "another question on the same text")
    return Layout(
        "a Prodigy export",
        view,
        task=hashes[:1],
        worker=workers if all(it.worker for it in seen) else [],
        text=typed,
        label=labels,
        answers=typed + labels + spans,
        is_form=True,
        kinds=dict.fromkeys(spans, "spans") if not any(it.has_drawings for it in seen) else {},
        unread=dict.fromkeys(spans, UNREADABLE) if any(it.has_drawings for it in seen) else {},
        entries=typed,
        consumed=[at[key] for key in _KEYS if key in at and key not in ("label", "spans")]
        + labels * asks_options,
        dropped={len(reader.names): {reason: reason for reason in reasons}},
        optional=typed + labels + spans,
        identity=[at["_timestamp"]] if "_timestamp" in at else [],
    )


def _task_ids(lines: Sequence[_Line]) -> dict[tuple[object, object], str]:
    """The id for each pair of a task's and an input's hash, where that is not the task's hash.

    Hashes have only 32 bits, so two texts can share one. And one question gets another hash each
    time that its options are shuffled, which shows in that nobody has answered both.
    """
    workers: dict[tuple[object, object], set[object]] = {}
    questions = {}
    for it in lines:
        workers.setdefault((it.question, it.input), set()).add(it.worker)
        questions[it.question, it.input] = it.options and (it.input, frozenset(it.options))
    ids: dict[tuple[object, object], str] = {}
    by_id: dict[str, set[object]] = {}
    alike: dict[object, list[str]] = {}
    for pair, own in workers.items():
        twins = alike.setdefault(questions[pair], []) if questions[pair] and pair[1] else []
        if (name := next((it for it in twins if by_id[it].isdisjoint(own)), None)) is None:
            twins.append(name := unique(str(pair[0]), by_id) if pair[1] else str(pair[0]))
        by_id.setdefault(name, set()).update(own)
        if name != str(pair[0]):
            ids[pair] = name
    return ids


def _labels_by_input(seen: Sequence[_Line]) -> _Gathered:
    """Gather the binary questions about each text, so that an audit counts the text once.

    If a question was answered more than once, its answers must be aggregated first instead.
    """
    labels: _Gathered = {}
    for it in (it for it in seen if it.is_binary and it.input is not None):
        if it.question in labels.setdefault(it.input, {}):
            return {}
        labels[it.input][it.question] = it.label
    return {text: own for text, own in labels.items() if len(own) > 1}


def _decision(
    keys: Sequence[str],
    asks_button: bool,
    gathered: _Gathered,
    tasks: Mapping[tuple[object, object], str],
    *cells: object,
) -> dict[str, object]:
    line = dict(zip(keys, cells, strict=True))
    button, label = str(line["answer"]).strip().lower(), line.get("label")
    chosen = json_value(line.get("accept"))
    is_binary = label not in (None, "") and chosen is None and line.get("_view_id") != "text_input"
    status = {"accept": "", "reject": "" if is_binary or asks_button else "rejected"}
    found = {
        key: (line[key] or "") if button == "accept" else None for key in keys if key not in _KEYS
    }
    found |= {
        "status": status.get(button, "skipped"),
        "label": (label if button == "accept" else f"not {label}") if is_binary else chosen,
        "worker": line.get("_annotator_id") or line.get("_session_id"),
        "input": line.get("_input_hash"),
        "question": line.get("_task_hash", label),
        "is_binary": is_binary,
        "task": tasks.get(
            (line.get("_task_hash"), line.get("_input_hash")), line.get("_task_hash")
        ),
        "options": [
            str(it.get("id") if isinstance(it, dict) else it)
            for it in json_value(line.get("options")) or ()
        ],
    }
    if "spans" in line and line.get("_view_id") in _MARKING_VIEWS and not is_binary:
        found["spans"] = spans = json_value(line["spans"]) or []
        found |= {"is_marking": True, "has_drawings": any("start" not in it for it in spans)}
    if is_binary and not found["status"] and (questions := gathered.get(found["input"])):
        found["label"] = list(questions.values())
        if found["question"] != next(iter(questions)):
            found["status"] = "another question on the same text"
    return found
