"""Flags that several commands have, as the library's arguments."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crowdsift.cli._terminal import say
from crowdsift.errors import CrowdsiftError, InputError

_CONNECT_SECONDS = 10
_NOT_PASSED = ("run", "_given", "files", "output", "quiet", "scheduler")


class CheckFailedError(Exception):
    """The command did its work, and the data failed a check that the user asked for."""


def keywords(options: Namespace, *unused: str) -> dict[str, Any]:
    """The flags as keyword arguments. Each is stored under the name of its parameter."""
    passed = {name: it for name, it in vars(options).items() if name not in (*_NOT_PASSED, *unused)}
    return passed | {"progress": not options.quiet and sys.stderr.isatty()}


def is_for_terminal(options: Namespace) -> bool:
    """Whether the result would land on a terminal, where raw data could carry control codes."""
    return options.output in (None, "-", "/dev/stdout", "/dev/tty") and sys.stdout.isatty()


@contextmanager
def cluster_client(options: Namespace) -> Iterator[object]:
    """A client for --scheduler that lasts as long as the block, or `None` without that flag."""
    if options.scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise CrowdsiftError("--scheduler needs crowdsift's extra 'cluster'") from None
    # Dask logs tracebacks of its own for the failures that the command explains in one line.
    for name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        client = Client(options.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {options.scheduler} cannot be reached: {error}") from None
    with client:
        if not (client.nthreads() or options.quiet):
            say("Waiting for a worker to join the scheduler.")
        yield client
