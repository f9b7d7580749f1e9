import pickle
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, reject
from hypothesis import strategies as st

from crowdsift import InputError, aggregate_files
from crowdsift.tables import ReadSummary, scan_answers
from crowdsift.tables.formats import _arrow, _parquet
from crowdsift.tables.formats._delimited import DelimitedReader


def outcome(scans):
    try:
        scans = list(scans)
        rows = [row for scan in scans for row in scan.table().to_pylist()]
    except InputError as error:
        return str(error)
    return rows, sum((scan.summary for scan in scans), ReadSummary())


CELLS = ["é", "5'11\"", '"a\nb"', '"x{0}y{0}z\r\n""q"""', '"open', 'shut"', "\ufeff", "", '"\n"']


@given(
    st.lists(st.sampled_from(CELLS), min_size=2, max_size=12),
    st.sampled_from(",\t"),
    st.sampled_from(["", "\ufeff", "Tïtle\n\n"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 60),
)
def test_the_pieces_of_a_text_file_read_as_the_whole(tmp_path_factory, cells, mark, top, end, size):
    rows = [("task", "worker", "text"), *((f"t{n}", "w", it) for n, it in enumerate(cells))]
    path = tmp_path_factory.getbasetemp() / "pieces.csv"
    path.write_bytes((top + "".join(mark.join(row).format(mark) + end for row in rows)).encode())
    with warnings.catch_warnings(action="ignore"):
        try:
            scan = scan_answers(path, delimiter=mark)
        except InputError:
            reject()
        one, many = (scan.pieces(size, split_text=True, threads=it) for it in (1, 3))
        assert outcome(one) == outcome([scan])
        assert [it.size for it in many] == [it.size for it in one]


@pytest.mark.parametrize(
    ("name", "header", "row", "encoding"),
    [
        ("a.csv", "task,worker,text\n", '{},w,"é\n"\n', "cp1252"),
        ("a.jsonl", "\n", '{{"task": "{}", "worker": "w",\t"text": "é"}}\n\n', None),
    ],
)
def test_a_text_file_is_split_and_errors_keep_their_line(save, name, header, row, encoding):
    text = header + "".join(map(row.format, [*range(100), ""]))
    scan = scan_answers(save(text.encode(encoding or "utf-8"), name), encoding=encoding)
    pieces = pickle.loads(pickle.dumps(scan.pieces(len(text) // 10, split_text=True)))
    assert len(pieces) > 7
    assert sum(piece.size for piece in pieces) == scan.size
    assert "line 202" in outcome(pieces)


@pytest.mark.parametrize(
    "odd",
    [
        "task,worker,text\n1,a,\n\n2,a,no line end",
        "task,worker,text\n",
        "worker,task,text\na,1,other order\n",
        "task,worker,text\n1,a,b,\n2,a,b,\n",
        "task,worker,text\n1,a,b\n,a,no task\n",
        'task,worker,text\n1,a,b\n1,a,"left open\n',
    ],
)
def test_many_small_files_read_as_each_does_alone(save, monkeypatch, odd):
    texts = [odd if n == 20 else f'task,worker,text\n{n},w,5 feet 11"\n' for n in range(40)]
    paths = [save(text, f"{n:02}.csv") for n, text in enumerate(texts)]
    expected = outcome(map(scan_answers, paths))
    assert outcome(map(scan_answers, [paths])) == expected
    if not isinstance(expected, str):
        pieces = scan_answers(paths).pieces(1 << 20, join_text=True)
        assert len(pieces) <= 3
        assert outcome(pieces) == expected
    monkeypatch.setattr(DelimitedReader, "_blocks", lambda *_: iter(()))
    assert len(scan_answers(paths[:20]).table()) == 20


@pytest.mark.parametrize("kind", ["dictionary", "categorical", "plain", "feather"])
def test_long_texts_after_short_ones_come_in_small_batches(tmp_path, monkeypatch, kind):
    for module in (_parquet, _arrow):
        monkeypatch.setattr(module, "BATCH_BYTES", 100_000)
    monkeypatch.setattr(_parquet, "_CAUTIOUS_ROWS", 16)
    codes = (np.arange(20_000) >= 19_600).astype(np.int32)
    texts = pa.DictionaryArray.from_arrays(codes, ["ok", "long " * 2000])
    table, path = pa.table({"task": codes, "worker": codes, "text": texts}), tmp_path / "table"
    if kind == "feather":
        feather.write_feather(table, path)
    else:
        options = {"store_schema": kind == "categorical", "use_dictionary": kind != "plain"}
        pq.write_table(table, path, **options)
    batches = list(scan_answers(path))
    assert sum(map(len, batches)) == len(table)
    assert max(batch.nbytes for batch in batches) < 400_000


@pytest.mark.parametrize(
    ("cell", "named"), [("Z1048576", "Z and row 1,048,576"), ("XFD900", "XFD")]
)
def test_a_far_cell_is_named_before_the_sheet_is_loaded(tmp_path, cell, named):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        for sheet in (book.add_worksheet("clean"), book.add_worksheet("stray")):
            sheet.write_row(0, 0, ["task", "worker", "text"])
            sheet.write_row(1, 0, ["1", "a", "oak"])
            sheet.write_blank("XFD9000", None, book.add_format({"bold": True}))
        sheet.write(cell, " ")
    with pytest.raises(InputError, match=f"'stray', whose 7 filled cells reach to column {named}"):
        aggregate_files(path, memory_limit="512MB")
    assert aggregate_files(path, memory_limit="512MB", sheet="clean").n_tasks == 1


def test_json_that_must_be_read_whole_is_refused_if_too_large(save_json):
    records = [{"task": "1", "worker": "a", "text": "oak"}] * 100
    with pytest.raises(InputError, match="save it as JSON Lines"):
        scan_answers(save_json(records), memory=5000)
    assert len(scan_answers(save_json(records, "a.jsonl"), memory=5000).table()) == 100
