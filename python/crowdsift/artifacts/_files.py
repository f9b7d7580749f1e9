"""`audit_files`. It counts each piece of the input on its own, then merges the counts in order."""

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from crowdsift import _core
from crowdsift._data.checks import one_of, thread_count
from crowdsift._engine.memory import limit_on, working_memory
from crowdsift._engine.runners import make_runner
from crowdsift._engine.workspace import StrPath, publishing, remembered, text_pieces, workspace
from crowdsift.artifacts._audit import Audit, warn_of_labels
from crowdsift.artifacts._corpus import Corpus, count_into
from crowdsift.artifacts._fingerprints import (
    FingerprintArray,
    Fingerprints,
    Run,
    in_long_runs,
    range_bounds,
)
from crowdsift.artifacts._labels import label_column
from crowdsift.artifacts._outputs import AuditOutputs
from crowdsift.artifacts._settings import Settings, check_options
from crowdsift.artifacts._tokenizers import DEFAULT_TOKENIZER, Tokenizer
from crowdsift.artifacts._word_lists import digest_of
from crowdsift.errors import InputError
from crowdsift.tables import FormatOptions, ReadSummary, Scan, resolve, scan_texts
from crowdsift.tables._request import Column, Columns
from crowdsift.tables._sources import Sources

_PIECE_BYTES = 64 << 20
# Rows between memory checks, by `ngrams`. Phrases fill the memory faster than single tokens.
_ROWS_PER_CHECK = {1: 1 << 19, 2: 1 << 15, 3: 1 << 14}
# Merging holds the counts twice, and storing them takes about as much again.
_COPIES_OF_COUNTS = 3
_FINGERPRINT_SHARE = 8


@dataclass(frozen=True)
class _FileTexts:
    """The texts of files, read anew on each iteration. Only the rows that are used are numbered."""

    scan: Scan

    def __iter__(self) -> Iterator[Corpus]:
        first = 0
        for batch in self.scan:
            rows = np.arange(first, first + len(batch), dtype=np.int64)
            yield Corpus(pa.chunked_array([batch["text"]]), label_column(batch["label"]), rows)
            first += len(batch)


