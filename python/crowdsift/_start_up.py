"""Looks after the `crowdsift` command while the package is still being imported.

Python imports the whole package before any code of the command runs, and that takes a while. In
that time, Ctrl-C ends the command quietly, and the garbage collector is paused. A program that only
imports crowdsift is not affected.
"""

import gc
import os
import signal
import sys


def _is_command() -> bool:
    if sys.argv[:1] == ["-m"]:
        return sys.orig_argv[-len(sys.argv)] in ("crowdsift", "-mcrowdsift")
    return bool(sys.argv) and os.path.basename(sys.argv[0]) in ("crowdsift", "crowdsift.exe")


def _stop(*_: object) -> None:
    # Nothing needs cleaning up yet, and some libraries turn an exception into an ImportError.
    os.write(2, b"crowdsift: interrupted\n")
    os._exit(130)


def hand_over() -> None:
    """From now on, Ctrl-C raises `KeyboardInterrupt` again."""
    if signal.getsignal(signal.SIGINT) is _stop:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def resume_collector() -> None:
    if _pauses_collector:
        # The modules stay until the end, so no later collection needs to search them.
        gc.freeze()
        gc.enable()


if _pauses_collector := _is_command() and gc.isenabled():
    gc.disable()
if _is_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _stop)
