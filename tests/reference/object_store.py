"""A real S3 server for the tests, and a relay in front of it that can be slow or faulty."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

KEY, SECRET = "test-access-key", "test-secret-key"
WEED = shutil.which(
    "weed", path=f"{Path(__file__).parents[2] / '.venv-s3' / 'bin'}:{os.environ['PATH']}"
)


def environment(endpoint):
    """With these, Arrow asks nobody but the endpoint."""
    names = {"ENDPOINT_URL": endpoint, "ENDPOINT_URL_S3": endpoint, "REGION": "us-east-1"}
    names |= {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET, "EC2_METADATA_DISABLED": "true"}
    host = endpoint.split("//")[1].split(":")[0]
    return {f"AWS_{name}": it for name, it in names.items()} | {"NO_PROXY": host, "no_proxy": host}


def free_ports(count):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [it.getsockname()[1] for it in servers]
    for it in servers:
        it.close()
    return ports


@contextmanager
def seaweed(folder, host="127.0.0.1"):
    """Gives the port of a server that has the bucket `dump`, and a file system for it."""
    from pyarrow import fs

    user = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [
        f"{it}.port{grpc}" for it in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")
    ]
    ports = free_ports(len(names))
    flags = [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    flags += [f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-s3.ip.bind={host}", "-s3"]
    flags += [
        f"-s3.config={folder / 'users.json'}",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
    ]
    flags += ["-master.volumeSizeLimitMB=1000", "-volume.max=60", "-master.raftHashicorp"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([WEED, "server", *flags], stdout=log, stderr=log, cwd=folder) as server,
    ):
        try:
            os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
            options = {"endpoint_override": f"http://{host}:{ports[0]}", "region": "us-east-1"}
            store = fs.S3FileSystem(
                access_key=KEY, secret_key=SECRET, allow_bucket_creation=True, **options
            )
            for _ in range(120):
                with suppress(OSError):
                    store.create_dir("dump")
                    with store.open_output_stream("dump/ready") as file:
                        file.write(b"ready" * 1000)
                    break
                time.sleep(0.5)
            yield ports[0], store
        finally:
            server.kill()


class Relay:
    """Waits `delay` seconds before each request, and cuts the next `cuts` long replies short."""

    def __init__(self, port, delay=0.0, cuts=0):
        self.port, self.delay, self.cuts = port, delay, cuts
        self._server = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"http://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._server.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                for it in ends:
                    it.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for arguments in ((*ends, False), (*ends[::-1], True)):
                    threading.Thread(target=self._copy, args=arguments, daemon=True).start()

    def _copy(self, source, target, is_reply):
        with source, suppress(OSError):
            while data := source.recv(1 << 20):
                if data.startswith((b"GET /", b"HEAD /", b"PUT /", b"POST /", b"DELETE /")):
                    time.sleep(self.delay)
                if is_reply and len(data) > 20_000 and self.cuts:
                    self.cuts -= 1
                    target.sendall(data[:10_000])
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._server.close()
