"""The command `crowdsift rank`: passes the flags to `rank`, and prints the leaderboard."""

from argparse import Namespace

from crowdsift._report._numbers import counted
from crowdsift.aggregation.comparisons._rank import rank
from crowdsift.cli._flags import Commands, add_command, add_format, adder
from crowdsift.cli._shared import is_for_terminal, keywords
from crowdsift.cli._terminal import print_tsv, say, say_guarded, say_rows, show

_EXAMPLES = """
  crowdsift rank votes.csv --workers workers.csv
  crowdsift rank votes.jsonl --left old --right new --winner better -o leaderboard.xlsx"""


def add_rank(commands: Commands) -> None:
    purpose = "turn comparisons between two items into a score and an interval for each item"
    parser = add_command(commands, "rank", purpose, _EXAMPLES, _rank)
    adder(parser)("--workers", "OUT", "write each worker's reliability and leaning to one side")
    add = adder(parser, "reading the input (give a column by its name, or by its number from 1)")
    add("--left", "COLUMN", "the column with the first item")
    add("--right", "COLUMN", "the column with the second item")
    add("--winner", "COLUMN", "the column with the winning item or side, or with the word tie")
    add("--worker", "COLUMN", "the column with the worker's id")
    add("--task", "COLUMN", "the column that says which votes were on the same outputs")
    add_format(add)


def _rank(options: Namespace) -> None:
    output = None if is_for_terminal(options) or options.output == "-" else options.output
    same = keywords(options, "n_jobs")
    del same["progress"]
    found = rank(options.files, output, **same)
    if is_for_terminal(options):
        show(found.results)
    elif output is None:
        found.n_guarded += print_tsv(found.results, options.raw)
    if not options.quiet:
        say_rows(found.summary)
        say(
            f"Ranked {counted(len(found.results), 'item')} by "
            f"{counted(found.summary.used, 'comparison')}."
        )
        say_guarded(found.n_guarded)
