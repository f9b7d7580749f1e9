"""Gives this package the submodules that crowd-kit has, so that any of its imports works."""

import sys
from abc import ABC
from collections.abc import Mapping
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

from crowdsift.compat.crowdkit import _utils

# By module. Each package up to `aggregation`, `metrics` or the like has its modules' names too.
_NAMES = {
    "aggregation.classification.dawid_skene": "DawidSkene OneCoinDawidSkene",
    "aggregation.classification.glad": "GLAD",
    "aggregation.classification.gold_majority_vote": "GoldMajorityVote",
    "aggregation.classification.kos": "KOS",
    "aggregation.classification.m_msr": "MMSR",
    "aggregation.classification.mace": "MACE",
    "aggregation.classification.majority_vote": "MajorityVote",
    "aggregation.classification.wawa": "Wawa",
    "aggregation.classification.zero_based_skill": "ZeroBasedSkill",
    "aggregation.embeddings.closest_to_average": "ClosestToAverage",
    "aggregation.embeddings.hrrasa": "HRRASA",
    "aggregation.embeddings.rasa": "RASA",
    "aggregation.multilabel.binary_relevance": "BinaryRelevance",
    "aggregation.pairwise.bradley_terry": "BradleyTerry",
    "aggregation.pairwise.noisy_bt": "NoisyBradleyTerry",
    "aggregation.texts.rover": "ROVER",
    "aggregation.texts.text_hrrasa": "TextHRRASA",
    "aggregation.texts.text_rasa": "TextRASA",
    "metrics.data": "alpha_krippendorff consistency uncertainty",
    "metrics.workers.accuracy_on_aggregates": "accuracy_on_aggregates",
    "postprocessing.entropy_threshold": "entropy_threshold",
}
_LEFT_OUT = {
    "aggregation.image_segmentation.segmentation_em": "SegmentationEM",
    "aggregation.image_segmentation.segmentation_majority_vote": "SegmentationMajorityVote",
    "aggregation.image_segmentation.segmentation_rasa": "SegmentationRASA",
    "datasets.load_dataset": "load_dataset get_datasets_list",
    "learning.conal": "CoNAL",
    "learning.crowd_layer": "CrowdLayer",
    "learning.text_summarization": "TextSummarization",
}
_BASES = {
    "Classification": ("classification", "multilabel"),
    "Embeddings": ("embeddings",),
    "ImageSegmentation": (),
    "Pairwise": ("pairwise",),
    "Texts": ("texts",),
}


class _Aggregator(ABC):  # noqa: B024
    """The base of a user's own aggregator, which need not have both methods."""

    def fit(self, data: Any) -> Self:
        raise NotImplementedError

    def fit_predict(self, data: Any) -> Any:
        raise NotImplementedError


def _missing(module: str, name: str) -> None:
    if any(name in it.split() for it in _LEFT_OUT.values()):
        raise ImportError(
            f"crowdsift has no {name}, because it leaves out image segmentation, the torch layers "
            "and the data sets: import it from crowdkit itself"
        )
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def install(package: str) -> None:
    flat = vars(sys.modules[package])

    def module(path: str) -> ModuleType:
        if (name := f"{package}.{path}".rstrip(".")) not in sys.modules:
            own = sys.modules[name] = ModuleType(name)
            spec = ModuleSpec(name, None, is_package=True)
            vars(own).update(
                __spec__=spec, __path__=[], __all__=[], __getattr__=partial(_missing, name)
            )
            parent, _, last = path.rpartition(".")
            # A function has the name of its module, and goes before it.
            if last not in " ".join(_LEFT_OUT.values()).split():
                setattr(module(parent), last, own)
            module(parent)
        return sys.modules[name]

    def export(path: str, objects: Mapping[str, object]) -> None:
        vars(own := module(path)).update(objects)
        vars(own)["__all__"] += objects

    for path in (*_NAMES, *_LEFT_OUT):
        module(path)
    for path, names in _NAMES.items():
        while path:
            export(path, {it: flat[it] for it in names.split()})
            path = path.rpartition(".")[0]
    export("aggregation.utils", {it: getattr(_utils, it) for it in _utils.__all__})
    for kind, folders in _BASES.items():
        base: Any = type(
            f"Base{kind}Aggregator", (_Aggregator,), {"__module__": f"{package}.aggregation.base"}
        )
        export("aggregation.base", {base.__name__: base})
        for name in (name for it in folders for name in module(f"aggregation.{it}").__all__):
            base.register(flat[name])
    flat["__getattr__"] = partial(_missing, package)
