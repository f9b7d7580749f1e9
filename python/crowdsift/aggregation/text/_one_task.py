"""Consensus for a single task, with all that it needs from the history prepared once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdsift import _core
from crowdsift._data.checks import naming
from crowdsift._data.ids import KnownIds
from crowdsift._data.texts import text_column, to_buffers
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._method import known_workers
from crowdsift.aggregation.text._consensus_history import NO_TABLE, Past
from crowdsift.aggregation.text._consensus_passes import ConsensusMethod
from crowdsift.aggregation.text._native import NativeShard, fitted_model
from crowdsift.aggregation.text._worker_evidence import Evidence

_NO_CODES, _NO_WEIGHTS = np.zeros(0, np.uint32), np.zeros(0, np.float32)
_NO_TEXTS = (np.zeros(1, np.int64), np.zeros(0, np.uint8))


class OneTask:
    def __init__(self, method: ConsensusMethod, history: History) -> None:
        past = Past.of(history)
        self._codes, weights = known_workers(history, method.worker_weights, method.detects_copying)
        self._known = KnownIds(self._codes)
        leaders = np.fromiter(self._codes.values(), np.uint32)
        evidence = past.evidence(pd.Index(list(self._codes), dtype=object), len(leaders), leaders)
        # The last row has no evidence, and so it is that of a typical worker.
        self._profiles = Evidence(evidence).profiles(weights)
        self._tables, self._model = (NO_TABLE, past.table), fitted_model()
        self._corrections = past.corrections(method.respells and not method.selects)
        self._settings = 0.0, method.selects, method.blanks_vote, method.as_sentence, False, 1

    def __call__(self, answers: Mapping[Any, Any]) -> tuple[str, float]:
        pairs = list(answers.items())
        codes = [self._codes.get(self._known.name(worker), -1) for worker, _ in pairs]
        # Members of a group have one code, and each new worker has one of their own.
        workers = [codes.index(code) if code >= 0 else row for row, code in enumerate(codes)]
        given = [text for _, text in pairs]
        texts = _core.join_strings(given) or to_buffers(
            text_column(given, "answers", allow_null=True)
        )
        columns = texts, (np.zeros(len(pairs), np.uint32), 1), np.array(workers, np.uint32)
        rest = _NO_WEIGHTS, _NO_CODES, _NO_TEXTS, self._profiles.take(codes, axis=0).ravel()
        native = NativeShard._make(columns + rest + self._settings)
        with naming(lambda row: f"the answer of {pairs[row][0]!r}", lambda _: "the task"):
            _, (texts, _), confidences = _core.consensus_decide(native, self._tables, self._model)
        text = self._corrections.respell(texts, 1)[1].tobytes().decode()
        return text, float(self._corrections.recalibrate(confidences.item()))
