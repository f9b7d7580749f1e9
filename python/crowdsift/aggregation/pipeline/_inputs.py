"""Opens the answers and the gold, each once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crowdsift import tables
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.pipeline._options import Reading
from crowdsift.tables._request import Blanks

NO_GOLD_TASK = "no task of the gold is among the answers: check --gold-task and --task"


@dataclass(frozen=True)
class Inputs:
    reading: Reading
    answers: tables.Scan
    # The user's gold, or else that of the export.
    gold: tables.Scan | None
    # Whether the task's columns are beyond doubt.
    is_task_named: bool = True

    @classmethod
    def open(
        cls,
        reading: Reading,
        kinds: Sequence[Kind],
        blanks: Blanks | None,
        need_worker: bool,
        memory: int | None = None,
    ) -> "Inputs":
        own, gold = reading.answers, reading.gold
        request, saved_as = (
            replace(own.request, blanks=blanks, exact_labels=bool(reading.exact_labels)),
            replace(own.saved_as, memory=memory),
        )
        scan = tables.open_answers(own.data, request, saved_as, kinds, need_worker=need_worker)
        reading = replace(reading, answers=replace(own, request=request))
        is_task_named = bool(request.task) or not scan.has_unused_columns
        if gold.data is None:
            return cls(reading, scan, scan.gold, is_task_named)
        request = replace(
            gold.request, label_separator=request.label_separator, na_values=request.na_values
        )
        is_nothing = reading.empty_gold == "nothing"
        truths = tables.open_gold(
            gold.data,
            request,
            gold.saved_as,
            scan.fields,
            "nothing" if is_nothing else "open",
            scan,
        )
        return cls(reading, scan, truths, is_task_named)

    @property
    def files(self) -> list[Path]:
        return self.answers.files + (self.gold.files if self.gold else [])
