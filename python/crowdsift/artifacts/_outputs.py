"""The files that `audit_files` writes: the table, the artifacts statement and the HTML report."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from crowdsift import tables
from crowdsift._data.checks import one_of, whole_number
from crowdsift._engine.workspace import StrPath
from crowdsift.artifacts._audit import RANKING_COLUMNS, Audit
from crowdsift.artifacts._statement import FORMATS
from crowdsift.errors import InputError


@dataclass(frozen=True)
class AuditOutputs:
    """The arguments of `audit_files` that say which files to write, and what goes into them."""

    output: StrPath | None
    statement: StrPath | None
    report: StrPath | None
    top: int | None
    by: str
    raw: bool

    def check(self, inputs: Sequence[Path]) -> None:
        """Finds mistakes before the counting starts, so that a long run does not fail last."""
        if self.top is not None:
            whole_number("top", self.top, 1)
        one_of("by", self.by, RANKING_COLUMNS)
        tables.check_table_path(self.output)
        tables.check_outputs([self.output, self.statement, self.report], inputs)
        if self.statement and _suffix(self.statement) not in FORMATS:
            problem = "the name of a statement must end in .md, .txt, .tex or .tsv"
            raise InputError(f"{self.statement}: {problem}")
        if self.report:
            from crowdsift._report import require_jinja

            require_jinja()

    def write(self, audit: Audit) -> None:
        """No file gets its final name until all of them are complete."""
        with tables.replacing_together(), ExitStack() as stack:
            if self.statement:
                text = audit.statement(top_k=self.top or 20, output_format=_suffix(self.statement))
                stack.enter_context(tables.atomic_path(self.statement)).write_text(text, "utf-8")
            if self.report:
                page = audit.report(by=self.by)
                stack.enter_context(tables.atomic_path(self.report)).write_text(page, "utf-8")
            if self.output:
                writer = stack.enter_context(tables.TableWriter(self.output, self.raw))
                rows = audit.top(k=self.top, by=self.by)
                writer.write(pa.Table.from_pandas(rows, preserve_index=False))
                audit.n_guarded = writer.guarded


def _suffix(path: StrPath) -> Any:
    return Path(path).suffix.lower().removeprefix(".")
