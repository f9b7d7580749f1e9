"""A plain table, whose columns are recognised by their usual names."""

from dataclasses import replace

from crowdsift.tables._names import ANSWER, LABEL, LABEL_LIKE, TASK, TASK_LIKE, WORKER, named
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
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
