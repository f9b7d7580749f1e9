"""The options of `aggregate_files` for recurring batches: models, bans, and what to do next."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdsift._data.checks import non_negative
from crowdsift._data.ids import KnownIds, id_key
from crowdsift._engine.runners import Runner
from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation.core._batches import Batch
from crowdsift.aggregation.core._history import History, with_bans
from crowdsift.aggregation.core._method import Job
from crowdsift.aggregation.core._model_file import read_model, stored_name
from crowdsift.aggregation.pipeline._acceptance import advice, lowest_accepted, unlikeness
from crowdsift.aggregation.pipeline._fields import FieldJob
from crowdsift.aggregation.pipeline._held_out import held_out
from crowdsift.aggregation.pipeline._next_steps import NextSteps, best_workers
from crowdsift.aggregation.pipeline._row_views import WithoutWorkers
from crowdsift.aggregation.pipeline._tidying import Tidied
from crowdsift.aggregation.spill._shards import Partition
from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables import KeptColumn


def _excluded_rows(rows: WithoutWorkers, *, threads: int) -> int:
    return rows.count()


def _names(given: Collection[object]) -> list[str]:
    return sorted({given} if isinstance(given, str) else set(map(str, given)))


@dataclass(frozen=True)
class Production:
    model: StrPath | None = None
    save_model: StrPath | None = None
    exclude_workers: Collection[object] = ()
    readmit_workers: Collection[object] = ()
    max_error: float | None = None
    ask_below: float | None = None

    def check(self, fields: Sequence[FieldJob], has_gold: bool) -> None:
        """Raises if the options do not suit the job."""
        if not has_gold and any(it.method.needs_gold for it in fields):
            raise InputError("this method needs --gold")
        flags = {"--max-error": self.max_error, "--ask-below": self.ask_below}
        for flag, value in flags.items():
            if value is not None and not 0 < non_negative(flag, value) < 1:
                raise InputError(
                    f"{flag} must be between 0 and 1, such as 0.05 for 5%, not {value}"
                )
        files = {"--model": self.model, "--save-model": self.save_model}
        for flag in (flag for flag, given in (flags | files).items() if given is not None):
            for it, method in ((it, it.method) for it in fields if not it.method.learns):
                if not method.has_confidence:
                    raise InputError(
                        f"{flag} needs the method consensus, and this is {it.method_name}"
                    )
                if flag in files:
                    raise InputError(
                        f"{flag} is for text and labels, and {it.field.name!r} is of the kind "
                        f"{method.kind.name}. Choose the other fields with --text and --label"
                    )
        if self.max_error is not None and not has_gold:
            raise InputError("--max-error needs --gold, with the true answers to a random sample")
        readmitted = _names(self.readmit_workers)
        if readmitted and self.model is None:
            raise InputError("--readmit-worker lifts a ban that a model holds, so it needs --model")
        for name in set(map(id_key, readmitted)) & set(map(id_key, _names(self.exclude_workers))):
            raise InputError(f"the worker {name!r} is both excluded and readmitted")

    def histories(
        self, fields: Sequence[FieldJob]
    ) -> tuple[dict[str, History], dict[str, History]]:
        """The model's history of each field, by the field's name, and those of its other fields."""
        stored = {} if self.model is None else read_model(self.model)
        held = ", ".join(f"{name!r} ({it['kind']})" for name, it in stored.items())
        bans = KnownIds(name for it in stored.values() for name in it["bans"])
        for name in _names(self.readmit_workers):
            if not any(bans.name(name) in it["bans"] for it in stored.values()):
                raise InputError(f"{self.model} holds no ban of the worker {name!r}")
        stored = {name: self._with_bans(it) for name, it in stored.items()}
        names = [stored_name(stored, it.field.name, it.field.kind.name) for it in fields]
        pairs = [
            (it.field, name) for it, name in zip(fields, names, strict=True) if name is not None
        ]
        is_unfit = any(stored[name]["kind"] != it.kind.name for it, name in pairs)
        if stored and (is_unfit or not pairs or (len(fields) > 1 and "" in stored)):
            wanted = ", ".join(f"{it.field.name!r} ({it.field.kind.name})" for it in fields)
            raise InputError(
                f"{self.model} is a model of other fields than these. It has {held}, and the "
                f"answers have {wanted}. If a column was renamed, give it its old name"
            )
        for it in (it for it, name in zip(fields, names, strict=True) if stored and name is None):
            warnings.warn(f"the model has no field {it.field.name!r} yet", CrowdsiftWarning, 3)
        own = {it.name: stored.pop(name).changed(field=it.name) for it, name in pairs}
        return own, stored

    def _with_bans(self, history: History) -> History:
        return with_bans(history, _names(self.exclude_workers), _names(self.readmit_workers))

    def excluded(self, histories: Mapping[str, History]) -> list[str]:
        banned = (name for it in histories.values() for name in it.banned)
        return sorted({*_names(self.exclude_workers), *banned})

    def without(
        self, excluded: list[str], parts: Partition, kept: Sequence[KeptColumn], runner: Runner
    ) -> Partition:
        if not excluded:
            return parts
        roster = parts.roster.to_pylist()
        known = KnownIds(roster)
        for name in sorted(set(map(known.name, _names(self.exclude_workers))) - set(roster))[:1]:
            message = f"the excluded worker {name!r} is not among the workers of these answers"
            warnings.warn(message, CrowdsiftWarning, stacklevel=3)
        names, keys = list(map(known.name, excluded)), [it.key for it in kept]
        shards = [WithoutWorkers(rows, names, keys) for rows in parts.shards]
        count = sum(runner.map(_excluded_rows, [(it,) for it in shards]))
        left_out = parts.summary.left_out | ({"excluded worker": count} if count else {})
        summary = replace(parts.summary, used=parts.summary.used - count, left_out=left_out)
        return replace(parts, shards=shards, summary=summary)

    def batch(self, field: FieldJob, job: Job) -> Batch:
        """Raises if the answers are not new enough to the model. `job` has all of them, so that a
        new ban does not make a batch look new."""
        batch = Batch(field.method, job)
        if self.max_error is not None:
            batch.room.require_new("test it for --max-error")
        if self.save_model is not None:
            batch.room.is_held()
        return batch

    def accept_from(self, field: FieldJob, job: Job, gold: Tidied) -> float | None:
        """The threshold for the confidence as it is before the gold corrects it."""
        if self.max_error is None:
            return None
        name, key = field.field.name, field.field.key
        if gold.true_empty[key] and gold.unknown_empty[key]:
            raise InputError(
                f"{name}: --max-error cannot tell whether the gold's empty cells are right answers "
                "or were not filled in. Pass --empty-gold nothing or --empty-gold unknown"
            )
        trials = held_out(field.method, job)
        tested = trials.confidences, trials.errors, self.max_error
        cause = unlikeness(trials.gold, trials.others)
        if np.isinf(lowest := np.inf if cause else lowest_accepted(*tested)):
            repeats = f". {trials.repeats:,} more gold tasks repeat these, and do not count"
            cause = cause or advice(*tested) + (repeats if trials.repeats else "")
            warnings.warn(f"{name}: no task is accepted: {cause}", CrowdsiftWarning, stacklevel=3)
        return lowest

    def finish(
        self, field: FieldJob, job: Job, batch: Batch, lowest: float | None, excluded: list[str]
    ) -> History | None:
        """Sets the next steps of a fitted field, and gives its new history if that is to be
        saved."""
        if lowest is not None and np.isfinite(lowest):
            lowest = field.method.calibrated(field.state, lowest)
        field.next_steps = NextSteps(lowest)
        if self.ask_below is not None:
            if (skills := field.method.skills(field.state)) is None:
                history = batch.added(field.state, job)
            else:
                names = job.worker_names.tolist()
                history = History(workers=names, skills=skills[: len(names)], groups=[])
            best = best_workers(history, job, excluded)
            field.next_steps = NextSteps(lowest, self.ask_below, *best)
        if self.save_model is None:
            return None
        history = batch.remembered(field.state, job).changed(field=field.field.name)
        return with_bans(history, excluded, ())
