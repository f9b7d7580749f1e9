"""`crowdkit.aggregation`'s classes, with crowd-kit 1.4.2's numbers.

Only HRRASA's default similarity differs from crowdsift's own: crowd-kit compares one answer's
words with the other's characters.
"""

import crowdsift
from crowdsift import RASA, ROVER, ClosestToAverage, TextRASA

__all__ = ["HRRASA", "RASA", "ROVER", "ClosestToAverage", "TextHRRASA", "TextRASA"]


class HRRASA(crowdsift.HRRASA):
    """`crowdsift.HRRASA` with crowd-kit's default similarity."""

    _gleu_against_characters = True


class TextHRRASA(crowdsift.TextHRRASA):
    """`crowdsift.TextHRRASA` with crowd-kit's default similarity."""

    _gleu_against_characters = True
