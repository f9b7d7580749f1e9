"""A plain table, whose columns are recognised by their usual names."""

from dataclasses import replace

from crowdsift.tables._names import (
    ANSWER,
    DOCUMENT,
    LABEL,
    LABEL_LIKE,
    TASK,
    TASK_LIKE,
    WORKER,
    matching,
    named,
)
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._views import with_row_numbers
from crowdsift.tables.formats._transcripts import CTM
from crowdsift.tables.platforms._layout import Layout
from crowdsift.tables.platforms._parallel_lists import sampled_lists


def layout(reader: Reader, request: Request) -> Layout:
    found = Layout(
        reader.title,
        reader,
        task=named(reader, TASK, TASK_LIKE),
        worker=named(reader, WORKER),
        text=named(reader, ANSWER),
        label=named(reader, LABEL, LABEL_LIKE),
        is_export=False,
    )
    if reader.title == CTM:
        return replace(found, task=named(reader, ["recording", "channel"]), joint_task=True)
    workers = named(reader, [name + "s" for name in WORKER])
    answers = named(reader, [name + "s" for name in ANSWER])
    lists = found.worker or workers
    if (workers or answers) and len(lists) == 1 and sampled_lists(reader, lists[0]):
        # Beside a list of workers stands a list of answers, and `text` may be the question.
        text = answers or ([] if found.label else found.text)
        return replace(found, task=found.task or named(reader, ["id"]), worker=lists, text=text)
    if request.worker_from_file:
        if not reader.has_header and len(reader.names) == 2:
            return replace(found, task=[0], text=[1])
        return replace(found, task=found.task or named(reader, ["id"], ["audio"]))
    return found


def _count_rows(reader: Reader) -> int:
    return sum(map(len, reader.chunks([0], ReadSummary())))


def with_tasks(layouts: list[Layout], request: Request) -> list[Layout]:
    """For tables without ids. Beside its label, an item is known by its text. With a file for each
    worker, the row is the task."""
    if request.task or any(it.task or it.is_export for it in layouts):
        return layouts
    found: list[Layout] = []
    for it in layouts:
        texts = named(it.reader, ["text"], DOCUMENT)
        asked = {n for name in request.answer_columns for n in matching(it.reader, name)}
        answers = asked or {
            *it.text,
            *it.label,
            *named(it.reader, ["rating", "spans", "ranking"]),
        } - {*texts}
        has_workers = it.worker or request.worker or request.worker_from_file
        if has_workers and answers and len(texts) == 1 and texts[0] not in asked:
            it = replace(it, task=named(it.reader, ["id"]) or texts)
        elif request.worker_from_file and it.reader.has_header and len(it.reader.names) == 1:
            it = replace(
                it,
                reader=with_row_numbers(it.reader, False),
                task=[1],
                text=it.text if it.label else [0],
            )
            if found and _count_rows(it.reader) != _count_rows(found[0].reader):
                cause = (
                    "the files have no ids and differ in length, so their rows cannot be matched"
                )
                raise it.reader.source.error(cause)
        found.append(it)
    return found
