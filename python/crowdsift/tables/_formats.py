"""Choosing the reader for a file."""

from crowdsift.tables._delimited import DelimitedReader
from crowdsift.tables._json import JsonReader
from crowdsift.tables._names import Wanted
from crowdsift.tables._reader import Format, Reader
from crowdsift.tables._sources import Source, format_suffix
from crowdsift.tables._workbook import WorkbookReader


def open_reader(source: Source, options: Format, wanted: Wanted) -> Reader:
    """Go by the extension, and by the first bytes where it says nothing, as for a pipe."""
    suffix = format_suffix(source.path)
    with source.binary() as file:
        magic = file.read(5)
    if suffix in (".parquet", ".pq") or magic == b"PAR1\x15":
        from crowdsift.tables._parquet import ParquetReader

        return ParquetReader(source)
    if suffix in (".xlsx", ".xls") or magic.startswith(b"PK\x03\x04"):
        return WorkbookReader(source, options, wanted)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return JsonReader(source, options, lines=suffix != ".json")
    if suffix not in (".csv", ".tsv") and options.delimiter is None:
        with source.text(options.encoding) as stream:
            start = "".join(stream.read(200).lstrip("\ufeff").split())
        if start.startswith(('{"', "[{")):
            return JsonReader(source, options, lines=False)
    return DelimitedReader(source, options, wanted)
