"""What every aggregator shares: scikit-learn's parameter protocol, and results built on use."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from crowdsift.errors import InputError

PICKLE_VERSION = 1


class Estimator:
    """Constructors only store their arguments, and fitted names end in an underscore."""

    @classmethod
    def _parameters(cls) -> dict[str, Any]:
        """Each parameter's default."""
        return {name: it.default for name, it in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters()}

    def set_params(self, **params: Any) -> Self:
        for name in params.keys() - self._parameters().keys():
            raise InputError(f"{type(self).__name__} has no parameter {name!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = (
            f"{name}={shown[name]}"
            for name, default in self._parameters().items()
            if shown[name] != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _fitted(self, on_use: dict[str, Callable[[], Any]], **now: Any) -> None:
        """Replaces all results. A frame with an object a row can cost more than the whole fit,
        so those in `on_use` are built when first read."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        vars(self).update(now, _on_use=on_use)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            build = vars(self).get("_on_use", {}).get(name)
            if build is not None:
                return vars(self).setdefault(name, build())
            unfitted = name.endswith("_") and name[0] != "_" and "_on_use" not in vars(self)
            advice = ": call fit first" if unfitted else ""
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{advice}")

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *vars(self).get("_on_use", ())})

    def __getstate__(self) -> dict[str, Any]:
        """Only parameters and plain results, so that a pickle outlives our private classes."""
        state = {name: getattr(self, name) for name in vars(self).get("_on_use", ())}
        state |= {name: value for name, value in vars(self).items() if name != "_on_use"}
        return {"version": PICKLE_VERSION, "attributes": state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != PICKLE_VERSION:
            raise InputError(
                f"this pickle has format version {state['version']}: upgrade crowdsift"
            )
        vars(self).update(self._parameters(), **state["attributes"])
