"""The files that `audit_files` writes: tables, the statement, the report and the summary."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from crowdsift import tables
from crowdsift._data.checks import one_of, whole_number
from crowdsift._engine.workspace import StrPath
from crowdsift.artifacts._audit import Audit
from crowdsift.artifacts.counting._table import RANKING_COLUMNS
from crowdsift.artifacts.outputs._statement import FORMATS, StatementFormat
from crowdsift.artifacts.shortcuts._listing import unused_name
from crowdsift.errors import CrowdsiftWarning, InputError


@dataclass(frozen=True)
class AuditOutputs:
    """The arguments of `audit_files` that say which files to write, and what goes into them."""

    output: StrPath | None
    statement: StrPath | None
    report: StrPath | None
    summary: StrPath | None
    row_tables: Mapping[str, StrPath | None]
    top: int | None
    by: str | None
    raw: bool

    def __post_init__(self) -> None:
        """Finds mistakes before the counting starts, so that a long run does not fail last."""
        if self.top is not None:
            whole_number("top", self.top, 1)
        if self.by is not None:
            one_of("by", self.by, RANKING_COLUMNS)
        for path in (self.output, *self.row_tables.values()):
            tables.check_table_path(path)
        if self.statement:
            _statement_format(self.statement)
        if self.report:
            from crowdsift._report import require_jinja

            require_jinja()

    def check_against(self, inputs: Sequence[Path]) -> None:
        paths = [self.output, self.statement, self.report, self.summary, *self.row_tables.values()]
        tables.check_outputs(paths, inputs)

    def write(self, audit: Audit, shared: pd.DataFrame | None, scan: tables.Scan | None) -> None:
        """No file gets its final name until all of them are complete. `scan` is None if the rows
        that were audited are not those of the input."""
        if shared is not None and len(shared):
            message = f"texts of the test split that are also in the audited data: {len(shared):,}"
            warnings.warn(message, CrowdsiftWarning, stacklevel=3)
        wants_rows = self.row_tables["rows"] or self.row_tables["filtered"]
        rows = audit._listing.rows() if wants_rows else None
        audit.n_filtered_out = None if rows is None else int((~rows["keep"]).sum())
        with tables.replacing_together(), ExitStack() as stack:
            for path, text in self._texts(audit, shared):
                stack.enter_context(tables.atomic_path(path)).write_text(text, "utf-8", newline="")
            for path, frames in self._tables(audit, rows, shared, scan):
                writer = stack.enter_context(tables.TableWriter(path, self.raw))
                for frame in frames:
                    writer.write(frame)
                audit.n_guarded += writer.guarded

    def _texts(self, audit: Audit, shared: pd.DataFrame | None) -> Iterator[tuple[StrPath, str]]:
        if self.statement:
            kind, by, k = _statement_format(self.statement), self.by or "score", self.top or 20
            yield self.statement, audit.statement(top_k=k, output_format=kind, by=by, raw=self.raw)
        if self.report:
            yield self.report, audit.report(by=self.by)
        if self.summary:
            figures = audit.headline() | ({} if shared is None else {"n_shared": len(shared)})
            if audit.n_filtered_out is not None:
                figures["n_filtered_out"] = audit.n_filtered_out
            yield self.summary, json.dumps(figures, indent=2) + "\n"

    def _tables(
        self,
        audit: Audit,
        rows: pd.DataFrame | None,
        shared: pd.DataFrame | None,
        scan: tables.Scan | None,
    ) -> Iterator[tuple[StrPath, Iterable[pa.Table]]]:
        paths = self.row_tables
        if self.output:
            yield (
                self.output,
                map(_as_arrow, audit._counts.top_in_parts(self.top, self.by or "score")),
            )
        if paths["rows"] and rows is not None:
            yield paths["rows"], _with_own_columns(audit, rows, scan)
        if paths["filtered"] and rows is not None:
            yield paths["filtered"], _with_own_columns(audit, rows.loc[rows["keep"], ["row"]], scan)
        for name in ("duplicates", "wrong_labels"):
            if path := paths[name]:
                yield path, _with_own_columns(audit, getattr(audit._listing, name)(), scan)
        if paths["shared"] and shared is not None:
            yield paths["shared"], [_as_arrow(shared)]


def _with_own_columns(
    audit: Audit, results: pd.DataFrame, scan: tables.Scan | None
) -> Iterator[pa.Table]:
    """Puts the input's columns between `row` and the results."""
    if scan is None:
        yield _as_arrow(audit._listing.described(results))
        return
    row, *ours = results.columns
    room, start = (audit._counts.spare_memory // 4, audit._texts.temp_dir), 0
    for own in scan.rows_at(results[row].to_numpy(), *room):
        table = _as_arrow(results[start : (start := start + len(own))])
        taken = [row, *ours, *own.column_names]
        names = [unused_name(it, taken) if it in (row, *ours) else it for it in own.column_names]
        yield pa.table(
            [table[row], *own.columns, *table.select(ours).columns], [row, *names, *ours]
        )


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    """An empty column of strings has no type in pandas 2, and a later part's would not fit it."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    typed = [it.with_type(pa.string()) if it.type == pa.null() else it for it in table.schema]
    return table.cast(pa.schema(typed, table.schema.metadata))


def _statement_format(path: StrPath) -> StatementFormat:
    for known in FORMATS:
        if Path(path).suffix.lower() == f".{known}":
            return known
    raise InputError(f"{path}: the name of a statement must end in .md, .txt, .tex or .tsv")
