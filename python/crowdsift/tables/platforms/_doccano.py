"""doccano's JSON Lines. Each user has a file, which lists every text of the project."""

from crowdsift.tables._names import named
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables.platforms._layout import Layout
from crowdsift.tables.platforms._parallel_lists import sampled_lists


def layout(reader: Reader, request: Request) -> Layout | None:
    task, text = named(reader, ["id"]), named(reader, ["text"])
    answers = named(reader, ["label", "cats", "entities"])
    is_marked = "Comments" in reader.names
    if not (task and text and answers and request.worker_from_file):
        return None
    if not (is_marked or sampled_lists(reader, answers[0])):
        return None
    return Layout(
        "a doccano export" if is_marked else reader.title,
        reader,
        task=task,
        worker=[],
        text=[],
        label=answers,
        document=text,
        answers=answers,
        is_form=True,
        unstated=answers,
        content=text,
        counts_utf16=is_marked,
        lists_unseen_tasks=is_marked
        or all(len(it) < 2 for it in sampled_lists(reader, answers[0])),
    )
