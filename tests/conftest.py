import os
import signal
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The public data sets. Where they must be present, as in CI, their absence fails."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CROWDSIFT_DATA", default))
    if not (folder / "crowdspeech").is_dir():
        reason = f"no real data in {folder}: set CROWDSIFT_DATA (see docs/development.md)"
        if os.environ.get("CROWDSIFT_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture
def ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and Python leaves it that way."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def client():
    """Real worker processes. Dask's other defaults would listen beyond the loopback."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    options |= {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def kill_a_worker(client, monkeypatch):
    """A context in which one worker gets SIGKILL just after a given step is submitted."""

    @contextmanager
    def killing(at_step):
        try:
            client.wait_for_workers(2, timeout=10)
        except TimeoutError:
            # Dask does not always replace a worker that an earlier test has killed.
            client.cluster.scale(len(client.cluster.worker_spec) + 1)
            client.wait_for_workers(2, timeout=60)
        victim = min(
            client.run(os.getpid).values(), key=lambda it: psutil.Process(it).create_time()
        )
        submit, steps = client.submit, []

        def submit_and_kill(*arguments, **options):
            steps.append(submit(*arguments, **options))
            if len(steps) == at_step:
                os.kill(victim, signal.SIGKILL)
            return steps[-1]

        with monkeypatch.context() as patch:
            patch.setattr(client, "submit", submit_and_kill)
            yield
        assert len(steps) > at_step

    return killing
