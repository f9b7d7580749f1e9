"""Opens what the user gave as input, and recognises the layout of each part."""

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

from crowdsift._data.frames import is_frame
from crowdsift._engine.urls import as_path, fetch_small
from crowdsift.errors import InputError
from crowdsift.tables._listing import resolve
from crowdsift.tables._names import ANSWER, TASK, TASK_LIKE, WORKER, RequestedColumns, named
from crowdsift.tables._printable import listed
from crowdsift.tables._reader import Format, Reader
from crowdsift.tables._request import Request
from crowdsift.tables._sources import GOLD_FLAGS, Flags, Source, warn
from crowdsift.tables.formats import open_reader
from crowdsift.tables.formats._memory import MemoryReader
from crowdsift.tables.platforms import recognise
from crowdsift.tables.platforms._layout import Layout


def _sources(given: Any, flags: Flags) -> Iterator[Source]:
    several = given if isinstance(given, list | tuple) else [given]
    if several and all(hasattr(it, "read") for it in several):
        return (Source.of_open(it, flags) for it in several)
    fetch_small(paths := resolve(given))
    return (Source.at(path, flags) for path in paths)


def open_layouts(sources: Any, request: Request, saved_as: Format, flags: Flags) -> list[Layout]:
    readers: list[Reader]
    if is_frame(sources):
        # A `DatasetDict` maps the names of splits to data sets.
        frames = sources.values() if isinstance(sources, Mapping) else [sources]
        readers = [MemoryReader(frame, flags) for frame in frames]
    else:
        requested = RequestedColumns.of(request.columns)
        readers = []
        for source in _sources(sources, flags):
            twin = readers[-1].twin(source) if readers else None
            readers.append(twin or open_reader(source, saved_as, requested))
        wants_answers = not (request.is_audit or request.worker_from_file or flags == GOLD_FLAGS)
        readers = _without_results(readers, wants_answers, sources)
    return [recognise(reader, request) for reader in readers]


def _is_result(reader: Reader) -> bool:
    """Whether the columns are those of a table that crowdsift writes."""
    names = reader.names
    if names[:1] in (["worker"], ["method"]) and not named(reader, TASK, TASK_LIKE, ANSWER):
        return "answers" in names or "seconds" in names
    if names[:1] == ["task"] and not named(reader, WORKER):
        is_scored = any(name.endswith("agreeing") for name in names)
        return is_scored or names[1:3] in (["text", "answers"], ["label", "answers"])
    return {"label", "token", "count", "score"} <= set(names)


def _without_results(readers: list[Reader], wants_answers: bool, sources: Any) -> list[Reader]:
    """Leave out earlier results that a folder or glob has caught among the inputs."""
    marks = list(map(_is_result, readers))
    inputs = [reader for reader, is_result in zip(readers, marks, strict=True) if not is_result]
    results = listed([reader.source.name for reader in compress(readers, marks)])
    if results and inputs:
        warn(InputError(f"did not read crowdsift's own earlier output: {results}"))
    elif results and wants_answers:
        given = sources if isinstance(sources, list | tuple) else [sources]
        if not all(hasattr(it, "read") or as_path(it).is_file() or it == "-" for it in given):
            raise InputError(f"found only crowdsift's own earlier output, not answers: {results}")
    return inputs or readers
