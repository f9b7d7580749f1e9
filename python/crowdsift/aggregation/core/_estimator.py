"""What every aggregator shares: scikit-learn's parameter protocol, and results built on use."""

import inspect
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import pandas as pd

from crowdsift._data.checks import thread_count
from crowdsift._data.columns import Ids
from crowdsift._engine.runners import LocalRunner
from crowdsift._stored import pickles
from crowdsift._stored.models import Entries
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._method import Job, SomeMethod
from crowdsift.aggregation.core._notebook import results_html
from crowdsift.aggregation.core._shard import MemoryShard
from crowdsift.errors import InputError

# For each attribute that is built when it is first read, the function that builds it.
OnUse: TypeAlias = dict[str, Callable[[], object]]
# These serve only the running process.
_UNPICKLED = ("_on_use", "_frozen", "_shared_lock")


class Estimator:
    """As in scikit-learn, a constructor only stores its arguments, and the names of the
    attributes that `fit` sets end in an underscore."""

    n_jobs: int | None = None
    # Attributes that `dir` leaves out, for programs that check all those that it lists.
    _unlisted: tuple[str, ...] = ()

    def _method(self) -> SomeMethod:
        """Checks the parameters, and gives the algorithm that they describe."""
        raise NotImplementedError

    def _job(
        self,
        shard: MemoryShard,
        workers: Ids | None = None,
        text_bytes: int = 0,
        history: History | None = None,
    ) -> Job:
        runner, count = LocalRunner(thread_count(self.n_jobs)), shard.answers().workers[1]
        ids = (lambda: workers.index) if workers else (lambda: pd.Index([]))
        return Job([shard], runner, count, ids, text_bytes, history=history)

    @classmethod
    @cache
    def _parameters(cls) -> dict[str, object]:
        """Each parameter's default."""
        return {name: it.default for name, it in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters()}

    def set_params(self, **params: Any) -> Self:
        for name in params.keys() - self._parameters().keys():
            raise InputError(f"{type(self).__name__} has no parameter {name!r}")
        vars(self).update(params)
        return self

    def _changed_from(self, defaults: dict[str, object]) -> dict[str, object]:
        params = self.get_params().items()
        return {name: value for name, value in params if repr(value) != repr(defaults[name])}

    def __repr__(self) -> str:
        changed = self._changed_from(self._parameters()).items()
        return f"{type(self).__name__}({', '.join(f'{name}={it!r}' for name, it in changed)})"

    def _repr_html_(self) -> str:
        names = ("texts_", "labels_", "confidence_", "agreeing_")
        columns = {name[:-1]: getattr(self, name) for name in names if hasattr(self, name)}
        if "texts" not in columns and hasattr(self, "embeddings_and_outputs_"):
            columns = {"output": self.embeddings_and_outputs_["output"]} | columns
        return results_html(repr(self), pd.DataFrame(columns) if columns else None)

    def _fitted(self, on_use: OnUse, **now: object) -> None:
        """Replaces all results. Those in `on_use` are built when they are first read, because a
        frame with a Python object in each row can cost more than the whole fit."""
        old = dict(vars(self))
        kept = {name: it for name, it in old.items() if name[-1] != "_" and name not in on_use}
        # One assignment, so that another thread sees either the old results or the new ones.
        self.__dict__ = kept | now | {"_on_use": on_use}

    @property
    def _lock(self) -> "threading.Lock":
        lock: threading.Lock = vars(self).setdefault("_shared_lock", threading.Lock())
        return lock

    def _unfitted(self) -> Self:
        return type(self)(**self.get_params())

    def _adopt(self, other: "Estimator", **now: object) -> None:
        """Takes over the results of another estimator."""
        own = {name: it for name, it in vars(other).items() if name not in other._parameters()}
        on_use = {name: it for name, it in own.pop("_on_use").items() if name not in now}
        self._fitted(on_use, **own | now)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            # Another thread may replace all attributes in the meantime.
            attributes = vars(self)
            if name in attributes:
                return attributes[name]
            if (build := attributes.get("_on_use", {}).get(name)) is not None:
                return attributes.setdefault(name, build())
            unfitted = name.endswith("_") and name[0] != "_" and "_on_use" not in vars(self)
            advice = ": call fit first" if unfitted else ""
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{advice}")

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *vars(self).get("_on_use", ())} - {*self._unlisted})

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import Tags, TargetTags  # type: ignore[import-untyped]

        return Tags(None, TargetTags(required=False))

    def __sklearn_is_fitted__(self) -> bool:
        return any(name[-1] == "_" or name == "_on_use" for name in vars(self))

    def __getstate__(self) -> Entries:
        """Only parameters and plain results, so that a pickle outlives our private classes."""
        state = {name: getattr(self, name) for name in vars(self).get("_on_use", ())}
        state |= {name: it for name, it in dict(vars(self)).items() if name not in _UNPICKLED}
        return pickles.state_of(state)

    def __setstate__(self, state: Entries) -> None:
        vars(self).update(self._parameters(), **pickles.attributes_of(state))
