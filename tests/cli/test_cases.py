"""Exports that are easy to misread, each through the command that its user would run."""

import json
from pathlib import Path

import pandas as pd
import pytest

from crowdsift.cli import main

FOLDER = Path(__file__).resolve().parents[1] / "tables" / "cases"
CASES = [
    it for name in ("cases.json", "results.json") for it in json.loads((FOLDER / name).read_text())
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["command"][1])
def test_case(case, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(FOLDER)
    code = main([*case["command"], "-o", str(tmp_path / "out.parquet")])
    message = capfd.readouterr().err
    if code == 2 and "or_refusal_naming" in case:
        assert case["or_refusal_naming"] in message
        return
    assert code == 0, message
    assert "The input is " in message
    found = pd.read_parquet(tmp_path / "out.parquet")
    if "columns" in case:
        assert {name: found[name].tolist() for name in case["columns"]} == case["columns"]
        return
    if "one_of" in case:
        assert all(found[name].isin(allowed).all() for name, allowed in case["one_of"].items())
        return
    counts = found.groupby("label")["label_count"].first().to_dict()
    assert counts == case.get("texts_by_label", counts | case.get("texts_by_label_includes", {}))
    assert "has_token" not in case or case["has_token"] in found["token"].tolist()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--gold a --gold b", "--gold is given twice"),
        ("-o a.csv --output b.csv", "--output is given twice"),
        ("--set a=1 --set a=2", "--set gives a more than once"),
        ("--method rover --method rasa", "one method for each"),
    ],
)
def test_no_flag_drops_an_earlier_value(flags, message, capfd):
    assert main(["aggregate", str(FOLDER / "turk-empty.csv"), *flags.split()]) == 2
    assert message in capfd.readouterr().err
