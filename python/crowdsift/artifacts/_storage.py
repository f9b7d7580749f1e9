"""Saves and loads an audit's counts as a Parquet file. docs/audit.md describes the format."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from io import BytesIO
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdsift import _core
from crowdsift._data.checks import one_of, whole_number
from crowdsift._data.texts import TextBuffers, from_buffers, offsets_of, to_buffers
from crowdsift._engine.urls import as_path
from crowdsift._engine.workspace import StrPath
from crowdsift._stored import versions
from crowdsift._stored.audits import migrated, unspaced_tokens
from crowdsift.artifacts.counting._counts import AuditCounts, Predictability
from crowdsift.artifacts.counting._fingerprints import Fingerprints, SortedRun
from crowdsift.artifacts.counting._settings import Settings
from crowdsift.artifacts.tokenizers._tokenizers import EMOJI_MODES, WORDS, Tokenizer
from crowdsift.artifacts.tokenizers._word_lists import word_set
from crowdsift.errors import InputError

_KEY = b"crowdsift.audit"
_FINGERPRINTS = ("fingerprints", "folded_fingerprints")
_ROWS_PER_GROUP = 1 << 18
_BYTES_PER_GROUP = 1 << 23
_STRINGS = pa.large_list(pa.large_string())
_SCHEMA = pa.schema(
    {
        "kind": pa.string(),
        "tokens": _STRINGS,
        "labels": _STRINGS,
        "count": pa.uint64(),
        "hash": pa.uint64(),
        "packed": pa.large_binary(),
    }
)


def write(
    file: BinaryIO, counts: AuditCounts, folded: Fingerprints | None, *, is_private: bool
) -> None:
    """Only a private file gets the held-out texts."""
    import pyarrow.parquet as pq

    header = {
        "version": versions.COUNTS,
        "settings": counts.settings.stored(),
        "dropped": counts.n_dropped,
    }
    header["predictability"] = counts.predictability and asdict(counts.predictability)
    schema = _SCHEMA.with_metadata({_KEY: json.dumps(header)})
    options = {"compression": "zstd", "write_page_checksum": True}
    with pq.ParquetWriter(file, schema, **options) as writer:
        for columns in (it for own in counts.by_field for it in _record_groups(own, is_private)):
            writer.write_table(pa.table(columns, schema=schema))
        for kind, prints in zip(_FINGERPRINTS, (counts.fingerprints, folded), strict=True):
            for packed in _packed_groups(prints) if prints else ():
                writer.write_table(pa.Table.from_pylist([{"kind": kind, "packed": packed}], schema))


def _record_groups(
    counts: _core.TokenCounts, is_private: bool
) -> Iterator[list[pa.Array | NDArray[np.uint64]]]:
    kinds, tokens, labels, numbers, hashes = counts.records()
    if not is_private:
        # The held-out texts come last. The first hash is the limit under which texts are held out.
        kinds = kinds[kinds != _core.COUNT_RECORD_KINDS.index("held_out")]
        hashes = np.zeros_like(hashes)
    for start in range(0, len(kinds), _ROWS_PER_GROUP):
        stop = min(start + _ROWS_PER_GROUP, len(kinds))
        lists = []
        for offsets, codes, names in (tokens, labels):
            values = from_buffers(names).take(codes[offsets[start] : offsets[stop]])
            ends = offsets[start : stop + 1] - offsets[start]
            lists.append(pa.LargeListArray.from_arrays(ends, values))
        kind = pa.array(_core.COUNT_RECORD_KINDS).take(kinds[start:stop])
        nothing = pa.nulls(stop - start, pa.large_binary())
        yield [kind, *lists, numbers[start:stop], hashes[start:stop], nothing]


def _packed_groups(prints: Fingerprints) -> Iterator[bytes]:
    packed = bytearray()
    for words in prints.ranges():
        packed += words.astype("<u8").tobytes()
        if len(packed) >= _BYTES_PER_GROUP:
            yield bytes(packed)
            packed.clear()
    yield bytes(packed)


def read(source: StrPath | BytesIO, tokenizer: Tokenizer | None, n_jobs: int | None) -> AuditCounts:
    import pyarrow.parquet as pq

    try:
        with source if isinstance(source, BytesIO) else as_path(source).open("rb") as stream:
            file = pq.ParquetFile(stream, page_checksum_verification=True)
            header = json.loads((file.schema_arrow.metadata or {}).get(_KEY, b"null"))
            if header is None:
                problem = "is not a saved audit"
            elif (version := header["version"]) not in range(1, versions.COUNTS + 1):
                problem = versions.too_new(version, versions.COUNTS)
            else:
                settings = _settings(header["settings"])
                dropped = whole_number("dropped", header["dropped"], 0)
                counts, (prints, folded) = _contents(file.read(use_threads=False).cast(_SCHEMA))
                if len(counts) != len(settings.field_names):
                    raise ValueError("it lacks the counts of a field")
                if version < 3 and settings.tokenizer_digest == WORDS:
                    settings = replace(settings, cuts_words=any(map(unspaced_tokens, counts)))
                saved = header.get("predictability") and Predictability(**header["predictability"])
                prints = prints or Fingerprints([])
                return AuditCounts(
                    counts, prints, settings, dropped, tokenizer, n_jobs, None, folded, saved
                )
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        problem = f"cannot be read as a saved audit: {cause}"
    raise InputError(f"{'this pickle' if isinstance(source, BytesIO) else source} {problem}")


def _settings(stored: dict[str, Any]) -> Settings:
    whole_number("ngrams", stored["ngrams"], 1, 3)
    whole_number("min_count", stored["min_count"], 1, 2**63)
    one_of("emojis", stored["emojis"], EMOJI_MODES)
    for name in ("stopwords", "special_tokens"):
        stored[name] = word_set(name, stored[name])
    columns = stored.pop("fields", ()), stored.pop("metadata", ()), stored.pop("reference", None)
    return Settings(**stored).for_columns(*columns)


def _contents(table: pa.Table) -> tuple[list[_core.TokenCounts], list[Fingerprints | None]]:
    is_packed = pc.is_in(table["kind"], pa.array(_FINGERPRINTS))
    prints = [
        _unpacked(table["packed"].filter(pc.equal(table["kind"], it))) for it in _FINGERPRINTS
    ]
    records = table.drop_columns("packed").filter(pc.invert(is_packed))
    # Each field's records start with their total.
    starts = [0, *np.flatnonzero(pc.equal(records["kind"], "total").fill_null(False))[1:]]
    fields = [records[start:stop] for start, stop in pairwise([*starts, len(records)])]
    return [migrated(_counts(it)) for it in fields], prints


def _unpacked(cells: pa.ChunkedArray) -> Fingerprints | None:
    words = np.frombuffer(b"".join(cells.to_pylist()), "<u8").astype(np.uint64)
    return Fingerprints([SortedRun.of(_core.combine_fingerprints(words))]) if len(cells) else None


def _counts(records: pa.Table) -> _core.TokenCounts:
    kinds = pc.index_in(records["kind"], pa.array(_core.COUNT_RECORD_KINDS)).fill_null(255)
    return _core.TokenCounts(
        kinds.to_numpy().astype(np.uint8),
        _coded(records["tokens"], [""]),
        _coded(records["labels"], []),
        np.array(records["count"].fill_null(0), np.uint64),
        np.array(records["hash"].fill_null(0), np.uint64),
    )


def _coded(
    lists: pa.ChunkedArray, first: list[str]
) -> tuple[NDArray[np.int64], NDArray[np.uint32], TextBuffers]:
    """Encodes lists of strings as offsets, codes and names. The names start with `first`."""
    chunks = [pa.array(first, pa.large_string()), *pc.list_flatten(lists).fill_null("").chunks]
    coded = pa.concat_arrays(chunks).dictionary_encode()
    offsets = offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy())
    codes = coded.indices.to_numpy()[len(first) :].astype(np.uint32)
    return offsets, codes, to_buffers(coded.dictionary)
