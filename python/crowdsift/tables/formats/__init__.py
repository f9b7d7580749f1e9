"""The file formats, with one module for each that holds its reader and its writer."""

from contextlib import ExitStack
from typing import IO

from crowdsift.tables._names import RequestedColumns
from crowdsift.tables._reader import Format, Reader
from crowdsift.tables._sources import Source, format_suffix
from crowdsift.tables.formats._arrow import FILE_MAGIC, ArrowReader
from crowdsift.tables.formats._delimited import DelimitedReader, DelimitedWriter
from crowdsift.tables.formats._format_writer import FormatWriter
from crowdsift.tables.formats._json import JsonLinesWriter, JsonReader
from crowdsift.tables.formats._transcripts import CTM, KALDI, TRN, TranscriptReader, sniff
from crowdsift.tables.formats._xlsx import WorkbookReader, WorkbookWriter


def open_reader(source: Source, options: Format, requested: RequestedColumns) -> Reader:
    """Choose the reader by the file's extension, or by its first bytes, as a pipe requires."""
    suffix = format_suffix(source.path)
    with source.binary() as file:
        magic = file.read(6)
    if suffix in (".parquet", ".pq") or magic.startswith(b"PAR1\x15"):
        from crowdsift.tables.formats._parquet import open_parquet

        return open_parquet(source)
    if suffix in (".arrow", ".feather") or magic.startswith((FILE_MAGIC, b"\xff" * 4)):
        return ArrowReader(source)
    if suffix in (".xlsx", ".xls") or magic.startswith(b"PK\x03\x04"):
        return WorkbookReader(source, options, requested)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return JsonReader(source, options, requested, lines=suffix != ".json")
    if suffix in (".trn", ".ctm") and options.delimiter is None:
        return TranscriptReader(source, options.encoding, TRN if suffix == ".trn" else CTM)
    if suffix not in (".csv", ".tsv") and options.delimiter is None:
        with source.text(options.encoding) as stream:
            head = (stream.read(1 << 14) + stream.readline(1 << 16)).lstrip("\ufeff")
        if "".join(head[:200].split()).startswith(('{"', "[{")):
            return JsonReader(source, options, requested, lines=False)
        lines = head.splitlines()
        if not (requested.finds_header(lines) or requested.by_number or options.header):
            is_kaldi = source.path.name.removesuffix(".gz") == "text"
            if kind := KALDI if is_kaldi else sniff(lines):
                return TranscriptReader(source, options.encoding, kind)
    return DelimitedReader(source, options, requested)


def open_writer(
    file: IO[bytes], suffix: str, name: str, raw: bool, cleanup: ExitStack
) -> FormatWriter:
    """Choose the writer for a file extension. `name` is what error messages call the file."""
    if suffix == ".parquet":
        from crowdsift.tables.formats._parquet import ParquetWriter

        return ParquetWriter(file, cleanup)
    if suffix == ".xlsx":
        return WorkbookWriter(file, name, cleanup)
    if suffix in (".csv", ".tsv"):
        return DelimitedWriter(file, "," if suffix == ".csv" else "\t", raw)
    return JsonLinesWriter(file)
