"""`crowdkit.aggregation`'s classes, with crowd-kit 1.4.2's numbers.

Only HRRASA's default similarity differs from crowdsift's own: crowd-kit compares one answer's
words with the other's characters.
"""

import crowdsift
from crowdsift import RASA, ROVER, ClosestToAverage, TextRASA

__all__ = ["HRRASA", "RASA", "ROVER", "ClosestToAverage", "TextHRRASA", "TextRASA"]


class HRRASA(crowdsift.HRRASA):
    """`crowdsift.HRRASA` with crowd-kit's default similarity.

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
