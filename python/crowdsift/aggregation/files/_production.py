"""The options of `aggregate_files` for recurring batches: models, bans, and what to do next."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdsift._data.checks import non_negative
from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation._acceptance import advice, lowest_accepted
from crowdsift.aggregation._history import History, read_model
from crowdsift.aggregation._method import Job
from crowdsift.aggregation._next_steps import NextSteps, best_workers
from crowdsift.aggregation.files._fields import FieldJob
from crowdsift.aggregation.files._gold_trials import held_out
from crowdsift.aggregation.files._partition import Partition
from crowdsift.aggregation.files._row_views import WithoutWorkers
from crowdsift.errors import CrowdsiftWarning, InputError


def _excluded_rows(rows: WithoutWorkers, *, threads: int) -> int:
    return rows.count()


@dataclass(frozen=True)
class Production:
    model: StrPath | None
    save_model: StrPath | None
    exclude_workers: Collection[Any]
    max_error: float | None
    ask_below: float | None

    @property
    def excluded(self) -> list[str]:
        given = self.exclude_workers
        return sorted({given} if isinstance(given, str) else set(map(str, given)))

    def check(self, fields: Sequence[FieldJob], has_gold: bool) -> dict[str, History]:
        """Raises if the options do not suit the job. Gives each field's history, by its name."""
        flags: dict[str, Any] = {"--max-error": self.max_error, "--ask-below": self.ask_below}
        for flag, value in flags.items():
            if value is not None and not 0 < non_negative(flag, value) < 1:
                raise InputError(
                    f"{flag} must be between 0 and 1, such as 0.05 for 5%, not {value}"
                )
        for flag, value in (
            flags | {"--model": self.model, "--save-model": self.save_model}
        ).items():
            for it in (it for it in fields if value is not None and not it.method.learns):
                raise InputError(f"{flag} needs the method consensus, and this is {it.method_name}")
        if self.max_error is not None and not has_gold:
            raise InputError("--max-error needs --gold, with the true answers to a random sample")
        if self.model is None:
            return {}
        stored = read_model(self.model)
        if len(stored) == len(fields) == 1:
            stored = {fields[0].field.name: next(iter(stored.values()))}
        lacking = [
            it.field
            for it in fields
            if stored.get(it.field.name, History()).get("kind") != it.field.kind
        ]
        if len(lacking) == len(fields):
            held = ", ".join(f"{name!r} ({it['kind']})" for name, it in stored.items())
            raise InputError(f"{self.model} is a model of other fields than these: {held}")
        for field in lacking:
            warnings.warn(f"the model has no field {field.name!r} yet", CrowdsiftWarning, 3)
            stored.pop(field.name, None)
        return stored

    def without_excluded(self, parts: Partition, runner: Any) -> Partition:
        if not self.excluded:
            return parts
        for name in sorted(set(self.excluded) - set(parts.roster.to_pylist()))[:1]:
            message = f"the excluded worker {name!r} is not among the workers of these answers"
            warnings.warn(message, CrowdsiftWarning, stacklevel=3)
        shards = [WithoutWorkers(rows, self.excluded) for rows in parts.shards]
        count = sum(runner.map(_excluded_rows, [(it,) for it in shards]))
        left_out = parts.summary.left_out | ({"excluded worker": count} if count else {})
        summary = replace(parts.summary, used=parts.summary.used - count, left_out=left_out)
        return replace(parts, shards=shards, summary=summary)

    def accept_from(self, field: FieldJob, job: Job) -> float | None:
        if self.max_error is None:
            return None
        trials = (*held_out(field.method, job), self.max_error)
        if np.isinf(lowest := lowest_accepted(*trials)):
            warnings.warn(f"{field.field.name}: {advice(*trials)}", CrowdsiftWarning, stacklevel=3)
        return lowest

    def finish(self, field: FieldJob, job: Job, accept_from: float | None) -> History | None:
        """Sets the next steps of a fitted field, and gives its new history if that is needed."""
        field.next_steps = NextSteps(accept_from)
        if self.save_model is None and self.ask_below is None:
            return None
        history = field.method.remember(field.state, job)
        if self.ask_below is not None:
            best = best_workers(history, job, self.excluded)
            field.next_steps = NextSteps(accept_from, self.ask_below, *best)
        return history