def audit_files(
    sources: Sources,
    *,
    text: Column | None = None,
    label: Column | None = None,
    label_separator: str | None = None,
    task: Columns | None = None,
    worker: Column | None = None,
    tokenizer: Any = DEFAULT_TOKENIZER,
    ngrams: int = 1,
    min_count: int = 1,
    stopwords: str | Collection[str] | None = None,
    special_tokens: Collection[str] = (),
    emojis: Literal["keep", "merge", "plain"] = "keep",
    missing: Literal["raise", "drop"] = "raise",
    output: StrPath | None = None,
    statement: StrPath | None = None,
    report: StrPath | None = None,
    top: int | None = None,
    by: str = "score",
    raw: bool = False,
    n_jobs: int | None = None,
    memory_limit: int | str | None = None,
    temp_dir: StrPath | None = None,
    checkpoint: StrPath | None = None,
    client: Any = None,
    progress: bool = False,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> Audit:
    """Audits labelled texts in files, which may be larger than memory.

    This is what the command `crowdsift audit` calls. The files are counted in pieces. A piece is
    one file, or about 64 MB of a Parquet file.

    Args:
        sources: A path, a glob or a folder, "-" for standard input, or a list of them.
        text: The column with the texts, if it is not recognised by its name.
        label: The column with the labels, if it is not recognised by its name.
        label_separator: What separates several labels in one cell, such as ",".
        task, worker: For a file with a row for each worker's judgment of a text: the columns with
            their ids. Each task's judgments then become one label first, by `LabelConsensus`, or
            without workers by a majority vote. A known platform's export needs neither.
        output: A file to write the table to: .csv, .tsv, .jsonl, .parquet or .xlsx.
        statement: A file to write an artifacts statement to: .md, .txt, .tex or .tsv.
        report: A file to write the HTML report to. It needs the extra `crowdsift[report]`.
        top: The number of tokens for each label in `output` and `statement`. By default, `output`
            has all of them and `statement` has 20.
        by: The column that ranks the tokens in `output` and `report`.
        raw: In CSV and TSV output, a cell that a spreadsheet would run as a formula gets a leading
            apostrophe. True turns that off.
        memory_limit: The memory to use, such as "4GB". The default is half of the free memory.
            The texts need not fit, but the counts must.
        temp_dir: The folder for temporary files. With `client`, all workers must share it.
        checkpoint: A folder that keeps the finished pieces, so that an interrupted run can resume.
        client: A Dask `distributed.Client`, whose workers then count the pieces.
        progress: Whether to show a progress bar.

    The other arguments are those of `audit` and `read_texts`. The returned audit is always
    complete, whatever `top` and `by` are.

    Example:
        >>> found = crowdsift.audit_files(
        ...     "examples/reviews.csv", tokenizer="words", output="artifacts.csv", top=1
        ... )
        >>> pd.read_csv("artifacts.csv")[["label", "token", "count"]]
              label   token  count
        0  negative  refund      6
        1  positive   great      6
    """
    thread_count(n_jobs)
    one_of("missing", missing, ("raise", "drop"))
    files, outputs = resolve(sources), AuditOutputs(output, statement, report, top, by, raw)
    outputs.check(files)
    memory_limit = limit_on(client, memory_limit)
    memory, runner = working_memory(memory_limit), make_runner(client, n_jobs, progress)
    saved_as: FormatOptions = {
        "encoding": encoding,
        "header": header,
        "delimiter": delimiter,
        "sheet": sheet,
        "quotes": quotes,
    }
    reading: dict[str, Any] = {"text": text, "label": label, "label_separator": label_separator}
    reading |= {"missing": missing, **saved_as}
    scan = scan_texts(sources, task=task, worker=worker, **reading, memory=memory)
    settings, loaded = check_options(
        tokenizer, ngrams, min_count, stopwords, special_tokens, emojis
    )
    options = {"job": "audit", **reading, **asdict(settings)}
    options["stopwords"] = digest_of(settings.stopwords)
    # `min_count` changes no count, so a checkpoint may be resumed with another value.
    del options["min_count"]
    inputs, judged = scan.files, None
    if scan.judgments is not None:
        from crowdsift._judgments import labelled_texts

        running = {"n_jobs": n_jobs, "memory_limit": memory_limit, "client": client}
        scan, judged = labelled_texts(scan.judgments, temp_dir, progress=progress, **running)
        options |= {"task": task, "worker": worker, "aggregated": True}

    counts = _new_counter(settings, loaded).finish(1)
    runs: list[Run] = []
    summary = ReadSummary()
    with workspace(
        temp_dir=temp_dir, checkpoint=checkpoint, files=inputs, options=options
    ) as folder:
        piece_bytes = remembered(folder / "piece-bytes.json", lambda: _PIECE_BYTES)
        pieces = scan.pieces(piece_bytes, **text_pieces(folder, runner))
        paths = [folder / f"counts-{index}.npz" for index in range(len(pieces))]
        calls = [(*piece, settings, loaded, memory) for piece in zip(pieces, paths, strict=True)]
        for path in runner.map(_count_piece, calls, title="Counting"):
            piece_counts, piece_runs, piece_summary = _read_piece(path)
            counts, summary = counts.merge(piece_counts), summary + piece_summary
            _require_memory(_COPIES_OF_COUNTS * counts.nbytes, memory)
            runs += piece_runs
        prints = Fingerprints(runs)
        fit = prints.nbytes * _FINGERPRINT_SHARE <= memory
        prints = prints.in_memory() if fit else prints.in_file(checkpoint or temp_dir)
    dropped = sum(rows for why, rows in summary.left_out.items() if why.startswith("missing"))
    summary = judged or summary
    texts = [(0, _FileTexts(scan))] if all(path.is_file() for path in scan.files) else []
    extras: dict[str, Any] = {"n_jobs": n_jobs, "sources": texts, "summary": summary}
    extras["file_names"] = [file.name for file in files]
    found = warn_of_labels(Audit(counts, prints, settings, dropped, tokenizer=loaded, **extras))
    outputs.write(found)
    return found


def _new_counter(settings: Settings, tokenizer: Tokenizer) -> _core.TokenCounter:
    return _core.TokenCounter(tokenizer.rules(settings.stopwords), settings.ngrams, True)


def _require_memory(needed: int, memory: int) -> None:
    if needed > memory:
        raise InputError(
            "the counts of tokens by label do not fit the memory limit: raise the limit, "
            "count shorter phrases (ngrams), or use a subword tokenizer"
        )


def _count_piece(
    piece: Scan,
    path: Path,
    settings: Settings,
    tokenizer: Tokenizer,
    memory: int,
    *,
    threads: int,
) -> Path:
    """Writes the piece's counts to `path`, and its fingerprints to a file beside it."""
    if path.exists():
        return path
    counter, bounds = _new_counter(settings, tokenizer), []

    def checked(batches: Iterator[FingerprintArray]) -> Iterator[FingerprintArray]:
        for words in batches:
            _require_memory(_COPIES_OF_COUNTS * counter.nbytes, memory)
            yield words

    batches = count_into(
        counter, _FileTexts(piece), tokenizer, threads, _ROWS_PER_CHECK[settings.ngrams]
    )
    with publishing(path.with_suffix(".fingerprints")) as partial, partial.open("wb") as file:
        for words in in_long_runs(checked(batches)):
            bounds.append(range_bounds(words) + file.tell() // 8)
            file.write(words.data)
    kinds, tokens, labels, numbers, hashes = counter.finish(threads).records()
    lists = [
        array for offsets, codes, names in (tokens, labels) for array in (offsets, codes, *names)
    ]
    summary = json.dumps(asdict(piece.summary))
    with publishing(path) as partial, partial.open("wb") as file:
        np.savez(file, summary, np.array(bounds, np.int64), kinds, numbers, hashes, *lists)
    return path


def _read_piece(path: Path) -> tuple[_core.TokenCounts, list[Run], ReadSummary]:
    prints = path.with_suffix(".fingerprints")
    try:
        with path.open("rb") as file, np.load(file) as stored:
            summary, bounds, kinds, numbers, hashes, *lists = stored.values()
        tokens, labels = ((a, b, (c, d)) for a, b, c, d in (lists[:4], lists[4:]))
        counts = _core.TokenCounts(kinds, tokens, labels, numbers, hashes)
        if prints.stat().st_size != 8 * bounds.max(initial=0):
            raise ValueError("its file of fingerprints is incomplete")
    except (FileNotFoundError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{path} is damaged or unreadable ({error}): delete it and rerun"
        ) from None
    return counts, [Run(prints, run) for run in bounds], ReadSummary(**json.loads(str(summary)))
