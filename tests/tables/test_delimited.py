import csv
import gzip
import io
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdsift.errors import CrowdsiftWarning, InputError
from crowdsift.tables import read_answers, read_gold, read_texts
from crowdsift.tables.formats import _delimited, _header

CLEAN = "task,worker,text\n0042,a,None\n42,b,NA\n7,c,yes é\n"
ROWS = [["0042", "a", "None"], ["42", "b", "NA"], ["7", "c", "yes é"]]
TSV_HEADER = "task\tworker\ttext\n"

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "space after commas": CLEAN.replace(",", ", ").replace("NA", '"NA"'),
    "declared delimiter": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "byte-order mark": "\ufeff" + CLEAN,
    "header case": CLEAN.replace("task,worker,text", " Task ,Worker ID,TEXT"),
    "title": "Batch 3, final\nExported today,,\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n"),
    "bare separators": CLEAN.replace("\n", "\n,,\n"),
    "too many bare separators": CLEAN + ",,,,,\n",
    "extra columns": "".join(f"x,{line},y\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("text,", "text"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "joined files": CLEAN.replace("\n7", "\n\ufefftask,worker,text\n7"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_clean_rows(save, form):
    assert read_answers(save(FORMS[form])).values.tolist() == ROWS


def test_summary_accounts_for_every_row(save):
    frame = read_answers(save("Title\n" + CLEAN + ",,\n\n8,d,\n"))
    left_out = {"above the header": 1, "blank row": 2, "empty answer": 1}
    assert frame.attrs["summary"].items() >= {"read": 7, "used": 3, "left_out": left_out}.items()


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        ('1\ta\t"two\r\nlines"\n2\tb\tx\n', ["two\r\nlines", "x"]),
        ('1\ta\tsay "hi\n2\tb\t5" tall\n', ['say "hi', '5" tall']),
        ('1\ta\t"Hi," she said\n2\tb\tx\n', ['"Hi," she said', "x"]),
        ('1\ta\t"open\n2\tb\tx\n', ['"open', "x"]),
        ('1\ta\t"open\n2\tb\t"again\n', ['"open', '"again']),
        ('1\ta\t"""Hi"""\n', ['"Hi"']),
        ("1\ta\t" + "x" * 300_000 + "\n", ["x" * 300_000]),
    ],
    ids=range(7),
)
def test_quotes_in_tsv(save, body, texts):
    assert read_answers(save(TSV_HEADER + body, "a.tsv"))["text"].tolist() == texts


def test_quotes_that_could_join_rows_are_never_silent(save):
    content = TSV_HEADER + '1\ta\t"open\n2\tb\tshut"\n'
    path = save(content, "a.tsv")
    with pytest.raises(InputError, match=r"line 2: .*--no-quotes"):
        read_answers(path)
    assert read_answers(path, quotes=False)["text"].tolist() == ['"open', 'shut"']
    assert read_answers(path, quotes=True)["text"].tolist() == ["open\n2\tb\tshut"]
    with pytest.warns(CrowdsiftWarning, match="line 2"):
        read_answers(save(content.replace("\t", ",")))
    with pytest.warns(CrowdsiftWarning, match="line 2"):
        read_texts(save('text,label\n"open,good\nshut",bad\nfine,good\n'))


@pytest.mark.parametrize("block", [8, 1 << 20])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("9,z", "expected 3 cells .* found 2"),
        ("9,z,a,b", "expected 3 cells .* found 4"),
        ("9,z,a,", "expected 3 cells .* found 4"),
        ('9,z,"cut sho', "a quoted cell is not closed"),
        (",z,a", "the task is empty"),
        ("9, ,a", "the worker is empty"),
    ],
)
def test_malformed_row_is_an_error_with_its_line(save, monkeypatch, block, row, cause):
    monkeypatch.setattr(_delimited, "BLOCK_BYTES", block)
    with pytest.raises(InputError, match=f"answers.csv, line 8: {cause}"):
        read_answers(save(f'{CLEAN}\n8,d,"two\nlines"\n{row}\n'))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_flag(save, encoding):
    path = save(CLEAN.encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_answers(path)
    assert read_answers(path, encoding=encoding).values.tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
        (CLEAN, {"delimiter": "::"}, "--delimiter"),
        (CLEAN, {"text": "reply"}, "no column 'reply' for --text.*'task', 'worker', 'text'"),
        (CLEAN, {"text": 4}, "numbered 1 to 3"),
        (CLEAN, {"text": 1}, "--task and --text"),
        ("task,worker,text,answer\n1,a,b,c\n", {}, r"'text' \(3\), 'answer' \(4\).*--text"),
        ("a,b;c\nd,e;f\n", {}, "--delimiter"),
        ("a,b,c\nd,e,f\n", {}, "no header was recognised; give --task a number"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "gzip data is cut short"),
    ],
    ids=range(10),
)
def test_message_names_the_cause(save, content, options, message):
    with pytest.raises(InputError, match=message):
        read_answers(save(content), **options)


