"""The tables of rows, when the rows do not fit the memory limit."""

import json
import random

import pandas as pd
import pytest

from crowdsift import audit_files
from crowdsift._engine import spool
from crowdsift.artifacts import _files
from crowdsift.artifacts.counting import _pieces

WORDS = [a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in "bdg"]
TABLES = ("rows", "filtered", "duplicates", "wrong_labels", "shared")
pytestmark = pytest.mark.filterwarnings("ignore::crowdsift.CrowdsiftWarning")


def texts():
    """A word gives the label away, except in every hundredth row. Some rows have near copies."""
    chance, rows = random.Random(0), []
    for n in range(6000):
        label = chance.choice(["good", "bad"])
        clue = ("great", "dull")[(label == "bad") != (n % 100 == 0)]
        rows.append((f"{' '.join(chance.choices(WORDS, k=24))} {clue}", label))
    copies = [lambda it: it, str.upper, "RT @ann: {}".format, "so {}".format]
    rows += [(copies[n % 4](text), label) for n, (text, label) in enumerate(rows[1:1200:3])]
    rows.append(("RT @bo " + rows[1][0], "good" if rows[1][1] == "bad" else "bad"))
    data = pd.DataFrame(rows, columns=["text", "label"]).sort_values("label", ignore_index=True)
    return data.assign(note=data.index * 2)


def pairs():
    data = texts()
    sides = {"chosen": "sure " + data["text"].str[::-1], "rejected": data["text"].str[1:]}
    return pd.DataFrame({"prompt": data["text"], **sides, "note": data["note"]})


def tables_of(folder, data, monkeypatch, memory):
    monkeypatch.setattr(_files, "working_memory", lambda _: memory)
    monkeypatch.setattr(_pieces, "_JOINED_BATCH_BYTES", 1)
    monkeypatch.setattr(spool, "_BYTES_KEPT_IN_MEMORY", 1000)
    (folder := folder / str(memory)).mkdir()
    for at in range(0, len(data), 400):
        # The files differ in their columns, and in the type of one.
        own = data[at : at + 400].assign(**{"extra": "x"} if at == 800 else {})
        own = own.astype({"note": str}) if at == 1200 else own
        own.to_json(folder / f"in{at:05}.jsonl", orient="records", lines=True)
    test = data[::50].assign(**{data.columns[0]: lambda it: "well " + it[data.columns[0]]})
    pd.concat([test, data[7::500]]).to_csv(folder / "test.csv", index=False)
    paths = {it: folder / f"{it}.parquet" for it in TABLES} | {"summary": folder / "summary.json"}
    found = audit_files(folder / "in*.jsonl", test=folder / "test.csv", **paths)
    summary = json.loads(paths.pop("summary").read_text())
    return found, summary, {name: pd.read_parquet(path) for name, path in paths.items()}


@pytest.mark.parametrize("make", [texts, pairs])
def test_rows_that_do_not_fit_are_listed_in_parts(tmp_path, monkeypatch, make):
    data = make()
    whole, _, expected = tables_of(tmp_path, data, monkeypatch, 1 << 30)
    found, summary, tables = tables_of(tmp_path, data, monkeypatch, 8_000_000)
    assert summary["n_modelled"] < len(data) / 2
    assert min(len(expected["duplicates"]), 5 * len(expected["shared"])) > 400
    for name in ("duplicates", "shared"):
        pd.testing.assert_frame_equal(tables[name], expected[name])
    for exact in (True, False):
        pd.testing.assert_frame_equal(found.duplicates(exact=exact), whole.duplicates(exact=exact))
    rows, own = tables["rows"], ["row", *data.columns, "extra"]
    pd.testing.assert_frame_equal(rows[own], expected["rows"][own])
    assert rows["note"].tolist() == data["note"].astype(str).tolist()
    assert tables["filtered"].equals(rows.loc[rows["keep"], own].reset_index(drop=True))
    assert summary["n_filtered_out"] == (~rows["keep"]).sum() > 0
    assert (rows["hard"] == expected["rows"]["hard"]).mean() > 0.98
    assert found.rows()["probability"].equals(rows["probability"])
    if make is texts:
        is_wrong = data["text"].str.lower().str.endswith("great") == (data["label"] == "bad")
        listed = tables["wrong_labels"]
        assert is_wrong[listed["row"]].all()
        assert len(listed) > 0.8 * is_wrong.sum()
        assert (listed["probability"] - listed["suggested_probability"]).is_monotonic_increasing
