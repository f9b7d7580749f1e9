"""spaCy's text categories: a `cats` object that says how far each label applies."""

import math
from dataclasses import replace

from crowdsift.tables._literals import json_value, structure
from crowdsift.tables._names import named
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables._views import ParsedView
from crowdsift.tables.platforms import _plain
from crowdsift.tables.platforms._layout import Layout


def layout(reader: Reader, request: Request) -> Layout | None:
    cats = named(reader, ["cats"])[:1]
    first = next(filter(None, reader.sample(cats)[0]), None) if cats else None
    if not isinstance(structure(first) if isinstance(first, str) else first, dict):
        return None
    view = ParsedView(reader, cats, _applying, {}, replaced={"cats": cats[0]})
    found = _plain.layout(view, request)
    label = found.label if request.is_audit and found.label else cats
    return replace(found, name="spaCy's text categories", text=[], label=label)


def _applying(cell: object) -> dict[str, object]:
    cats = json_value(cell)
    scores = {label: float(score) for label, score in (cats or {}).items() if score is not None}
    # The scores of exclusive classes add up to 1, and the best of them may be below a half.
    is_exclusive = math.isclose(sum(scores.values()), 1, abs_tol=0.001)
    least = min(0.5, max(scores.values())) if is_exclusive else 0.5
    return {"cats": [label for label, it in scores.items() if it >= least] if scores else None}
