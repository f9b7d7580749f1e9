import io
import uuid

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables import (
    read_answers,
    read_gold,
    resolve,
    scan_answers,
)

pytestmark = pytest.mark.filterwarnings("error::crowdsift.errors.CrowdsiftWarning")

CSV = "task,worker,text\n1,a,red fox\n"
COLUMNS = {"task": [1], "worker": ["a"], "text": ["red fox"]}


def parquet(columns, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


def test_a_folder_loses_no_file_silently(save, tmp_path):
    read = [save(parquet(COLUMNS), "000001_0"), save(CSV, "a.csv"), save(CSV, "b.txt")]
    for name in ("README.md", "_SUCCESS", ".a.crc", "ck/crowdsift-checkpoint.json", "ck/a.json"):
        save("", name)
    assert resolve(tmp_path) == read
    save("1\tb\tzzz\n", "c.txt"), save(CSV, "_d.csv")
    with pytest.warns(CrowdsiftWarning, match="did not read '_d.csv', 'c.txt'"):
        assert len(read_answers(tmp_path)) == 3


def test_unfinished_parts_are_skipped(save, tmp_path):
    done, unfinished = save(CSV, "day/a.csv"), save(CSV, "_temporary/a.csv")
    for pattern in ("", "*", "*/*.csv", "**/*.csv"):
        assert resolve(tmp_path / pattern) == [done]
    assert resolve([unfinished.parent, done.parent]) == [done]
    assert resolve(unfinished.parent) == resolve(unfinished) == [unfinished]
    with pytest.warns(CrowdsiftWarning, match="unfinished"):
        assert resolve([unfinished, done]) == [done]


@pytest.mark.parametrize(
    "header",
    [
        "task,text,answers,confidence,agreeing",
        "task,place,place.confidence,place.agreeing,answers",
        "worker,answers,skill,error_rate,uncertainty",
        "label,token,count,token_count,score",
    ],
)
def test_earlier_output_is_not_read_as_answers(save, tmp_path, header):
    result = save(f"{header}\n1,2,3,4,5\n", "out.csv")
    with pytest.raises(InputError, match="only crowdsift's own earlier output"):
        scan_answers(tmp_path, need_worker=False)
    answers = save(CSV)
    for sources in (tmp_path, tmp_path / "*.csv", [answers, result]):
        with pytest.warns(CrowdsiftWarning, match=r"own earlier output: '"):
            assert scan_answers(sources, need_worker=False).files == [answers]


def test_earlier_output_can_be_the_gold(save):
    assert read_gold(save("task,text,answers,agreeing\n1,a,2,2\n")).to_dict() == {"1": "a"}


@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_versioned_table_is_refused_by_name(save, tmp_path, log, name):
    save("{}", f"t/{log}")
    parts = [save(parquet(COLUMNS), f"t/day=1/{n}.parquet") for n in range(2)]
    for sources in (tmp_path, tmp_path / "t/*/*.parquet", parts):
        with pytest.raises(InputError, match=name):
            read_answers(sources)


ID = uuid.UUID("00000000-0000-0000-80ff-000000000007")


@pytest.mark.parametrize(
    ("task", "text"),
    [
        (pa.array([ID.bytes], pa.uuid()), str(ID)),
        (pa.array([ID.bytes], pa.binary(16)), str(ID)),
        (pa.array(["t"], pa.string_view()), "t"),
        (pa.array([10**30], pa.decimal128(38)), str(10**30)),
        (pa.array([12345678901.0]), "12345678901"),
        (pa.array([12345678901.0]).dictionary_encode(), "12345678901"),
        (pa.array([1.5], pa.float32()), "1.5"),
    ],
    ids=lambda it: str(getattr(it, "type", "")),
)
def test_types_of_ids(tmp_path, task, text):
    table = pa.table(COLUMNS | {"task": task})
    pa.feather.write_feather(table, tmp_path / "a.feather")
    sources = [table, tmp_path / "a.feather"]
    if task.type != pa.string_view() or int(pa.__version__.split(".")[0]) > 20:
        pq.write_table(table, tmp_path / "a.parquet")
        sources.append(tmp_path / "a.parquet")
    for source in sources:
        is_typed = source is table and isinstance(task[0].as_py(), float)
        assert read_answers(source)["task"].tolist() == [float(text) if is_typed else text]


def test_ids_that_floats_cannot_hold():
    with pytest.raises(InputError, match="too large to be exact"):
        read_answers(pa.table(COLUMNS | {"task": [1e18]}))


@pytest.mark.parametrize("task", ["1.23457E+18", "1,2E+15", "1.2345678901234568e+18"])
def test_ids_that_a_spreadsheet_has_rounded(task, tmp_path):
    (tmp_path / "a.tsv").write_text(f"task\tworker\ttext\n{task}\tann\tyes\n")
    with pytest.raises(InputError, match="line 2: the ids for --task look like rounded numbers"):
        read_answers(tmp_path / "a.tsv")
    (tmp_path / "r.tsv").write_text("task\tworker\ttext\n1e+05\tann\tyes\n")
    assert read_answers(tmp_path / "r.tsv")["task"].tolist() == ["1e+05"]


def test_128_bit_integers(tmp_path, rows):
    frame = pl.DataFrame(COLUMNS | {"task": pl.Series([-(2**100)], dtype=pl.Int128)})
    frame.write_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        assert rows(scan_answers(source)) == [[str(-(2**100)), "a", "red fox"]]


def test_tensors_are_embeddings(save):
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 3), np.float32))
    scan = scan_answers(save(parquet(COLUMNS | {"v": tensor}), "a.parquet"), embedding="v")
    assert scan.table()["embedding"].to_pylist() == [[1, 1, 1]]
    assert scan.schema.field("embedding").type == pa.list_(pa.float32(), 3)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx"])
def test_a_flipped_bit_is_never_read_as_other_data(save, name):
    columns = {"task": list(map(str, range(200))), "worker": ["a"] * 200}
    columns["text"] = [f"answer {n * n}" for n in range(200)]
    content = parquet(columns, write_page_checksum=True)
    if name == "a.xlsx":
        book, buffer = openpyxl.Workbook(), io.BytesIO()
        for row in (list(columns), *zip(*columns.values(), strict=True)):
            book.active.append(row)
        book.save(buffer)
        content = buffer.getvalue()
    assert read_answers(save(content, name)).to_dict("list") == columns
    refused = 0
    for at in range(40, len(content), len(content) // 120):
        damaged = bytearray(content)
        damaged[at] ^= 1 << at % 8
        try:
            frame = read_answers(save(bytes(damaged), name))
        except InputError:
            refused += 1
            continue
        assert frame.to_dict("list") == columns, at
    assert refused
