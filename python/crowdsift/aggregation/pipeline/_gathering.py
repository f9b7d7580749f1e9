"""Brings the input into shards: in memory if it fits, and otherwise in a folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from crowdsift._engine.runners import Runner
from crowdsift._engine.running import Running
from crowdsift._stored.checkpoints import workspace
from crowdsift.aggregation.embedding._embedder import Embedder
from crowdsift.aggregation.embedding._encoders import NgramEncoder
from crowdsift.aggregation.pipeline._fields import FieldJob
from crowdsift.aggregation.pipeline._inputs import Inputs
from crowdsift.aggregation.pipeline._registry import describe
from crowdsift.aggregation.spill._budget import MemoryBudget
from crowdsift.aggregation.spill._holding import hold_within
from crowdsift.aggregation.spill._partition import partition
from crowdsift.aggregation.spill._shards import Partition
from crowdsift.errors import InputError

# These change nothing that a checkpoint holds, or it records them in another way.
_UNRECORDED = (
    "n_jobs",
    "progress",
    "silent",
    "encoder",
    "device",
    "worker_weights",
    "blanks",
    "respell",
)


def _recorded(value: object) -> str:
    """How a checkpoint records a parameter. A function or model is known only by its name."""
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, NgramEncoder) or not (callable(value) or hasattr(value, "encode")):
        return repr(value)
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{getattr(named, '__module__', None)}.{named.__qualname__}"


def checkpoint_identity(
    inputs: Inputs, fields: Sequence[FieldJob], encoder: object, excluded: Sequence[str]
) -> dict[str, object]:
    """The options that a resumed run must share. They are stored, so each keeps its name, and one
    that is added must be None by default."""
    own, gold, scan = inputs.reading.answers, inputs.reading.gold, inputs.answers
    name, changed = describe(fields[0].estimator)
    found: dict[str, object] = {"job": fields[0].method.checkpoint_name or name}
    if fields[0].method.checkpoint_name is None:
        found |= {key: _recorded(it) for key, it in changed.items() if key not in _UNRECORDED}
    roles = ("task", "worker", "keep", "weight", "embedding", "label_separator")
    found |= {it: getattr(own.request, it) for it in roles} | vars(own.saved_as)
    for kind, _ in own.request.answers:
        found[kind] = [column for it, column in own.request.answers if it == kind]
    found |= {f"gold_{it}": getattr(gold.saved_as, it) for it in ("encoding", "header", "sheet")}
    return found | {
        "worker_from_file": own.request.worker_from_file or None,
        "na_values": own.request.na_values or None,
        "gold_task": gold.request.task,
        "gold_text": gold.request.truth,
        "gold_files": len(inputs.files) - len(scan.files),
        "empty_gold": inputs.reading.empty_gold,
        "blanks": own.request.blanks if len(fields) > 1 or scan.keeps_blanks else None,
        "exclude_workers": excluded or None,
        "encoder": _recorded(encoder or NgramEncoder()),
    }


@contextmanager
def gathered(
    inputs: Inputs,
    fields: Sequence[FieldJob],
    embedder: Embedder,
    excluded: Sequence[str],
    running: Running,
    runner: Runner,
) -> Iterator[Partition]:
    scan, gold, checkpoint = inputs.answers, inputs.gold, running.checkpoint
    if checkpoint is not None and not scan.files:
        raise InputError("a checkpoint needs files that can be read again, and this is a frame")
    encodes = fields[0].method.needs_embeddings and "embedding" not in scan.schema.names
    budget = MemoryBudget.of(
        running.memory, [it.method for it in fields], encodes * embedder.dimensions
    )
    parameters = (value for it in fields for value in it.estimator.get_params().values())
    calls_user = any(callable(it) and not isinstance(it, NgramEncoder) for it in parameters)
    budget = replace(budget, runs_alone=calls_user or embedder.is_slow, threads=running.threads)
    if not (running.client or checkpoint) and (held := hold_within(scan, gold, budget, runner)):
        yield held
        return
    if embedder.is_slow:
        # Small shards show progress, and lose little to a kill.
        budget = replace(budget, bytes_per_answer=4 * budget.bytes_per_answer)
    options = checkpoint_identity(inputs, fields, embedder.encoder, excluded)
    with workspace(
        temp_dir=running.temp_dir, checkpoint=checkpoint, files=inputs.files, options=options
    ) as folder:
        yield partition(scan, gold, folder, budget, runner)
