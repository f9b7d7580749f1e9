"""The command `crowdsift audit`: passes the flags to `audit_files`, and prints the result."""

import shutil
import textwrap
from argparse import Namespace
from pathlib import Path

from crowdsift import _core, tables
from crowdsift._data.checks import whole_number
from crowdsift.artifacts._audit import Audit, shown_rows
from crowdsift.artifacts._files import audit_files
from crowdsift.cli._shared import CheckFailedError, file_format, is_for_terminal, named, running
from crowdsift.cli._terminal import counted, say, say_guarded, say_rows, show, write
from crowdsift.errors import InputError

MEASURES = (*_core.ARTIFACT_MEASURES, "count")
_SHOWN = ("field", "label", "token", "count", "token_count", "g2", "q_value")
_OUTPUTS = ("statement", "report", "summary", "rows", "filtered", "duplicates", "shared")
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
    if options.fail_above is not None and not 0 <= options.fail_above < 1:
        raise InputError("--fail-above must be a fraction from 0 to below 1, such as 0.1")
    on_terminal = is_for_terminal(options)
    output = None if options.output == "-" else options.output
    top = None if options.top is None else whole_number("--top", options.top, 1)
    # The library gets the stop words as a list, so only the command can protect their file.
    same = named(options, *_OUTPUTS)
    tables.check_outputs([output, *same.values()], [options.stopwords])
    same |= named(options, "text", "label", "label_separator", "tokenizer", "ngrams", "min_count")
    same |= named(options, "emojis", "missing", "task", "worker", "by", "raw")
    same |= named(options, "metadata", "reference", "test", "exact_labels")
    same |= {"stopwords": _stopwords(options), "special_tokens": options.special_token}
    same |= {"output": None if on_terminal else output, "top": top} | file_format(options)
    with running(options) as how:
        found = audit_files(options.files, **same, **how)

    guarded = found.n_guarded
    if on_terminal:
        _show(found, top or (None if output else 10), options.by)
    elif output is None:
        with tables.TableWriter(None, options.raw) as writer:
            write(found.top(k=top or 10, by=options.by or "score"), writer)
            guarded += writer.guarded
    if not options.quiet:
        _say_findings(found)
        if not on_terminal:
            say(found.verdict)
        say_guarded(guarded)
    if options.fail_above is not None:
        _check_gain(found, options.fail_above)


def _show(found: Audit, k: int | None, by: str | None) -> None:
    print(
        textwrap.fill(tables.printable(found.verdict), shutil.get_terminal_size().columns),
        end="\n\n",
    )
    if len(rows := shown_rows(found, k, by)):
        columns = [name for name in dict.fromkeys([*_SHOWN, by]) if name in rows]
        show(rows[columns].rename(columns={"token": "word"}), _MOST_SHOWN)


def _check_gain(found: Audit, most: float) -> None:
    if (model := found.shortcut_model) is None:
        raise InputError(f"--fail-above cannot be checked. {found.verdict}")
    # Rounding keeps 0.8 - 0.5 from counting as more than 0.3.
    if (gain := round(model.accuracy - model.baseline, 12)) > most:
        raise CheckFailedError(
            f"shortcuts beat the baseline by {gain:.3f}, which is more than --fail-above {most:g}"
        )


def _say_findings(found: Audit) -> None:
    if found.summary is not None:
        say_rows(found.summary)
    say(
        f"Audited {counted(found.n_texts, 'text')} with {counted(len(found.labels), 'label')}; "
        f"{found.n_conflicts:,} recur with different labels."
    )
    if (held_out := found.predictability) is not None and found.shortcut_model is None:
        say(
            f"The top artifacts alone give the right label to {held_out.accuracy:.1%} of "
            f"{counted(held_out.n_held_out, 'held-out text')}. Always guessing the most frequent "
            f"label gets {held_out.baseline:.1%}."
        )
