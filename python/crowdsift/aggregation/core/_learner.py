"""The base of the estimators that carry what they have learned from batch to batch."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import pandas as pd

from crowdsift._engine.workspace import StrPath
from crowdsift._stored.models import Entries
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._model_file import read_model, saving
from crowdsift.errors import InputError, InputTypeError


class Learner(Estimator):
    _history: History

    def _fit_batch(self, data: Any, gold: Any, history: History | None) -> Self:
        """Sets the results for `data`, and `_history` to `history` with this batch added."""
        raise NotImplementedError

    def _results(self) -> pd.Series:
        raise NotImplementedError

    def _one_task(self, history: History) -> Callable[[Mapping[Any, Any]], tuple[object, float]]:
        raise NotImplementedError

    def _required_history(self) -> History:
        if not hasattr(self, "_history"):
            raise InputError(f"this {type(self).__name__} has learned nothing yet: call fit first")
        return self._history

    def partial_fit(self, data: Any, gold: Any = None, **settings: Any) -> Self:
        """Like `fit`, but it starts from what earlier batches have taught, and adds to that.

        The attributes are then those of this batch. `gold` has true answers by task. A batch that
        was added before counts once. Calls from several threads take turns.
        """
        with self._lock:
            history = getattr(self, "_history", None)
            fitted = self._unfitted()._fit_batch(data, gold, history, **settings)
            self._adopt(fitted, _history=fitted._history)
        return self

    def predict(self, data: Any) -> pd.Series:
        """Gives the results for new tasks, with the help of what has been learned, and learns
        nothing for later. The attributes, such as `confidence_`, are then those of these tasks, or
        with several threads those of the call that ended last."""
        fitted = self._unfitted()._fit_batch(data, None, self._required_history())
        results = fitted._results()
        with self._lock:
            self._adopt(fitted, _history=self._history)
        return results

    def predict_one(self, answers: Mapping[Any, Any]) -> tuple[Any, float]:
        """Gives the result and the confidence for one task, from a mapping of workers to answers.

        It changes nothing, so any number of threads may call it.
        """
        history, frozen = self._required_history(), vars(self).get("_frozen")
        if frozen is None or frozen[0] is not history:
            frozen = vars(self)["_frozen"] = (history, self._one_task(history))
        if not hasattr(answers, "items"):
            raise InputTypeError(f"answers must map workers to answers, and is {answers!r:.60}")
        found: tuple[object, float] = frozen[1](answers)
        return found

    def set_params(self, **params: Any) -> Self:
        vars(self).pop("_frozen", None)
        return super().set_params(**params)

    def save_model(self, path: StrPath) -> None:
        """Writes what has been learned to a file, as `--save-model` does. If the file holds a
        model, that keeps its fields and batches, and gains those of this one."""
        with saving(path, [(self._method(), self._required_history())], {}):
            pass

    def load_model(self, path: StrPath, field: str | None = None) -> Self:
        """Takes over what a file from `save_model` or `--save-model` holds, in place of what this
        estimator has learned. `field` chooses among the fields of a form."""
        fields, kind = read_model(path), self._method().kind.name
        found = [it for name, it in fields.items() if it["kind"] == kind and field in (None, name)]
        if len(found) != 1:
            held = ", ".join(f"{name!r} ({it['kind']})" for name, it in fields.items())
            raise InputError(f"one {kind} field must be chosen, and {path} holds {held}")
        self._fitted({}, _history=found[0])
        return self

    def __setstate__(self, state: Entries) -> None:
        super().__setstate__(state)
        if "_history" in vars(self):
            self._history = History(self._history)
