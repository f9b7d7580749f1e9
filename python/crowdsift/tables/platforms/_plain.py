"""A plain table, whose columns are recognised by their usual names."""

from crowdsift.tables._names import ANSWER, LABEL, LABEL_LIKE, TASK, TASK_LIKE, WORKER, named
from crowdsift.tables._reader import Reader
from crowdsift.tables.platforms._layout import PLAIN, Layout


def layout(reader: Reader) -> Layout:
    return Layout(
        PLAIN,
        reader,
        task=named(reader, TASK, TASK_LIKE),
        worker=named(reader, WORKER),
        text=named(reader, ANSWER),
        label=named(reader, LABEL, LABEL_LIKE),
    )
