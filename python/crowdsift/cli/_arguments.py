"""Builds the parser of the command line."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any, NoReturn

from crowdsift import _core
from crowdsift._data.checks import thread_count
from crowdsift.cli._aggregate import add_aggregate, add_evaluate
from crowdsift.cli._audit import add_audit
from crowdsift.cli._flags import Commands, adder
from crowdsift.cli._rank import add_rank
from crowdsift.errors import InputError


class _Once(argparse.Action):
    """Stores a value, and refuses a second one, which would otherwise replace it without a word."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: object, flag: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("_given", {})
        if self.option_strings and given.setdefault(self.dest, values) != values:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, values)


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


class _CommandParser(_Parser):
    _is_mixing = False

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Lets files stand on both sides of a flag."""
        if self._is_mixing:
            return super().parse_known_args(args, namespace)
        self._is_mixing = True
        return self.parse_known_intermixed_args(args, namespace)


def _threads(text: str) -> int:
    try:
        return thread_count(int(text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of threads") from None


def _add_running(parser: ArgumentParser, unset: str | None) -> None:
    add = adder(parser, "running")
    jobs = "threads to use (default: all cores)"
    add("-j --jobs", "N", jobs, dest="n_jobs", type=_threads, default=unset)
    add("-q --quiet", None, "print no progress or summary", action="store_true", default=unset)


def make_parser() -> ArgumentParser:
    about = "Quality control of crowd-labelled text."
    parser = _Parser(prog="crowdsift", description=about)
    parser.add_argument("--version", action="version", version=f"crowdsift {_core.VERSION}")
    _add_running(parser, None)
    commands: Commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, parser_class=_CommandParser
    )
    for add_command in (add_aggregate, add_audit, add_evaluate, add_rank):
        add_command(commands)
    for command in commands.choices.values():
        _add_running(command, argparse.SUPPRESS)
    firsts = (str(command.epilog).splitlines()[1] for command in commands.choices.values())
    parser.epilog = "\n".join(["examples:", *firsts])
    return parser
