"""The command `crowdsift audit`: passes the flags to `audit_files`, and prints the result."""

from argparse import Namespace
from pathlib import Path

from crowdsift import _core, tables
from crowdsift._data.checks import whole_number
from crowdsift.artifacts._audit import Audit
from crowdsift.artifacts._files import audit_files
from crowdsift.cli._shared import file_format, is_for_terminal, named, running
from crowdsift.cli._terminal import counted, say, say_guarded, say_rows, show, write
from crowdsift.errors import InputError

MEASURES = (*_core.ARTIFACT_MEASURES, "count")
_SHOWN = ("label", "token", "count", "token_count", "score", "q_value")
_MOST_SHOWN = 2000


def _stopwords(options: Namespace) -> str | list[str] | None:
    path = Path(options.stopwords or "")
    if not (path.is_file() or path.suffix):
        return options.stopwords  # type: ignore[no-any-return]
    try:
        return path.read_text(options.encoding or "utf-8-sig").split()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"--stopwords {options.stopwords}: {error}; check --encoding") from None


def audit(options: Namespace) -> None:
    on_terminal = is_for_terminal(options)
    output = None if options.output == "-" else options.output
    top = None if options.top is None else whole_number("--top", options.top, 1)
    # The library gets the stop words as a list, so only the command can protect their file.
    tables.check_outputs([output, options.statement, options.report], [options.stopwords])
    same = named(options, "text", "label", "label_separator", "tokenizer", "ngrams", "min_count")
    same |= named(
        options, "emojis", "missing", "task", "worker", "statement", "report", "by", "raw"
    )
    same |= {"stopwords": _stopwords(options), "special_tokens": options.special_token}
    same |= {"output": None if on_terminal else output, "top": top} | file_format(options)
    with running(options) as how:
        found = audit_files(options.files, **same, **how)

    guarded = found.n_guarded
    if on_terminal:
        rows = found.top(k=top or (None if output else 10), by=options.by)
        show(rows[list(dict.fromkeys([*_SHOWN, options.by]))], _MOST_SHOWN)
    elif output is None:
        with tables.TableWriter(None, options.raw) as writer:
            write(found.top(k=top or 10, by=options.by), writer)
            guarded = writer.guarded
    if not options.quiet:
        _say_findings(found)
        say_guarded(guarded)


def _say_findings(found: Audit) -> None:
    if found.summary is not None:
        say_rows(found.summary)
    say(
        f"Audited {counted(found.n_texts, 'text')} with {counted(len(found.labels), 'label')}; "
        f"{found.n_conflicts:,} recur with different labels."
    )
    if (held_out := found.predictability) is not None:
        say(
            f"The top artifacts alone give the right label to {held_out.accuracy:.1%} of "
            f"{counted(held_out.n_held_out, 'held-out text')}. Always guessing the most frequent "
            f"label gets {held_out.baseline:.1%}."
        )
