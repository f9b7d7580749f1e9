"""crowd-kit's classes and functions, with crowd-kit 1.4.2's numbers.

The classes that are defined here differ from crowdsift's own. The others are the same.
"""

from typing import Any, Self

import pandas as pd

import crowdsift
from crowdsift import (
    GLAD,
    MACE,
    RASA,
    ROVER,
    BinaryRelevance,
    ClosestToAverage,
    GoldMajorityVote,
    TextRASA,
    Wawa,
    ZeroBasedSkill,
    accuracy_on_aggregates,
    alpha_krippendorff,
    consistency,
    entropy_threshold,
    uncertainty,
)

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


class HRRASA(crowdsift.HRRASA):
    """`crowdsift.HRRASA` with crowd-kit's default similarity, which compares one answer's words
    with the other's characters.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "output": ["a b", "a b", "c"]})
    >>> answers["embedding"] = [[1, 0], [1, 0], [0, 1]]
    >>> crowdsift.compat.crowdkit.HRRASA().fit_predict(answers)["output"][1]
    'a b'
    """

    _gleu_against_characters = True


class TextHRRASA(crowdsift.TextHRRASA):
    """`crowdsift.TextHRRASA` with crowd-kit's default similarity.

    >>> answers = crowdsift.read_answers("examples/transcripts.csv")
    >>> crowdsift.compat.crowdkit.TextHRRASA().fit_predict(answers)["clip-5"]
    'Turn left after the second bakery.'
    """

    _gleu_against_characters = True


class MajorityVote(crowdsift.MajorityVote):
    """`crowdsift.MajorityVote`, except that rows without a label are skipped, and that labels are
    not checked for being free text or look-alikes.

    >>> answers = pd.DataFrame({"task": 1, "worker": [1, 2, 3], "label": ["cat", None, None]})
    >>> crowdsift.compat.crowdkit.MajorityVote().fit_predict(answers)[1]
    'cat'
    """

    _checks_labels = False

    def fit(self, data: Any, skills: Any = None) -> Self:
        if isinstance(data, pd.DataFrame) and "label" in data and data["label"].hasnans:
            data = data.dropna(subset="label")
        return super().fit(data, skills)


class DawidSkene(crowdsift.DawidSkene):
    """`crowdsift.DawidSkene` with crowd-kit's rule for stopping, which often stops early.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.compat.crowdkit.DawidSkene().fit_predict(answers)["photo-3"]
    'fox'
    """

    _as_crowdkit = True


class OneCoinDawidSkene(crowdsift.OneCoinDawidSkene):
    """`crowdsift.OneCoinDawidSkene` with crowd-kit's rule for stopping, and its moving priors.

    >>> answers = crowdsift.read_answers("examples/labels.csv", label="label")
    >>> crowdsift.compat.crowdkit.OneCoinDawidSkene().fit_predict(answers)["photo-3"]
    'fox'
    """

    _as_crowdkit = True
