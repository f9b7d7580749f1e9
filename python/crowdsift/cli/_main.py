"""Runs a command, and turns whatever stops it into one line and an exit code."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack

from crowdsift.cli._arguments import make_parser
from crowdsift.cli._shared import CheckFailedError
from crowdsift.cli._terminal import say
from crowdsift.errors import CrowdsiftError


def main(arguments: Sequence[str] | None = None) -> int:
    # Model libraries greet on import, and draw bars of their own.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    try:
        with ExitStack() as stack:
            options = make_parser().parse_args(arguments)
            if options.quiet:
                os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            if threading.current_thread() is threading.main_thread():
                # A polite kill or a closed terminal cleans up as Ctrl-C does, but not under nohup.
                for number in (it for it in signal.Signals if it.name in ("SIGTERM", "SIGHUP")):
                    if signal.getsignal(number) == signal.SIG_DFL:
                        signal.signal(number, signal.default_int_handler)
                        stack.callback(signal.signal, number, signal.SIG_DFL)
            options.run(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        say("crowdsift: interrupted")
        return 130
    except BrokenPipeError:
        # As after `| head`. Python would otherwise fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except CheckFailedError as failure:
        say(f"crowdsift: {failure}")
        return 1
    except MemoryError:
        say("crowdsift: error: out of memory; give a lower --memory-limit")
        return 2
    except (CrowdsiftError, OSError) as error:
        say(f"crowdsift: error: {error}")
        return 2
    return 0
