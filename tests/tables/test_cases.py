"""Files that were once misread. A plain vote on what is read must give each case's result."""

import json
from collections import Counter
from pathlib import Path

import pytest

from crowdsift.errors import InputError
from crowdsift.tables import scan_answers, scan_gold, scan_texts

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text())


def by_task(scan):
    tasks = {}
    for row in scan.table().sort_by("task").to_pylist():
        tasks.setdefault(row["task"], []).append(row)
    return tasks


def vote(rows, key):
    given = (row[key] for row in rows if row[key] is not None)
    votes = Counter(it if isinstance(it, str) else "\x1f".join(it) for it in given)
    return votes.most_common(1)[0][0] if votes else ""


def aggregated(files, options):
    gold_files = options.pop("gold", None)
    scan = scan_answers(files, **options, marks_empty=True, blanks=None)
    gold = scan_gold(gold_files, fields=scan.fields) if gold_files else scan.gold
    tasks, truths = by_task(scan), by_task(gold) if gold else {}
    columns = {"task": list(tasks)}
    columns["answers"] = [sum(bool(row["worker"]) for row in rows) for rows in tasks.values()]
    for field in scan.fields:
        name = field.name if len(scan.fields) > 1 else "text"
        columns[name] = [vote(truths.get(task, rows), field.key) for task, rows in tasks.items()]
    return columns


def labelled(files, options):
    del options["tokenizer"]
    scan = scan_texts(files, **{name: values[0] for name, values in options.items()})
    if scan.judgments is None:
        return [(row["text"], row["label"]) for row in scan.table().to_pylist()]
    tasks = by_task(scan.judgments).values()
    return [(rows[0]["keep.0"], vote(rows, "text").split("\x1f")) for rows in tasks]


@pytest.mark.filterwarnings("error::crowdsift.errors.CrowdsiftWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["command"][1])
def test_case(case, monkeypatch):
    monkeypatch.chdir(FOLDER)
    command, *words = case["command"]
    first_flag = next((n for n, word in enumerate(words) if word.startswith("--")), len(words))
    files, options = words[:first_flag], {}
    for flag, value in zip(words[first_flag::2], words[first_flag + 1 :: 2], strict=True):
        options.setdefault(flag[2:], []).append(value)
    if files == ["delta"]:
        with pytest.raises(InputError, match=case["or_refusal_naming"]):
            aggregated(files, options)
    elif command == "aggregate":
        assert aggregated(files, options).items() >= case["columns"].items()
    else:
        texts = labelled(files, options)
        counts = Counter(label for _, labels in texts for label in labels)
        assert counts == case.get("texts_by_label", counts)
        assert counts.items() >= case.get("texts_by_label_includes", {}).items()
        assert all(case.get("has_token", "") in text for text, _ in texts)
