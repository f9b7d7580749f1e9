"""The methods that `aggregate_files`, `evaluate` and the command line know by name."""

from collections.abc import Callable, Mapping
from functools import partial

from crowdsift._data.checks import one_of
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.embedding._closest import ClosestToAverage
from crowdsift.aggregation.embedding._rasa import HRRASA, RASA
from crowdsift.aggregation.embedding._text_rasa import TextHRRASA, TextRASA
from crowdsift.aggregation.labels._dawid_skene import DawidSkene, OneCoinDawidSkene
from crowdsift.aggregation.labels._glad import GLAD
from crowdsift.aggregation.labels._label_consensus import LabelConsensus
from crowdsift.aggregation.labels._mace import MACE
from crowdsift.aggregation.labels._vote import GoldMajorityVote, MajorityVote, Wawa, ZeroBasedSkill
from crowdsift.aggregation.rankings._consensus import Borda, RankingConsensus
from crowdsift.aggregation.ratings._consensus import Mean, RatingConsensus
from crowdsift.aggregation.spans._consensus import SpanConsensus, SpanVote
from crowdsift.aggregation.text._consensus import Consensus
from crowdsift.aggregation.text._plurality import Plurality
from crowdsift.aggregation.text._rover import ROVER
from crowdsift.errors import InputError
from crowdsift.tables import Field

METHODS: dict[str, Callable[[], Estimator]] = {
    "consensus": Consensus,
    "select": partial(Consensus, mode="select"),
    "rasa": TextRASA,
    "hrrasa": TextHRRASA,
    "closest": ClosestToAverage,
    "rover": ROVER,
    "plurality": Plurality,
    "label-consensus": LabelConsensus,
    "majority-vote": MajorityVote,
    "wawa": Wawa,
    "zero-based-skill": ZeroBasedSkill,
    "gold-majority-vote": GoldMajorityVote,
    "dawid-skene": DawidSkene,
    "one-coin": OneCoinDawidSkene,
    "glad": GLAD,
    "mace": MACE,
    "rating-consensus": RatingConsensus,
    "mean": Mean,
    "span-consensus": SpanConsensus,
    "span-vote": SpanVote,
    "ranking-consensus": RankingConsensus,
    "borda": Borda,
}
DEFAULT_METHOD = "consensus"
# The names that also stand for methods of other kinds. Each kind has one under the default.
_FOR_OTHER_KINDS = {
    DEFAULT_METHOD: ["label-consensus", "rating-consensus", "span-consensus", "ranking-consensus"],
    "plurality": ["majority-vote", "mean", "span-vote", "borda"],
}
# As in crowd-kit, the classes that take embeddings have another default for `tol`.
_WITH_STORED_EMBEDDINGS: dict[str, Callable[[], Estimator]] = {"rasa": RASA, "hrrasa": HRRASA}


def make_estimator(method: str | Estimator, has_embeddings: bool = False) -> Estimator:
    """A new, unfitted estimator from a name or from another estimator."""
    if isinstance(method, Estimator):
        return type(method)(**method.get_params())
    makers = METHODS | _WITH_STORED_EMBEDDINGS if has_embeddings else METHODS
    return makers[one_of("method", method, METHODS)]()


def by_kind(method: str | Estimator, has_embeddings: bool) -> dict[str, Estimator]:
    """The estimators that `method` stands for, by the name of their kind."""
    methods = [method, *_FOR_OTHER_KINDS.get(method, ())] if isinstance(method, str) else [method]
    estimators = [make_estimator(it, has_embeddings) for it in methods]
    return {it._method().kind.name: it for it in estimators}


def for_field(estimator: Estimator, field: Field) -> Estimator:
    """Among choices, Consensus picks a whole answer, since their words would make a new option."""
    if field.is_choice and isinstance(estimator, Consensus):
        return make_estimator(estimator).set_params(mode="select")
    return estimator


def takes_blanks(estimator: Estimator) -> bool:
    """Whether it can run where empty answers vote."""
    method = estimator._method()
    return "blanks" in estimator.get_params() or method.takes_blanks or method.kind.nothing is None


def set_parameters(estimators: list[Estimator], parameters: Mapping[str, object]) -> None:
    """Sets each parameter on those of the estimators that have it."""
    for name, value in parameters.items():
        having = [it for it in estimators if name in it.get_params()]
        if not having:
            if len(estimators) > 1:
                raise InputError(f"none of the methods has a parameter {name!r}")
            having = estimators
        for estimator in having:
            estimator.set_params(**{name: value})


def describe(estimator: Estimator) -> tuple[str, dict[str, object]]:
    """The name of the nearest known method, and the parameters that differ from that method's."""
    known = ((name, make()) for name, make in (*METHODS.items(), *_WITH_STORED_EMBEDDINGS.items()))
    found = [
        (name, estimator._changed_from(default.get_params()))
        for name, default in known
        if type(default) is vars(type(estimator)).get("_same_on_files", type(estimator))
    ]
    unknown = f"{type(estimator).__module__}.{type(estimator).__qualname__}"
    return min(found, key=lambda it: len(it[1]), default=(unknown, estimator.get_params()))
