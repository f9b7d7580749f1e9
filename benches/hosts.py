"""Runs a cluster on three hosts that share only an S3 server, and cuts one off in the middle.

Each host is a network namespace with a /tmp of its own. `make check-hosts` runs this as root, in a
namespace that has no other network.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
from dask import config
from distributed import Client, Scheduler, SpecCluster

import crowdsift
from benches.dumps import labelled_texts, labels, transcripts
from tests.reference import object_store

DRIVER = "10.213.0.1"


def ip(words: str, within: int | None = None) -> None:
    entering = ["nsenter", "-t", str(within), "-n"] if within else []
    subprocess.run([*entering, "ip", *words.split()], check=True)


def start_host(number: int, scheduler: str, stack: ExitStack) -> None:
    address = f"10.213.0.{number + 1}"
    worker = f"{sys.executable} -m distributed.cli.dask_worker {scheduler} --host {address}"
    script = (
        f"mount -t tmpfs none /tmp; read _; exec {worker} --nthreads 1 --no-nanny --no-dashboard"
    )
    command = ["unshare", "--net", "--mount", "sh", "-c", script]
    host = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    )
    stack.callback(host.kill)
    while os.readlink(f"/proc/{host.pid}/ns/net") == os.readlink("/proc/self/ns/net"):
        time.sleep(0.05)
    ip(f"link add host{number} type veth peer name eth0 netns {host.pid}")
    ip(f"link set host{number} master switch up")
    for words in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
        ip(words, host.pid)
    assert host.stdin is not None
    host.stdin.close()


def with_a_cut(client: Client, number: int, job: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The host's cable is pulled once the job's third step has been submitted."""
    submit, steps = client.submit, []

    def submit_and_cut(*arguments: Any, **options: Any) -> object:
        steps.append(submit(*arguments, **options))
        if len(steps) == 3:
            time.sleep(0.3)
            ip(f"link set host{number} down")
        return steps[-1]

    client.submit = submit_and_cut
    found = job()
    client.submit = submit
    assert len(steps) > 3
    assert len(client.nthreads()) == 2
    return found


def aggregated(source: str, **options: Any) -> pd.DataFrame:
    return crowdsift.aggregate_files(source, **options).results


def audited(source: str, **options: Any) -> pd.DataFrame:
    return crowdsift.audit_files(source, **options).table


def main() -> None:
    for words in (
        "link set lo up",
        "link add switch type bridge",
        f"address add {DRIVER}/24 dev switch",
        "link set switch up",
    ):
        ip(words)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port, store = stack.enter_context(object_store.seaweed(folder, DRIVER))
        os.environ.update(object_store.environment(f"http://{DRIVER}:{port}"))
        # Dask would wait for five minutes before it gives up on a silent worker.
        config.set({"distributed.scheduler.worker-ttl": "10s"})
        options = {"host": DRIVER, "dashboard_address": f"{DRIVER}:0"}
        cluster = stack.enter_context(
            SpecCluster(
                scheduler={"cls": Scheduler, "options": options}, silence_logs=logging.CRITICAL
            )
        )
        client = stack.enter_context(Client(cluster))
        for number in (1, 2):
            start_host(number, cluster.scheduler_address, stack)
        jobs = (
            (aggregated, labels(1_000_000)),
            (aggregated, transcripts(200_000)),
            (audited, labelled_texts(30_000_000)),
        )
        for number, (job, table) in enumerate(jobs, 3):
            (local := folder / f"input-{number}").mkdir()
            for part, rows in enumerate(table.to_batches(len(table) // 8)):
                pq.write_table(table.from_batches([rows]), local / f"{part}.parquet")
                pq.write_table(
                    table.from_batches([rows]),
                    f"dump/{local.name}/{part}.parquet",
                    filesystem=store,
                )
            start_host(number, cluster.scheduler_address, stack)
            client.wait_for_workers(3, timeout=120)
            remote = partial(
                job, f"s3://dump/{local.name}", client=client, temp_dir="s3://dump/temp"
            )
            pd.testing.assert_frame_equal(with_a_cut(client, number, remote), job(str(local)))
            print(
                f"{len(table):,} rows {job.__name__} as on one machine, though a host was cut off",
                flush=True,
            )


if __name__ == "__main__":
    main()
