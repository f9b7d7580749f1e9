"""Joins the two jobs: turns workers' judgments into the labelled texts that an audit reads."""

import weakref

import pyarrow as pa

from crowdsift._engine.running import Running
from crowdsift._engine.workspace import new_folder, remove_folder
from crowdsift.aggregation.pipeline._choice import MethodChoice
from crowdsift.aggregation.pipeline._inputs import Inputs
from crowdsift.aggregation.pipeline._options import Outputs, Reading, Source
from crowdsift.aggregation.pipeline._production import Production
from crowdsift.aggregation.pipeline._steps import aggregate
from crowdsift.tables import ReadSummary, Request, Scan, TableWriter, scan_texts


def labelled_texts(
    texts: Scan, judgments: Scan, exact_labels: bool | None, running: Running
) -> tuple[Scan, ReadSummary]:
    """A scan like `texts` with one row for each task, and the summary of reading the judgments."""
    method = "label-consensus" if "worker" in judgments.schema.names else "majority-vote"
    inputs = Inputs(Reading(Source(), exact_labels=exact_labels), judgments, judgments.gold)
    fields, metadata = [it.key for it in texts.fields], [it.key for it in texts.kept]
    # An audit reads its texts again for examples, and they need not fit in memory.
    folder = new_folder(running.temp_dir)
    try:
        with TableWriter(path := folder / "labels.parquet") as writer:

            def write(results: pa.Table) -> None:
                columns = [results["label"], *results.columns[-len(judgments.kept) :]]
                writer.write(pa.table(columns, ["label", *fields, *metadata]))

            choice = MethodChoice([method], Request())
            done = aggregate(inputs, choice, running, Outputs(), Production(), write)
        scan = scan_texts(path, text=fields, label="label", metadata=metadata, missing="drop")
    except BaseException:
        remove_folder(folder)
        raise
    scan.fields, scan.kept = texts.fields, texts.kept
    weakref.finalize(scan, remove_folder, folder)
    done.summary.layout += f", with its judgments aggregated by {method}"
    return scan, done.summary
