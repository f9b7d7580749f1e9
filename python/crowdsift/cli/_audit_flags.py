"""The flags and help of `crowdsift audit`."""

from typing import Any

from crowdsift.cli import _audit
from crowdsift.cli._flags import add_command, add_reading, add_scale, adder, html_path

_EXAMPLES = """
  crowdsift audit train.csv --stopwords en --report audit.html
  crowdsift audit train.tsv --text 1 --label 2 --label-separator , -o artifacts.parquet
  crowdsift audit train.jsonl --tokenizer words --ngrams 2 --by g2 --statement artifacts.md"""


def add_audit(commands: Any) -> None:
    purpose = "find the tokens and phrases that give a label away"
    parser = add_command(commands, "audit", purpose, _EXAMPLES, _audit.audit)
    add, measures = adder(parser), _audit.MEASURES
    add("--top", "K", "how many tokens to list for each label (default: 10, all with -o)", type=int)
    by = f"the column to rank tokens by: {', '.join(measures)} (default: score)"
    add("--by", "MEASURE", by, choices=measures, default="score")
    add("--statement", "OUT", "write a summary to publish with the data: .md, .txt, .tex or .tsv")
    add(
        "--report", "OUT.html", "write a page with each label's tokens and examples", type=html_path
    )
    tokenizer = "how to split texts: 'words', or a Hugging Face name or folder"
    add("--tokenizer", None, f"{tokenizer} (default: %(default)s)", default="bert-base-uncased")
    add("--ngrams", "N", "also count phrases of up to N tokens; N is 1 to 3", type=int, default=1)
    add("--min-count", "N", "hide a token found in under N texts of a label", type=int, default=1)
    add("--stopwords", "LANGUAGE|FILE", "words to leave out: a language code, or a file of words")
    special = "a string that must never be split, such as [URL]; may be repeated"
    add("--special-token", "TOKEN", special, action="append", default=[])
    emojis = "keep: each emoji is a token (default). merge: all count as [EMOJI]. plain: leave"
    choices = ("keep", "merge", "plain")
    add("--emojis", None, f"{emojis} them to the tokenizer", choices=choices, default="keep")
    missing = "for a row without a text or label. raise: stop (default). drop: leave it out"
    add("--missing", None, missing, choices=("raise", "drop"), default="raise")
    columns = {"text": "the texts", "label": "the labels"}
    columns["task"] = "the task's id, if each row is one worker's judgment of a text"
    add_reading(parser, {"task"}, **columns, worker="the id of the worker who made a judgment")
    add_scale(parser)
