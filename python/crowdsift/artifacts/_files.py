"""`audit_files`. It counts each piece of the input on its own, then merges the counts in order."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal

from crowdsift import _core
from crowdsift._data.checks import one_of, thread_count
from crowdsift._data.label_spelling import Spellings, check_exact, label_spellings
from crowdsift._data.texts import from_buffers
from crowdsift._engine.memory import limit_on, threads_within, working_memory
from crowdsift._engine.runners import make_runner
from crowdsift._engine.running import Running
from crowdsift._engine.workspace import StrPath, remembered
from crowdsift._stored.checkpoints import (
    may_have_cut_words,
    recorded_option,
    text_pieces,
    workspace,
)
from crowdsift.artifacts._audit import Audit
from crowdsift.artifacts._output_files import AuditOutputs
from crowdsift.artifacts.counting import _pieces
from crowdsift.artifacts.counting._corpus import FieldCounters
from crowdsift.artifacts.counting._counts import AuditCounts
from crowdsift.artifacts.counting._fingerprints import Fingerprints
from crowdsift.artifacts.counting._scores import median_of
from crowdsift.artifacts.counting._settings import check_options
from crowdsift.artifacts.counting._texts import AuditTexts
from crowdsift.artifacts.outputs._warnings import check_and_warn
from crowdsift.artifacts.tokenizers._tokenizers import WORDS
from crowdsift.artifacts.tokenizers._word_lists import digest_of
from crowdsift.errors import InputError
from crowdsift.tables import FormatOptions, ReadSummary, scan_texts
from crowdsift.tables._request import Column, Columns
from crowdsift.tables._sources import Sources

_PIECE_BYTES = 64 << 20
_BYTES_PER_TOKENIZER_BYTE = 40
_FINGERPRINT_SHARE = 8


def audit_files(
    sources: Sources,
    *,
    text: Columns | None = None,
    label: Column | None = None,
    metadata: Columns | None = None,
    chosen: Column | None = None,
    rejected: Column | None = None,
    options: Columns | None = None,
    numeric: bool | None = None,
    reference: object = None,
    label_separator: str | None = None,
    exact_labels: bool | None = None,
    task: Columns | None = None,
    worker: Column | None = None,
    worker_from_file: bool = False,
    na_values: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    ngrams: int = 1,
    min_count: int = 1,
    stopwords: str | Collection[str] | None = None,
    special_tokens: Collection[str] = (),
    emojis: Literal["keep", "merge", "plain"] = "keep",
    missing: Literal["raise", "drop"] = "raise",
    output: StrPath | None = None,
    statement: StrPath | None = None,
    report: StrPath | None = None,
    summary: StrPath | None = None,
    rows: StrPath | None = None,
    filtered: StrPath | None = None,
    duplicates: StrPath | None = None,
    wrong_labels: StrPath | None = None,
    test: Sources | None = None,
    shared: StrPath | None = None,
    top: int | None = None,
    by: str | None = None,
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
    one file, several small ones, or about 64 MB of a large one.

    Args:
        sources: A path, a glob or a folder, "-" for standard input, or a list of them.
        text: The column with the texts, if it is not recognised by its name, or a list of them.
        label: The column with the labels, if it is not recognised by its name.
        label_separator: What separates several labels in one cell, such as ",".
        task, worker: For a file with a row for each worker's judgment of a text: the columns with
            their ids. Each task's judgments then become one label first, by `LabelConsensus`, or
            without workers by a majority vote. A known platform's export needs neither.
        worker_from_file, na_values: As for `read_answers`.
        output: A file to write the table to: .csv, .tsv, .jsonl, .parquet or .xlsx.
        statement: A file to write an artifacts statement to: .md, .txt, .tex or .tsv.
        report: A file to write the HTML report to. It needs the extra `crowdsift[report]`.
        summary: A file to write `Audit.headline` to, as JSON.
        rows: A table to write `Audit.rows` to: each row's difficulty, weight and filtering. This
            and the next three have all columns of the input.
        filtered: A table to write the rows that filtering keeps to.
        duplicates: A table to write `Audit.duplicates` to.
        wrong_labels: A table to write `Audit.wrong_labels` to.
        tokenizer: As for `audit`. The default is "words", or the one that `checkpoint` was made
            with.
        test: The files of a test split, with the same columns. Those of its texts that the
            audited files have too are counted in a warning and in `summary`.
        shared: A table to write those texts to, as `Audit.shared_with` gives them.
        top: The number of tokens for each label in `output` and `statement`. By default, `output`
            has all of them and `statement` has 20.
        by: The column that ranks the tokens. The default is `score` in `output` and `statement`,
            and `g2` in `report`.
        raw: In CSV and TSV output, a cell that a spreadsheet would run as a formula gets a leading
            apostrophe. True turns that off.
        memory_limit: The memory to use, such as "4GB". The default is half of the free memory.
            The texts need not fit, but the counts must. The shortcut model reads a sample
            of the texts if they do not fit.
        temp_dir: The folder for temporary files. With `client`, all workers must share it.
        checkpoint: A folder that keeps the finished pieces, so that an interrupted run can resume.
        client: A Dask `distributed.Client`, whose workers then count the pieces.
        progress: Whether to show a progress bar.

    The other arguments are those of `audit` and `read_texts`. The returned audit is always
    complete, whatever `top` and `by` are.

    Example:
        >>> found = crowdsift.audit_files(
        ...     "examples/reviews.csv", output="artifacts.csv", top=1
        ... )
        >>> pd.read_csv("artifacts.csv")[["label", "token", "count"]]
              label   token  count
        0  negative  refund      6
        1  positive   great      6
    """
    thread_count(n_jobs)
    check_exact(exact_labels)
    one_of("missing", missing, ("raise", "drop"))
    row_tables = {"rows": rows, "filtered": filtered, "duplicates": duplicates, "shared": shared}
    row_tables["wrong_labels"] = wrong_labels
    outputs = AuditOutputs(output, statement, report, summary, row_tables, top, by, raw)
    if shared is not None and test is None:
        raise InputError("--shared lists the texts of a test split, so it needs --test")
    memory_limit = limit_on(client, memory_limit)
    memory = working_memory(memory_limit)
    threads = threads_within(n_jobs, memory)
    runner = make_runner(client, n_jobs if client else threads, progress)
    saved_as: FormatOptions = {
        "encoding": encoding,
        "header": header,
        "delimiter": delimiter,
        "sheet": sheet,
        "quotes": quotes,
    }
    if isinstance(text, list | tuple) and len(text) == 1:
        # Checkpoints record one column without a list.
        (text,) = text
    reading: dict[str, Any] = {"text": text, "label": label, "label_separator": label_separator}
    reading |= {"missing": missing, **saved_as}
    reading["na_values"] = na_values
    judges: dict[str, Any] = {
        "task": task,
        "worker": worker,
        "worker_from_file": worker_from_file or None,
    }
    choices = {"chosen": chosen, "rejected": rejected, "options": options}
    scan = scan_texts(
        sources, metadata=metadata, choices=choices, **judges, **reading, memory=memory
    )
    tested = (
        None
        if test is None
        else scan_texts(test, choices=choices, needs_labels=False, **reading, memory=memory)
    )
    if tokenizer is None:
        tokenizer = recorded_option(checkpoint, "tokenizer") or WORDS
    inputs, judged = scan.files, None
    outputs.check_against([*inputs, *(tested.files if tested else ())])
    settings, loaded = check_options(
        tokenizer, ngrams, min_count, stopwords, special_tokens, emojis
    )
    settings = replace(settings, choices=scan.has_choices)
    recorded = {"job": "audit", "numeric": numeric, **reading, **settings.stored()}
    recorded |= {f"{name} column": it for name, it in choices.items()}
    recorded["stopwords"] = digest_of(settings.stopwords)
    # `min_count` changes no count, so a checkpoint may be resumed with another value.
    del recorded["min_count"]
    names = [[it.name for it in columns] for columns in (scan.fields, scan.kept)]
    settings = settings.for_columns(names[0], names[1], reference)
    if scan.judgments is not None:
        from crowdsift._judgments import labelled_texts

        running = Running(n_jobs, memory_limit, temp_dir, None, client, progress)
        scan, judged = labelled_texts(scan, scan.judgments, exact_labels, running)
        recorded |= judges | {"aggregated": True}

    def count(stem: str, spellings: Spellings) -> _pieces.Counted:
        pieces = _pieces.plan_pieces(scans, folder, stem)
        calls = [(*it, settings, loaded, memory, spellings) for it in pieces]
        at_once = max(_pieces.at_once(scans, settings, memory), 1)
        # A tokenizer in Python may not be safe in threads.
        counting = runner.at_once(1 if loaded.function else at_once)
        paths = counting.map(_pieces.count_piece, calls, title="Counting")
        empty = _pieces.Counted(FieldCounters(settings, loaded, 1).finish(), [], ReadSummary())
        return _pieces.add_pieces(empty, paths, min(at_once, threads), memory)

    with workspace(
        temp_dir=temp_dir, checkpoint=checkpoint, files=inputs, options=recorded
    ) as folder:
        if loaded.digest == WORDS and may_have_cut_words(folder):
            _pieces.discard_unspaced(folder)
        piece_bytes = remembered(folder / "piece-bytes.json", lambda: _PIECE_BYTES)
        scans = scan.pieces(piece_bytes, **text_pieces(folder), threads=threads)
        counts, runs, read = count("counts", {})
        # Only all labels together show their spellings. Most files have one for each, and so are
        # read once.
        by_label, spellings = _by_label(counts[0]), Spellings()
        column = "".join(read.columns.get("label", ()))
        numeric = False if reference is not None or scan.has_choices else numeric
        if (median := median_of(by_label, counts[0].n_texts, column, numeric)) is None:
            spellings = label_spellings(
                by_label,
                counts[0].n_texts,
                exact_labels,
                has_lists=sum(by_label.values()) > counts[0].n_texts,
                has_separator=label_separator is not None,
            )
        if spellings or median is not None:
            del counts
            settings = replace(settings, median=median)
            counts, runs, read = count("respelled", spellings)
        prints = Fingerprints(runs)
        fit = prints.nbytes * _FINGERPRINT_SHARE <= memory
        prints = prints.in_memory(threads) if fit else prints.in_file(checkpoint or temp_dir)
    dropped = sum(count for why, count in read.left_out.items() if why.startswith("missing"))
    # The shortcut model fills what it is given, so it must leave room for the tokenizer.
    memory = max(memory - _BYTES_PER_TOKENIZER_BYTE * len(loaded.serialised or ""), memory // 4)
    readable = [(0, _pieces.FileTexts([scan], spellings, median, read.used < read.read))]
    own_jobs = threads if threads < thread_count(n_jobs) else n_jobs
    found = Audit(
        AuditCounts(counts, prints, settings, dropped, loaded, own_jobs, memory),
        AuditTexts(readable, [file.name for file in inputs], names[0][0], temp_dir=temp_dir),
        judged or read,
    )
    check_and_warn(found._measurements)
    leaks = (
        None
        if tested is None
        else found._listing.shared_with(_pieces.FileTexts([tested], {}, None, True))
    )
    outputs.write(found, leaks, None if judged else scan)
    return found


def _by_label(counts: _core.TokenCounts) -> dict[str, int]:
    names, texts = counts.labels()
    return dict(zip(from_buffers(names).to_pylist(), texts.tolist(), strict=True))
