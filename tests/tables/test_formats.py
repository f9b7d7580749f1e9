import gzip
import io
import json
import pickle
import sys

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crowdsift.errors import InputError, InputTypeError
from crowdsift.tables import ReadSummary, read_answers, read_gold, read_texts, resolve, scan_answers

RECORDS = [
    {"task": "0042", "worker": 1, "text": "None"},
    {"task": "42", "worker": 2, "text": "a\u2028b"},
]
ROWS = [["0042", "1", "None"], ["42", "2", "a\u2028b"]]


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def parquet(columns, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


SHEET = [["Title"], [], ["Task", "Worker", "Text"], *(list(r.values()) for r in RECORDS)]
FILES = {
    "a.json": json.dumps(RECORDS, indent=1).encode(),
    "wrapped.json": json.dumps({"rows": RECORDS}).encode(),
    "a.jsonl": lines(RECORDS).encode(),
    "windows.jsonl": ("\ufeff" + lines(RECORDS).replace("\n", "\r\n\r\n")).encode(),
    "a.jsonl.gz": gzip.compress(lines(RECORDS).encode()),
    "a.parquet": parquet(pa.Table.from_pylist(RECORDS)),
    "a.xlsx": workbook(notes=[["Read me"]], data=SHEET),
    "a.tsv": "task\tworker\ttext\n0042\t1\tNone\n42\t2\ta\u2028b\n".encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_from_a_file_and_from_stdin(save, monkeypatch, name):
    scan = pickle.loads(pickle.dumps(scan_answers(save(FILES[name], name))))
    assert [list(row.values()) for row in scan.table().to_pylist()] == ROWS
    assert scan.size > 0
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FILES[name])))
    assert read_answers("-").values.tolist() == ROWS


def test_json_numbers_keep_their_spelling(save):
    content = "".join(
        f'{{"task": {n}, "worker": "a", "text": true}}\n' for n in ("1", "1.0", "1.00")
    )
    frame = read_answers(save(content, "a.jsonl"))
    assert frame["task"].tolist() == ["1", "1.0", "1.00"]
    assert set(frame["text"]) == {"true"}


@pytest.mark.parametrize(
    "bad",
    ['{"task": "1", "wor', "null", '{"text": "a"}', '{"task":"1","worker":1,"text":"\\udc00"}'],
)
def test_bad_json_line_is_named(save, bad):
    with pytest.raises(InputError, match=r"a\.jsonl, line 3: "):
        read_answers(save(lines(RECORDS) + bad + "\n", "a.jsonl"))


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.json"])
def test_truncated_file(save, name):
    with pytest.raises(InputError, match=name):
        read_answers(save(FILES[name][:-20], name))


def test_several_sheets_need_the_flag(save):
    path = save(workbook(old=SHEET[:-1], new=SHEET), "a.xlsx")
    with pytest.raises(InputError, match=r"'old', 'new'.*--sheet"):
        read_answers(path)
    assert read_answers(path, sheet="New").values.tolist() == ROWS
    assert read_answers(path, sheet=2).values.tolist() == ROWS[:1]


def test_label_lists(save):
    records = [{"text": "a", "label": [1, 2]}, {"text": "b", "label": [3]}]
    table = pa.Table.from_pylist(records)
    for path in (save(lines(records), "a.jsonl"), save(parquet(table), "a.parquet")):
        assert read_texts(path)["label"].tolist() == [["1", "2"], ["3"]]


def with_vectors(save, kind, vectors):
    records = [{**record, "v": vector} for record, vector in zip(RECORDS, vectors, strict=True)]
    if kind == "csv":
        return save("task,worker,text,v\n" + "".join(f'1,a,b,"{json.dumps(v)}"\n' for v in vectors))
    if kind == "parquet":
        return save(parquet(pa.Table.from_pylist(records)), "a.parquet")
    return save(lines(records) if kind == "jsonl" else json.dumps(records), f"a.{kind}")


