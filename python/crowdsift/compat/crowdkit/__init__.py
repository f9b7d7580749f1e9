"""crowd-kit's classes and functions, with crowd-kit 1.4.2's numbers.

All of them take ids and labels exactly as they are, as crowd-kit does. The classes that have a
docstring here differ from crowdsift's own in further ways.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar

import pandas as pd

from crowdsift._data.names import AS_TYPED
from crowdsift.aggregation.comparisons import _bradley_terry
from crowdsift.aggregation.embedding import _closest, _rasa, _text_rasa
from crowdsift.aggregation.labels import (
    _binary_relevance,
    _dawid_skene,
    _glad,
    _kos,
    _mace,
    _mmsr,
    _vote,
)
from crowdsift.aggregation.labels import _metrics as metrics
from crowdsift.aggregation.text import _rover
from crowdsift.compat.crowdkit import _modules, _utils

__all__ = [
    "GLAD",
    "HRRASA",
    "KOS",
    "MACE",
    "MMSR",
    "RASA",
    "ROVER",
    "BinaryRelevance",
    "BradleyTerry",
    "ClosestToAverage",
    "DawidSkene",
    "GoldMajorityVote",
    "MajorityVote",
    "NoisyBradleyTerry",
    "OneCoinDawidSkene",
    "TextHRRASA",
    "TextRASA",
    "Wawa",
    "ZeroBasedSkill",
    "accuracy_on_aggregates",
    "alpha_krippendorff",
    "consistency",
    "entropy_threshold",
    "uncertainty",
]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Class = TypeVar("_Class", bound=type[Any])


def _as_typed(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(function)
    def call(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        token = AS_TYPED.set(True)
        try:
            return function(*arguments, **named)
        finally:
            AS_TYPED.reset(token)

    # This is where pickles will find the new function.
    call.__module__ = __name__
    return call


def _reading_as_typed(subclass: _Class) -> _Class:
    """A subclass without a docstring differs from its base in nothing else."""
    for name in (it for it in dir(subclass) if it.startswith(("fit", "predict"))):
        if name != "fit_job":
            setattr(subclass, name, _as_typed(getattr(subclass, name)))
    subclass._unlisted = ("agreeing_", "confidence_")
    if subclass.__doc__ is None:
        (subclass._same_on_files,) = subclass.__bases__
        subclass.__doc__ = subclass._same_on_files.__doc__
    return subclass


@_reading_as_typed
class HRRASA(_rasa.HRRASA):
    """`crowdsift.HRRASA` with crowd-kit's default similarity, which compares one answer's words
    with the other's characters.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "output": ["a b", "a b", "c"]})
    >>> answers["embedding"] = [[1, 0], [1, 0], [0, 1]]
    >>> crowdsift.compat.crowdkit.HRRASA().fit_predict(answers)["output"][1]
    'a b'
    """

    _gleu_against_characters = True


@_reading_as_typed
class TextHRRASA(_text_rasa.TextHRRASA):
    """`crowdsift.TextHRRASA` with crowd-kit's default similarity.

    >>> answers = crowdsift.read_answers("examples/transcripts.csv")
    >>> crowdsift.compat.crowdkit.TextHRRASA().fit_predict(answers)["clip-5"]
    'Turn left after the second bakery.'
    """

    _gleu_against_characters = True


@_reading_as_typed
class MajorityVote(_vote.MajorityVote):
    """`crowdsift.MajorityVote`, except that rows without a label are skipped, and that labels are
    not checked for being free text.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "label": ["cat", None, None]})
    >>> crowdsift.compat.crowdkit.MajorityVote().fit_predict(answers)[1]
    'cat'
    """

    _checks_labels = False

    def fit(self, data: Any, skills: Any = None) -> Self:
        if isinstance(data, pd.DataFrame) and "label" in data and data["label"].hasnans:
            data = data.dropna(subset="label")
        super().fit(data, skills)
        if skills is not None and self.on_missing_skill == "ignore":
            self.skills_ = self.skills_[self.skills_.index.isin(pd.Series(skills).dropna().index)]
        return self


@_reading_as_typed
class DawidSkene(_dawid_skene.DawidSkene):
    """`crowdsift.DawidSkene` with crowd-kit's rule for stopping, which often stops early.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.compat.crowdkit.DawidSkene().fit_predict(answers)["photo-3"]
    'fox'
    """

    _as_crowdkit = True

    def fit(
        self, data: Any, true_labels: Any = None, initial_error: pd.DataFrame | None = None
    ) -> Self:
        super().fit(data, true_labels, initial_error)
        if not len(data):
            self.probas_, self.labels_ = pd.DataFrame(), pd.Series(dtype=float, name="agg_label")
            self.priors_ = pd.Series(dtype=float, name="prior")
        elif (
            initial_error is not None
            and self.initial_error_strategy == "assign"
            and not self.n_iter
        ):
            self.errors_ = self.errors_.loc[
                initial_error.index.intersection(self.errors_.index, sort=False)
            ]
        return self


@_reading_as_typed
class OneCoinDawidSkene(_dawid_skene.OneCoinDawidSkene):
    """`crowdsift.OneCoinDawidSkene` with crowd-kit's rule for stopping, and its moving priors.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.compat.crowdkit.OneCoinDawidSkene().fit_predict(answers)["photo-3"]
    'fox'
    """

    _as_crowdkit = True


@_reading_as_typed
class RASA(_rasa.RASA):
    pass


@_reading_as_typed
class TextRASA(_text_rasa.TextRASA):
    pass


@_reading_as_typed
class ClosestToAverage(_closest.ClosestToAverage):
    pass


@_reading_as_typed
class ROVER(_rover.ROVER):
    pass


@_reading_as_typed
class BinaryRelevance(_binary_relevance.BinaryRelevance):
    def fit(self, data: Any, y: None = None) -> Self:
        if super().fit(data).labels_.empty:
            self.labels_ = pd.Series(dtype=float, name="agg_label")
        return self


@_reading_as_typed
class Wawa(_vote.Wawa):
    pass


@_reading_as_typed
class GoldMajorityVote(_vote.GoldMajorityVote):
    def fit(self, data: Any, true_labels: Any) -> Self:  # type: ignore[override]
        if not (isinstance(true_labels, pd.Series) and true_labels.index.has_duplicates):
            return super().fit(data, true_labels)
        # A task with several true labels accepts any of them.
        self.skills_ = _utils.get_accuracy(data, true_labels, "worker").rename("skill")
        self.predict(data)
        return self


@_reading_as_typed
class ZeroBasedSkill(_vote.ZeroBasedSkill):
    pass


@_reading_as_typed
class GLAD(_glad.GLAD):
    pass


@_reading_as_typed
class MACE(_mace.MACE):
    pass


@_reading_as_typed
class KOS(_kos.KOS):
    pass


@_reading_as_typed
class MMSR(_mmsr.MMSR):
    pass


@_reading_as_typed
class NoisyBradleyTerry(_bradley_terry.NoisyBradleyTerry):
    pass


@_reading_as_typed
class BradleyTerry(_bradley_terry.BradleyTerry):
    """`crowdsift.BradleyTerry` with crowd-kit's rule for stopping: after two rounds, unless `tol`
    is 0.

    >>> votes = pd.DataFrame({"left": "tea", "right": "milk", "label": ["tea", "tea", "milk"]})
    >>> crowdsift.compat.crowdkit.BradleyTerry(100).fit_predict(votes).idxmax()
    'tea'
    """

    _as_crowdkit = True


accuracy_on_aggregates = _as_typed(metrics.accuracy_on_aggregates)
alpha_krippendorff = _as_typed(metrics.alpha_krippendorff)
consistency = _as_typed(metrics.consistency)
entropy_threshold = _as_typed(metrics.entropy_threshold)
uncertainty = _as_typed(metrics.uncertainty)

_modules.install(__name__)
