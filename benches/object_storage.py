"""Times the whole command on an S3 server on this machine, against the same files on the disk."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
from pyarrow import fs

from benches.dumps import transcripts
from benches.harness import peak_megabytes, side_by_side
from benches.tables import OBJECT_STORAGE, duration, printing_tables, times
from tests.reference import object_store


def command(endpoint: str, source: str, output: str) -> None:
    os.environ.update(object_store.environment(endpoint))
    arguments = ["aggregate", source, "-o", output, "--method", "plurality", "--quiet"]
    peak_megabytes(f"from crowdsift.cli import main\nassert main({arguments!r}) == 0")


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 5_000_000
    with (
        printing_tables(),
        tempfile.TemporaryDirectory() as name,
        object_store.seaweed(folder := Path(name)) as (port, store),
    ):
        rows, slow = transcripts(count), object_store.Relay(port, delay=0.02)
        for suffix in ("csv", "parquet"):
            path = folder / f"a.{suffix}"
            duckdb.connect().register("rows", rows).execute(f"copy rows to '{path}'")
            fs.copy_files(str(path), f"dump/{path.name}", fs.LocalFileSystem(), store)
            urls, direct = (
                (f"s3://dump/{path.name}", "s3://dump/out.parquet"),
                f"http://127.0.0.1:{port}",
            )
            jobs = (
                (direct, str(path), f"{folder}/out.parquet"),
                (direct, *urls),
                (slow.endpoint, *urls),
            )
            disk, *others = side_by_side(*(partial(command, *it) for it in jobs), repeats=3)
            work = f"Plurality on {count / 1e6:g} million texts, from `.{suffix}`"
            OBJECT_STORAGE.add(work, duration(disk), *(times(it / disk) for it in others))


if __name__ == "__main__":
    main()
