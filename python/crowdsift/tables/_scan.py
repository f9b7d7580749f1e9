"""Reads files as a stream of Arrow record batches."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import pyarrow as pa

from crowdsift._data.checks import one_of
from crowdsift.errors import InputError
from crowdsift.tables import _cells
from crowdsift.tables._names import Column, RequestedColumns
from crowdsift.tables._plans import AnswersPlan, Given, GoldPlan, Plan, TextsPlan
from crowdsift.tables._reader import BATCH_BYTES, TEXT, Format, Reader
from crowdsift.tables._sources import GOLD_FLAGS, INPUT_FLAGS, Flags, Source, Sources, resolve
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.formats import open_reader


class FormatOptions(TypedDict, total=False):
    encoding: str | None
    header: bool | None
    delimiter: str | None
    sheet: str | int | None
    quotes: bool | None


class Scan:
    """The rows of some files, in batches of up to about 16 MB. Each iteration reads them again.

    `summary` counts the rows of the latest iteration, and is complete once that has ended.
    """

    def __init__(self, parts: Sequence[tuple[Reader, Plan]], schema: Any) -> None:
        self._parts = list(parts)
        self.schema = schema
        self.summary = ReadSummary()

    def __iter__(self) -> Iterator[Any]:
        summary = self.summary = ReadSummary()
        for reader, plan in self._parts:
            for chunk in reader.chunks(plan.columns(self.schema), summary):
                arrays = plan.convert(chunk, self.schema, summary)
                batch = pa.RecordBatch.from_arrays(arrays, schema=self.schema)
                summary.use(len(batch) - batch["text"].null_count)
                yield from _split_if_large(batch)

    @property
    def files(self) -> list[Path]:
        return [reader.source.path for reader, _ in self._parts]

    @property
    def size(self) -> int:
        """An estimate of how many bytes the rows take once they are decoded."""
        return sum(reader.size(plan.columns(self.schema)) for reader, plan in self._parts)

    def pieces(self, target_bytes: int) -> list["Scan"]:
        """Split this scan into smaller ones that can be pickled and read separately.

        Each piece is one file, or some row groups of a Parquet file. In order, they give the same
        rows as this scan.
        """
        return [
            Scan([(piece, plan)], self.schema)
            for reader, plan in self._parts
            for piece in reader.split(plan.columns(self.schema), target_bytes)
        ]

    def table(self) -> Any:
        """All rows as one `pyarrow.Table`."""
        return pa.Table.from_batches(list(self), self.schema)


def _split_if_large(batch: Any) -> Iterator[Any]:
    if len(batch) > 1 and batch.nbytes > BATCH_BYTES * 1.25:
        yield from _split_if_large(batch.slice(0, len(batch) // 2))
        yield from _split_if_large(batch.slice(len(batch) // 2))
    elif len(batch):
        yield batch


def _readers(sources: Sources, given: Given, options: FormatOptions, flags: Flags) -> list[Reader]:
    saved_as, requested = Format(**options), RequestedColumns.of(**given)
    return [open_reader(Source.at(path, flags), saved_as, requested) for path in resolve(sources)]


def _embedding_type(parts: Sequence[tuple[Reader, AnswersPlan]]) -> Any:
    """Choose one Arrow type for the embeddings of all files.

    Its length is that of the first vector. It holds float32 only if every file does.
    """
    columns = [(r, plan, plan.embedding) for r, plan in parts if plan.embedding is not None]
    single = all(reader.holds_float32(column) for reader, _, column in columns)
    item_type = pa.float32() if single else pa.float64()
    for reader, plan, column in columns:
        for chunk in reader.chunks(plan.columns(pa.schema({"embedding": TEXT})), ReadSummary()):
            if len(answers := plan.answered(chunk, ReadSummary())):
                return _cells.vectors(answers, column, item_type, None).type
    return pa.list_(item_type, 1)


def scan_answers(
    sources: Sources,
    *,
    task: Column | None = None,
    worker: Column | None = None,
    text: Column | None = None,
    embedding: Column | None = None,
    need_worker: bool = True,
    marks_empty: bool = False,
    blanks: Literal["abstain", "vote"] = "abstain",
    **options: Unpack[FormatOptions],
) -> Scan:
    """Scan `task`, `worker`, `text` and, if asked, `embedding`. See `read_answers`.

    With `marks_empty`, an empty answer leaves a row that has its task and is otherwise null, so
    that a task with only empty answers still gets a result.
    """
    given = {"task": task, "worker": worker, "text": text, "embedding": embedding}
    readers = _readers(sources, given, options, INPUT_FLAGS)
    keeps_empty = one_of("blanks", blanks, ("abstain", "vote")) == "vote"
    parts = [(r, AnswersPlan.of(r, given, need_worker, marks_empty, keeps_empty)) for r in readers]
    fields = {"task": TEXT, "worker": TEXT, "text": TEXT}
    if any(plan.worker is None for _, plan in parts):
        del fields["worker"]
    if embedding is not None:
        fields["embedding"] = _embedding_type(parts)
    return Scan(parts, pa.schema(fields))


def scan_texts(
    sources: Sources,
    *,
    text: Column | None = None,
    label: Column | None = None,
    label_separator: str | None = None,
    missing: Literal["raise", "drop"] = "raise",
    **options: Unpack[FormatOptions],
) -> Scan:
    """Scan `text` and `label`, which is always a list. See `read_texts`."""
    if missing not in ("raise", "drop"):
        raise InputError(f"--missing must be 'raise' or 'drop', not {missing!r}")
    if label_separator is not None and not (isinstance(label_separator, str) and label_separator):
        raise InputError(f"--label-separator must be some text, not {label_separator!r}")
    given = {"text": text, "label": label}
    parts = [
        (reader, TextsPlan.of(reader, given, label_separator, missing == "drop"))
        for reader in _readers(sources, given, options, INPUT_FLAGS)
    ]
    return Scan(parts, pa.schema({"text": TEXT, "label": pa.list_(TEXT)}))


def scan_gold(
    sources: Sources,
    *,
    task: Column | None = None,
    text: Column | None = None,
    **options: Unpack[FormatOptions],
) -> Scan:
    """Scan `task` and its true `text`. See `read_gold`."""
    given = {"task": task, "text": text}
    parts = [(r, GoldPlan.of(r, given)) for r in _readers(sources, given, options, GOLD_FLAGS)]
    return Scan(parts, pa.schema({"task": TEXT, "text": TEXT}))
