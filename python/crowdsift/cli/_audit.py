"""The command `crowdsift audit`: passes the flags to `audit_files`, and prints the result."""

import shutil
import textwrap
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path

from crowdsift import _core, tables
from crowdsift._data.checks import whole_number
from crowdsift._report._numbers import counted
from crowdsift.artifacts._audit import Audit, shown_rows
from crowdsift.artifacts._files import audit_files
from crowdsift.artifacts.shortcuts._figures import is_under_chance
from crowdsift.cli._flags import Commands, add_command, add_reading, add_scale, adder, html_path
from crowdsift.cli._shared import CheckFailedError, cluster_client, is_for_terminal, keywords
from crowdsift.cli._terminal import print_tsv, say, say_guarded, say_rows, show
from crowdsift.errors import InputError

_MEASURES = (*_core.ARTIFACT_MEASURES, "count")
_SHOWN = ("field", "label", "token", "count", "token_count", "base_rate", "g2", "q_value")
_OUTPUTS = (
    "statement",
    "report",
    "summary",
    "rows",
    "filtered",
    "duplicates",
    "shared",
    "wrong_labels",
)
_MOST_SHOWN = 2000
_EXAMPLES = """
  crowdsift audit train.csv --report audit.html
  crowdsift audit train.tsv --text premise --text hypothesis --filtered kept.tsv
  crowdsift audit train.csv --metadata annotator --summary audit.json --fail-above 0.2
  crowdsift audit train.tsv --text 1 --label 2 --label-separator , -o artifacts.parquet
  crowdsift audit pairs.jsonl --chosen good --rejected bad --wrong-labels check.xlsx
  crowdsift audit train.jsonl --ngrams 2 --by g2 --statement artifacts.md"""


def add_audit(commands: Commands) -> None:
    purpose = "find the words and other shortcuts that give a label away"
    parser = add_command(commands, "audit", purpose, _EXAMPLES, _audit)
    add = adder(parser)
    add("--top", "K", "how many tokens to list for each label (default: 10, all with -o)", type=int)
    by = f"the column to rank tokens by: {', '.join(_MEASURES)} (default: score in files and pipes,"
    by += " g2 on a terminal and in the report)"
    add("--by", "MEASURE", by, choices=_MEASURES)
    add("--reference", "LABEL", "compare each label with this one, not with all the other texts")
    add("--statement", "OUT", "write a summary to publish with the data: .md, .txt, .tex or .tsv")
    add(
        "--report", "OUT.html", "write a page with each label's tokens and examples", type=html_path
    )
    add("--summary", "OUT.json", "write the headline figures as JSON")
    gain = "exit with 1 if shortcuts beat the baseline by more than GAIN, a fraction such as 0.1"
    add("--fail-above", "GAIN", gain, type=float)
    add(
        "--rows",
        "OUT",
        "write each row with its difficulty, a training weight and whether to keep it",
    )
    add("--filtered", "OUT", "write the rows that are left after filtering out shortcuts")
    add(
        "--duplicates", "OUT", "write the rows whose texts recur, and whether their labels conflict"
    )
    add(
        "--test", "FILE", "a test split, to check for texts that the input has too", action="append"
    )
    add("--wrong-labels", "OUT", "write the rows whose label is most likely wrong")
    add("--chosen", "COLUMN", "for preference pairs, the text or dialogue that was preferred")
    add("--rejected", "COLUMN", "for preference pairs, the one that was not")
    options = "for multiple choice, the list of options, or one option; may be repeated"
    add("--options", "COLUMN", options, action="append")
    numeric = "whether the labels are scores (default: if they look like scores)"
    parser.add_argument("--numeric", action=BooleanOptionalAction, help=numeric)
    add("--shared", "OUT", "write the texts of --test that the input has too")
    tokenizer = "how to split texts: 'words', or a Hugging Face name or folder"
    add("--tokenizer", None, f"{tokenizer} (default: words)")
    add("--ngrams", "N", "also count phrases of up to N tokens; N is 1 to 3", type=int, default=1)
    add("--min-count", "N", "hide a token found in under N texts of a label", type=int, default=1)
    add("--stopwords", "LANGUAGE|FILE", "words to leave out: a language code, or a file of words")
    special = "a string that must never be split, such as [URL]; may be repeated"
    add("--special-token", "TOKEN", special, dest="special_tokens", action="append", default=[])
    emojis = "keep: each emoji is a token (default). merge: all count as [EMOJI]. plain: leave"
    choices = ("keep", "merge", "plain")
    add("--emojis", None, f"{emojis} them to the tokenizer", choices=choices, default="keep")
    missing = "for a row without a text or label. raise: stop (default). drop: leave it out"
    add("--missing", None, missing, choices=("raise", "drop"), default="raise")
    columns = {"text": "the texts", "label": "the labels"}
    columns["metadata"] = "something that should not give the label away, such as the annotator"
    columns["task"] = "the task's id, if each row is one worker's judgment of a text"
    columns["worker"] = "the id of the worker who made a judgment"
    add_reading(parser, {"text", "metadata", "task"}, **columns)
    add_scale(parser)


