import csv
import errno
import json
import os
import stat

import openpyxl
import pyarrow as pa
import pytest

from crowdsift.errors import InputError
from crowdsift.tables import (
    TableWriter,
    atomic_path,
    check_outputs,
    check_table_path,
    printable,
    read_answers,
)
from crowdsift.tables.formats import _xlsx

TEXTS = ["=1+1", " @SUM(A1)", '"a", b\tc\nd', "-5", "<r><t>x & y</t></r>", "\x1b[2J 中文", "None"]
TABLE = pa.table({"task": ["007"] * 7, "text": TEXTS, "score": [-0.5] * 6 + [float("nan")]})
NAMES = ["a.csv", "a.tsv", "a.csv.gz", "a.jsonl", "a.jsonl.gz", "a.parquet", "a.xlsx"]


def write(path, *tables, **options):
    with TableWriter(path, **options) as writer:
        for table in tables:
            if isinstance(table, BaseException):
                raise table
            writer.write(table)
    return writer


@pytest.mark.parametrize("name", NAMES)
def test_shards_come_back_exactly(tmp_path, name):
    assert write(tmp_path / name, TABLE[:0], TABLE[:3], TABLE[3:], raw=True).guarded == 0
    assert read_answers(tmp_path / name, need_worker=False).values.tolist() == [
        ["007", text] for text in TEXTS
    ]
    assert os.listdir(tmp_path) == [name]


def test_formulas_are_guarded_and_numbers_are_not(tmp_path):
    assert write(tmp_path / "a.csv", TABLE).guarded == 2
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == ["'=1+1", "' @SUM(A1)", *TEXTS[2:]]
    assert [row["score"] for row in rows] == ["-0.5"] * 6 + [""]


def test_json_lines_are_exact_and_valid(tmp_path):
    write(tmp_path / "a.jsonl", TABLE)
    rows = list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines()))
    assert rows[0] == {"task": "007", "text": "=1+1", "score": -0.5}
    assert rows[-1]["score"] is None


def test_workbook_cells_are_never_formulas(tmp_path):
    write(tmp_path / "a.xlsx", TABLE)
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [(c.value, c.data_type) for c in cells] == [("007", "s"), ("=1+1", "s"), (-0.5, "n")]


def test_workbook_limits_are_errors(tmp_path):
    with pytest.raises(InputError, match="'text' in row 2 is longer"):
        write(tmp_path / "a.xlsx", pa.table({"text": ["x" * 32_768]}))
    with pytest.raises(InputError, match="1,048,576 rows"):
        write(tmp_path / "a.xlsx", pa.table({"text": pa.nulls(_xlsx.XLSX_ROWS)}))
    assert os.listdir(tmp_path) == []


def test_stdout_gets_tsv(capsysbinary):
    write(None, pa.table({"task": ["1"], "labels": [["a"]], "n": [2]}))
    assert capsysbinary.readouterr().out == b'task\tlabels\tn\n1\t"[""a""]"\t2\n'


@pytest.mark.parametrize("name", NAMES)
def test_failure_leaves_the_old_file(save, tmp_path, name):
    path = save("old", name)
    with pytest.raises(KeyboardInterrupt):
        write(path, TABLE, KeyboardInterrupt())
    with pytest.raises(InputError, match="the disk is full"):
        write(path, TABLE, OSError(errno.ENOSPC, "No space left on device"))
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == [name]


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")
def test_links_modes_and_pipes_survive(save, tmp_path):
    target, link, pipe = save("old"), tmp_path / "link.csv", tmp_path / "pipe"
    target.chmod(0o640)
    link.symlink_to(target)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o640)
    assert link.is_symlink()
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe, pa.table({"a": [1]}))
        assert reader.read() == b"a\n1\n"
    assert pipe.is_fifo()


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_outputs_are_checked(save, tmp_path):
    source = save("old")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("answers.csv", "soft.csv", "hard.csv"):
        with pytest.raises(InputError, match="also an input"):
            check_outputs([None, tmp_path / name], [source])
    with pytest.raises(InputError, match="two outputs"):
        check_outputs([tmp_path / "a.csv", f"{tmp_path}/./a.csv"], [])
    with pytest.raises(InputError, match="does not exist"):
        check_outputs([tmp_path / "no" / "a.csv"], [])


@pytest.mark.parametrize("name", ["a.txt", "a", "a.xlsx.gz"])
def test_unknown_extension(name):
    with pytest.raises(InputError, match="must end in"):
        check_table_path(name)


def test_printable():
    assert printable("\x1b[2J\x9b\u202e\né שלום") == r"\x1b[2J\x9b\u202e\né שלום"
