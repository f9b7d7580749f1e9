"""The flags and help of `crowdsift audit`."""

from crowdsift.cli import _audit
from crowdsift.cli._flags import Commands, add_command, add_reading, add_scale, adder, html_path

_EXAMPLES = """
  crowdsift audit train.csv --report audit.html
  crowdsift audit train.tsv --text premise --text hypothesis --filtered kept.tsv
  crowdsift audit train.csv --metadata annotator --summary audit.json --fail-above 0.2
  crowdsift audit train.tsv --text 1 --label 2 --label-separator , -o artifacts.parquet
  crowdsift audit train.jsonl --tokenizer words --ngrams 2 --by g2 --statement artifacts.md"""


def add_audit(commands: Commands) -> None:
    purpose = "find the words and other shortcuts that give a label away"
    parser = add_command(commands, "audit", purpose, _EXAMPLES, _audit.audit)
    add, measures = adder(parser), _audit.MEASURES
    add("--top", "K", "how many tokens to list for each label (default: 10, all with -o)", type=int)
    by = f"the column to rank tokens by: {', '.join(measures)} (default: score in files and pipes,"
    by += " g2 on a terminal and in the report)"
    add("--by", "MEASURE", by, choices=measures)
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
    add("--shared", "OUT", "write the texts of --test that the input has too")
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
    columns["metadata"] = "something that should not give the label away, such as the annotator"
    columns["task"] = "the task's id, if each row is one worker's judgment of a text"
    add_reading(
        parser,
        {"text", "metadata", "task"},
        **columns,
        worker="the id of the worker who made a judgment",
    )
    add_scale(parser)
