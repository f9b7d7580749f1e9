"""A plain table, whose columns are recognised by their usual names."""

from crowdsift.tables._names import ANSWER, TASK, TASK_LIKE, WORKER, named
from crowdsift.tables._reader import Reader
from crowdsift.tables.platforms._layout import Layout


def layout(reader: Reader) -> Layout:
    return Layout(named(reader, TASK, TASK_LIKE), named(reader, WORKER), named(reader, ANSWER))
