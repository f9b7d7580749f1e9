"""The full report of Figure Eight, which was called CrowdFlower and is now part of Appen."""

from crowdsift.tables._names import ANSWER, DOCUMENT, LABEL, LABEL_LIKE, folded, named, simplified
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables.platforms._layout import Layout, if_true

_OWN_NAMES = ("_unit_id", "_worker_id", "_tainted", "_trust", "_created_at", "_started_at")
_SPELLINGS = {simplified(name): name for name in _OWN_NAMES}


def layout(reader: Reader, request: Request) -> Layout | None:
    at = {folded(name): number for number, name in enumerate(reader.names)}
    if "_unit_id" not in at:
        # A spreadsheet's user may have retyped it as "Unit Id".
        at = {_SPELLINGS.get(simplified(name), name): number for name, number in at.items()}
    is_marked = "_tainted" in at or "_unit_id" in map(folded, reader.names)
    if not (is_marked and "_unit_id" in at and "_worker_id" in at):
        return None
    own = {
        name: number
        for name, number in at.items()
        if name and not name.startswith("_") and not name.endswith(("_gold", "_gold_reason"))
    }
    gold = {number: at[f"{name}_gold"] for name, number in own.items() if f"{name}_gold" in at}
    questions = _questions(reader, at["_unit_id"], list(own.values()), list(gold))
    labels = [number for number in named(reader, (*LABEL, *LABEL_LIKE)) if number in questions]
    uploaded = [n for n in named(reader, ("text", *DOCUMENT)) if n not in questions]
    return Layout(
        "a Figure Eight report",
        reader,
        task=[at["_unit_id"]],
        worker=[at["_worker_id"]],
        text=[n for n in questions if n not in labels],
        label=labels,
        maybe_label=questions,
        document=uploaded,
        answers=list(own.values()),
        dropped={at["_tainted"]: if_true("tainted")} if "_tainted" in at else {},
        identity=[at["_id"]] if "_id" in at else [],
        gold=gold,
        separator="\n",
    )


def _questions(reader: Reader, unit: int, own: list[int], with_gold: list[int]) -> list[int]:
    """Tell the questions from the uploaded columns, which never differ within a unit."""
    units, *samples = reader.sample([unit, *own])
    varying = [
        number
        for number, cells in zip(own, samples, strict=True)
        if len(set(zip(units, map(str, cells), strict=True))) > len(set(units))
    ]
    by_name = named(reader, [name for name in ANSWER if name != "text"])
    return [number for number in own if number in (*with_gold, *varying, *by_name)]
