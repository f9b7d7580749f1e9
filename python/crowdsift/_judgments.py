"""Joins the two jobs: turns workers' judgments into the labelled texts that an audit reads."""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from crowdsift._engine.workspace import StrPath, check_temp_dir
from crowdsift.aggregation.pipeline._aggregate import aggregate_files
from crowdsift.tables import ReadSummary, Scan, scan_texts


def labelled_texts(
    texts: Scan, temp_dir: StrPath | None, **running: Any
) -> tuple[Scan, ReadSummary]:
    """A scan with one row for each task, and the summary of reading the judgments."""
    check_temp_dir(temp_dir)
    judgments: Any = texts.judgments
    folder = Path(tempfile.mkdtemp(prefix="crowdsift-", dir=temp_dir))
    path, method = folder / "labels.parquet", "label-consensus"
    try:
        method = method if "worker" in judgments.schema.names else "majority-vote"
        done = aggregate_files(judgments, path, method=method, temp_dir=temp_dir, **running)
        # The result's columns are task, label, answers, confidence, agreeing and the kept columns.
        kept, fields = list(range(6, 6 + len(judgments.kept))), len(texts.fields)
        scan = scan_texts(path, text=kept[:fields], label=2, metadata=kept[fields:], missing="drop")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    # An audit reads its texts again for examples, so the file lives as long as the scan.
    weakref.finalize(scan, shutil.rmtree, folder, ignore_errors=True)
    done.summary.layout += f", with its judgments aggregated by {method}"
    return scan, done.summary
