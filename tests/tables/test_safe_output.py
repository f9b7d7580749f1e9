import csv
import os
import re
import sys

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from crowdsift import InputError, aggregate_files
from crowdsift.tables import TableWriter, atomic_path
from crowdsift.tables.formats._parquet import ParquetWriter

ANSWERS = "task,worker,text\n1,a,oak\n1,b,oak\n"


def write(path, texts, **options):
    with TableWriter(path, **options) as writer:
        writer.write(pa.table({"task": ["t"] * len(texts), "text": texts}))
    return writer.guarded


def test_a_file_on_standard_input_is_not_replaced(save, monkeypatch):
    with (path := save(ANSWERS)).open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        with pytest.raises(InputError, match="also an input"):
            aggregate_files("-", path)
    assert path.read_text() == ANSWERS


def test_outputs_are_replaced_together(save, tmp_path, monkeypatch):
    def fail(_):
        raise OSError("the last step failed")

    monkeypatch.setattr(ParquetWriter, "finish", fail)
    source, output, workers = save(ANSWERS), save("old", "out.parquet"), save("old", "workers.csv")
    with pytest.raises(OSError, match="last step"):
        aggregate_files(source, output, workers_output=workers)
    assert (output.read_text(), workers.read_text()) == ("old", "old")
    assert len(os.listdir(tmp_path)) == 3


def test_only_a_killed_runs_files_for_the_same_output_are_removed(tmp_path):
    ours, other = (tmp_path / f"{'long' * 12}-{end}.xlsx" for end in "ab")
    # These are never closed, as after a kill.
    killed = [TableWriter(ours).__enter__(), TableWriter(other).__enter__()]
    left = set(tmp_path.iterdir())
    for path in left:
        os.utime(path, (0, 0))
    with atomic_path(ours) as temporary:
        temporary.write_text("new")
    assert len(left) == 4
    assert len(left & set(tmp_path.iterdir())) == 2
    killed[1].__exit__(None, None, None)
    killed[0].__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
    assert set(tmp_path.iterdir()) == {ours, other}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_no_formula_starts_after_a_semicolon(tmp_path, name):
    risky, harmless = ["a;=1+1", "=a; @b", 'a;"+b"', "a;-1+b"], ["5;-3", "a; b = c", "a;"]
    risky += ["a\n=1+1"] * (name == "a.csv")
    assert write(tmp_path / name, risky + harmless) == len(risky)
    text = (tmp_path / name).read_text()
    assert not [it for it in re.split("[;\n]", text) if re.match(r'[ "]*([=+@]|-1)', it)]
    rows = csv.reader(text.splitlines(True), delimiter="," if name == "a.csv" else "\t")
    assert [row[1].replace("'", "") for row in rows][1:] == risky + harmless
    assert all(it in text for it in harmless)
    assert write(tmp_path / name, risky, raw=True) == 0


PIECES = ["_x0041", "_x005F", "_", "x", "\x01", "\r", "\n", " ", "<r>", "</r>", "&"]


def cannot_be_written(text):
    return re.search("[\x01\r]", text) and re.search("_x00..([\x01\r]|_x00.._)", text)


@settings(max_examples=20)
@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1).map("".join), min_size=10))
@example(["_x0041\x01", "_x0041_x0042_\r", "_x0041_\r", " _x005F_x0041_ <r>&\n"])
def test_a_workbook_keeps_text_that_looks_like_its_escapes(tmp_path_factory, texts):
    path, texts = tmp_path_factory.getbasetemp() / "escapes.xlsx", ["_x0041_x0042_", *texts]
    for text in filter(cannot_be_written, texts):
        with pytest.raises(InputError, match="'text' in row 3 has a control character and '_x00"):
            write(path, ["fine", text])
    write(path, texts := [it for it in texts if not cannot_be_written(it)])
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    assert [row[1] for row in rows[1:]] == texts
