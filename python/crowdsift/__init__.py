"""Fast quality control of crowd-labelled text: answer aggregation and lexical artifacts."""

from crowdsift import lexical_artifacts
from crowdsift._core import VERSION
from crowdsift.aggregation._closest import ClosestToAverage
from crowdsift.aggregation._consensus import Alignment, Consensus
from crowdsift.aggregation._encoders import NgramEncoder
from crowdsift.aggregation._error_rate import word_error_rate
from crowdsift.aggregation._rasa import HRRASA, RASA
from crowdsift.aggregation._rover import ROVER
from crowdsift.aggregation._text_rasa import TextHRRASA, TextRASA
from crowdsift.aggregation.files._job import Aggregation, aggregate_files
from crowdsift.artifacts._audit import Audit, Predictability, audit
from crowdsift.artifacts._compare import compare_audits
from crowdsift.artifacts._files import audit_files
from crowdsift.errors import CrowdsiftError, CrowdsiftWarning, InputError, InputTypeError
from crowdsift.tables import read_answers, read_gold, read_texts

__version__ = VERSION
__all__ = [
    "HRRASA",
    "RASA",
    "ROVER",
    "Aggregation",
    "Alignment",
    "Audit",
    "ClosestToAverage",
    "Consensus",
    "CrowdsiftError",
    "CrowdsiftWarning",
    "InputError",
    "InputTypeError",
    "NgramEncoder",
    "Predictability",
    "TextHRRASA",
    "TextRASA",
    "aggregate_files",
    "audit",
    "audit_files",
    "compare_audits",
    "lexical_artifacts",
    "read_answers",
    "read_gold",
    "read_texts",
    "word_error_rate",
]

# Pickles name a class by its module, and must keep opening when private modules move.
for _name in __all__:
    if callable(_public := globals()[_name]):
        _public.__module__ = __name__
