import os
import signal

import pytest

from crowdsift import CrowdsiftError, CrowdsiftWarning, NgramEncoder, aggregate_files
from crowdsift._engine import cluster
from crowdsift._engine.memory import limit_on
from tests.reference.crowds import invented_answers

pytestmark = pytest.mark.extras


class Encoder:
    """Kills its process if the file `switch` exists."""

    def __init__(self, switch):
        self.switch = switch

    def encode(self, texts):
        if self.switch.exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return NgramEncoder(8).encode(texts)


@pytest.fixture
def fragile():
    """A cluster that gives up on a step when it has killed one worker."""
    import dask
    from distributed import Client, LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 2, "memory_limit": 10**9}
    options |= {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        dask.config.set(
            {"distributed.scheduler.allowed-failures": 0, "distributed.comm.timeouts.connect": 2}
        ),
        LocalCluster(**options) as own,
        Client(own.scheduler_address, timeout=2, set_as_default=False) as client,
    ):
        yield own, client


def test_a_failing_cluster_gives_one_line_and_the_run_resumes(fragile, tmp_path, monkeypatch):
    (own, client), switch = fragile, tmp_path / "switch"
    assert limit_on(client, None) == 450_000_000
    assert limit_on(client, "4GB") == "4GB"
    invented_answers()[0].to_csv(path := tmp_path / "in.csv", index=False)
    job = {"method": "rasa", "encoder": Encoder(switch)}
    expected = aggregate_files(path, **job).results
    job |= {"checkpoint": tmp_path / "run"}

    switch.touch()
    with pytest.raises(CrowdsiftError, match=r"^Dask workers died again.*resumes the run$"):
        aggregate_files(path, client=client, **job)
    switch.unlink()

    own.scale(0)
    own.sync(own._correct_state)
    monkeypatch.setattr(cluster, "_SECONDS_WITHOUT_WORKERS", 0)
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.05)
    runner = cluster.DaskRunner(client, None, False)
    runner._has_had_workers = True
    with pytest.raises(CrowdsiftError, match="lost all its workers"):
        list(runner.map(print, [()]))

    submit = client.submit

    def submit_and_stop(*arguments, **options):
        future = submit(*arguments, **options)
        own.sync(own.scheduler.close)
        return future

    monkeypatch.setattr(client, "submit", submit_and_stop)
    with pytest.raises(CrowdsiftError, match=r"^the Dask scheduler has stopped.*resumes the run$"):
        aggregate_files(path, client=client, memory_limit="1GB", **job)
    assert aggregate_files(path, **job).results.equals(expected)


def test_a_workers_warnings_reach_the_driver(client, tmp_path):
    (tmp_path / "in.csv").write_text('task,worker,text\n1,a,"[""x""]"\n1,b,oak\n')
    with pytest.warns(CrowdsiftWarning, match="JSON or printed lists"):
        aggregate_files(tmp_path / "in.csv", client=client)