def _stopwords(options: Namespace) -> str | list[str] | None:
    path = Path(options.stopwords or "")
    if not (path.is_file() or path.suffix):
        return options.stopwords  # type: ignore[no-any-return]
    try:
        return path.read_text(options.encoding or "utf-8-sig").split()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"--stopwords {options.stopwords}: {error}; check --encoding") from None


def _audit(options: Namespace) -> None:
    if options.fail_above is not None and not 0 <= options.fail_above < 1:
        raise InputError("--fail-above must be a fraction from 0 to below 1, such as 0.1")
    on_terminal = is_for_terminal(options)
    output = None if options.output == "-" else options.output
    top = None if options.top is None else whole_number("--top", options.top, 1)
    # The library gets the stop words as a list, so only the command can protect their file.
    outputs = [output, *(getattr(options, name) for name in _OUTPUTS)]
    tables.check_outputs(outputs, [options.stopwords])
    same = keywords(options, "fail_above")
    same |= {"stopwords": _stopwords(options), "top": top}
    same["output"] = None if on_terminal else output
    with cluster_client(options) as client:
        found = audit_files(options.files, client=client, **same)

    guarded = found.n_guarded
    if on_terminal:
        _show(found, top or (None if output else 10), options.by)
    elif output is None:
        guarded += print_tsv(found.top(k=top or 10, by=options.by or "score"), options.raw)
    if not options.quiet:
        # The verdict reads the texts, which the count of conflicts can then use too.
        verdict = found.verdict
        _say_findings(found)
        if not on_terminal:
            say(verdict)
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
    if (model := found.shortcut_model) is None or is_under_chance(model):
        raise InputError(f"--fail-above cannot be checked. {found.verdict}")
    # Rounding keeps 0.8 - 0.5 from counting as more than 0.3.
    if (gain := round(model.gain, 12)) > most:
        raise CheckFailedError(
            f"shortcuts beat the baseline by {gain:.3f}, which is more than --fail-above {most:g}"
        )


def _say_findings(found: Audit) -> None:
    if found.summary is not None:
        say_rows(found.summary)
    rows = found.n_texts
    what = f"{counted(rows, 'text')} with {counted(len(found.labels), 'label')}"
    if found._counts.settings.choices and found.summary:
        rows = found.summary.used
        what = f"{counted(rows, 'question')} with {counted(found.n_texts, 'option')}"
    say(f"Audited {what}; {found.n_conflicts:,} recur with different labels.")
    if (count := found.n_filtered_out) is not None:
        say(f"Filtering drops {count:,} of the {rows:,} rows ({count / rows:.0%}).")
    if (held_out := found.predictability) is not None and found.shortcut_model is None:
        say(
            f"The top artifacts alone give the right label to {held_out.accuracy:.1%} of "
            f"{counted(held_out.n_held_out, 'held-out text')}. Always guessing the most frequent "
            f"label gets {held_out.baseline:.1%}."
        )
