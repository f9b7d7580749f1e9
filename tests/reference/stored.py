"""Makes the checkpoints in the archives of stored formats usable where they were unpacked."""

import json
from pathlib import Path


def point_at(checkpoint, *files):
    manifest, files = Path(checkpoint, "crowdsift-checkpoint.json"), map(Path, files)
    inputs = [[str(it.resolve()), it.stat().st_size, it.stat().st_mtime_ns] for it in files]
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"inputs": inputs}))


def resumable(checkpoint, *names):
    """Points a checkpoint at files with one row, so that all others must come from it."""
    stubs = [Path(f"stub-{name}") for name in names]
    for stub, name in zip(stubs, names, strict=True):
        stub.write_text("".join(Path(name).read_text().splitlines(keepends=True)[:2]))
    point_at(checkpoint, *stubs)
    return stubs
