"""A plain table, whose columns are recognised by their usual names."""

from dataclasses import replace

from crowdsift.tables._names import ANSWER, LABEL, LABEL_LIKE, TASK, TASK_LIKE, WORKER, named
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables.formats._transcripts import CTM
from crowdsift.tables.platforms._layout import Layout


def layout(reader: Reader, request: Request) -> Layout:
    found = Layout(
        reader.title,
        reader,
        task=named(reader, TASK, TASK_LIKE),
        worker=named(reader, WORKER, [name + "s" for name in WORKER]),
        text=named(reader, ANSWER),
        label=named(reader, LABEL, LABEL_LIKE),
        is_export=False,
    )
    if reader.title == CTM:
        return replace(found, task=named(reader, ["recording", "channel"]), joint_task=True)
    if found.worker and not named(reader, WORKER):
        # Beside a list of workers stands a list of answers, and `text` is then the question.
        answers = named(reader, [name + "s" for name in ANSWER])
        text = answers or ([] if found.label else found.text)
        return replace(found, task=found.task or named(reader, ["id"]), text=text)
    if request.worker_from_file:
        if not reader.has_header and len(reader.names) == 2:
            return replace(found, task=[0], text=[1])
        return replace(found, task=found.task or named(reader, ["id"], ["audio"]))
    return found
