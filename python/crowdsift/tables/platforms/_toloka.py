"""Toloka's export, whose column names start with `INPUT:`, `OUTPUT:` or `ASSIGNMENT:`."""

from crowdsift.tables._names import documents, named, prefixed, simplified
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables.platforms._layout import Layout


def input_columns(reader: Reader) -> list[int]:
    """Sort the `INPUT:` columns by name, so that task ids do not depend on the columns' order."""
    return sorted(prefixed(reader, "input:"), key=lambda n: simplified(reader.names[n]))


def layout(reader: Reader, request: Request) -> Layout | None:
    if sum(bool(prefixed(reader, kind)) for kind in ("input:", "output:", "assignment:")) < 2:
        return None
    dropped = {status: status for status in ("rejected", "skipped", "expired")}
    return Layout(
        "a Toloka export",
        reader,
        task=input_columns(reader),
        worker=named(reader, ["assignment:workerid"]),
        text=prefixed(reader, "output:"),
        label=named(reader, ["output:label"]),
        document=documents(reader, "input:"),
        answers=prefixed(reader, "output:"),
        is_form=True,
        marked_text=documents(reader, "input:"),
        joint_task=bool(prefixed(reader, "input:")),
        dropped=dict.fromkeys(named(reader, ["assignment:status"])[:1], dropped),
        identity=named(reader, ["assignment:assignmentid"])[:1],
    )
