"""Chooses the method for each field."""

from collections.abc import Mapping, Sequence
from typing import Any

from crowdsift import tables
from crowdsift._data.checks import one_of
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.pipeline._fields import FieldJob
from crowdsift.aggregation.pipeline._registry import (
    DEFAULT_METHOD,
    by_kind,
    describe,
    for_field,
    set_parameters,
    takes_blanks,
)
from crowdsift.errors import InputError
from crowdsift.tables._request import Blanks


def checked_blanks(blanks: Blanks | None, parameters: dict[str, Any]) -> Blanks | None:
    """Takes the option out of `parameters` if it is there."""
    found: Blanks | None = parameters.pop("blanks", blanks)
    if found is not None:
        one_of("blanks", found, ("abstain", "vote"))
    return found


def check_encoder(encoder: object, request: tables.Request, is_needed: bool) -> None:
    if encoder is not None and request.embedding:
        raise InputError("give --encoder or --embedding, not both")
    if not is_needed and (encoder is not None or request.embedding):
        flag = "--embedding" if encoder is None else "--encoder"
        raise InputError(f"{flag} needs a method that compares embeddings, such as --method rasa")


class MethodChoice:
    """An estimator for each kind of answer, before the fields are known."""

    def __init__(
        self,
        given: Sequence[str | Estimator],
        request: tables.Request,
        parameters: Mapping[str, object] | None = None,
        blanks: Blanks | None = None,
        encoder: object = None,
        exact_labels: bool | None = None,
    ) -> None:
        self._given = [by_kind(it, bool(request.embedding)) for it in given]
        self._estimators = by_kind(DEFAULT_METHOD, bool(request.embedding))
        # A method for one kind goes before a name that stands for several.
        for kinds in sorted(self._given, key=len, reverse=True):
            self._estimators |= kinds
        if not len(self._estimators) >= len(set(map(tuple, self._given))) == len(self._given):
            raise InputError("give one method for each kind of answer; evaluate compares more")
        for it in self._estimators.values():
            if exact_labels and "exact_labels" in it.get_params():
                it.set_params(exact_labels=True)
        self._methods = {name: it._method() for name, it in self._estimators.items()}
        check_encoder(encoder, request, any(it.needs_embeddings for it in self._methods.values()))
        asked = {name for name, _ in request.answers} or {next(iter(it)) for it in self._given}
        self.needs_workers = any(self._methods[name].needs_workers for name in asked)
        self._parameters, self.encoder = dict(parameters or {}), encoder
        # None leaves it to the reader, which knows whether the answers are a form.
        self.blanks = checked_blanks(blanks, self._parameters)
        if self.blanks is None and any(it.blanks_vote for it in self._methods.values()):
            self.blanks = "vote"
        elif self.blanks is None and not all(map(takes_blanks, self._estimators.values())):
            self.blanks = "abstain"

    @property
    def kinds(self) -> list[Kind]:
        return [it.kind for it in self._methods.values()]

    def parameter(self, name: str) -> Any:
        """The value of the first estimator that has one."""
        values = (it.get_params().get(name) for it in self._estimators.values())
        return next((it for it in values if it is not None), None)

    def for_fields(self, scan: tables.Scan) -> list[FieldJob]:
        used = {it.kind.name: self._estimators[it.kind.name] for it in scan.fields}
        for kinds in (kinds for kinds in self._given if not kinds.keys() & used.keys()):
            kind, estimator = next(iter(kinds.items()))
            raise InputError(
                f"{describe(estimator)[0]} is for another kind of answer: name a column with "
                f"--{kind}, or choose another method"
            )
        set_parameters(list(used.values()), self._parameters)
        for estimator in used.values():
            if "blanks" in estimator.get_params():
                estimator.set_params(blanks="vote" if scan.keeps_blanks else "abstain")
            elif scan.keeps_blanks and not takes_blanks(estimator):
                raise InputError(
                    "blanks can vote only in consensus, select, plurality and with labels"
                )
        jobs = [
            FieldJob(it, own := for_field(used[it.kind.name], it), own._method())
            for it in scan.fields
        ]
        for job in jobs:
            if "weight" in scan.schema.names and not job.method.takes_weights:
                raise InputError(f"{job.method_name} cannot use --weight: choose consensus")
        return jobs