@pytest.mark.parametrize("kind", ["csv", "json", "jsonl", "parquet"])
def test_embeddings(save, kind):
    vectors = [[1, 0.1], [-2e-7, 3]]
    scan = scan_answers(with_vectors(save, kind, vectors), embedding="v")
    assert scan.table()["embedding"].to_pylist() == vectors
    assert scan.schema.field("embedding").type == pa.list_(pa.float64(), 2)
    for bad in ([1.0], None, [1.0, None]):
        with pytest.raises(InputError, match=r"(line|row|record) [23]: the embedding"):
            read_answers(with_vectors(save, kind, [[1.0, 2.0], bad]), embedding="v")


def test_pieces_give_the_same_rows_in_order(save, tmp_path):
    vectors = pa.FixedSizeListArray.from_arrays(np.arange(400, dtype=np.float32), 4)
    columns = {"task": range(100), "worker": ["w"] * 100, "text": ["a", ""] * 50, "v": vectors}
    for name in ("dump/b/0.parquet", "dump/a.parquet"):
        save(parquet(columns, row_group_size=10), name)
    scan = scan_answers(tmp_path / "dump", embedding="v")
    pieces = [pickle.loads(pickle.dumps(piece)) for piece in scan.pieces(2000)]
    assert 2 < len(pieces) < 20
    assert pa.concat_tables(piece.table() for piece in pieces).equals(scan.table())
    assert scan.schema.field("embedding").type == pa.list_(pa.float32(), 4)
    assert scan.summary == ReadSummary(200, 100, {"empty answer": 100})
    assert sum((piece.summary for piece in pieces), ReadSummary()) == scan.summary


def test_batches_of_a_huge_row_group_are_bounded(save):
    text = pa.DictionaryArray.from_arrays(np.zeros(60_000, np.int32), ["x" * 1000])
    columns = {"task": range(60_000), "worker": range(60_000), "text": text}
    scan = scan_answers(save(parquet(columns, store_schema=False), "a.parquet"))
    assert max(batch.get_total_buffer_size() for batch in scan) < 24 << 20
    assert scan.summary.used == 60_000
    assert 50e6 < scan.size < 70e6


def test_resolve(save, tmp_path):
    files = [save("", name) for name in ("d/a1.csv", "d/a[1].csv", "d/sub/b.parquet")]
    for name in ("d/_SUCCESS", "d/.a.csv", "d/README.md"):
        save("", name)
    assert resolve(tmp_path / "d") == files
    assert resolve(str(files[1])) == files[1:2]
    assert resolve([f"{tmp_path}/d/*.csv", files[2]]) == files
    with pytest.raises(InputError, match="given twice"):
        resolve([files[0], tmp_path / "d"])
    with pytest.raises(InputError, match="no such file"):
        resolve(tmp_path / "*.tsv")
    with pytest.raises(InputTypeError):
        resolve(3)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "task,--header\n1,a\n", {"text": "x"}, "or one of 'task', '--header'"),
        ("a.csv", "task,text\n1,a\n", {"text": "--sheet"}, "no column '--sheet' for --gold-text"),
        (
            "a.csv",
            "task,--no-header\n1,a\n",
            {"task": 1, "text": 2},
            "'--no-header' is a header; pass --gold-header or --no-gold-header",
        ),
        (
            "a.xlsx",
            workbook(**{"--header": [["task", "text"]], "--sheet": [["task", "text"]]}),
            {},
            "'--header', '--sheet'; choose one with --gold-sheet",
        ),
        ("a.xlsx", workbook(), {"sheet": "--encoding"}, "'--encoding'; --gold-sheet takes"),
        ("a.csv", "a", {"encoding": "--header"}, "--gold-encoding '--header' is not"),
        ("a.csv", b"\xff", {}, "name its encoding with --gold-encoding"),
        ("a.csv", "a".encode("utf-16-le"), {}, "it needs --gold-encoding"),
    ],
    ids=["column", "requested", "cell", "sheets", "sheet", "encoding", "not-utf-8", "not-text"],
)
def test_gold_errors_name_gold_flags_and_keep_the_users_text(save, name, content, options, message):
    with pytest.raises(InputError) as caught:
        read_gold(save(content, name), **options)
    assert message in str(caught.value)
