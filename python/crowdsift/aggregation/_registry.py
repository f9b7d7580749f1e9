"""The methods that `aggregate_files`, `evaluate` and the command line know by name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from crowdsift._data.checks import one_of
from crowdsift.aggregation._estimator import Estimator
from crowdsift.aggregation.embedding._closest import ClosestToAverage
from crowdsift.aggregation.embedding._rasa import HRRASA, RASA
from crowdsift.aggregation.embedding._text_rasa import TextHRRASA, TextRASA
from crowdsift.aggregation.text._consensus import Consensus
from crowdsift.aggregation.text._plurality import Plurality
from crowdsift.aggregation.text._rover import ROVER

METHODS: dict[str, Callable[[], Estimator]] = {
    "consensus": Consensus,
    "select": partial(Consensus, mode="select"),
    "rasa": TextRASA,
    "hrrasa": TextHRRASA,
    "closest": ClosestToAverage,
    "rover": ROVER,
    "plurality": Plurality,
}
# As in crowd-kit, the classes that take embeddings have another default for `tol`.
_WITH_STORED_EMBEDDINGS: dict[str, Callable[[], Estimator]] = {"rasa": RASA, "hrrasa": HRRASA}


def make_estimator(
    method: str | Estimator, has_embeddings: bool, parameters: Mapping[str, Any]
) -> Estimator:
    """A new, unfitted estimator from a name or from another estimator, with `parameters` set."""
    if isinstance(method, Estimator):
        return type(method)(**method.get_params()).set_params(**parameters)
    makers = METHODS | _WITH_STORED_EMBEDDINGS if has_embeddings else METHODS
    return makers[one_of("method", method, METHODS)]().set_params(**parameters)


def describe(estimator: Estimator) -> tuple[str, dict[str, Any]]:
    """The name of the nearest known method, and the parameters that differ from that method's."""
    known = ((name, make()) for name, make in (*METHODS.items(), *_WITH_STORED_EMBEDDINGS.items()))
    found = [
        (name, estimator._changed_from(default.get_params()))
        for name, default in known
        if type(default) is type(estimator)
    ]
    unknown = f"{type(estimator).__module__}.{type(estimator).__qualname__}"
    return min(found, key=lambda it: len(it[1]), default=(unknown, estimator.get_params()))
