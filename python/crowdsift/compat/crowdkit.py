"""crowd-kit's classes and functions, with crowd-kit 1.4.2's numbers.

All of them take ids and labels exactly as they are, as crowd-kit does. The classes that have a
docstring here differ from crowdsift's own in further ways.
"""

from typing import Any, Self

import pandas as pd

from crowdsift.aggregation.embedding import _closest, _rasa, _text_rasa
from crowdsift.aggregation.labels import _binary_relevance, _dawid_skene, _glad, _mace, _vote
from crowdsift.aggregation.labels import _metrics as metrics
from crowdsift.aggregation.text import _rover
from crowdsift.compat._as_typed import as_typed, reading_as_typed

__all__ = [
    "GLAD",
    "HRRASA",
    "MACE",
    "RASA",
    "ROVER",
    "BinaryRelevance",
    "ClosestToAverage",
    "DawidSkene",
    "GoldMajorityVote",
    "MajorityVote",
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


@reading_as_typed
class HRRASA(_rasa.HRRASA):
    """`crowdsift.HRRASA` with crowd-kit's default similarity, which compares one answer's words
    with the other's characters.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "output": ["a b", "a b", "c"]})
    >>> answers["embedding"] = [[1, 0], [1, 0], [0, 1]]
    >>> crowdsift.compat.crowdkit.HRRASA().fit_predict(answers)["output"][1]
    'a b'
    """

    _gleu_against_characters = True


@reading_as_typed
class TextHRRASA(_text_rasa.TextHRRASA):
    """`crowdsift.TextHRRASA` with crowd-kit's default similarity.

    >>> answers = crowdsift.read_answers("examples/transcripts.csv")
    >>> crowdsift.compat.crowdkit.TextHRRASA().fit_predict(answers)["clip-5"]
    'Turn left after the second bakery.'
    """

    _gleu_against_characters = True


@reading_as_typed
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
        return super().fit(data, skills)


@reading_as_typed
class DawidSkene(_dawid_skene.DawidSkene):
    """`crowdsift.DawidSkene` with crowd-kit's rule for stopping, which often stops early.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.compat.crowdkit.DawidSkene().fit_predict(answers)["photo-3"]
    'fox'
    """

    _as_crowdkit = True


@reading_as_typed
class OneCoinDawidSkene(_dawid_skene.OneCoinDawidSkene):
    """`crowdsift.OneCoinDawidSkene` with crowd-kit's rule for stopping, and its moving priors.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.compat.crowdkit.OneCoinDawidSkene().fit_predict(answers)["photo-3"]
    'fox'
    """

    _as_crowdkit = True


@reading_as_typed
class RASA(_rasa.RASA):
    pass


@reading_as_typed
class TextRASA(_text_rasa.TextRASA):
    pass


@reading_as_typed
class ClosestToAverage(_closest.ClosestToAverage):
    pass


@reading_as_typed
class ROVER(_rover.ROVER):
    pass


@reading_as_typed
class BinaryRelevance(_binary_relevance.BinaryRelevance):
    pass


@reading_as_typed
class Wawa(_vote.Wawa):
    pass


@reading_as_typed
class GoldMajorityVote(_vote.GoldMajorityVote):
    pass


@reading_as_typed
class ZeroBasedSkill(_vote.ZeroBasedSkill):
    pass


@reading_as_typed
class GLAD(_glad.GLAD):
    pass


@reading_as_typed
class MACE(_mace.MACE):
    pass


accuracy_on_aggregates = as_typed(metrics.accuracy_on_aggregates, __name__)
alpha_krippendorff = as_typed(metrics.alpha_krippendorff, __name__)
consistency = as_typed(metrics.consistency, __name__)
entropy_threshold = as_typed(metrics.entropy_threshold, __name__)
uncertainty = as_typed(metrics.uncertainty, __name__)
