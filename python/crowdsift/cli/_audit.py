"""`crowdsift audit`."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from crowdsift import _core, tables
from crowdsift._checks import whole_number
from crowdsift.artifacts._audit import Audit
from crowdsift.artifacts._files import audit_files
from crowdsift.cli._shared import file_format, is_for_terminal, named, running
from crowdsift.cli._terminal import counted, say, say_guarded, say_rows, show, write
from crowdsift.errors import InputError

MEASURES = (*_core.ARTIFACT_MEASURES, "count")
_SHOWN = ("label", "token", "count", "token_count", "score", "q_value")
_STATEMENTS = ("md", "txt", "tex", "tsv")
_MOST_SHOWN = 2000


def _stopwords(options: Namespace) -> str | list[str] | None:
    path = Path(options.stopwords or "")
    if not (path.is_file() or path.suffix):
        return options.stopwords  # type: ignore[no-any-return]
    try:
        return path.read_text(options.encoding or "utf-8-sig").split()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"--stopwords {options.stopwords}: {error}; check --encoding") from None


def _statement_format(path: str) -> Any:
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in _STATEMENTS:
        raise InputError(f"--statement {path}: the name must end in .md, .txt, .tex or .tsv")
    return suffix


def audit(options: Namespace) -> None:
    output = None if options.output == "-" else options.output
    top = None if options.top is None else whole_number("--top", options.top, 1)
    tables.check_table_path(output)
    inputs = [*tables.resolve(options.files), options.stopwords]
    tables.check_outputs([output, options.statement, options.report], inputs)
    statement_format = options.statement and _statement_format(options.statement)
    if options.report:
        from crowdsift._report import require_jinja

        require_jinja()
    same = named(options, "text", "label", "label_separator", "tokenizer", "ngrams", "min_count")
    same |= named(options, "emojis", "missing") | file_format(options)
    same |= {"stopwords": _stopwords(options), "special_tokens": options.special_token}
    with running(options) as how:
        found = audit_files(options.files, **same, **how)

    rows, guarded = found._ranked(top or (None if output else 10), options.by), 0
    # Every file is renamed only once all are whole.
    with ExitStack() as stack:
        if options.statement:
            text = found.statement(top_k=top or 20, output_format=statement_format)
            stack.enter_context(tables.atomic_path(options.statement)).write_text(text, "utf-8")
        if options.report:
            from crowdsift.artifacts._report import render

            page = render(found, tables.resolve(options.files), options.by)
            stack.enter_context(tables.atomic_path(options.report)).write_text(page, "utf-8")
        if is_for_terminal(options):
            show(rows[list(dict.fromkeys([*_SHOWN, options.by]))], _MOST_SHOWN)
        else:
            writer = stack.enter_context(tables.TableWriter(output, options.raw))
            write(rows, writer)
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
            f"The top artifacts alone predict {held_out.accuracy:.1%} of "
            f"{counted(held_out.n_held_out, 'held-out text')}; the majority label, "
            f"{held_out.baseline:.1%}."
        )
