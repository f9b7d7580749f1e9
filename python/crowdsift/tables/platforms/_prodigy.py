"""Prodigy's JSON Lines, in which `answer` is the button that the annotator pressed."""

from collections.abc import Sequence
from functools import partial

from crowdsift.tables._literals import json_value
from crowdsift.tables._names import ANSWER, matching, named
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.platforms._layout import Layout

_KEYS = (
    *("answer", "label", "accept", "_view_id", "_input_hash", "_task_hash"),
    *("_annotator_id", "_session_id"),
)
_TYPED = ("userinput", *(name for name in ANSWER if name not in ("text", "answer")))
# For each text, the label that each question about it gave.
_Gathered = dict[object, dict[object, object]]


def layout(reader: Reader, request: Request) -> Layout | None:
    at = {name: number for number, name in enumerate(reader.names)}
    hashes = [at[name] for name in ("_task_hash", "_input_hash") if name in at]
    if "answer" not in at or not hashes:
        return None
    typed = named(reader, _TYPED)
    keys = [key for key in _KEYS if key in at] + [reader.names[number] for number in typed]
    inputs = [at[key] for key in keys]
    asks_button = any(matching(reader, it) == [at["answer"]] for it in request.answer_columns)
    parse = partial(_decision, keys, asks_button, {})
    seen = [
        (it["input"], it["question"], it["label"] if it["is_binary"] else None, bool(it["worker"]))
        for it in parsed_records(reader, inputs, parse)
        if not it["status"]
    ]
    if request.is_audit:
        parse = partial(_decision, keys, asks_button, _labels_by_input(seen))
    replaced = {key: at[key] for key in keys if key == "label" or key not in _KEYS}
    added = {"status": "_status"} | ({} if "label" in at else {"label": "label"})
    # Either key can be missing from a line, so the first that the file has stands for both.
    workers = [at[key] for key in ("_annotator_id", "_session_id") if key in at][:1]
    replaced |= {"worker": workers[0]} if workers else {}
    view = ParsedView(reader, inputs, parse, added, replaced=replaced)
    labels = [view.names.index("label")] if "label" in at or "accept" in at else []
    reasons = ("skipped", "rejected", "another question on the same text")
    return Layout(
        "a Prodigy export",
        view,
        task=hashes[:1],
        worker=workers if all(has_worker for *_, has_worker in seen) else [],
        text=typed,
        label=labels,
        answers=typed + labels,
        dropped={len(reader.names): {reason: reason for reason in reasons}},
        optional=typed + labels,
        identity=[at["_timestamp"]] if "_timestamp" in at else [],
    )


def _labels_by_input(seen: Sequence[tuple[object, ...]]) -> _Gathered:
    """Gather the binary questions about each text, so that an audit counts the text once.

    If a question was answered more than once, its answers must be aggregated first instead.
    """
    labels: _Gathered = {}
    for text, question, label, _ in seen:
        if label is not None and text is not None:
            if question in labels.setdefault(text, {}):
                return {}
            labels[text][question] = label
    return {text: own for text, own in labels.items() if len(own) > 1}


def _decision(
    keys: Sequence[str], asks_button: bool, gathered: _Gathered, *cells: object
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
    }
    if is_binary and not found["status"] and (questions := gathered.get(found["input"])):
        found["label"] = list(questions.values())
        if found["question"] != next(iter(questions)):
            found["status"] = "another question on the same text"
    return found
