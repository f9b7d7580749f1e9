"""Makes crowdsift's classes and functions take ids and labels exactly as they are."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from crowdsift._data.names import AS_TYPED

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Class = TypeVar("Class", bound=type[Any])


def as_typed(function: Callable[Arguments, Result], module: str) -> Callable[Arguments, Result]:
    """`module` is where pickles will find the new function."""

    @wraps(function)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        token = AS_TYPED.set(True)
        try:
            return function(*arguments, **named)
        finally:
            AS_TYPED.reset(token)

    call.__module__ = module
    return call


def reading_as_typed(subclass: Class) -> Class:
    """A subclass without a docstring differs from its base in nothing else."""
    for name in (it for it in dir(subclass) if it.startswith(("fit", "predict"))):
        if name != "fit_job":
            setattr(subclass, name, as_typed(getattr(subclass, name), subclass.__module__))
    if subclass.__doc__ is None:
        (subclass._same_on_files,) = subclass.__bases__
        subclass.__doc__ = subclass._same_on_files.__doc__
    return subclass