def test_first_row_is_never_lost_as_a_header(save):
    rows = [["t1", "one"], ["t2", "two"]]
    path = save("t1\tone\nt2\ttwo\n", "gold.txt")
    assert read_gold(path).reset_index().values.tolist() == rows
    assert read_gold(path, task=1, text="2").reset_index().values.tolist() == rows
    assert read_gold(path, task=1, text=2, header=True).reset_index().values.tolist() == rows[1:]
    assert (
        read_gold(save("task,truth\nt1,one\nt2,two\n"), task=1, text=2)
        .reset_index()
        .values.tolist()
        == rows
    )
    doubtful = save("t1\tanswer\nt2\ttwo\n", "gold.txt")
    with pytest.raises(InputError, match="--gold-header or --no-gold-header"):
        read_gold(doubtful, task=1, text=2)
    with pytest.raises(InputError, match="--gold-task"):
        read_gold(doubtful)
    assert len(read_gold(doubtful, header=False)) == 2


def test_labels(save):
    assert read_texts(save("tweet,label\nhi,01\n"))["label"].tolist() == ["01"]
    path = save('text,label\nhi,"a, b"\nho,c\n,d\nhe,\n')
    with pytest.raises(InputError, match=r"line 4: the text is missing.*--missing drop"):
        read_texts(path)
    frame = read_texts(path, label_separator=",", missing="drop")
    assert frame["label"].tolist() == [["a", "b"], ["c"]]
    assert frame.attrs["summary"]["left_out"] == {"missing text": 1, "missing label": 1}


def test_worker_may_be_absent(save):
    assert list(read_answers(save("task,text\n1,a\n"), need_worker=False)) == ["task", "text"]


cell = st.text('ab ,\t"\r\n\ufeffé', max_size=5).map(lambda text: text + "x")


@given(
    st.lists(st.tuples(cell, cell, cell), max_size=6), st.sampled_from(",\t"), st.integers(1, 60)
)
def test_reads_what_the_csv_module_writes(tmp_path_factory, rows, delimiter, block):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter).writerows([("task", "worker", "text"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    with mock.patch.object(_delimited, "BLOCK_BYTES", block):
        assert read_answers(path, quotes=True).values.tolist() == [list(row) for row in rows]


def outcome(path):
    try:
        frame = read_answers(path)
    except InputError as error:
        return str(error)
    return frame.values.tolist(), frame.attrs


messy = st.lists(st.sampled_from(["a", "b", '"', '"', '""', " ", "\n", "\r", "\t"]), max_size=3)


@settings(max_examples=300)
@given(st.lists(st.tuples(messy.map("".join), messy.map("".join)), max_size=4))
def test_the_native_parser_and_the_record_reader_agree(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "messy.tsv"
    path.write_bytes((TSV_HEADER + "".join(f"{a}t\tw\t{b}\n" for a, b in rows)).encode())
    with mock.patch.object(_delimited.DelimitedReader, "_parse_block", return_value=None):
        expected = outcome(path)
    assert outcome(path) == expected


def test_headerless_forms(save):
    assert read_gold(save("t1,one,\nt2,two,\n")).reset_index().values.tolist() == [
        ["t1", "one"],
        ["t2", "two"],
    ]
    path = save("nice one,good\nreview,category\nawful,bad\n")
    with pytest.raises(InputError, match="--header or --no-header"):
        read_texts(path, text=1, label=2)
    assert len(read_texts(path, text=1, label=2, header=False)) == 3


def test_ordinary_quoting_stays_on_the_fast_path(save):
    path = save(CLEAN + '8,d,"one, two, three\r\n"\n9,e,5" tall\n')
    with mock.patch.object(_header, "to_arrays", side_effect=AssertionError):
        assert read_answers(path)["text"].tolist()[3:] == ["one, two, three\r\n", '5" tall']
        # Each line has one comma, but the first does not end in a label.
        prose = read_texts(save('text,label\n"Well, then\nnext",good\nfine,bad\n', "b.csv"))
        assert prose["text"].tolist() == ["Well, then\nnext", "fine"]
