"""Fast quality control of crowd-labelled text: answer aggregation and lexical artifacts."""

import inspect as _inspect

from crowdsift import _pickling, lexical_artifacts
from crowdsift import compat as compat
from crowdsift._core import VERSION
from crowdsift.aggregation.comparisons._bradley_terry import BradleyTerry, NoisyBradleyTerry
from crowdsift.aggregation.comparisons._rank import Leaderboard, rank
from crowdsift.aggregation.embedding._closest import ClosestToAverage
from crowdsift.aggregation.embedding._encoders import NgramEncoder
from crowdsift.aggregation.embedding._rasa import HRRASA, RASA
from crowdsift.aggregation.embedding._text_rasa import TextHRRASA, TextRASA
from crowdsift.aggregation.labels._binary_relevance import BinaryRelevance
from crowdsift.aggregation.labels._dawid_skene import DawidSkene, OneCoinDawidSkene
from crowdsift.aggregation.labels._glad import GLAD
from crowdsift.aggregation.labels._kos import KOS
from crowdsift.aggregation.labels._label_consensus import LabelConsensus
from crowdsift.aggregation.labels._mace import MACE
from crowdsift.aggregation.labels._metrics import (
    accuracy_on_aggregates,
    alpha_krippendorff,
    consistency,
    entropy_threshold,
    uncertainty,
)
from crowdsift.aggregation.labels._mmsr import MMSR
from crowdsift.aggregation.labels._vote import GoldMajorityVote, MajorityVote, Wawa, ZeroBasedSkill
from crowdsift.aggregation.pipeline._aggregate import aggregate_files
from crowdsift.aggregation.pipeline._evaluate import evaluate
from crowdsift.aggregation.pipeline._steps import Aggregation
from crowdsift.aggregation.rankings._consensus import RankingConsensus
from crowdsift.aggregation.ratings._consensus import RatingConsensus
from crowdsift.aggregation.spans._consensus import SpanConsensus
from crowdsift.aggregation.text._consensus import Alignment, Consensus
from crowdsift.aggregation.text._error_rate import word_error_rate
from crowdsift.aggregation.text._rover import ROVER
from crowdsift.artifacts._audit import Audit
from crowdsift.artifacts._compare import compare_audits
from crowdsift.artifacts._files import audit_files
from crowdsift.artifacts._in_memory import audit
from crowdsift.artifacts.counting._counts import Predictability
from crowdsift.artifacts.shortcuts._figures import ShortcutModel
from crowdsift.errors import CrowdsiftError, CrowdsiftWarning, InputError, InputTypeError
from crowdsift.tables import read_answers, read_gold, read_texts

__version__ = VERSION
__all__ = [
    "GLAD",
    "HRRASA",
    "KOS",
    "MACE",
    "MMSR",
    "RASA",
    "ROVER",
    "Aggregation",
    "Alignment",
    "Audit",
    "BinaryRelevance",
    "BradleyTerry",
    "ClosestToAverage",
    "Consensus",
    "CrowdsiftError",
    "CrowdsiftWarning",
    "DawidSkene",
    "GoldMajorityVote",
    "InputError",
    "InputTypeError",
    "LabelConsensus",
    "Leaderboard",
    "MajorityVote",
    "NgramEncoder",
    "NoisyBradleyTerry",
    "OneCoinDawidSkene",
    "Predictability",
    "RankingConsensus",
    "RatingConsensus",
    "ShortcutModel",
    "SpanConsensus",
    "TextHRRASA",
    "TextRASA",
    "Wawa",
    "ZeroBasedSkill",
    "accuracy_on_aggregates",
    "aggregate_files",
    "alpha_krippendorff",
    "audit",
    "audit_files",
    "compare_audits",
    "consistency",
    "entropy_threshold",
    "evaluate",
    "lexical_artifacts",
    "rank",
    "read_answers",
    "read_gold",
    "read_texts",
    "uncertainty",
    "word_error_rate",
]

# Pickles must keep opening when private modules move.
for _public in map(globals().get, __all__):
    if _inspect.isfunction(_public):
        _public.__module__ = __name__
    elif _inspect.isclass(_public) and not issubclass(_public, Exception):
        _pickling.register(_public)
